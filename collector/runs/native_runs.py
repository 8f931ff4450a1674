"""Makes runs of a harness's own telemetry, by conversation and time. See `dialects/native.py`."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from checkrein.semconv import ids
from checkrein.semconv.dialects.native.common import Dialect
from checkrein.semconv.dialects.native.registry import NATIVE
from checkrein.semconv.dialects.tools import describe_tool
from checkrein.semconv.events import AgentRun, Event, Loss, ModelCall, Prompt, ToolCall
from checkrein.semconv.messages import Message, parts_of, say

# Spans and log records are dated by different clocks, and a little before or after the fact.
_SLACK_NS = 50 * 10**6
_STOPPED = {"stop", "end_turn", "stop_sequence"}
_UNFINISHED = {"tool_call", "tool_calls", "tool-calls", "tool_use", "error"}


@dataclass(eq=False)
class NativeRun:
    run: AgentRun
    events: list[Event] = field(default_factory=list)  # in order of time
    parent: NativeRun | None = None

    @property
    def dialect(self) -> Dialect:
        return NATIVE[self.run.harness.name if self.run.harness else ""]

    @property
    def last_ns(self) -> int:
        return max(event.end_ns or event.time_ns for event in (self.run, *self.events))

    @property
    def root(self) -> NativeRun:
        return self.parent.root if self.parent else self

    def amend(self, **fields: Any) -> None:
        self.run = self.run.model_copy(update=fields)

    def is_open_at(self, time_ns: int) -> bool:
        return self.run.end_ns is None or time_ns <= self.run.end_ns + _SLACK_NS


def native_runs(events: Iterable[Event]) -> list[NativeRun]:
    """The runs, oldest first. No event is in two, and those given are left as they are."""
    ordered = sorted(events, key=lambda event: (event.time_ns, event.kind, event.id))
    ordered = [e for e in ordered if e.harness and e.harness.name in NATIVE]
    conversations: dict[str | None, list[Event]] = defaultdict(list)
    for event in _named(ordered):
        conversations[event.run_id].append(event)
    unnamed = conversations.pop(None, [])
    runs = [run for own in conversations.values() for run in _runs_of(own)]
    runs.sort(key=lambda one: (one.run.time_ns, one.run.id))
    by_trace: dict[str | None, list[NativeRun]] = defaultdict(list)
    for one in runs:
        for trace in {event.trace_id for event in (one.run, *one.events)}:
            by_trace[trace].append(one)
    for event in unnamed:
        around = _open_at(by_trace[event.trace_id], event.time_ns)
        if around and not isinstance(event, AgentRun):
            around[-1].events.append(event)
    earlier: list[NativeRun] = []
    for one in runs:
        _finish(one)
        _find_parent(one, earlier, by_trace[one.run.trace_id] if one.run.trace_id else [])
        earlier.append(one)
    return runs


def _named(events: list[Event]) -> list[Event]:
    """A run's span that names no conversation takes the first that began in it."""
    firsts: dict[str | None, dict[str, Event]] = defaultdict(dict)
    for event in events:
        if event.run_id:
            firsts[event.trace_id].setdefault(event.run_id, event)
    named = []
    for event in events:
        update = {}
        if isinstance(event, AgentRun) and event.run_id is None:
            free = firsts[event.trace_id]
            inside = (
                n for n, e in free.items() if event.time_ns <= e.time_ns <= (event.end_ns or 0)
            )
            if name := next(inside, None):
                update = {"run_id": name, "session_id": free.pop(name).session_id}
        named.append(event.model_copy(update=update) if update else event)
    return named


def _runs_of(events: list[Event]) -> list[NativeRun]:
    """One conversation's. What is in no run's span gets a placeholder, as that span may be lost."""
    spanned = [NativeRun(event) for event in events if isinstance(event, AgentRun)]
    starts = [one.run.time_ns for one in spanned]
    by_trace: dict[str | None, list[NativeRun]] = defaultdict(list)
    for one in spanned:
        by_trace[one.run.trace_id].append(one)
    spanless: list[NativeRun] = []
    for event in events:
        if isinstance(event, AgentRun):
            continue
        begun = bisect_right(starts, event.time_ns)
        near = by_trace[event.trace_id] if event.trace_id else spanned[max(0, begun - 1) : begun]
        around = _open_at(near, event.time_ns) or _open_at(near, event.time_ns + _SLACK_NS)
        if not around and not (spanless and _goes_on(spanless[-1], event, starts[:begun][-1:])):
            spanless.append(NativeRun(_placeholder(event)))
        (around or spanless)[-1].events.append(event)
    runs: list[NativeRun] = []
    for one in sorted(spanned + spanless, key=lambda one: one.run.time_ns):
        if runs and _was_woken(one):
            runs[-1].events += one.events
            ended = {"ending", "end_ns", "error", "error_type"}
            runs[-1].amend(**one.run.model_dump(include=ended))
        else:
            runs.append(one)
    return runs


def _open_at(runs: list[NativeRun], time_ns: int) -> list[NativeRun]:
    return [one for one in runs if one.run.time_ns <= time_ns and one.is_open_at(time_ns)]


def _goes_on(placeholder: NativeRun, event: Event, later_starts: list[int]) -> bool:
    superseded = any(start > placeholder.run.time_ns for start in later_starts)
    traces = {event.trace_id, placeholder.run.trace_id} - {None}
    return not (isinstance(event, Prompt) or superseded or len(traces) > 1)


