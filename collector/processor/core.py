"""Files records under their sessions, keeps each session evaluated, and stores the results."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import cast

from checkrein.collector.config import Config
from checkrein.collector.evaluation import parts
from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.evaluation.lifecycle import Update, VerdictState
from checkrein.collector.journal import Entry
from checkrein.collector.processor import sweeping
from checkrein.collector.processor.admission import Admission, Batch, RecordGroup, group_records
from checkrein.collector.processor.attempts import TOO_OFTEN, Attempts
from checkrein.collector.processor.cache import SessionCache
from checkrein.collector.processor.changes import Changes, Storing, announce
from checkrein.collector.processor.deleted_entries import without_deleted
from checkrein.collector.processor.incomplete import LostEntries
from checkrein.collector.processor.reported import ReportedRuns
from checkrein.collector.processor.run_ids import RunIds
from checkrein.collector.processor.session import SHORT, SessionState
from checkrein.collector.runs.correlation import REPORTED, aside_key
from checkrein.collector.store import Store, suppressions
from checkrein.semconv.dialects import read_by_sender
from checkrein.semconv.dialects.records import SpanStub, as_event
from checkrein.semconv.events import AgentRun, Event, ModelCall, Step, ToolCall
from checkrein.semconv.heartbeat import heartbeats_in
from checkrein.semconv.reported import Reported, reports_in
from checkrein.shims.tombstones import Tombstones

log = logging.getLogger(__name__)

# Spans of traces in which no agent has shown yet, kept in case one does.
_HELD_TRACES = 2_000
HELD_STEPS = 200
_TIMED = (AgentRun, ModelCall, ToolCall)
_LINKS = (Step, SpanStub)
RECHECKED_AT_ONCE = 50
_LOST = "lost entries"  # the owner of stored states, whose keys are times of receipt
_MOST_PUT_OFF = 200  # sessions. A step with more has small ones, which are soon evaluated


class ProcessorCore:
    """What a processor does with entries, whichever journal they are from."""

    _due_at_once = 100  # sessions, whose reports are all in memory while the step lasts
    _events_at_once = 2000  # of the long ones among them
    # Fewer while live records keep coming: they pile up in a step, and may hold a finding.
    _events_beside_records = 500

    def __init__(
        self,
        store: Store,
        config: Config,
        clock: Callable[[], int],
        attempts: Attempts,
        tombstones: Tombstones,
    ) -> None:
        self.evaluator = Evaluator(config)
        self.errors: Counter[str] = Counter()
        self.noise: Counter[str] = Counter()  # native records of no use, by service
        # Told of each live run, model call and tool call once, when its end has been stored.
        self.on_ended: Callable[[list[Event]], None] | None = None
        # If it raises, so does the step.
        self.before_storing: Callable[[Changes], None] | None = None
        self.more_is_due = False  # than the last step could take on
        self._put_off: set[str] = set()
        self._store = store
        self._suppressions = suppressions.Follower(store, config.suppressions, clock)
        self._timing = config.timing
        self._clock = clock
        self._attempts = attempts
        self._tombstones = tombstones
        self._cache = SessionCache(store, config.retention, attempts, self.errors)
        self._reported = ReportedRuns(store, config, self.evaluator)
        self._lost = LostEntries((), self._timing)
        self._held: dict[str, list[Step | SpanStub]] = {}

    def _process(
        self,
        changes: Changes,
        now: int,
        storing: Storing,
        *,
        moved: bool,
        more_follows: bool = False,
    ) -> list[Update]:
        """Evaluates what the new records and the time have made due, and stores it all.

        If the next step follows at once, their sessions wait for it, since it may well add to them.
        """
        if not self.more_is_due:  # a step that only takes on the rest leaves them put off
            self._put_off = set()
        self._lost = LostEntries(map(int, self._store.states(_LOST)), self._timing)
        may_wait = more_follows and len(changes.grown) <= _MOST_PUT_OFF
        changes.run_ids.expect(run_id for one in changes.grown for run_id in one.new_runs)
        routine = []
        for session in changes.grown:
            if may_wait and not session.is_oversized:
                self._put_off.add(session.id)
                continue
            if not session.judged:
                self._schedule(session)
            if not session.due_ns:
                self._evaluate(session, changes, now)
            elif session.due_ns <= now:
                routine.append(session)
        self._evaluate_what_is_due(routine, changes, now)
        updates = (
            self._keep(changes, storing) if changes.evaluated or changes.grown or moved else []
        )
        ended = [one for session, own in changes.grown.items() if own for one in session.live(own)]
        if self.on_ended and ended:
            self.on_ended(ended)
        self._cache.trim(now)
        return updates

    def _read_suppressions(self) -> None:
        self.evaluator.suppressions = self._suppressions.current()

    def _sweep(self, storing: Storing) -> bool:
        """Applies the suppressions to some stored runs, between steps. Says whether it did."""
        if (due := sweeping.next_slice(self._store, self._clock())) is None:
            return False
        self._read_suppressions()
        applied = self.evaluator.suppressions.applied
        updates = [(one, update) for one in due.sessions for update in one.amend(applied)]
        changed = {session for session, _ in updates}
        with storing(changed, Changes(RunIds(self._store))) as writer:
            writer.put_cases(changed)
            writer.put_reports([(session.id, update.report) for session, update in updates])
            writer.put_states(suppressions.SWEEPS, due.progress)
            made = (u.as_change(rechecked=False, received_ns=s.received_ns) for s, u in updates)
            announce(writer, made, self._clock())
        for session in changed:
            if held := self._cache.by_id.get(session.id):
                self._cache.evict(held)
        return bool(updates or due.progress)

    def _schedule(self, session: SessionState) -> None:
        session.due_ns = 0
        if not self._attempts.failures(session.id):
            try:
                with self._attempts.at(session.id):
                    session.schedule(self.evaluator, self._timing)
            except MemoryError:
                raise
            except Exception:
                log.exception("%r could not be screened", session.id)

    def _read_again(self, entries: Sequence[Entry], storing: Storing) -> list[Update]:
        """Stores what today's dialects find in entries that have been processed."""
        self._keep(self._take(entries, recheck=True), storing)
        self._cache.trim(self._clock())
        return []

    def _evaluate_again(
        self, session_ids: Sequence[str], now: int, storing: Storing
    ) -> list[Update]:
        self.invalidate()
        self._read_suppressions()
        changes = Changes(RunIds(self._store), recheck=True)
        reported = {one for one in session_ids if one.startswith(REPORTED)}
        changes.add_reported(self._reported.again(reported, now))
        for session_id in session_ids:
            if session_id not in reported:
                self._evaluate(self._cache.get(session_id), changes, now)
        return self._keep(changes, storing)

    def _take(self, entries: Sequence[Entry], *, recheck: bool = False) -> Changes:
        """Begins a step: files the entries' records under their sessions."""
        changes = Changes(RunIds(self._store), recheck)
        self._read_suppressions()
        batches: list[Batch] = []
        reports: list[tuple[Reported, int]] = []
        for entry in without_deleted(self._tombstones, entries):
            found, reported = self._read(entry, changes)
            batches += found
            reports += [(one, entry.received_ns) for one in reported]
        groups = group_records(batches)
        scores = self._reported.scores_among(groups)
        changes.add_reported(self._reported.take(reports, scores, changes.run_ids))
        admission, known = Admission(self._store, self._cache, groups), self._cache.by_key
        links = []  # which open no session, so they go last
        for group in groups:
            if all(type(one) in _LINKS for one, _ in group.records):
                links.append(group)
            elif keys := admission.keys_for(group):
                self._file(keys, group, changes)
        for group in links:
            if not known.keys().isdisjoint(keys := admission.keys_for(group)):
                self._file(keys, group, changes)
            elif keys:
                self._hold([cast("Step | SpanStub", one) for one, _ in group.records], keys[-1])
        return changes

    def _file(self, keys: list[str], group: RecordGroup, changes: Changes) -> None:
        session, records = self._session_for(keys, changes), group.records
        session.members.add(group.member, {} if group.are_remarks else group.resource)
        held = [(step, records[0][1]) for key in keys for step in self._held.pop(key, ())]
        changes.grown.setdefault(session, [])
        add: Callable[[Event, int, SessionState, Changes], bool] = self._add
        if session.was_split:
            key = session.split_key(records[0][0].trace_id or "")
            add = partial(self._add_to_its_part, self._store.cases_of([key]).get(key))
        for one, received_ns in [*held, *records]:
            add(as_event(one), received_ns, session, changes)

    def _add_to_its_part(
        self,
        of_its_trace: str | None,
        record: Event,
        received_ns: int,
        session: SessionState,
        changes: Changes,
    ) -> bool:
        """Adds a record to whichever part reports its run, and says whether it was new.

        `of_its_trace`: the earlier part that took the runs of the record's trace, if any did.
        """
        if session.names_an_absent_run(record):
            self._cache.make_whole(session)
        if (part_id := session.earlier_part_for(record, of_its_trace)) is None:
            return self._add(record, received_ns, session, changes)
        if is_new := self._add(record, received_ns, self._cache.get(part_id), changes):
            self._cache.make_whole(session)
            session.add_as_context(record, received_ns)
        return is_new

    def _add(self, record: Event, received_ns: int, to: SessionState, changes: Changes) -> bool:
        """Says whether the record was new."""
        ended = changes.grown.setdefault(to, [])
        if to.is_too_full_for(record):
            self.errors["over_limit"] += 1
            to.leave_out(record, received_ns)
            return False
        if to.may_have_shed(record):
            self._cache.make_whole(to)
        if type(record) in _TIMED and record.end_ns and not to.has_end_of(record):
            ended.append(record)
        return to.add(record, received_ns)

    def _read(self, entry: Entry, changes: Changes) -> tuple[list[Batch], list[Reported]]:
        again = changes.recheck  # the store has what the entry held
        subject = f"entry {entry.offset} {entry.received_ns}"
        if self._attempts.failures(subject) >= TOO_OFTEN:
            self._lose(entry, "it ran out of memory or ended the process twice", again=again)
            return [], []
        try:
            with self._attempts.at(subject):
                found = read_by_sender(entry.signal, entry.body, self.noise)
                reports = list(reports_in(entry.signal, entry.body))
                if not again:
                    changes.heartbeats += heartbeats_in(entry.signal, entry.body, entry.received_ns)
        except MemoryError:
            raise
        except Exception as error:  # noqa: BLE001 - or one batch would stop the journal for good
            self._lose(entry, repr(error), again=again)
            return [], []
        for event in chain.from_iterable(events for _, events in found):
            if not event.time_ns:  # or it would be filed under 1970. Its id does not change
                event.time_ns = entry.received_ns
        return [(sender, events, entry.received_ns) for sender, events in found], reports

    def _lose(self, entry: Entry, reason: str, *, again: bool) -> None:
        log.warning("journal entry %d cannot be read, and is left out: %s", entry.offset, reason)
        self.errors["unreadable"] += 1
        if not again and entry.signal in ("traces", "logs"):
            self._note_loss(entry.received_ns)

    def _note_loss(self, *received_ns: int) -> None:
        with self._store.writing() as writer:
            writer.put_states(_LOST, {str(at - at % 10**9): "" for at in received_ns})

    def _hold(self, steps: list[Step | SpanStub], key: str) -> None:
        self._held[key] = [*self._held.get(key, ()), *steps][-HELD_STEPS:]
        if len(self._held) > _HELD_TRACES:
            del self._held[next(iter(self._held))]

    def _session_for(self, keys: list[str], changes: Changes) -> SessionState:
        session = self._cache.by_key.get(keys[0])
        if session is None or not session.keys.issuperset(keys):
            session = self._open_or_join(keys, changes)
        self._cache.use(session)
        return session

    def _open_or_join(self, keys: list[str], changes: Changes) -> SessionState:
        known = self._cache.by_key
        found = list({known[key]: None for key in keys if key in known})
        # The ids of earlier parts derive from that of their session.
        found.sort(key=lambda one: (one.was_split, one.length), reverse=True)
        session = found[0] if found else SessionState(keys[0])
        for other in found[1:]:
            self._cache.join(session, other)
            changes.joined.append((session, other))
            changes.grown.setdefault(session, []).extend(changes.grown.pop(other, ()))
        new = [key for key in keys if key not in session.keys]
        self._cache.add_keys(session, new)
        changes.keys += [(session, key) for key in new]
        return session

    def _due_sessions(self, now: int) -> list[VerdictState]:
        return self._store.due_cases(now)

    def _evaluate_what_is_due(self, grown: list[SessionState], changes: Changes, now: int) -> None:
        """Evaluates what is due, but not so much that this step's or the next's findings wait."""
        just_changed = self._put_off | {
            session.id for session in chain(changes.grown, changes.reported, *changes.joined)
        }
        stored = [one for one in self._due_sessions(now) if one.id not in just_changed]
        silent = {one.id for one in stored if one.id.startswith(REPORTED)}
        changes.add_reported(self._reported.give_up_on(silent, now))
        stored = [one for one in stored if one.id not in silent]
        by_time = [one for one in stored if one.judged or one.due_ns]
        self.more_is_due = len(by_time) > self._due_at_once or bool(silent)
        at_once = [one for one in stored if not (one.judged or one.due_ns)]
        due = [*at_once, *by_time[: self._due_at_once], *grown]
        unloaded = {one for one in due if self._needs_only_its_reports(one, now)}
        self._store.load_undecided_reports(unloaded)
        in_memory = filter(None, (self._cache.by_id.get(one.id) for one in due))
        changes.run_ids.expect(run_id for one in in_memory for run_id in one.new_runs)
        is_live = changes.grown and not (at_once or self._put_off)  # which a backlog leaves
        budget = self._events_beside_records if is_live else self._events_at_once
        for one in due:
            if one in unloaded:
                changes.evaluated.add(one)
                changes.updates += [(one, update) for update in one.revise((), self._timing, now)]
            elif budget <= 0:
                self.more_is_due = True
            else:
                session = self._cache.get(one.id)
                if session.length > SHORT and session.needs_its_events(self._timing, now):
                    budget -= session.length
                self._evaluate(session, changes, now)

    def _needs_only_its_reports(self, session: VerdictState, now: int) -> bool:
        """Whether it is not in memory, and nothing but its grace period has passed."""
        is_waiting = session.judged and now < session.abandon_deadline(self._timing)
        return (
            is_waiting and session.id not in self._cache.by_id and not self._lost.are_near(session)
        )

    def _evaluate(self, session: SessionState, changes: Changes, now: int) -> None:
        if session.needs_its_events(self._timing, now) or self._has_lost_records(session):
            self._cache.make_whole(session)
        if self._has_lost_records(session):
            self._mark(session, aside_key(session.id), changes)
            session.judged = False
        changes.evaluated.add(session)
        if self._attempts.failures(session.id) > TOO_OFTEN:  # even with what was stored set aside
            log.warning("%r is too large to evaluate", session.id)
        else:
            try:
                with self._attempts.at(session.id):
                    self._evaluate_in_parts(session, changes, now)
                return
            except MemoryError:
                raise
            except Exception:  # costs this session its verdicts, and no other
                log.exception("%r could not be evaluated", session.id)
        self.errors["unjudged"] += 1
        session.due_ns = None

    def _evaluate_in_parts(self, session: SessionState, changes: Changes, now: int) -> None:
        each_part = []
        while session.is_whole and session.is_oversized:
            if (split := parts.split(session.event_set)) is None:
                break
            each_part.append(part := session.split_off(split))
            changes.splits.append((session, part, split))
        for part in (*each_part, session):
            before = dict(part.reports)
            updates, gone = part.evaluate(self.evaluator, self._timing, now, changes.run_ids)
            changes.updates += [(part, update) for update in updates]
            changes.gone |= {run_id: (part, before[run_id]) for run_id in gone}

    def _mark(self, session: SessionState, key: str, changes: Changes) -> None:
        if key not in session.keys:
            self._cache.add_keys(session, [key])
            changes.keys.append((session, key))

    def _has_lost_records(self, session: SessionState) -> bool:
        return (
            self._lost.may_concern(session, session.event_set.events.values())
            and not session.is_incomplete
        )

    def _keep(self, changes: Changes, storing: Storing) -> list[Update]:
        if self.before_storing and changes.written:
            self.before_storing(changes)
        return changes.store(storing, self._clock)

    def evict_removed(self) -> None:
        """Evicts the sessions that are no longer stored, or have evidence set aside."""
        held = list(self._cache.by_id.values())
        stored = self._store.cases_of([key for one in held for key in (one.id, aside_key(one.id))])
        for session in held:
            if session.id not in stored or aside_key(session.id) in stored:
                self._cache.evict(session)

    def invalidate(self) -> None:
        """Forgets the sessions in memory, since the store has been changed by other means."""
        self._cache.clear()
        self._put_off, self.more_is_due = set(), False
