"""Has past sessions judged, the newest first, and stores their runs.

They go straight to the store, past the journal and the feed, so that no history is exported or
alerted, and none pushes live records out of the journal.
"""

from __future__ import annotations

import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Set
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import json
from pydantic import BaseModel
from sqlalchemy import select

from checkrein import __version__
from checkrein.collector.base.locks import FileLock
from checkrein.collector.evaluation.lifecycle import VerdictState
from checkrein.collector.evaluation.suppression import Suppressions
from checkrein.collector.processor.local import RECHECKS
from checkrein.collector.runs.correlation import session_key
from checkrein.collector.scan import pool
from checkrein.collector.scan.owners import SETTLED, Claim, Owners
from checkrein.collector.scan.reader import Contents, PackedPart, Reader, claim_of
from checkrein.collector.service.local import LocalBackend
from checkrein.collector.store import suppressions, tables
from checkrein.collector.store.imported import origins, reports_of, with_parts
from checkrein.collector.store.writer import Writer, in_groups
from checkrein.semconv.results import RunReport
from checkrein.shims.home import Home
from checkrein.shims.relay.backfill import PastSession
from checkrein.shims.relay.coverage import Coverage
from checkrein.shims.tombstones import digest, of_harness_session

log = logging.getLogger(__name__)

_OWNER = "scan"
_APART_NS = 1000
_COST_OF_A_WORKER = 4 * 2**20  # with less to do, starting one saves no time


class Scanned(BaseModel):
    """What the store remembers of a session, so that an unchanged one is not read again."""

    version: Literal[1] = 1
    state: tuple[str, int, int]  # Checkrein's version, and the session's time and size
    coverage: Coverage
    marks: list[str]  # of the runs that were counted as its own
    tentative: dict[str, list[str | None]] = {}  # those that it may yet lose, with their traces
    stale: bool = False  # it has lost some, and is to be judged without them


@dataclass(frozen=True)
class Outcome:
    how: Literal["read", "unchanged", "live", "failed", "left out", "deleted"]
    coverage: Coverage
    case_id: str | None = None


