"""A thread's model calls. Rows give their content; hooks add their start and the failed ones."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pydantic import BaseModel

from checkrein.semconv.events import ModelCall, Usage
from checkrein.semconv.messages import Message, parts_of, text_of
from checkrein.shims.codex.history import History
from checkrein.shims.translator import Json

_HTTP_STATUS = re.compile(r"status:? (\d{3})\b")
_STOPS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class Requests(BaseModel):
    history: History = History()
    provider: str | None = None
    model: str | None = None
    turn_id: str = ""
    count: int = 0  # in this turn
    open: ModelCall | None = None
    last: ModelCall | None = None  # without its messages
    last_reply: str = ""

    def enter_turn(self, turn_id: str) -> None:
        self.turn_id, self.count, self.last, self.last_reply = turn_id, 0, None, ""

    def begin(self, time_ns: int, run_id: str, *, compacts: bool, attempt: int = 1) -> ModelCall:
        """Retries share a number, so that ids do not depend on whether hooks recorded them."""
        self.count += attempt == 1
        self.open = ModelCall(
            id=f"{self.turn_id}:{self.count}" + (f".{attempt}" if attempt > 1 else ""),
            time_ns=time_ns,
            run_id=run_id,
            provider=self.provider,
            model=self.model,
            purpose="compaction" if compacts else "turn",
        )
        if compacts:
            self.history.describe(self.open)
            self.open.grade = "approximate"  # the instruction to summarise is not on record
        else:
            self.history.send(self.open)
        return self.open

    def add_reply(self, message: Message | None) -> None:
        if self.open and message:
            earlier = self.open.output[0].parts if self.open.output else []
            self.open.output = [Message(role="assistant", parts=[*earlier, *message.parts])]

    def fail(self, error: str, time_ns: int) -> None:
        """The request stays open: the usage of a cut reply is written afterwards."""
        if self.open:
            self.open.end_ns = self.open.end_ns or time_ns
            describe_failure(self.open, error)

    def succeed(self, usage: Json | None, response_id: str | None, time_ns: int) -> None:
        if call := self.open:
            call.end_ns = time_ns
            call.usage = usage_of(usage) or call.usage
            call.response_id = response_id or call.response_id
            call.output = call.output or []

    def finish(self, time_ns: int) -> Iterator[ModelCall]:
        call, self.open = self.open, None
        if call is None:
            return
        if call.end_ns and not call.finish_reasons:
            asks = any(parts_of(call.output, "tool_call"))
            call.finish_reasons = ["tool_call" if asks else "stop"]
        call.end_ns = call.end_ns or time_ns
        self.last = call.model_copy(update={"input": None, "output": None})
        self.last_reply = text_of(call.output)
        yield call


def describe_failure(call: ModelCall, error: str) -> None:
    stop = next((reason for reason in _STOPS if f"reason: {reason}" in error), None)
    status = _HTTP_STATUS.search(error)
    call.error, call.error_type = error, stop or (status[1] if status else "request_failed")
    call.finish_reasons = [_STOPS[stop] if stop else "error"]


def usage_of(counts: Json | None) -> Usage | None:
    if not counts:
        return None
    return Usage(
        input_tokens=counts.get("input_tokens"),
        cache_read_tokens=counts.get("cached_input_tokens"),
        cache_write_tokens=counts.get("cache_write_input_tokens"),
        output_tokens=counts.get("output_tokens"),
        reasoning_tokens=counts.get("reasoning_output_tokens"),
    )
