"""Files records under their cases, keeps each case judged, and stores the results."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias, cast

from checkrein.collector.case import Case
from checkrein.collector.config import Config
from checkrein.collector.journal import Entry
from checkrein.collector.judge import Judge
from checkrein.collector.keys import keys_of
from checkrein.collector.runs import Ledger
from checkrein.collector.standing import Standing, Update
from checkrein.collector.store import Store
from checkrein.collector.store.feed import CHANGES, pack_changes
from checkrein.collector.store.writer import Writer, in_groups
from checkrein.semconv.dialects import read_batch
from checkrein.semconv.dialects.records import Outline, as_event
from checkrein.semconv.events import AgentRun, Event, ModelCall, Step, ToolCall

log = logging.getLogger(__name__)

# Beyond these, cases leave memory. They come back from the store with their next record.
_IDLE_NS = 120 * 10**9
_EVENTS_IN_MEMORY = 6_000
# Spans of traces in which no agent has shown yet, kept in case one does.
_HELD_TRACES = 2_000
HELD_STEPS = 200
_TIMED = (AgentRun, ModelCall, ToolCall)
_LINKS = (Step, Outline)
CASES_AT_ONCE = 50
_CHANGES_AT_ONCE = 32  # in one entry of the feed, which its readers parse whole
_MOST_PUT_OFF = 200  # cases. A step with more has small ones, which are soon judged


@dataclass
class Changes:
    """What one step has to store."""

    recheck: bool = False
    joined: list[tuple[Case, Case]] = field(default_factory=list)
    ended: dict[Case, list[Event]] = field(default_factory=lambda: defaultdict(list))
    keys: list[tuple[Case, str]] = field(default_factory=list)
    records: dict[Case, list[Event]] = field(default_factory=lambda: defaultdict(list))


Received: TypeAlias = tuple[Event | Outline, int]  # with its time of receipt
Arrival: TypeAlias = tuple[list[str], list[Received]]  # the records that have these keys
# Opens the transaction that stores these cases, and adds the reader's place in the journal to it.
Storing: TypeAlias = Callable[[Set[Standing], Changes], AbstractContextManager[Writer]]


class Casework:
    """What a processor does with entries, whichever journal they are from."""

    _due_at_once = 20  # cases, whose reports are all in memory while the step lasts

    def __init__(self, store: Store, config: Config, clock: Callable[[], int]) -> None:
        self.judge = Judge(config)
        self.errors: Counter[str] = Counter()
        self.noise: Counter[str] = Counter()  # native records of no use, by service
        # Told of each live run, model call and tool call once, when its end has been stored.
        self.on_ended: Callable[[list[Event]], None] | None = None
        self.more_is_due = False  # than the last step could take on
        self._put_off: set[str] = set()
        self._store = store
        self._timing = config.timing
        self._clock = clock
        self._cases: dict[str, Case] = {}  # the one used last comes last
        self._by_key: dict[str, Case] = {}
        self._held: dict[str, list[Step | Outline]] = {}

    def _process(
        self,
        entries: Sequence[Entry],
        now: int,
        storing: Storing,
        *,
        moved: bool,
        more_follows: bool = False,
    ) -> list[Update]:
        """Take the entries in, and judge what they and the time have made due.

        If the next step follows at once, their cases wait for it, since it may well add to them.
        """
        changes = Changes()
        self._take(self._arrivals(entries), changes)
        if not self.more_is_due:  # a step that only takes on the rest leaves them put off
            waits = more_follows and len(changes.records) <= _MOST_PUT_OFF
            self._put_off = {case.id for case in changes.records if waits}
        due = self._due_in_store(now, changes)
        if not self._put_off:
            due |= {case for case in changes.records if (case.due_ns or 0) <= now}
        updates = self._judge_and_store(due, changes, now, storing) if due or moved else []
        if self.on_ended and changes.ended:
            self.on_ended([e for case, ended in changes.ended.items() for e in case.live(ended)])
        self._make_room(now)
        return updates

    def _judge_again(self, case_ids: Sequence[str], now: int, storing: Storing) -> list[Update]:
        self.forget()
        cases = set(map(self._case, case_ids))
        return self._judge_and_store(cases, Changes(recheck=True), now, storing)

    def _arrivals(self, entries: Sequence[Entry]) -> list[Arrival]:
        alike: dict[tuple[str | None, str | None], list[Received]] = defaultdict(list)
        for entry in entries:
            for one in self._read(entry):
                alike[one.session_id, one.trace_id].append((one, entry.received_ns))
        return [(keys_of(records[0][0]), records) for records in alike.values()]

    def _take(self, arrivals: Sequence[Arrival], changes: Changes) -> None:
        unknown = {key for keys, _ in arrivals for key in keys} - self._by_key.keys()
        for case_id in set(self._store.cases_of(unknown).values()):
            self._case(case_id)
        links: list[Arrival] = []  # which open no case, so they go last
        for keys, records in arrivals:
            if all(type(one) in _LINKS for one, _ in records):
                links.append((keys, records))
            elif keys:
                self._file(keys, records, changes)
        for keys, records in links:
            if not self._by_key.keys().isdisjoint(keys):
                self._file(keys, records, changes)
            elif keys:
                self._hold([cast("Step | Outline", one) for one, _ in records], keys[-1])

    def _file(self, keys: list[str], records: list[Received], changes: Changes) -> None:
        case = self._case_for(keys, changes)
        held = [(step, records[0][1]) for key in keys for step in self._held.pop(key, ())]
        new = changes.records[case]
        for one, received_ns in [*held, *records]:
            event = as_event(one)
            if case.is_too_full_for(event):
                self.errors["over_limit"] += 1
                new += case.leave_out(event, received_ns)
                continue
            if type(event) in _TIMED and event.end_ns and not case.has_end_of(event):
                changes.ended[case].append(event)
            if case.add(event, received_ns):
                new.append(event)

    def _read(self, entry: Entry) -> list[Event | Outline]:
        try:
            events = read_batch(entry.signal, entry.body, self.noise)
        except Exception:  # or one batch would stop the journal for good
            log.exception("journal entry %d could not be read", entry.offset)
            self.errors["unreadable"] += 1
            return []
        for event in events:
            if not event.time_ns:  # or it would be filed under 1970. Its id does not change
                event.time_ns = entry.received_ns
        return events

    def _hold(self, steps: list[Step | Outline], key: str) -> None:
        self._held[key] = [*self._held.get(key, ()), *steps][-HELD_STEPS:]
        if len(self._held) > _HELD_TRACES:
            del self._held[next(iter(self._held))]

    def _case_for(self, keys: list[str], changes: Changes) -> Case:
        case = self._by_key.get(keys[0])
        if case is None or not case.keys.issuperset(keys):
            case = self._open_or_join(keys, changes)
        self._cases[case.id] = self._cases.pop(case.id, case)
        return case

    def _open_or_join(self, keys: list[str], changes: Changes) -> Case:
        found = list({self._by_key[key]: None for key in keys if key in self._by_key})
        found.sort(key=lambda case: -len(case.ledger.events))
        case = found[0] if found else Case(keys[0])
        for other in found[1:]:
            case.absorb(other)
            changes.joined.append((case, other))
            changes.records[case] += changes.records.pop(other, [])
            self._by_key.update(dict.fromkeys(other.keys, case))
            del self._cases[other.id]
        for key in keys:
            if key not in case.keys:
                case.keys.add(key)
                changes.keys.append((case, key))
                self._by_key[key] = case
        return case

    def _case(self, case_id: str) -> Case:
        if case_id not in self._cases:
            stored = self._store.case(case_id)
            reports = {report.id: report for report in stored.reports}
            case = Case(
                case_id,
                reports,
                stored.received_ns,
                due_ns=0,  # if it is stored again before it is judged, it must not be forgotten
                revision=stored.revision,
                keys=stored.keys,
                ledger=Ledger(stored.records),
            )
            self._cases[case_id] = case
            self._by_key.update(dict.fromkeys(case.keys, case))
        return self._cases[case_id]

    def _due_cases(self, now: int) -> list[Standing]:
        return self._store.due_cases(now)

    def _due_in_store(self, now: int, changes: Changes) -> set[Standing]:
        just_changed = self._put_off | {case.id for case in chain(changes.records, *changes.joined)}
        due = [one for one in self._due_cases(now) if one.id not in just_changed]
        by_time = [one for one in due if one.judged]
        self.more_is_due = len(by_time) > self._due_at_once
        due = [one for one in due if not one.judged] + by_time[: self._due_at_once]
        ripe = {
            one
            for one in due
            if one.judged and now < one.silent_at(self._timing) and one.id not in self._cases
        }
        self._store.load_reports(ripe)
        return ripe | {self._case(one.id) for one in due if one not in ripe}

    def _judge(self, case: Standing, now: int) -> tuple[list[Update], set[str]]:
        if not isinstance(case, Case):
            return case.revise((), self._timing, now), set()
        try:
            return case.judge(self.judge, self._timing, now)
        except Exception:  # costs this case its verdicts, and no other
            log.exception("%s could not be judged", case.id)
            self.errors["unjudged"] += 1
            case.due_ns = None
            return [], set()

    def _judge_and_store(
        self, due: Set[Standing], changes: Changes, now: int, storing: Storing
    ) -> list[Update]:
        updates: list[tuple[Standing, Update]] = []
        gone: set[str] = set()
        for case in sorted(due, key=lambda case: (case.received_ns, case.id)):
            changed, vanished = self._judge(case, now)
            updates += [(case, update) for update in changed]
            gone |= vanished
        written = due | changes.records.keys()
        with storing(written, changes) as writer:
            writer.add_keys([(case.id, key) for case, key in changes.keys])
            for kept, absorbed in changes.joined:
                writer.join_cases(kept.id, absorbed.id)
            writer.put_cases(written)
            writer.add_evidence([(c.id, new) for c, new in changes.records.items() if new])
            writer.join_evidence({case.id for case, update in updates if update.settled})
            writer.drop_runs(gone)
            writer.put_reports([(case.id, update.report) for case, update in updates])
            made = (update.as_change(rechecked=changes.recheck) for _, update in updates)
            for announced in in_groups(filter(None, made), _CHANGES_AT_ONCE):
                writer.announce(CHANGES, pack_changes(announced), self._clock())
        return [update for _, update in updates]

    def _make_room(self, now: int) -> None:
        excess = sum(len(case.ledger.events) for case in self._cases.values()) - _EVENTS_IN_MEMORY
        for case in list(self._cases.values()):
            if now - case.received_ns > _IDLE_NS or (excess > 0 and len(self._cases) > 1):
                excess -= len(case.ledger.events)
                self._evict(case)

    def _evict(self, case: Case) -> None:
        del self._cases[case.id]
        for key in case.keys:
            if self._by_key.get(key) is case:
                del self._by_key[key]

    def forget(self) -> None:
        """The store has been changed by other means."""
        self._cases, self._by_key = {}, {}
        self._put_off, self.more_is_due = set(), False
