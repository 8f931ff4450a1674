"""What the records prove of the order of a thread's events, whatever their clocks say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from checkrein.collector.runs.lineage import MOST_ALIKE, Lineage, length_of
from checkrein.collector.runs.model import Run
from checkrein.semconv.events import Event, ModelCall, ToolCall
from checkrein.semconv.messages import Part, as_text, parts_of

_Mentions: TypeAlias = list[tuple[ModelCall, Part]]


class Link(NamedTuple):
    first: Event
    then: Event
    after_its_end: bool = False  # otherwise it is only known that the first had begun
    unless_queued: ModelCall | None = None  # a run may begin early if this request of its did not


def links_of(thread: list[Run], lineage: Lineage) -> Iterator[Link]:
    yield from (Link(first, then) for first, then in lineage.successions)
    for run in thread:
        requests = [event for event in run.events if type(event) is ModelCall]
        yield from (Link(run.event, request) for request in requests)
        for request in sorted(requests, key=length_of) if lineage.successions else ():
            before = lineage.before(request)
            if before and lineage.run_of(before) is not run:
                yield Link(before, run.event, unless_queued=request)
                break
        around = list(_around_calls(run, requests, lineage))
        yield from around
        yield from _to_compactions(requests, around, lineage)


def _compacted_at(request: ModelCall, lineage: Lineage) -> int:
    """When its run made the history that it has. 0 for the one that the run began with."""
    origin = lineage.origin(request)
    in_its_run = lineage.run_of(origin) is lineage.run_of(request)
    return origin.time_ns if origin.compacted and in_its_run else 0


def _to_compactions(
    requests: list[ModelCall], around: list[Link], lineage: Lineage
) -> Iterator[Link]:
    # A compaction comes after the work that was done with the history that it replaces.
    compacted = next((one for one in requests if one.compacted and not lineage.before(one)), None)
    if compacted is None:
        return
    earlier = {id(one): one for one in requests if not _compacted_at(one, lineage)}
    for request in earlier.values():
        if request.error_type or parts_of(request.output, "tool_call"):  # so no side request
            yield Link(request, compacted)
    for link in around:
        if id(link.first) in earlier:
            yield Link(link.then, compacted, after_its_end=True)


def _around_calls(run: Run, requests: list[ModelCall], lineage: Lineage) -> Iterator[Link]:
    # A call comes after the reply that asks for it, and before its result is sent.
    if not any(request.input or request.output for request in requests):
        return
    made: dict[str | None, list[ToolCall]] = defaultdict(list)
    for call in run.events:
        if type(call) is ToolCall and call.call_id and not call.scripted:
            made[call.call_id].append(call)
    asked: dict[str | None, _Mentions] = defaultdict(list)
    told: dict[str | None, _Mentions] = defaultdict(list)
    for request in requests if made else ():
        for part in parts_of(request.output, "tool_call"):
            asked[part.id].append((request, part))
        for message in reversed(request.input or ()):
            if message.role == "assistant":
                break
            for part in parts_of([message], "tool_call_response"):
                told[part.id].append((request, part))
    for name, alike in made.items():
        if len(alike) == 1 and len(asked[name]) <= 1:
            yield from _around(alike[0], asked[name], told[name])
        elif len(alike) <= MOST_ALIKE:
            yield from _by_arguments(alike, asked[name], told[name], lineage)


def _by_arguments(
    calls: list[ToolCall], asked: _Mentions, told: _Mentions, lineage: Lineage
) -> Iterator[Link]:
    # Some providers number each reply's calls from zero. Equal calls are taken in their order.
    asked = sorted(asked, key=lambda one: (_compacted_at(one[0], lineage), length_of(one[0])))
    for call in calls:
        twins = [one for one in calls if one.arguments == call.arguments]
        askings = [pair for pair in asked if pair[1].arguments == call.arguments]
        if len(twins) == len(askings):
            asking = askings[twins.index(call)]
            answers = [pair for pair in told if lineage.before(pair[0]) is asking[0]]
            yield from _around(call, [asking], answers)


def _around(call: ToolCall, asked: _Mentions, told: _Mentions) -> Iterator[Link]:
    for request, _ in asked:
        yield Link(request, call)
    for request, result in told:
        # A harness may answer for a call that goes on, but not with the call's own result.
        late = (call.end_ns or 0) > request.time_ns
        output = as_text(call.observed.output).strip() if late and call.observed else ""
        yield Link(call, request, after_its_end=bool(output) and output in result.text)
