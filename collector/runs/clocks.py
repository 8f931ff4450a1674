"""Moves events in time where the records prove that a clock was wrong or stepped back.

Obligations compare times, so the order is mended once, here. An event keeps its length, and
nothing moves while the clocks agree with the records.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from checkrein.collector.runs.lineage import Lineage
from checkrein.collector.runs.links import Link, links_of
from checkrein.collector.runs.model import Run
from checkrein.semconv.events import AgentRun, BaseEvent, Compaction, E, Event, ModelCall, ToolCall
from checkrein.semconv.messages import as_text, text_of

_UNPLACED = "The run has a compaction, and its clock cannot say where."


def in_time(event: BaseEvent) -> tuple[int, int, str, str]:
    return event.time_ns, event.sequence or 0, event.kind, event.id


def mend_clocks(thread: list[Run]) -> None:
    """Corrects a thread's times. Call it after its sub-agents', and before any run is examined."""
    for run in thread:
        if not run.event.from_shim:
            _end_after_start(run)
            _take_in_children(run)
    if not any(map(_may_be_contradicted, thread)):
        return
    lineage = Lineage(thread)
    links = list(links_of(thread, lineage))
    if any(_shift_for(link, 0) for link in links):
        shifts = _shifts([*links, *_by_clock(lineage, links)]) or _shifts(links)
        for run in thread:
            _move_parts(run, shifts)
        thread.sort(key=lambda run: in_time(run.event))


def _may_be_contradicted(run: Run) -> bool:
    """Requests without content prove only that their run had begun."""
    return any(
        one.input or one.output or one.base or one.compacted or one.time_ns < run.event.time_ns
        for one in run.events
        if type(one) is ModelCall
    )


def _end_after_start(run: Run) -> None:
    for index, event in enumerate(run.events):
        if event.end_ns and event.end_ns < event.time_ns:
            run.events[index] = event.model_copy(update={"end_ns": event.time_ns})


def _take_in_children(run: Run) -> None:
    """A sub-agent begins within the span above it, and ends there if that returns its answer."""
    calls = _by_name(run.events) if run.children else {}
    ends: dict[int, int] = {}
    for child in run.children:
        above = _anchor(child.event, calls) or run.event
        start, end = child.event.time_ns, max(one.event.end_ns or 0 for one in child.tree())
        outside = start < above.time_ns or max(start, end) > (above.end_ns or 0)
        if outside and _returns_answer(above, child):
            _move_tree(child, above.time_ns - start)
            ends[id(above)] = max(ends.get(id(above), 0), above.time_ns + max(0, end - start))
        elif not child.event.from_shim:
            _move_tree(child, max(0, above.time_ns - start))
    for index, event in enumerate(run.events) if ends else ():
        if ends.get(id(event), 0) > (event.end_ns or 0):
            run.events[index] = event.model_copy(update={"end_ns": ends[id(event)]})
    run.children.sort(key=lambda child: in_time(child.event))


def _returns_answer(call: Event, child: Run) -> bool:
    if not (isinstance(call, ToolCall) and call.observed and call.end_ns):
        return False
    replies = (event.output for event in reversed(child.events) if isinstance(event, ModelCall))
    answer = text_of((child.event.output or next(replies, None) or [])[-1:]).strip()
    return bool(answer) and answer in as_text(call.observed.output)


def _shift_for(link: Link, moved: int) -> int:
    """How much later the second event must be, once the first has moved."""
    first, then = link.first, link.then
    start = first.time_ns + moved
    end = start if type(first) is AgentRun else max(start, (first.end_ns or 0) + moved)
    if link.unless_queued and link.unless_queued.time_ns > end:
        return 0
    # At one time, requests sort by their ids and before calls, unless they are numbered.
    tied = type(then) is ModelCall and type(first) is not AgentRun and not then.from_shim
    contradicted = then.time_ns < max(start + tied, end if link.after_its_end else 0)
    return max(0, end + 1 - then.time_ns) if moved or contradicted else 0


def _shifts(links: list[Link]) -> dict[int, int]:
    """How far to move each event, by its `id()`. Empty if the links contradict each other."""
    before: dict[int, list[Link]] = defaultdict(list)
    for link in links:
        before[id(link.then)].append(link)
    graph = {event: [id(link.first) for link in found] for event, found in before.items()}
    shifts: dict[int, int] = {}
    try:
        for event in TopologicalSorter(graph).static_order():
            needed = (_shift_for(link, shifts[id(link.first)]) for link in before[event])
            shifts[event] = max(needed, default=0)
    except CycleError:
        return {}
    return shifts


def _by_clock(lineage: Lineage, links: list[Link]) -> Iterator[Link]:
    """A request that no record puts after another stays behind the one before it."""
    placed = {id(link.then) for link in links if type(link.first) is not AgentRun}
    begun: set[int] = set()
    latest: ModelCall | None = None
    for request in sorted(lineage.requests, key=in_time):
        if id(request) not in placed:
            begun.add(id(request))
            run = lineage.run_of(request)
            if latest:
                yield Link(latest, request)
            if latest and lineage.run_of(latest) is not run and latest.time_ns <= run.event.time_ns:
                yield Link(latest, run.event)
        if id(lineage.origin(request)) in begun:
            latest = request


def _move_parts(run: Run, shifts: dict[int, int]) -> None:
    """An event that no record orders goes with the call that it is about, or the one before it."""
    calls = [event for event in run.events if isinstance(event, ModelCall | ToolCall)]
    linked = sorted((event for event in calls if id(event) in shifts), key=_as_recorded)
    if not any(shifts.get(id(event)) for event in (run.event, *linked)):
        return
    named = _by_name(linked)

    def shift_of(event: Event) -> int:
        index = bisect_right(linked, _as_recorded(event), key=_as_recorded)
        anchor = _anchor(event, named) or (linked[index - 1] if index else run.event)
        return shifts.get(id(anchor), 0)

    for child in run.children:
        _move_tree(child, shift_of(child.event))
    run.children.sort(key=lambda child: in_time(child.event))
    moved = (_moved(e, shifts[id(e)] if id(e) in shifts else shift_of(e)) for e in run.events)
    run.events = sorted(moved, key=in_time)
    if any(type(event) is Compaction and not event.sequence for event in run.events):
        note = {"history_note": _UNPLACED}
        run.events = [e.model_copy(update=note) if type(e) is ModelCall else e for e in run.events]
    start = run.event.time_ns + shifts.get(id(run.event), 0)
    ends = (e.end_ns or e.time_ns for e in run.events if isinstance(e, ModelCall | ToolCall))
    end = run.event.end_ns and max(run.event.end_ns, start, *ends)
    run.event = run.event.model_copy(update={"time_ns": start, "end_ns": end})


def _as_recorded(event: BaseEvent) -> tuple[int, int]:
    return event.sequence or 0, event.time_ns


def _by_name(events: Iterable[Event]) -> dict[str, Event]:
    calls = (event for event in events if type(event) is ToolCall)
    return {name: call for call in calls for name in (call.id, call.span_id) if name}


def _anchor(event: Event, calls: dict[str, Event]) -> Event | None:
    about = (getattr(event, field, None) for field in ("call", "parent_call", "parent_span_id"))
    return next((calls[name] for name in about if name in calls), None)


def _move_tree(top: Run, shift: int) -> None:
    for run in top.tree() if shift else ():
        run.event = _moved(run.event, shift)
        run.events = [_moved(event, shift) for event in run.events]


def _moved(event: E, shift: int) -> E:
    if not shift:
        return event
    end = event.end_ns and max(event.end_ns, event.time_ns) + shift
    return event.model_copy(update={"time_ns": event.time_ns + shift, "end_ns": end})
