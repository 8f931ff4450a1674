"""The runs and requests of one agent, for a harness that shows each request as it is made."""

from __future__ import annotations

from typing import Any

from checkrein.semconv.events import AgentRun, Compaction, ModelCall, Notice, Usage
from checkrein.semconv.messages import say
from checkrein.shims.translation.builder import about, ended
from checkrein.shims.translation.request_diff import Sent
from checkrein.shims.translation.translator import Events, Json, State


class Conversation(State):
    """The root's or a sub-agent's. A translator maps its harness's records to these steps."""

    origin: Json = {}  # the fields that tie a sub-agent's next run to its parent
    run: AgentRun | None = None  # the latest, which a prompt of the harness's may continue
    request: ModelCall | None = None  # the one under way
    sent: Sent = Sent()
    offered: list[str] | None = None  # the tools of the last request

    def open_run(self, name: str, time_ns: int, prompt: str | None, **fields: Any) -> AgentRun:
        asked = [say("user", prompt)] if prompt else None
        self.run = AgentRun(id=name, time_ns=time_ns, input=asked, **self.origin, **fields)
        return self.run

    def open_request(self, name: str, time_ns: int, **fields: Any) -> ModelCall:
        self.request = ModelCall(**about(self.run, name, time_ns), **fields)
        return self.request

    def end_request(self, time_ns: int) -> Events:
        call, self.request = self.request, None
        if call:
            yield ended(call, time_ns)

    def compacted(
        self, name: str, time_ns: int, summary: str | None, usage: Usage | None, **request: Any
    ) -> Events:
        """Records a compaction. With `usage` a model wrote it, in the call `request` describes."""
        self.sent.note = "compaction"
        if self.run:
            at = about(self.run, name, time_ns)
            if usage:
                yield ModelCall(**at, end_ns=time_ns, purpose="compaction", usage=usage, **request)
            yield Compaction(**at, summary=summary)

    def show_error(self, name: str, time_ns: int, text: str | None) -> Events:
        if not self.origin:  # a sub-agent's goes to its parent, not to the user
            yield Notice(**about(self.run, name, time_ns), level="error", text=text)
