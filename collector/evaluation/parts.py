"""Splits a session that has grown too large to hold, between two of its root runs.

The place depends only on the records before it, so a session that grows is split where the finished
one would be. Each part also has the runs next to its own, marked as reported elsewhere. The later
part carries what the user said and decided before those, since a prohibition may stand for long,
and the instructions files that are still loaded.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import takewhile

from checkrein.collector.obligations.common.instruction_files import files_of
from checkrein.collector.obligations.common.instructions import (
    approved_by_user,
    asks_the_user,
    user_prompts,
)
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.collector.runs.correlation import keys_of
from checkrein.collector.runs.event_set import CONDENSED, RENAMED, elsewhere, size_of
from checkrein.semconv.dialects.native.common import is_an_alias, is_native
from checkrein.semconv.events import Compaction, Event, Loss, Prompt
from checkrein.semconv.messages import say

PART_EVENTS, PART_BYTES = 20_000, 32 * 2**20
_SMALLER = ContextVar("smaller", default=1)
# Shares of a part: the runs that are split off; those of them that stay as context; and the carry.
_SPLIT_OFF, _CONTEXT, _CARRY = 1 / 2, 1 / 8, 1 / 8
_LOOKAHEAD = 2  # root runs
_CARRIED_RUNS = 1000
_CUT = "cut:"  # begins the id of the record that says where a session was split


@dataclass(frozen=True)
class Split:
    cut_ns: int  # the earlier part reports the runs that began before this
    earlier: list[Event]
    later: list[Event]


def name_of(cut_ns: int) -> str:
    """The name of the part that ends at that time."""
    return f"{cut_ns:016x}"


def is_a_cut(event: Event) -> bool:
    return type(event) is Loss and event.id.startswith(_CUT) and not event.trace_id


@contextmanager
def smaller(times: int) -> Iterator[None]:
    """Shrinks parts, for a process that must be small. Others keep to the cuts that it stores."""
    token = _SMALLER.set(times)
    try:
        yield
    finally:
        _SMALLER.reset(token)


def fullness(events: int, size: int) -> float:
    """How full a session is. From 1 on, it is to be split."""
    return max(events / PART_EVENTS, size / PART_BYTES) * _SMALLER.get()


def fullness_of(records: list[Event]) -> float:
    return fullness(len(records), size_of(records))


def sessions(records: list[Event]) -> Iterable[list[Event]]:
    """Groups the records as the processor does: those that share a key are one session."""
    groups: dict[str, set[str]] = {}
    for keys in dict.fromkeys(tuple(keys_of(record)) for record in records):
        *others, largest = sorted((groups.setdefault(k, {k}) for k in keys or [""]), key=len)
        for other in others:
            largest |= other
            groups |= dict.fromkeys(other, largest)
    found: dict[int, list[Event]] = defaultdict(list)
    for record in records:
        found[id(groups[next(iter(keys_of(record)), "")])].append(record)
    return found.values()


def in_parts(traces: Iterable[list[Event]]) -> Iterator[tuple[str | None, EventSet]]:
    """A finished session's parts, oldest first, each with its name. The last has none."""
    events, size = EventSet(), 0
    for records in traces:
        for record in records:
            events.add(record)
        size += size_of(records)
        while fullness(len(events.events), size) >= 1 and (found := split(events)):
            events, size = EventSet(found.later), size_of(found.later)
            yield name_of(found.cut_ns), EventSet(found.earlier)
            del found
    yield None, events


