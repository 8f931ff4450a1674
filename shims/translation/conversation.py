"""One agent's runs, requests and calls, for a harness that shows each as it begins and ends."""

from __future__ import annotations

from typing import Any

from checkrein.semconv.events import (
    AgentRun,
    Compaction,
    Interruption,
    ModelCall,
    Notice,
    ToolCall,
    Usage,
)
from checkrein.semconv.messages import say
from checkrein.shims.translation.builder import about, cut_off, ended
from checkrein.shims.translation.request_diff import Sent
from checkrein.shims.translation.translator import Events, Json, State


class Conversation(State):
    """The root's or a sub-agent's. A translator maps its harness's records to these steps."""

    origin: Json = {}  # the fields that tie a sub-agent's next run to its parent
    run: AgentRun | None = None  # the latest, which a prompt of the harness's may continue
    request: ModelCall | None = None  # the one under way
    calls: dict[str, ToolCall] = {}  # the open ones
    sent: Sent = Sent()

    def open_run(self, name: str, time_ns: int, prompt: str | None, **fields: Any) -> AgentRun:
        asked = [say("user", prompt)] if prompt else None
        self.run = AgentRun(id=name, time_ns=time_ns, input=asked, **self.origin, **fields)
        return self.run

    def open_request(self, name: str, time_ns: int, **fields: Any) -> ModelCall:
        self.request = ModelCall(**about(self.run, name, time_ns), **fields)
        return self.request

    def open_call(self, key: str, event_id: str, time_ns: int, **fields: Any) -> ToolCall:
        self.calls[key] = ToolCall(**about(self.run, event_id, time_ns), **fields)
        return self.calls[key]

    def end_request(self, time_ns: int) -> Events:
        call, self.request = self.request, None
        if call:
            yield ended(call, time_ns)

    def end_calls(self, time_ns: int) -> Events:
        calls, self.calls = self.calls, {}
        return cut_off(calls.values(), time_ns)

    def end_run(self, time_ns: int, **outcome: object) -> Events:
        """Ends the run, and cuts off what is under way in it."""
        yield from self.end_request(time_ns)
        yield from self.end_calls(time_ns)
        if self.run:
            yield ended(self.run, time_ns, **outcome)

    def fail(self, name: str, time_ns: int, error_type: str | None, error: str | None) -> Events:
        yield from self.show_error(name, time_ns, error)
        yield from self.end_run(time_ns, ending="failed", error_type=error_type, error=error)

    def cancel(self, name: str, time_ns: int) -> Events:
        yield Interruption(**about(self.run, name, time_ns), how="cancel")
        yield from self.end_run(time_ns, ending="interrupted", stopped_by="user")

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


def origin_of(thread: str, run: str | None, call: str | None, *, reports: bool = True) -> Json:
    """A sub-agent's `origin`. It owes a result only if a `call` started it, and it `reports`."""
    detached = None if call and reports else True
    return {"thread_id": thread, "parent_id": run, "parent_call": call, "detached": detached}