def _placeholder(event: Event) -> AgentRun:
    shared = {"session_id", "run_id", "harness", "invocation", "source", "record", "trace_id"}
    known = {name: getattr(event, name) for name in shared}
    return AgentRun(id=event.id, time_ns=event.time_ns, span_id=ids.digest(8, event.id), **known)


def _was_woken(one: NativeRun) -> bool:
    """The harness made its prompt, so it continues the run before."""
    opener = next(iter(one.events), None)
    by_harness = isinstance(opener, Prompt) and opener.author == "harness"
    return by_harness or any(message.harness_made for message in one.run.input or ())


def _finish(one: NativeRun) -> None:
    asked = [e.time_ns for e in one.events if isinstance(e, ModelCall) and e.end_ns is None]
    one.events = _with_whole_requests(one.dialect.join(one.events))
    turns = [e for e in one.events if isinstance(e, ModelCall) and e.purpose is None]
    calls = [event for event in one.events if isinstance(event, ToolCall)]
    opener = next((event for event in one.events if isinstance(event, Prompt)), None)
    if opener and opener.author == "user":
        one.events.remove(opener)
        one.amend(input=one.run.input or (opener.text and [say("user", opener.text)]) or None)
    elif turns and not one.run.input and one.run.run_id == one.run.session_id:
        last = (turns[0].input or [])[-1:]
        typed = parts_of(last, "text")[:1] if last and last[0].role == "user" else []
        one.amend(input=[Message(role="user", parts=typed)] if typed else None)
    reasons = set(turns[-1].finish_reasons or ()) if turns else set()
    answered_by_tool = any(call.action == "answer" for call in calls)
    if one.run.ending is None:
        if reasons & _STOPPED and not any(call.time_ns > turns[-1].time_ns for call in calls):
            one.amend(ending="completed", end_ns=one.last_ns)
        elif not one.dialect.logs_endings and _ends_in_an_error(turns, asked):
            # It may yet try again, so this is its end only once no more is to be expected.
            one.amend(error_type=turns[-1].error_type, error=turns[-1].error, ending_assumed=True)
    elif one.run.ending != "failed" and turns and turns[-1].error_type:
        one.amend(ending="failed", error_type=turns[-1].error_type, error=turns[-1].error)
    elif one.run.ending == "completed" and reasons & _UNFINISHED and not answered_by_tool:
        one.amend(ending="interrupted")
    if _misses_a_call(turns, calls):
        about: dict[str, Any] = {"id": one.run.id, "time_ns": one.run.time_ns, "source": "native"}
        one.events.append(Loss(**about, reason="the record of a tool call has not come"))


def _ends_in_an_error(turns: list[ModelCall], asked: list[int]) -> bool:
    # `asked`: when requests were sent, whether or not their outcome is on record.
    failed_ns = turns[-1].end_ns if turns and turns[-1].error_type else None
    return failed_ns is not None and all(time_ns < failed_ns for time_ns in asked)


def _with_whole_requests(events: list[Event]) -> list[Event]:
    # A model call with no end is a piece of the one that was going on, or had just ended.
    whole = [e for e in events if not isinstance(e, ModelCall) or e.end_ns is not None]
    places = [index for index, event in enumerate(whole) if isinstance(event, ModelCall)]
    starts = [whole[index].time_ns for index in places]
    for piece in events:
        if not isinstance(piece, ModelCall) or piece.end_ns is not None:
            continue
        begun = bisect_right(starts, piece.time_ns)
        for index in reversed(places[max(0, begun - 3) : begun]):
            call = whole[index]
            if isinstance(call, ModelCall) and call.purpose == piece.purpose:
                in_time = piece.time_ns <= (call.end_ns or 0) + (
                    0 if piece.input else 20 * _SLACK_NS
                )
                names = ("input", "grade") if piece.input else ("output", "finish_reasons")
                if in_time and getattr(call, names[0]) is None:
                    found = {name: getattr(call, name) or getattr(piece, name) for name in names}
                    whole[index] = call.model_copy(update=found)
                break
    return whole


def _misses_a_call(turns: list[ModelCall], calls: list[ToolCall]) -> bool:
    """The model asked for a command or an edit and went on, so the call's record is lost."""
    known = {call.call_id for call in calls}
    asked = (part for turn in turns[:-1] for part in parts_of(turn.output, "tool_call"))
    return any(
        describe_tool(part.name or "", part.arguments, False)["action"] in ("shell", "edit")
        for part in asked
        if part.id not in known
    )


def _find_parent(child: NativeRun, earlier: list[NativeRun], in_trace: list[NativeRun]) -> None:
    run = child.run
    if declared := run.run_id != run.session_id:
        candidates = [one for one in earlier if one.run.run_id == run.session_id][-1:]
    else:
        others = (one for one in in_trace if one.run.run_id != run.run_id)
        candidates = [one for one in others if one.run.time_ns < run.time_ns]
    delegations = [
        (one, event)
        for one in candidates
        for event in one.events
        if isinstance(event, ToolCall)
        and event.action == "delegate"
        and event.time_ns <= run.time_ns
    ]
    named = [(one, call) for one, call in delegations if call.job_id == run.run_id]
    if named:
        child.parent = named[0][0]
        child.amend(parent_call=named[0][1].id)
    elif candidates and (declared or not child.dialect.joins_traces):
        child.parent = candidates[0]
    elif unnamed := [one for one, call in delegations if call.job_id is None]:
        child.parent = unnamed[-1]
    if child.parent:
        child.amend(thread_id=run.run_id)
