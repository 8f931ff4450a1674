"""One of Goose's sessions, the user's or a sub-agent's: its rows as runs, requests and calls."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

from checkrein.semconv import ids
from checkrein.semconv.dialects.native import goose_tools
from checkrein.semconv.events import (
    AgentRun,
    Compaction,
    Ending,
    Event,
    Loss,
    ModelCall,
    Notice,
    Observed,
    Permission,
    ToolCall,
    Usage,
)
from checkrein.semconv.messages import Message, parts_of, say
from checkrein.shims.goose.rows import SECOND, Stored
from checkrein.shims.translation.builder import decision, ended
from checkrein.shims.translation.call_ids import names_of, unused_name
from checkrein.shims.translation.parts import call_part, model_output
from checkrein.shims.translation.request_diff import fill_request
from checkrein.shims.translation.translator import Events, Json, State

# Rows are dated in whole seconds. What no hook dates is put this long after what came before it.
_TICK_NS = 1000
_DECLINED = "The user has declined to run this tool"
# Translates the sub-agent that a call started, and gives the time that it got to.
Delegated: TypeAlias = Callable[[ToolCall, Json], tuple[list[Event], int]]


class Bill(State):
    """A row of the usage ledger, which also has the requests that left no message."""

    id: int
    time_ns: int
    model: str | None
    usage: Usage
    is_compaction: bool


class Thread(State):
    name: str = ""
    directory: str | None = None
    origin: Json = {}  # a sub-agent's parent run and call
    run: AgentRun | None = None
    turns: int = 0
    awaits_prompt: bool = False  # a hook opened the run, and its prompt's row is yet to come
    answered: bool = False  # the run's last word so far is an answer
    clock: int = 0
    last_row: int = 0
    last_key: str | None = None
    last_bill: int = 0
    bills: list[Bill] = []  # that no reply has claimed yet
    calls: dict[str, ToolCall] = {}  # without a result, by name
    denied: list[str] = []
    requests: int = 0  # of this run
    # The next request: the first `kept` messages of `base`, then `unsent`.
    base: str | None = None
    kept: int = 0
    unsent: list[Message] = []
    history_note: str | None = None

    def open(self, prompt: str, time_ns: int, **fields: Any) -> AgentRun:
        self.turns += 1
        self.requests, self.answered = 0, False
        self.run = AgentRun(
            id=f"{self.name}:{self.turns}:{ids.digest(4, prompt)}",
            time_ns=self._tick(time_ns),
            input=[say("user", prompt)],
            directory=self.directory,
            **self.origin | fields,
        )
        return self.run

    def end(self, ending: Ending, time_ns: int, **fields: Any) -> Events:
        if (run := self.run) is None:
            return
        if self.calls:  # Goose stores a reply only with its results, so this one never will be
            calls = list(self.calls.values())
            asked = [call_part(call.call_id, call.name, call.arguments) for call in calls]
            bill = self.bills.pop() if self.bills else None
            yield self._request(
                output=model_output(asked),
                end_ns=calls[0].time_ns,
                model=bill and bill.model,
                usage=bill and bill.usage,
            )
            for name, call in self.calls.items():
                if name not in self.denied and call.end_ns is None:
                    call.observed, call.end_ns = Observed(interrupted=True), time_ns
                yield call.model_copy(update={"end_ns": call.end_ns or call.time_ns})
        for bill in [bill for bill in self.bills if bill.time_ns < time_ns]:
            self.bills.remove(bill)
            yield ModelCall(
                **self._about(f"bill-{bill.id}", min(max(bill.time_ns, run.time_ns), self.clock)),
                end_ns=self.clock,
                purpose="compaction" if bill.is_compaction else "side",
                model=bill.model,
                usage=bill.usage,
            )
        yield ended(run, max(time_ns, self.clock), ending=ending, **fields)
        self.run, self.calls, self.denied, self.awaits_prompt = None, {}, [], False

    def begin_call(self, call_id: str, name: str, arguments: Any, time_ns: int) -> ToolCall:
        key = unused_name(call_id, self.calls)
        call = ToolCall(
            **self._about(f"{self.requests}:{key}", time_ns),
            call_id=call_id,
            **goose_tools.describe(name, arguments),
        )
        self.calls[key] = call
        return call

    def deny(self, call: ToolCall, **fields: Any) -> Permission:
        self.denied += [name for name, one in self.calls.items() if one is call]
        return decision(call, call.time_ns, "deny", source=call.source, **fields)

    def read(
        self, found: Json, delegated: Delegated, *, is_history: bool = False, hooked: bool = True
    ) -> Events:
        """Translates what is new in a reading of the database.

        `is_history`: rows that we have not met predate the tap. Unless it is `hooked`, prompts
        alone mark where runs begin and end.
        """
        last_row = self.last_row
        rows = self._unread(found, is_history=is_history)
        if found["after"] > last_row:
            self._start_over([], "unseen")
            lost = "some of the session's rows were not spooled"
            yield Loss(**self._about(f"gap-{last_row}", self.clock), reason=lost)
        else:
            yield from self._take(rows, delegated, hooked=hooked)

    def _unread(self, found: Json, *, is_history: bool) -> list[Stored]:
        rows = [Stored(row) for row in found["rows"]]
        first_sight = is_history and self.last_key is None and not self.turns
        for bill in found["bills"]:
            if bill["id"] > self.last_bill and not first_sight:
                when = int(bill["created_timestamp"]) * SECOND
                self.bills.append(Bill(**bill, time_ns=when, usage=Usage(**bill)))
            self.last_bill = max(self.last_bill, bill["id"])
        last_row, last_key = self.last_row, self.last_key
        if rows:
            self.last_row, self.last_key = rows[-1].body["id"], rows[-1].key
        if found["after"]:  # hooks of parallel calls may each bring the same rows
            return [row for row in rows if row.body["id"] > last_row]
        keys = [row.key for row in rows]
        if last_key in keys:
            old = len(keys) - keys[::-1].index(last_key)
        elif first_sight:
            old, self.turns = len(rows), sum(row.is_prompt for row in rows)
        elif last_key is None:
            old = 0
        else:  # cleared or rewound
            prompts = [index for index, row in enumerate(rows) if row.is_prompt]
            old = prompts[-1] if prompts and self.awaits_prompt else len(rows)
        context = [row.message() for row in rows[:old] if row.in_context]
        # A compaction hides the old rows only after the requests that came before it.
        compacted = any(_is_summary(rows[n], rows[n + 1 : n + 2]) for n in range(old, len(rows)))
        if len(context) != self.kept + len(self.unsent) and not compacted:
            self._start_over(context, "rewritten" if self.base else None)
        return rows[old:]

    def _take(self, rows: list[Stored], delegated: Delegated, *, hooked: bool) -> Events:
        index = 0
        while index < len(rows):
            row = rows[index]
            size = _reply_size(rows, index) if row.is_reply else 1
            if row.is_prompt:
                yield from self._prompt(row, hooked=hooked)
            elif row.is_reply and self.run:
                yield from self._reply(rows[index : index + size], delegated)
            elif _is_summary(row, rows[index + 1 : index + 2]):
                self._start_over([row.message()], None)
                if self.run:
                    yield Compaction(**self._about(row.key, self._tick()), summary=row.text)
            else:
                told = rows[index : index + size]
                self.unsent += [r.message() for r in told if r.in_context or r.hidden_from_user]
                if row.by_assistant and not row.hidden_from_user and row.text and self.run:
                    yield Notice(**self._about(row.key, self._tick()), text=row.text)
            index += size

    def _prompt(self, row: Stored, *, hooked: bool) -> Events:
        if self.run and not hooked:
            yield from self.conclude(row.time_ns)
        if self.run is None:
            yield self.open(row.text, row.time_ns, source="transcript")
        self.awaits_prompt = False
        self.unsent.append(row.message())

    def conclude(self, before_ns: int) -> Events:
        """End a run whose end no hook has shown."""
        ending: Ending = "completed" if self.answered else "abandoned"
        yield from self.end(ending, before_ns, end_ns=self._tick())

    def _reply(self, rows: list[Stored], delegated: Delegated) -> Events:
        own = [row for row in rows if row.is_reply]
        said = Message(role="assistant", parts=[p for row in own for p in row.message().parts])
        asked = list(parts_of([said], "tool_call"))
        usage = next((row.usage for row in own if row.usage), None)
        if bill := next((b for b in self.bills if b.usage == usage and not b.is_compaction), None):
            self.bills.remove(bill)
        began = self._tick()
        hooked = [self.calls[part.id].time_ns for part in asked if part.id in self.calls]
        finished = self._tick(min(hooked) - _TICK_NS if hooked else own[0].time_ns)
        uses: Counter[str | None] = Counter()
        for part in asked:
            uses[part.id] += 1
            if part.id and len(names_of(part.id, self.calls)) < uses[part.id]:
                self.begin_call(part.id, part.name or "", part.arguments, self._tick())
        empty = said.text.startswith(goose_tools.EMPTY_REPLY_NOTICE)
        cut = any(row.metadata.get("outputTokenLimitReached") for row in own)
        reason = "length" if cut else "tool_call" if asked else "stop" if usage else None
        inference = own[0].metadata.get("inference") or {}
        yield self._request(
            time_ns=began,
            end_ns=finished,
            provider=inference.get("provider"),
            model=inference.get("requestedModel"),
            response_id=None if empty else own[0].body["message_id"],
            output=[] if empty else [said],
            finish_reasons=[reason] if reason else None,
            usage=usage,
        )
        if empty or cut:
            text = said.text if empty else "The reply reached the limit on output tokens."
            yield Notice(**self._about(own[0].key, self._tick()), level="warning", text=text)
        self.answered = not asked
        for row in rows:
            self.unsent.append(row.message())
            for call_id, result in row.results():
                for name in names_of(call_id, self.calls)[:1]:
                    yield from self._settle(name, result, row, delegated)

    def _settle(self, name: str, result: Json, row: Stored, delegated: Delegated) -> Events:
        call = self.calls[name]
        told = goose_tools.response(call.call_id, result).text
        if name not in self.denied:
            if "error" in result and "denied by policy hook" in told:
                yield self.deny(call, decided_by="policy")
            elif result.get("isError") and told.startswith(_DECLINED):
                yield self.deny(call)
            elif "error" not in result:
                call.observed = Observed(**goose_tools.observe(result))
                if result.get("isError") and call.observed.output is None:
                    call.observed.derived = True
            elif call.observed:
                call.observed.error_type, call.observed.derived = "tool_error", True
        elif "structuredContent" in result:  # it ran all the same
            call.observed = Observed(**goose_tools.observe(result))
        del self.calls[name]
        self.denied = [other for other in self.denied if other != name]
        self.answered |= call.action == "answer" and not result.get("isError")
        events, reached = delegated(call, result) if call.action == "delegate" else ([], 0)
        yield from events
        finished = self._tick(max(call.end_ns or row.time_ns, call.time_ns, reached))
        yield ended(call, finished, source="transcript")

    def _request(self, **fields: Any) -> ModelCall:
        self.requests += 1
        request = ModelCall(**self._about(str(self.requests), self.clock) | fields)
        base, request.history_assumed = self.base if self.kept else None, True
        fill_request(request, base, self.kept, self.unsent, note=self.history_note)
        self.base, self.kept = request.id, self.kept + len(self.unsent)
        self.unsent, self.history_note = [], None
        return request

    def _start_over(self, context: list[Message], note: str | None) -> None:
        self.kept, self.unsent, self.history_note = 0, context, note

    def _about(self, name: str, time_ns: int) -> Json:
        run = self.run.id if self.run else None
        return {"id": f"{run}:{name}", "run_id": run, "time_ns": time_ns, "source": "transcript"}

    def _tick(self, time_ns: int = 0) -> int:
        self.clock = max(self.clock + _TICK_NS, time_ns)
        return self.clock


def _reply_size(rows: list[Stored], start: int) -> int:
    """How many rows hold the reply that begins there, and its results."""
    end = start + 1
    while end < len(rows):
        row, previous = rows[end], rows[end - 1]
        goes_on = row.is_later_call or (previous.is_reply and not (previous.usage and row.usage))
        if not (row.blocks("toolResponse") or (row.is_reply and goes_on)):
            break
        end += 1
    return end - start


def _is_summary(row: Stored, following: list[Stored]) -> bool:
    """A compaction leaves a summary, then a note in the assistant's name. The user sees neither."""
    noted = any(r.by_assistant and r.hidden_from_user and not r.is_reply for r in following)
    return noted and row.hidden_from_user and not row.by_assistant and bool(row.text)
