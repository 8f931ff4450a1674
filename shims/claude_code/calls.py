"""The session's tool calls from start to end, and the decisions on whether they may run."""

from __future__ import annotations

from collections.abc import Generator
from functools import partial
from typing import Any

from checkrein.semconv.events import Event, Observed, ToolCall
from checkrein.shims.claude_code import refusals, tools
from checkrein.shims.claude_code.tools import Outcome
from checkrein.shims.translation.builder import decision
from checkrein.shims.translation.call_ids import Names
from checkrein.shims.translation.translator import Events, Json, State

_REMEMBERED = 64
_AGAIN = "+"
_decision = partial(decision, source="transcript")


class OpenCall(State):
    call: ToolCall
    thread: str
    row: str | None = None  # the id of the row that made it
    asked: bool = False
    progressed: bool = False  # a row shows it at work
    passed_over: bool = False


class Ask(State):
    """A permission dialog. Its hook event names the tool and the arguments, but not the call."""

    thread: str
    name: str
    arguments: Any = None
    time_ns: int


class Calls(State):
    open: dict[str, OpenCall] = {}  # by event id
    names: Names = Names()
    # These three can be recorded before the row of the call itself.
    started: list[str] = []
    hooked: dict[str, Outcome] = {}
    asks: list[Ask] = []

    def begin(self, row: Json, block: Json, thread: str, run_id: str, time_ns: int) -> ToolCall:
        call = ToolCall(
            id=self.names.unique(block["id"]),
            call_id=block["id"],
            name=block["name"],
            run_id=run_id,
            source="transcript",
            time_ns=time_ns,
        )
        tools.describe(call, block.get("input"))
        self.open[call.id] = OpenCall(call=call, thread=thread, row=row.get("uuid"))
        return call

    def hear(self, call_id: str, outcome: Outcome) -> None:
        """Keep what a hook says until the row comes. Several calls may have one id."""
        while call_id in self.hooked:
            call_id += _AGAIN
        self.hooked[call_id] = outcome

    def answered_by(self, row: Json, block: Json) -> OpenCall | None:
        named = [e for e in self.open.values() if e.call.call_id == block["tool_use_id"]]
        source = row.get("sourceToolAssistantUUID")
        return min(named, key=lambda e: (e.row != source, bool(e.call.end_ns)), default=None)

    def end(
        self, entry: OpenCall, row: Json, block: Json, time_ns: int
    ) -> Generator[Event, None, Outcome | None]:
        yield from self.match_asks(time_ns)
        call = self.open.pop(entry.call.id).call
        hook = self.hooked.pop(self._hook_of(call), None)
        outcome = tools.outcome_in_row(call, row, block, hook)
        error = tools.error_in(row, block)
        refusal = refusals.refusal_in(row, call, error)
        if entry.progressed and error.startswith(refusals.REJECTED):
            outcome, refusal = Outcome(observed=Observed(interrupted=True)), None
        call.end_ns = call.end_ns or max(time_ns, call.time_ns)
        call.observed = outcome.observed if outcome else call.observed
        call.record = None  # it becomes this row, which holds the outcome
        if call.call_id in self.started:
            self.started.remove(call.call_id)
        if hook and hook.arguments not in (None, call.arguments):
            call.rewritten_by = "a hook, a permission answer or the tool's own normalising"
            tools.describe(call, hook.arguments)
        if refusal:
            yield _decision(call, call.end_ns, "deny", decided_by=refusal.by, rule=refusal.rule)
        elif entry.asked and outcome:
            yield _decision(call, call.end_ns, "allow", decided_by="user")
        yield call
        return outcome

    def pass_over(self, thread: str) -> None:
        """Notes that the model has replied again, so a call with no result was not cut off."""
        for entry in self.open.values():
            entry.passed_over |= entry.thread == thread

    def cut_off(self, thread: str, time_ns: int) -> Events:
        """End the calls of a run that is over. They stay open for the result that a resume adds."""
        yield from self.match_asks(time_ns)
        for entry in self.open.values():
            call = entry.call
            if entry.thread == thread and call.end_ns is None:
                call.end_ns = max(time_ns, call.time_ns)
                if hook := self.hooked.get(self._hook_of(call)):
                    call.observed = hook.observed
                elif entry.progressed or call.call_id in self.started:
                    call.observed = Observed(interrupted=not entry.passed_over or None)
                yield call

    def match_asks(self, until_ns: int) -> Events:
        for ask in [ask for ask in self.asks if ask.time_ns <= until_ns]:
            waiting = [
                entry
                for entry in self.running(ask.name)
                if entry.thread == ask.thread and not entry.asked
                if entry.call.time_ns <= ask.time_ns
            ]
            if waiting:
                entry = min(waiting, key=lambda entry: entry.call.arguments != ask.arguments)
                entry.asked = True
                self.asks.remove(ask)
                yield decision(entry.call, ask.time_ns, "ask", source="hook")

    def running(self, *names: str) -> list[OpenCall]:
        return [e for e in self.open.values() if e.call.name in names and e.call.end_ns is None]

    def _hook_of(self, call: ToolCall) -> str:
        named = [name for name in self.hooked if name.rstrip(_AGAIN) == call.call_id]
        return min(named, key=lambda n: self.hooked[n].arguments != call.arguments, default="")

    def forget_leftovers(self) -> None:
        """Bound the records whose counterpart never came."""
        del self.started[:-_REMEMBERED], self.asks[:-_REMEMBERED]
        self.hooked = dict(list(self.hooked.items())[-_REMEMBERED:])
        for name in [name for name, e in self.open.items() if e.call.end_ns][:-_REMEMBERED]:
            del self.open[name]