def split(events: EventSet) -> Split | None:
    """The session cut in two. None if it has no place for a cut yet, or is not in fact full."""
    if fullness(len(events.events), size_of(list(events.records()))) < 1:
        return None
    assembly = assemble(events)
    roots = [run for run in assembly.runs if not run.parent]
    own: dict[Run | None, list[Event]] = defaultdict(list)
    for key, records in events.by_event():
        run = assembly.run_of.get(key)
        own[run and run.root] += records
    if (cut := _place_to_cut(roots, own)) is None:
        return None
    cut_ns = roots[cut].event.time_ns
    context = _start_of_last(roots[:cut], own)
    ahead = roots[cut : cut + _LOOKAHEAD]
    from_ns, until_ns = roots[context].event.time_ns, roots[cut + _LOOKAHEAD].event.time_ns
    unplaced = own[None]
    earlier = [record for root in (*roots[:cut], *ahead) for record in own[root]]
    earlier += [record for record in unplaced if record.time_ns < until_ns]
    earlier += [elsewhere(root.id, root.event.time_ns) for root in ahead]
    later = [record for root in roots[context:] for record in own[root]]
    later += [e for e in unplaced if (e.end_ns or e.time_ns) >= from_ns or _always_stays(e)]
    later += [elsewhere(root.id, root.event.time_ns) for root in roots[context:cut]]
    later += _carry(roots[:context])
    later += _still_loaded(roots[context])
    later.append(Loss(id=_CUT + name_of(cut_ns), time_ns=cut_ns))
    assembly.take_apart()
    return Split(cut_ns, earlier, later)


def _place_to_cut(roots: list[Run], own: dict[Run | None, list[Event]]) -> int | None:
    """The first run after enough others, none of which overlaps it. The next few must be over."""
    filled, last_ns = 0.0, 0
    for index, root in enumerate(roots[:-_LOOKAHEAD]):
        if filled >= _SPLIT_OFF and root.event.time_ns > last_ns:
            return index
        if not root.elsewhere:
            filled += fullness_of(own[root])
        last_ns = max(last_ns, root.event.time_ns, *(record.time_ns for record in own[root]))
    return None


def _always_stays(event: Event) -> bool:
    return is_an_alias(event) or is_a_cut(event) or event.id.startswith(RENAMED)


def _start_of_last(roots: list[Run], own: dict[Run | None, list[Event]]) -> int:
    """The place of the first of the runs that stay as context."""
    filled = 0.0
    for index in reversed(range(len(roots))):
        if (filled := filled + fullness_of(own[roots[index]])) >= _CONTEXT:
            return index
    return 0


def _carry(roots: list[Run]) -> Iterator[Event]:
    """What the user said in the latest runs, with no gap: any may have lifted a prohibition."""
    latest, filled = roots[-_CARRIED_RUNS:][::-1], 0.0
    yield from (elsewhere(root.id, root.event.time_ns, CONDENSED) for root in latest)
    for root in takewhile(lambda root: not is_native(root.event), latest):
        kept = [event for run in root.tree() for event in _what_the_user_said(run)]
        if (filled := filled + fullness_of(kept)) > _CARRY:
            return
        yield from kept


def _still_loaded(first: Run) -> Iterator[Event]:
    """The instructions files from before the part's first run, as records of that run's.

    Standard spans need none, since each of their requests is whole.
    """
    event = first.event
    before = next((run for run in reversed(first.earlier) if run.turns), None)
    home = event.model_dump(include={"session_id", "stream", "trace_id", "span_id"})
    for file in files_of(before) if before and event.from_shim else ():
        if file.event.time_ns < event.time_ns <= file.until_ns:
            unseen = file.event.off_record or file.in_system or None
            yield file.event.model_copy(
                update=home | {"run_id": event.id, "sequence": None, "off_record": unseen}
            )


def _what_the_user_said(run: Run) -> Iterable[Event]:
    event, prompts = run.event, user_prompts(run)
    if not event.from_shim and prompts:  # they may be on record only in its requests
        event = event.model_copy(update={"input": [say("user", prompts[0].text or "")]})
        yield from (p.model_copy(update={"span_id": event.span_id}) for p in prompts[1:])
    else:
        yield from run.all(Prompt)
    yield event
    yield from run.all(Compaction)
    noted = (turn.event for turn in run.turns if turn.event.history_note)
    yield from (turn.model_copy(update={"input": None, "output": None}) for turn in noted)
    for call in run.calls:
        if call.denied or approved_by_user(call) or asks_the_user(call):
            yield from filter(None, (call.event, call.permission))
