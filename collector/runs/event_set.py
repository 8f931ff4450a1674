"""All that is known of a session, in a form that arrival order and duplicates cannot affect."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import TypeAlias, cast

from msgspec import Raw, json

from checkrein.collector.runs.resent import Pool, resends, share
from checkrein.collector.runs.resent import size_of as size_of
from checkrein.semconv.events import AgentRun, BaseEvent, Event, Loss, ToolCall
from checkrein.semconv.merging import merge

# A shim's ids are unique within its session. Other ids hold a trace id, and need no scope.
Identity: TypeAlias = tuple[str | None, str, str]
CONDENSED = "only what the user said and decided is kept"
RENAMED = "renamed:"


def scope(event: BaseEvent) -> str | None:
    return event.session_id if event.from_shim else None


def identity(event: BaseEvent) -> Identity:
    return event.session_id if event.from_shim else None, event.kind, event.id


def latest_ns(event: BaseEvent) -> int:
    return event.end_ns or event.time_ns


def elsewhere(run_id: str, time_ns: int = 0, reason: str | None = None) -> Loss:
    """Marks a root run that another part of its session reports. It belongs to no run itself."""
    return Loss(id=f"elsewhere:{run_id}", time_ns=time_ns, reason=reason)


def renamed(run_id: str, salt: str) -> Loss:
    """Marks an id that another sender's run has. The run that would have it takes a digest."""
    return Loss(id=f"{RENAMED}{run_id}", time_ns=1, reason=salt)


def _is_a_copy(record: Event, other: Event) -> bool:
    """A batch that is sent again may pass another gateway, which names its own host."""
    whose = ("machine", "resource") if type(other) is AgentRun else ("machine",)
    return record.model_copy(update={name: getattr(other, name) for name in whose}) == other


def _notes_a_folder(record: Event, known: Event) -> bool:
    # `checkrein run` adds where a run that it watched has worked.
    is_a_note = type(record) is AgentRun and record.source == "wrapper" and not record.end_ns
    return is_a_note and known.invocation is not None


class EventSet:
    def __init__(self, records: Iterable[Event] = ()) -> None:
        self.events: dict[Identity, Event] = {}
        self._records: dict[Identity, list[Event]] = {}
        self._numbered: dict[str, dict[int, Identity]] = defaultdict(dict)
        for record in records:
            self.add(record)

    def add(self, record: Event) -> bool:
        """Say whether the record was new."""
        if resends(record):
            share(record, self._pool)
        key = identity(record)
        if (records := self._records.get(key)) is None:
            self._records[key], self.events[key] = [record], record
        elif record in records:
            return False
        else:
            records.append(record)
            del self.events[key]  # so that the one that changed last comes last
            self.events[key] = merge(records)
        if record.stream and record.sequence:
            self._numbered[record.stream][record.sequence] = key
        return True

    def measure(self, record: Event) -> tuple[Event | Raw, int]:
        """The record as it is best kept for storing, and the bytes that adding it would take."""
        if resends(record):
            return record, size_of(record, self._pool)
        return (encoded := Raw(json.encode(record))), len(encoded)

    @cached_property
    def _pool(self) -> Pool:
        pool: Pool = {}
        for record in filter(resends, self.records()):
            share(record, pool)
        return pool

    def records(self) -> Iterable[Event]:
        return chain.from_iterable(self._records.values())

    def by_event(self) -> Iterable[tuple[Identity, list[Event]]]:
        return self._records.items()

    def latest(self, count: int) -> EventSet:
        """The events that changed last, after the runs that they name. It knows of no gaps."""
        keys = list(islice(reversed(self.events), count))
        named = set(keys)
        for key in keys:
            event = self.events[key]
            above = event.parent_id if type(event) is AgentRun else event.run_id
            run = key[0], "run", above or ""
            if run not in named and run in self.events:
                named.add(run)
                keys.append(run)
        part = EventSet()
        for key in reversed(keys):
            part.events[key], part._records[key] = self.events[key], self._records[key]
        return part

    def mark_of(self, run_id: str) -> Loss | None:
        """The mark that `elsewhere` left for the run, if any."""
        return cast("Loss | None", self.events.get((None, "loss", f"elsewhere:{run_id}")))

    def is_anothers(self, record: Event) -> bool:
        """Whether it is of an event that another machine has sent."""
        known = self.events.get(identity(record))
        if known is None or known.machine in (None, record.machine):
            return False
        return not _notes_a_folder(record, known)

    def conflicts_with(self, record: Event) -> bool:
        """Whether it says something new of such an event."""
        own = self._records.get(identity(record), ())
        return self.is_anothers(record) and not any(_is_a_copy(record, one) for one in own)

    def salt_for(self, run_id: str) -> str | None:
        """The salt that `renamed` gave the run's id, if any."""
        mark = self.events.get((None, "loss", RENAMED + run_id))
        return mark.reason if type(mark) is Loss else None

    def records_of(self, event: ToolCall) -> list[ToolCall]:
        """The records that were merged into the call, unless a dialect inferred it."""
        return cast("list[ToolCall]", self._records.get(identity(event)) or [event])

    def beside_gaps(self) -> Iterator[Identity]:
        """The events just before and after each record that was numbered and has not come."""
        for numbered in self._numbered.values():
            if len(numbered) < max(numbered):
                for before, after in pairwise([0, *sorted(numbered)]):
                    if after > before + 1:
                        yield from (numbered[number] for number in (before, after) if number)
