"""Assembles a set of events into runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from checkrein.collector.runs.candidates import with_one_reply
from checkrein.collector.runs.clocks import in_time, mend_clocks
from checkrein.collector.runs.dedupe_instrumented import without_repeats
from checkrein.collector.runs.dedupe_native import reconcile
from checkrein.collector.runs.dedupe_nested import without_nested
from checkrein.collector.runs.event_set import CONDENSED, EventSet, Identity
from checkrein.collector.runs.history import mark_resets, trace_history
from checkrein.collector.runs.lineage import conversations, is_placeholder
from checkrein.collector.runs.model import Call, Request, Run
from checkrein.collector.runs.pairing import pair_calls
from checkrein.collector.runs.parenting import Placement
from checkrein.semconv import ids
from checkrein.semconv.dialects.native.common import is_native
from checkrein.semconv.events import (
    AgentRun,
    E,
    Job,
    LoggedMessage,
    ModelCall,
    Observed,
    Permission,
    Step,
    ToolCall,
)

_NOTHING_OBSERVED = Observed()


@dataclass
class Assembly:
    runs: list[Run]  # oldest first
    run_of: dict[Identity, Run]  # where each event went

    @property
    def own_runs(self) -> list[Run]:
        return [run for run in self.runs if not run.elsewhere]

    def take_apart(self) -> None:
        """Frees the runs now. They point to each other, so they would wait for a collection."""
        for run in self.runs:
            vars(run).clear()


def assemble(event_set: EventSet, *, silent: bool = False) -> Assembly:
    """Makes runs of the events. `silent`: a run without an end will no longer get one."""
    known = without_nested(without_repeats(reconcile(event_set.events)))
    placement = Placement(known)
    events = _in_order([pair for pair in known.events.items() if type(pair[1]) is not Step])
    homes = placement.homes_of([event for _, event in events], silent=silent)
    runs = {
        key: _run(key, event, event_set, inferred=key in placement.inferred)
        for key, event in _in_order(placement.runs.items())
    }
    run_of = dict(runs)
    for (key, event), home in zip(events, homes, strict=True):
        if home is None or (run := runs.get(home)) is None:
            continue
        if type(event) is AgentRun:
            _adopt(run, runs[key])
        else:
            run.events.append(event)
            run_of[key] = run

    for beside_gap in {run_of[key].root for key in event_set.beside_gaps() if key in run_of}:
        for run in beside_gap.tree():
            run.has_gap = True
    for run in runs.values():
        if mark := event_set.mark_of(run.root.id):
            run.elsewhere = True
            run.has_gap |= mark.reason == CONDENSED
        run.session_id = _session_of(run.root)
    threads = _threads(list(runs.values()), placement)
    for thread in sorted(filter(_is_in_house, threads), key=_depth, reverse=True):
        mend_clocks(thread)
    for run in runs.values():
        _join_events(run, placement, event_set)
    for thread in threads:
        # A notification may wake an earlier run after a later one has begun.
        turns = [turn for run in thread for turn in run.turns]
        if len(thread) > 1:
            turns.sort(key=lambda turn: in_time(turn.event))
        trace_history(turns)
        mark_resets(thread)
        pair_calls([call for run in thread for call in run.calls], turns)
    for run in runs.values():
        if run.event.ending is None:
            moved_on = bool((run.event.from_shim or is_native(run.event)) and run.later)
            run.left_behind = silent or moved_on or run.process_gone
        for call in run.calls:
            if call.event.end_ns is None and not call.denied:
                call.cut_off |= run.status in ("interrupted", "abandoned")
    return Assembly(sorted(runs.values(), key=lambda run: in_time(run.event)), run_of)


def id_of_run(key: Identity, event: AgentRun) -> str:
    """The run's id, unless another sender's run has it."""
    return ids.span_id(event.id_scope or key[0], *key[1:])


def _run(key: Identity, event: AgentRun, event_set: EventSet, *, inferred: bool) -> Run:
    run = Run(id_of_run(key, event), event, inferred=inferred)
    while salt := event_set.salt_for(run.id):
        run.id, run.salt = ids.salted(run.id, salt), salt
    return run


def _in_order(events: Iterable[tuple[Identity, E]]) -> list[tuple[Identity, E]]:
    return sorted(events, key=lambda pair: in_time(pair[1]))


def _depth(thread: list[Run]) -> int:
    run, depth = thread[0], 0
    while run.parent:
        run, depth = run.parent, depth + 1
    return depth


def _adopt(parent: Run, child: Run) -> None:
    if parent.root is not child:  # records that make a cycle must not hang us
        child.parent = parent
        parent.children.append(child)


def _session_of(root: Run) -> str:
    named = (event.session_id for event in (root.event, *root.events) if event.session_id)
    return next(named, root.event.trace_id or root.id)


def _join_events(run: Run, placement: Placement, event_set: EventSet) -> None:
    logged: dict[str | None, list[LoggedMessage]] = defaultdict(list)
    for message in run.all(LoggedMessage):
        logged[message.span_id].append(message)
    requests = run.all(ModelCall)
    for place, event in enumerate(requests, 1):
        is_turn = event.purpose in (None, "turn") and not placement.enclosing_call(event)
        whole = _with_messages(event, logged[event.span_id]) if logged else event
        if len(whole.finish_reasons or ()) > 1:
            later = requests[place].input if place < len(requests) else run.event.output
            whole = with_one_reply(whole, later)
        run.requests.append(Request(whole, run, is_turn))
    decisions = {permission.call: permission for permission in run.all(Permission)}
    jobs = {job.call: job for job in run.all(Job)}
    run.calls = [
        Call(
            event,
            run,
            event.observed or _NOTHING_OBSERVED,
            permission=decisions.get(event.id),
            job=jobs.get(event.id),
            records=event_set.records_of(event),
        )
        for event in run.all(ToolCall)
    ]
    if run.parent and not run.event.parent_call and (call := placement.enclosing_call(run.event)):
        run.event = run.event.model_copy(update={"parent_call": call.id})


def _with_messages(call: ModelCall, logged: list[LoggedMessage]) -> ModelCall:
    # Separate records may be lost or share a timestamp, so such a request proves no breach.
    if not logged or call.input is not None:
        return call
    sent = [one.message for one in logged if one.message and not one.is_reply]
    replies = [one.message for one in logged if one.message and one.is_reply]
    found = {"input": sent or None, "output": replies or None, "grade": "approximate"}
    return call.model_copy(update=found)


def _threads(runs: list[Run], placement: Placement) -> list[list[Run]]:
    awaited = {run.event.trace_id: run.event for run in runs if is_placeholder(run)}
    threads: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        event = run.event
        if run.parent or event.thread_id:  # a sub-agent's parent may not be on record
            key: Hashable = (run.session_id, event.thread_id or run.id)
        elif event.from_shim or is_native(event):
            key = run.session_id
        elif _is_delegated(event, awaited.get(event.trace_id), placement):
            key = (run.session_id, run.id)
        else:  # several agents may share one conversation
            key = (run.session_id, event.harness and event.harness.name, event.agent_name)
        threads[key].append(run)
    found: list[list[Run]] = []
    for thread in threads.values():
        found += conversations(thread) if _is_in_house(thread) else [thread]
    for thread in found:
        for run in thread:
            run.thread = thread
    return found


def _is_delegated(run: AgentRun, awaited: AgentRun | None, placement: Placement) -> bool:
    """A sub-agent's span ends, and so arrives, before its parent's."""
    if awaited is None or run.parent_span_id is None:
        return False
    return run.time_ns >= awaited.time_ns or placement.enclosing_call(run) is not None


def _is_in_house(thread: list[Run]) -> bool:
    """A harness that we know has unique ids and one clock, and its reader works out some times."""
    events = (run.event for run in thread)
    return all(e.source == "sdk" if e.from_shim else not is_native(e) for e in events)
