"""One run's requests to the model. Hooks give their times, and the stored reply the rest."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.semconv.events import ModelCall
from checkrein.shims.openclaw.history import History, reply_parts, text_in
from checkrein.shims.pi.messages import CUT_SHORT, usage_of
from checkrein.shims.translation.parts import model_output
from checkrein.shims.translation.providers import finish_reasons, provider_name
from checkrein.shims.translation.translator import Json, State


class Requests(State):
    count: int = 0
    attempted: bool = False  # the attempt under way has made one
    compacting: bool = False
    open: ModelCall | None = None  # it waits for its reply
    # Those that a hook announced and no diagnostic has yet, under OpenClaw's ids, which recur.
    announced: list[tuple[str, ModelCall | None]] = []
    answer: str | None = None  # the last reply, unless it asked for more work
    answer_record: str | None = None
    unbegun: list[str] = []  # the ids of the last reply's calls that have not begun
    begun: list[str] = []  # the names of those that have

    def begin(self, body: Json, run: str, now: int, history: History) -> Iterator[ModelCall]:
        yield from self.flush(now)
        call = self.open = self._new(body, run, now)
        call.purpose = "compaction" if self.compacting else "turn"
        if not self.compacting:
            # Only the start of an attempt shows the history.
            call.history_assumed = self.attempted or body["launch"].get("past")
            self.attempted, self.answer = True, None
            history.fill_in(call, body.get("api"))
        if "callId" in body:
            self.announced.append((body["callId"], call.model_copy() if self.compacting else None))
        yield call

    def responded(self, body: Json, now: int) -> Iterator[ModelCall]:
        if call := self.open:
            call.end_ns = now
            if body.get("outcome") == "error":
                call.error_type = body.get("errorCategory") or "error"
            if call.purpose == "compaction":
                yield from self.flush(now)

    def replied(self, stored: Json, run: str, now: int, history: History) -> Iterator[ModelCall]:
        if self.open is None and not usage_of(stored):
            return  # OpenClaw stores its own notices as the assistant's
        # A runtime that OpenClaw hands the turn to may announce no request.
        call = self.open = self.open or self._new(stored, run, now)
        parts, reason = reply_parts(stored), str(stored.get("stopReason") or "")
        call.output = model_output(parts)
        call.finish_reasons = finish_reasons("error" if reason in CUT_SHORT else reason)
        call.response_id, call.response_model = map(stored.get, ("responseId", "responseModel"))
        call.usage = usage_of(stored)
        if reason in CUT_SHORT:
            call.error_type, call.error = call.error_type or reason, stored.get("errorMessage")
        asked = [part.id for part in parts if part.id]
        for call_id in asked:
            history.expect(call_id)
        history.doubtful |= len(set(asked)) < len(asked)  # OpenClaw renames or drops such calls
        self.unbegun, self.begun = asked, []
        self.answer, self.answer_record = None if asked else text_in(stored), stored.get("record")
        yield from self.flush(now)

    def reported(self, body: Json, run: str) -> Iterator[ModelCall]:
        # Only diagnostics have the tokens of a summary, and the requests after an empty answer.
        names = [name for name, _ in self.announced]
        if body["callId"] in names:
            _, call = self.announced.pop(names.index(body["callId"]))
        else:
            call = self._new(body, run, (body["at"] - body["durationMs"]) * 10**6)
            call.purpose, call.end_ns = "side", body["at"] * 10**6
            call.error_type = body.get("errorCategory")
        if call:
            call.usage = usage_of(body)
            yield call

    def flush(self, now: int) -> Iterator[ModelCall]:
        call, self.open = self.open, None
        if call:
            call.end_ns = call.end_ns or now
            yield call

    def _new(self, body: Json, run: str, now: int) -> ModelCall:
        self.count += 1
        return ModelCall(
            id=f"{run}/{self.count}",
            run_id=run,
            time_ns=now,
            provider=provider_name(body.get("provider")),
            model=body.get("model"),
        )