class Importer:
    def __init__(self, backend: LocalBackend) -> None:
        self._backend = backend
        self._store = backend.store
        self._scanned: dict[str, Scanned] = {}
        self._received_ns: dict[str, int] = {}  # of each session that was found

    def take(
        self,
        found: Iterable[PastSession],
        shown: Callable[[list[PastSession]], Iterable[PastSession]] = iter,
    ) -> list[tuple[PastSession, Outcome]]:
        """Imports sessions, oldest first. Those that have to be read are drawn through `shown`."""
        sessions = {session_key(past.id): past for past in sorted(found, key=claim_of)}
        # Retention removes first what was received first, and that must be the oldest.
        times = count(time.time_ns(), -_APART_NS)
        self._received_ns = dict(zip(reversed(sessions), times, strict=False))
        with workspace(self._backend.home) as folder:
            saved = self._store.states(_OWNER)
            self._scanned = {key: Scanned.model_validate_json(text) for key, text in saved.items()}
            owners = Owners(self._claims())
            outcomes = {key: one for key, past in sessions.items() if (one := self._known(past))}
            due = [past for key, past in sessions.items() if key not in outcomes]
            while due:
                due.sort(key=claim_of, reverse=True)
                reader = Reader(self._backend.home, self._backend.config, owners, due, folder)
                losers: set[str] = set()
                with closing(_read_all(reader)) as results:
                    for number, past in enumerate(shown(due)):
                        outcomes[session_key(past.id)] = (
                            self._put(past, *reader.take(number), owners, losers)
                            if next(results)
                            else self._failed(past)
                        )
                    next(results, None)  # which lets the workers end by themselves
                for left in folder.iterdir():
                    left.unlink()
                due = [sessions[key] for key in losers & sessions.keys()]
            self._settle(sessions)
        return [(past, outcomes[key]) for key, past in sessions.items()]

    def _claims(self) -> Iterator[tuple[str, Claim]]:
        for key, one in self._scanned.items():
            for mark in one.marks:
                yield mark, Claim(one.state[1] if mark in one.tentative else SETTLED, key)

    def _known(self, past: PastSession) -> Outcome | None:
        """The session's outcome, if that is known without reading it."""
        if self._backend.tombstones.among([of_harness_session(past.id)]):
            return Outcome("deleted", Coverage())
        case_id, before = self._case_of(past), self._scanned.get(session_key(past.id))
        if self._is_live(case_id):
            return Outcome("live", Coverage(), case_id)
        if not before or before.stale or before.state != _state_of(past):
            return None
        is_stored = case_id or not before.marks
        return Outcome("unchanged", before.coverage, case_id) if is_stored else None

    def _failed(self, past: PastSession) -> Outcome:
        named = f"session {past.id}: the process that was reading it died"
        return Outcome("failed", Coverage(unreadable=[named]), self._case_of(past))

    def _case_of(self, past: PastSession) -> str | None:
        key = session_key(past.id)
        return self._store.cases_of([key]).get(key)

    def _is_live(self, case_id: str | None) -> bool:
        if case_id is None:
            return False
        found, scanned = origins(self._store, case_id), self._scanned.get(case_id)
        has_lost_all = not found and scanned is not None and scanned.stale
        return found != {"imported"} and not has_lost_all

    def _put(
        self,
        past: PastSession,
        contents: Contents,
        parts: Iterable[PackedPart],
        owners: Owners,
        losers: set[str],
    ) -> Outcome:
        """Stores a session in one transaction, so that a scan cut short leaves no half of it."""
        if contents.left_out:
            return Outcome("left out", Coverage())
        claim = claim_of(past)
        key, own = claim.key, contents.own
        with self._backend.no_processing():
            earlier = self._case_of(past)
            if self._is_live(earlier):  # it was resumed meanwhile
                return Outcome("live", Coverage(), earlier)
            lost: dict[str, set[str]] = defaultdict(set)
            for mark in own:
                if (loser := owners.grant(mark, claim)) and loser in self._scanned:
                    lost[loser].add(mark)
            in_force = Suppressions((), suppressions.in_force(self._store, time.time_ns()))
            with self._store.writing() as writer:
                for loser, marks in lost.items():
                    self._withdraw(writer, loser, marks)
                self._drop(writer, earlier, contents.threads)
                for received_ns, part in enumerate(parts, self._received_ns[key]):
                    _write(writer, part, received_ns, in_force)
                writer.add_keys([(key, key)] if own else [])
                self._remember(writer, key, self._updated(past, contents))
        losers.update(lost)
        return Outcome("read", contents.coverage, key if own else None)

    def _updated(self, past: PastSession, contents: Contents) -> Scanned:
        before = self._scanned.get(session_key(past.id))
        settled = set(before.marks) - before.tentative.keys() if before else set()
        return Scanned(
            state=_state_of(past),
            coverage=contents.coverage,
            marks=list(contents.own),
            tentative={mark: its for mark, its in contents.own.items() if mark not in settled},
        )

    def _drop(self, writer: Writer, earlier: str | None, threads: set[str]) -> None:
        # A sub-agent may have been scanned as a session of its own, before its parent.
        joined = (self._scanned.keys() & map(session_key, threads)) - self._received_ns.keys()
        if earlier or joined:
            writer.drop_cases(with_parts(self._store, [earlier, *joined] if earlier else joined))
            writer.put_states(_OWNER, dict.fromkeys(joined))
            writer.move_cursor(RECHECKS, time.time_ns())
        for one in joined:
            del self._scanned[one]

    def _withdraw(self, writer: Writer, key: str, marks: set[str]) -> None:
        """Removes runs at once, so that none counts twice if the scan is cut short."""
        scanned = self._scanned[key]
        traces = {trace for mark in marks for trace in scanned.tentative.pop(mark, ())}
        reports = reports_of(self._store, key)
        writer.drop_runs(
            [one.id for one in reports if one.trace_id in traces and one.origin == "imported"]
        )
        scanned.marks, scanned.stale = [mark for mark in scanned.marks if mark not in marks], True
        self._remember(writer, key, scanned)

    def _settle(self, keys: Iterable[str]) -> None:
        if unsettled := [k for k in keys if k in self._scanned and self._scanned[k].tentative]:
            with self._store.writing() as writer:
                for key in unsettled:
                    self._scanned[key].tentative = {}
                    self._remember(writer, key, self._scanned[key])

    def _remember(self, writer: Writer, key: str, scanned: Scanned) -> None:
        self._scanned[key] = scanned
        writer.put_states(_OWNER, {key: scanned.model_dump_json()})


def forget_scanned(writer: Writer, keys: Set[str]) -> None:
    """Keeps only deleted sessions' marks of runs, so that no fork's copy is taken instead."""
    states = tables.states.c
    for group in in_groups(keys):
        its = select(states.key, states.value).where(states.owner == _OWNER, states.key.in_(group))
        for key, text in writer.connection.execute(its).all():
            marks = Scanned.model_validate_json(text).marks
            left = Scanned(state=("", 0, 0), coverage=Coverage(), marks=marks)
            writer.put_states(_OWNER, {key: None, digest(key).hex(): left.model_dump_json()})


def _state_of(past: PastSession) -> tuple[str, int, int]:
    return __version__, past.updated_ns, past.size


def _write(writer: Writer, part: PackedPart, received_ns: int, in_force: Suppressions) -> None:
    writer.put_cases([VerdictState(part.case_id, received_ns=received_ns, judged=True)])
    writer.add_packed_evidence([(part.case_id, chunk) for chunk in part.evidence])
    reports = json.decode(part.reports, type=list[RunReport])
    writer.put_reports([(part.case_id, in_force.applied(one)) for one in reports])


def _read_all(reader: Reader) -> Generator[bool, None, None]:
    """For each session in order, whether it has been read."""
    jobs, cost = len(reader.sessions), sum(past.cost for past in reader.sessions)
    workers = min(pool.capacity(), jobs, cost // _COST_OF_A_WORKER)
    if workers > 1:
        yield from pool.run(reader.read, jobs, workers)
        return
    for number in range(jobs):
        reader.read(number)
        yield True


@contextmanager
def workspace(home: Home) -> Iterator[Path]:
    """An empty folder. One scan has it at a time, so each may clear what a killed one left."""
    lock, folder = FileLock(home.root / "scan.lock"), home.root / "scan.tmp"
    if lock.is_taken():
        log.warning("waiting for another scan or deletion in %s", home.root)
    with lock.held():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
