"""A thread's model calls. Rows give their content; hooks add their start and the failed ones."""

from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.semconv.events import ModelCall, Usage
from checkrein.semconv.messages import Message, parts_of, text_of
from checkrein.shims.codex.history import History
from checkrein.shims.codex.timeline import Record
from checkrein.shims.translation.translator import Json, State

# The kinds of request that a turn waits for, and whether each one compacts.
FOREGROUND = {"sampling": False, "foreground_compaction": True}
_HTTP_STATUS = re.compile(r"status:? (\d{3})\b")
_STOPS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class Requests(State):
    history: History = History()
    provider: str | None = None
    model: str | None = None
    service_tier: str | None = None
    turn_id: str = ""
    count: int = 0  # in this turn
    open: ModelCall | None = None
    last: ModelCall | None = None  # without its messages
    last_reply: str = ""
    last_reply_record: str | None = None
    phase: str | None = None  # of the latest reply's text
    final: bool = False  # the model has given its answer, and nothing has been asked since
    side_response: str | None = None  # whose usage a hook has already given
    total: Json | None = None  # the thread's usage, as of the last reply

    def enter_turn(self, turn_id: str) -> None:
        self.turn_id, self.count, self.last, self.last_reply = turn_id, 0, None, ""
        self.final = False

    def owes_reply(self, ready_ns: int) -> bool:
        """Whether no whole reply has come since the context last grew."""
        if self.open:
            return self.open.end_ns is None
        return self.last is None or ready_ns > self.last.time_ns

    def begin(self, time_ns: int, run_id: str, *, compacts: bool, attempt: int = 1) -> ModelCall:
        """Retries share a number, so that ids do not depend on whether hooks recorded them."""
        self.count += attempt == 1
        self.phase, self.final = None, False
        self.open = ModelCall(
            id=f"{self.turn_id}:{self.count}" + (f".{attempt}" if attempt > 1 else ""),
            time_ns=time_ns,
            run_id=run_id,
            provider=self.provider,
            model=self.model,
            service_tier=self.service_tier,
            purpose="compaction" if compacts else "turn",
        )
        if compacts:
            self.history.describe(self.open)
            self.open.grade = "approximate"  # the instruction to summarise is not on record
        else:
            self.history.send(self.open)
        return self.open

    def add_reply(self, row: Record) -> Message | None:
        call = self.open
        if call and call.purpose == "turn" and not call.output:
            self.history.send_late(call, row.metadata.get("sampled_through_sequence", 0))
        message = self.history.add(row)
        if call and message:
            earlier = call.output[0].parts if call.output else []
            call.output = [Message(role="assistant", parts=[*earlier, *message.parts])]
            call.record = call.record or row.place
            self.phase = row.body.get("phase")
            self.final = self.phase == "final_answer"
            if message.text:
                self.last_reply_record = row.place
        return message

    def reviewed(self, findings: str, record: str | None) -> None:
        """Takes a review's findings as the final reply, which no request gave."""
        self.last_reply, self.last_reply_record, self.final = findings, record, True

    def ended(self, hook: Record, run_id: str) -> Iterator[ModelCall]:
        """Ends a request at its hook. A foreground one stays open for its later usage row."""
        body, kind, time_ns = hook.body, str(hook.body.get("kind")), hook.time_ns
        call = self.open
        if kind not in FOREGROUND:
            self.side_response = body.get("response_id")
            call = ModelCall(
                id=f"{body['request_id']}.{body.get('attempt_number')}",
                time_ns=time_ns,
                run_id=run_id,
                provider=self.provider,
                model=body.get("model"),
                purpose="compaction" if "compaction" in kind else "side",
            )
        if call and body.get("status") == "failed":
            _fail(call, body.get("error") or "", time_ns)
        elif call and body.get("status") == "completed":
            _succeed(call, body.get("token_usage"), body.get("response_id"), time_ns)
        if call and call is not self.open:
            yield call

    def new_usage(self, info: Json) -> Json | None:
        """The usage, unless the row repeats the last one, as after a reply that was cut short."""
        total = info.get("total_token_usage")
        before, self.total = self.total, total if isinstance(total, dict) else None
        return None if before and before == total else info.get("last_token_usage")

    def answered(
        self, usage: Json | None, response: str | None, time_ns: int
    ) -> Iterator[ModelCall]:
        if self.open:
            _succeed(self.open, usage, response, time_ns)
            self.open.output = self.open.output or []
        return self.finish(time_ns)

    def blame(self, error: str, time_ns: int) -> Iterator[ModelCall]:
        """Puts a turn's error on its request. Without hooks, nothing else shows that it failed."""
        if self.open and not self.open.error_type:
            _fail(self.open, error, time_ns)
        elif not self.open and self.last and "Incomplete response" in error:
            _fail(self.last, error, time_ns)
            yield self.last

    def compacted(self, row: Record) -> Iterator[ModelCall]:
        if self.open and self.open.purpose == "compaction":
            yield from self.finish(row.time_ns)
        response = row.body.get("compaction_response_id")
        if response and self.last and self.last.response_id == response:
            self.last.purpose = "compaction"  # the provider's own leaves no row that says so
            yield self.last
        self.history.replace(row)

    def finish(self, time_ns: int) -> Iterator[ModelCall]:
        call, self.open = self.open, None
        if call is None:
            return
        if call.end_ns and not call.finish_reasons:
            asks = any(parts_of(call.output, "tool_call"))
            call.finish_reasons = ["tool_call" if asks else "stop"]
            spoke = call.purpose == "turn" and self.phase != "commentary" and text_of(call.output)
            self.final = bool(spoke) and not asks
        call.end_ns = call.end_ns or time_ns
        self.last = call.model_copy(update={"input": None, "output": None})
        self.last_reply = text_of(call.output) if call.purpose == "turn" else ""
        yield call


def _fail(call: ModelCall, error: str, time_ns: int) -> None:
    stop = next((reason for reason in _STOPS if f"reason: {reason}" in error), None)
    status = _HTTP_STATUS.search(error)
    call.error, call.error_type = error, stop or (status[1] if status else "request_failed")
    call.finish_reasons = [_STOPS[stop] if stop else "error"]
    call.end_ns = call.end_ns or time_ns


def _succeed(call: ModelCall, counts: Json | None, response_id: str | None, time_ns: int) -> None:
    call.end_ns, call.response_id = time_ns, response_id or call.response_id
    if isinstance(counts, dict):  # a copy that was shared may have it redacted
        call.usage = Usage(
            input_tokens=counts.get("input_tokens"),
            cache_read_tokens=counts.get("cached_input_tokens"),
            cache_write_tokens=counts.get("cache_write_input_tokens"),
            output_tokens=counts.get("output_tokens"),
            reasoning_tokens=counts.get("reasoning_output_tokens"),
        )
