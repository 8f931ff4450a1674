"""The state of a session that is being followed: its events, and when to evaluate them.

Evaluating takes the whole session, so it waits until that has grown by a share of its length. A
record then costs the same whatever came before it. In between, the latest events are screened, and
only they need to be in memory.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Raw, json

from checkrein.collector.config import Timing
from checkrein.collector.evaluation import parts
from checkrein.collector.evaluation.evaluator import Evaluator, origin_of
from checkrein.collector.evaluation.lifecycle import Update, VerdictState, is_undecided
from checkrein.collector.processor.incomplete import without_forgetting
from checkrein.collector.processor.membership import Membership
from checkrein.collector.processor.run_ids import RunIds
from checkrein.collector.processor.screening import Screen
from checkrein.collector.runs import EventSet
from checkrein.collector.runs.assembly import id_of_run
from checkrein.collector.runs.correlation import (
    ASIDE,
    PART,
    aside_key,
    part_id,
    split_key,
    trace_key,
)
from checkrein.collector.runs.dedupe_nested import first_accounts
from checkrein.collector.runs.event_set import identity, latest_ns, renamed, size_of
from checkrein.semconv import ids
from checkrein.semconv.dialects.native.common import is_an_alias, is_native
from checkrein.semconv.events import AgentRun, Event, Loss
from checkrein.semconv.results import RunReport

MAX_EVENTS = 50_000  # in one trace
_SPARE = 1_000  # beyond the limit: for runs, whose spans come last, and as much again for losses
SHORT = 32  # events. Such a session is evaluated whenever it grows
_NEW_SHARE = 1 / 3  # and any other once this much of it is new
# Or else after this much quiet for each of its events.
_QUIET_MID_RUN_NS, _QUIET_AFTER_A_RUN_NS = 300 * 10**6, 20 * 10**6
_LONGEST_QUIET_NS = 60 * 10**9


@dataclass(eq=False)
class SessionState(VerdictState):
    """Sessions and traces that share a record count as one."""

    keys: set[str] = field(default_factory=set)
    members: Membership = field(default_factory=Membership)
    event_set: EventSet = field(default_factory=EventSet)  # all of its events, or the latest
    length: int = 0  # in events
    size: int = 0  # of its records, as JSON
    held_size: int = 0  # of those in memory
    unsaved: list[Event | Raw] = field(default_factory=list)  # mostly as they were measured
    new_runs: set[str] = field(default_factory=set)  # their likely ids, until it is evaluated
    _shed_until_ns: int | None = None  # no event that has left memory is later
    _trace_lengths: dict[str | None, int] = field(default_factory=dict)
    _trace_machines: dict[str | None, set[str]] = field(default_factory=dict)
    _cuts_ns: set[int] = field(default_factory=set)  # where earlier parts were split off
    _evaluated: set[str] = field(default_factory=set)  # runs, since it was last made whole
    _new: int = 0  # records, since it was last evaluated
    _screen: Screen = field(default_factory=Screen)
    _awaited: bool = False  # its process has ended, so someone may be waiting
    _run_ended: bool = False  # or one that had has a new record
    _ended_ns: int = 0  # the last end of a run
    _latest_run: tuple[int, bool] = (0, True)  # its start, and whether it is live
    _has_a_shim: bool = False

    @classmethod
    def resumed(
        cls, session_id: str, records: Iterable[Event], reports: Iterable[RunReport]
    ) -> SessionState:
        # If it is stored again before it is evaluated, it must not be forgotten.
        session = cls(session_id, due_ns=0)
        session.restore(records, reports)
        session.note_findings()
        session._recount()
        return session

    @property
    def is_whole(self) -> bool:
        """All of its events and reports are in memory."""
        return self._shed_until_ns is None

    @property
    def is_incomplete(self) -> bool:
        """Whether evidence has been set aside or lost, and nobody knows of which runs."""
        return any(key.startswith(ASIDE) for key in self.keys)

    @property
    def is_oversized(self) -> bool:
        is_an_earlier_part = self.id not in self.keys
        return parts.fullness(self.length, self.size) >= 1 and not is_an_earlier_part

    @property
    def was_split(self) -> bool:
        return bool(self._cuts_ns)

    @property
    def has_machines(self) -> bool:
        """Whether some of its records are marked as one machine's. No others can be in conflict."""
        return bool(self._trace_machines)

    @property
    def traces(self) -> set[str]:
        """The traces of the runs that it reports. It must be whole."""
        return {report.trace_id for report in self.reports.values() if report.trace_id}

    def split_key(self, trace_id: str) -> str:
        """The key of the part that took a trace's runs. A stranger may have the same trace."""
        return split_key(trace_id if trace_key(trace_id) in self.keys else f"{trace_id}:{self.id}")

    def may_conflict_with(self, record: Event) -> bool:
        """Whether another machine has sent records of its trace, or of that which its id names."""
        traces = record.trace_id, record.id.partition(":")[0]
        return any(self._trace_machines.get(one, set()) - {record.machine} for one in traces)

    def names_an_absent_run(self, record: Event) -> bool:
        return record.run_id is not None and self._run_above(record) is None

    def _run_above(self, record: Event) -> Event | None:
        """The run that a shim's record names, if that is in memory."""
        name = record.parent_id if type(record) is AgentRun else record.run_id
        return self.event_set.events.get((record.session_id, "run", name)) if name else None

    def add_as_context(self, record: Event, received_ns: int) -> None:
        """Adds a late record of an earlier part, if this one has kept its run."""
        if identity(record) in self.event_set.events or self._run_above(record):
            self.add(record, received_ns)

    def earlier_part_for(self, record: Event, of_its_trace: str | None) -> str | None:
        """The id of the part that reports the record's run, unless this one does."""
        if is_an_alias(record):
            return None
        seen = set()  # records may make a cycle
        while (run := self._run_above(record)) and run.id not in seen:
            seen.add(run.id)
            record = run
        cut_ns = min((at for at in self._cuts_ns if at > record.time_ns), default=None)
        of_its_time = None if cut_ns is None else part_id(self.id, parts.name_of(cut_ns))
        # It may have begun long after its run did, and then only its trace tells.
        is_standard = not (record.from_shim or is_native(record))
        if of_its_trace and (is_standard or self.names_an_absent_run(record)):
            return min(of_its_trace, of_its_time or of_its_trace)
        return of_its_time

    def restore(self, stored: Iterable[Event], reports: Iterable[RunReport]) -> None:
        """Makes it whole."""
        unsaved = json.decode(json.encode(self.unsaved), type=list[Event])
        self.event_set = EventSet(sorted([*stored, *unsaved], key=latest_ns))
        self.reports = {report.id: report for report in reports} | self.reports
        self._shed_until_ns, self.held_size = None, self.size

    def shed(self, most: int | None = None) -> None:
        """Keeps only the events to be screened, and the reports that time alone may change."""
        before, reach = self.event_set.events, self._screen.reach
        self.event_set = self.event_set.latest(min(reach, most or reach))
        gone = (
            latest_ns(event) for key, event in before.items() if key not in self.event_set.events
        )
        self._shed_until_ns = max(self._shed_until_ns or 0, max(gone, default=0))
        self.reports = {name: one for name, one in self.reports.items() if is_undecided(one)}
        self._evaluated, self.held_size = set(), size_of(list(self.event_set.records()))

    def may_have_shed(self, record: Event) -> bool:
        """Whether the record may have left memory, so that only the whole session knows it."""
        if self._shed_until_ns is None or identity(record) in self.event_set.events:
            return False
        time_ns = latest_ns(record) if type(record) is AgentRun else record.time_ns
        return time_ns <= self._shed_until_ns

    def add(self, record: Event, received_ns: int) -> bool:
        """Say whether the record was new."""
        if self._trace_machines and self.event_set.is_anothers(record):
            return False
        if record.machine and (known := self.event_set.events.get(identity(record))):
            record.machine = known.machine  # an earlier release stored none, and a copy is not new
        to_store, size = self.event_set.measure(record)
        held = len(self.event_set.events)
        if not self.event_set.add(record):
            return False
        if len(self.event_set.events) > held:
            self.length += 1
            if type(record) is AgentRun:
                self.new_runs.add(id_of_run(identity(record), record))
            self._trace_lengths[record.trace_id] = self._trace_lengths.get(record.trace_id, 0) + 1
        self.size += size + 1  # a comma
        self.held_size += size + 1
        self.unsaved.append(to_store)
        self._new += 1
        self._screen.note(record)
        self._note(record)
        self._run_ended |= record.time_ns <= self._ended_ns
        self._awaited |= record.source == "wrapper" or record.kind == "shutdown"
        if received_ns > self.received_ns:
            self.received_ns = received_ns
        self.due_ns, self.judged = 0, False
        return True

    def _note(self, record: Event) -> None:
        if record.machine:
            self._trace_machines.setdefault(record.trace_id, set()).add(record.machine)
        if record.from_shim:
            self._has_a_shim = True
        if parts.is_a_cut(record):
            self._cuts_ns.add(record.time_ns)
        if type(record) is AgentRun:
            self._ended_ns = max(self._ended_ns, record.end_ns or 0)
            run = self.event_set.events[identity(record)]
            if type(run) is AgentRun and run.time_ns >= self._latest_run[0]:
                self._latest_run = run.time_ns, origin_of(run) == "live"

    def _recount(self) -> None:
        """Counts its records afresh. It must be whole."""
        self._trace_lengths = {}
        for event in self.event_set.events.values():
            self._trace_lengths[event.trace_id] = self._trace_lengths.get(event.trace_id, 0) + 1
            self._note(event)
        self.length = len(self.event_set.events)
        self.size = self.held_size = size_of(list(self.event_set.records()))

    def is_too_full_for(self, record: Event) -> bool:
        held = self._trace_lengths.get(record.trace_id, 0)
        if held < MAX_EVENTS or identity(record) in self.event_set.events:
            return False
        return held >= MAX_EVENTS + _SPARE * isinstance(record, AgentRun)

    def leave_out(self, record: Event, received_ns: int) -> None:
        """Marks the record's run as incomplete."""
        self.received_ns = max(self.received_ns, received_ns)
        shared = {"session_id", "run_id", "stream", "trace_id", "source", "time_ns"}
        loss = Loss(
            id=f"over-limit:{record.run_id or record.parent_span_id}",
            span_id=record.parent_span_id,
            reason=f"the trace has over {MAX_EVENTS} events, and later ones are not checked",
            **{name: getattr(record, name) for name in shared},
        )
        has_room = self._trace_lengths[record.trace_id] < MAX_EVENTS + 2 * _SPARE
        if has_room and identity(loss) not in self.event_set.events:
            self.add(loss, received_ns)

    def has_end_of(self, record: Event) -> bool:
        known = self.event_set.events.get(identity(record))
        return known is not None and known.end_ns is not None

    def live(self, records: list[Event]) -> list[Event]:
        """The live records: none of a probe or an import, nor a second account of a call."""
        if not self._latest_run[1]:
            return []
        if self._has_a_shim:
            records = [one for one in records if not is_native(one)]
        return first_accounts(records, self.event_set.events.values())

    def absorb(self, other: SessionState) -> None:
        """Takes in another session. Both are whole. The store moves what it has of the other."""
        unsaved = self.unsaved + other.unsaved
        for record in other.event_set.records():
            self.add(record, other.received_ns)
        self.unsaved = unsaved
        self.reports |= other.reports
        self.members.absorb(other.members)

    def schedule(self, evaluator: Evaluator, timing: Timing) -> None:
        """Sets when to evaluate the records that have come. 0 is before all routine work."""
        ripe = _NEW_SHARE * self.length
        # To screen so many at once would cost as much as to evaluate them.
        is_urgent = self.length <= SHORT or self._awaited or self._screen.unseen >= ripe
        if is_urgent or self._screen.finds_a_sign(self.event_set, evaluator):
            self.due_ns = 0
            return
        quiet_ns = _QUIET_AFTER_A_RUN_NS if self._run_ended else _QUIET_MID_RUN_NS
        if self._new >= ripe:
            quiet_ns = 0
        self.due_ns = self.received_ns + min(self.length * quiet_ns, _LONGEST_QUIET_NS)
        if self.has_a_provisional_finding:
            self.due_ns = min(self.due_ns, self.grace_deadline(timing))
        if not self.is_whole and len(self.event_set.events) > self._screen.reach + SHORT // 4:
            self.shed()

    def needs_its_events(self, timing: Timing, now_ns: int) -> bool:
        """Whether evaluating it does. The grace period's mere passing needs only its reports."""
        return not self.judged or now_ns >= self.abandon_deadline(timing)

    def evaluate(
        self, evaluator: Evaluator, timing: Timing, now_ns: int, run_ids: RunIds | None = None
    ) -> tuple[list[Update], set[str]]:
        """The runs whose reports changed, and the ids of placeholder runs that are no more."""
        if not self.needs_its_events(timing, now_ns):
            return self.revise((), timing, now_ns), set()
        while True:
            fresh = evaluator.reports(
                self.event_set,
                quiet=now_ns >= self.grace_deadline(timing),
                silent=now_ns >= self.abandon_deadline(timing),
                has_gap=self.is_incomplete,
            )
            present = {report.id for report in fresh}
            if not (run_ids and self._give_way(run_ids, present - self.reports.keys())):
                break
        self.members.lend_resource(fresh)
        gone = self.reports.keys() - present
        if self.is_incomplete:
            vanished = gone - self._evaluated
            fresh = list(without_forgetting(fresh, self.reports, vanished=vanished))
            gone -= vanished
        self._evaluated, self._new, self.new_runs = present, 0, set()
        self._awaited = self._run_ended = False
        self._screen.skip()
        return self.revise(fresh, timing, now_ns, gone), gone

    def _give_way(self, run_ids: RunIds, new: set[str]) -> bool:
        """Renames those of the runs whose ids are a stranger's. Says whether there were any."""
        taken = run_ids.claim(self.id, self.members.authors, new)
        salt = ids.digest(8, self.id.partition(PART)[0])
        return sum(self.add(renamed(run_id, salt), 0) for run_id in taken) > 0

    def split_off(self, split: parts.Split) -> SessionState:
        """Goes on as the later part, and returns the earlier one."""
        moved = [one for one in self.reports.values() if one.started_ns < split.cut_ns]
        name = part_id(self.id, parts.name_of(split.cut_ns))
        part = SessionState.resumed(name, split.earlier, moved)
        part.received_ns, part._evaluated = self.received_ns, self._evaluated
        part.members = Membership(dict(self.members.authors), dict(self.members.authors))
        if self.is_incomplete:
            part.keys.add(aside_key(name))
        for report in moved:
            del self.reports[report.id]
        self.unsaved, self.judged = [], False
        self.restore(split.later, ())
        self._recount()
        return part
