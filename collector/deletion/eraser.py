"""Deletes sessions: first their tombstones, then their rows, then every other copy.

All but the first step go by the tombstones, so any later deletion finishes one that was cut short.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager

from sqlalchemy import delete, select

from checkrein.collector.alerts import forgetting
from checkrein.collector.deletion.lookup import Found, find, session_of
from checkrein.collector.processor.local import RECHECKS
from checkrein.collector.runs.deleted import deleted_among
from checkrein.collector.scan.importer import forget_scanned
from checkrein.collector.service.backend import Backend
from checkrein.collector.store import tables
from checkrein.collector.store.feed import Feed, pack_changes, unpack_changes
from checkrein.collector.store.writer import in_groups
from checkrein.semconv.results import RunReport
from checkrein.shims.tombstones import of_harness_session

_UNFINISHED = "unfinished"  # a tombstone that lasts from a deletion's start to its end


class Eraser(ABC):
    """Deletes sessions. A subclass has what differs between a home and a cluster."""

    def __init__(self, backend: Backend) -> None:
        self._store, self._tombstones = backend.store, backend.tombstones

    @abstractmethod
    def locked(self) -> AbstractContextManager[object]:
        """Keeps other deletions out."""

    @abstractmethod
    def no_processing(self) -> AbstractContextManager[object]: ...

    def is_relayed_here(self, report: RunReport) -> bool:
        """Whether this machine may have the session's transcript."""
        return False

    @abstractmethod
    def purge(self) -> list[str]:
        """Clears the journal and the room that was freed. Says what remains, and until when."""

    def is_unfinished(self) -> bool:
        return bool(self._tombstones.among([_UNFINISHED]))

    def has_deleted(self, run: str) -> bool:
        """Whether this run was deleted: by its whole id, or the start of it that was given then."""
        return bool(self._tombstones.among([_run_name(run)]))

    def erase(self, run_ids: Collection[str], given_as: str | None = None) -> list[str]:
        """Deletes these runs' sessions. Says what remains, and until when."""
        with self.locked():
            run_ids = [*run_ids, *(self._left_in_the_store() if self.is_unfinished() else ())]
            self._tombstones.add([_UNFINISHED, *([_run_name(given_as)] if given_as else [])])
            for group in in_groups(run_ids):
                with self.no_processing():
                    self._drop(find(self._store, group))
            Feed(self._store).rewrite(self._without_deleted)
            forgetting.forget_runs(self._store, self._deleted_runs)
            remains = self.purge()
            self._tombstones.remove(_UNFINISHED)
        return remains

    def _drop(self, found: Found) -> None:
        if not (cases := found.cases.values()):
            return
        reports = (report for case in cases for report in case.reports)
        own = {one.session_id for one in reports if self.is_relayed_here(one)}
        names = {name for case in cases for name in case.tombstones()}
        self._tombstones.add(
            [*names, *map(_run_name, found.run_ids), *map(of_harness_session, own)]
        )
        keys = {key for case in cases for key in case.keys}
        with self._store.writing() as writer:
            writer.drop_cases(found.case_ids)
            for group in in_groups(keys):
                writer.connection.execute(delete(tables.held).where(tables.held.c.key.in_(group)))
            forget_scanned(writer, keys)
            writer.move_cursor(RECHECKS, time.time_ns())
            writer.note_deletion()

    def _left_in_the_store(self) -> Iterator[str]:
        """The deleted runs still stored. By session too: another sender may have reused an id."""
        marked = self._marked([row.id for row in self._store.rows(select(tables.runs.c.id))])
        sessions = {one.id: session_of(one) for one in self._store.reports_named(marked)}
        deleted = deleted_among(self._tombstones, sessions.values())
        return (run_id for run_id, session in sessions.items() if session in deleted)

    def _deleted_runs(self, run_ids: Collection[str]) -> set[str]:
        marked = self._marked(run_ids)
        return marked - {one.id for one in self._store.reports_named(marked)}

    def _marked(self, run_ids: Collection[str]) -> set[str]:
        found = self._tombstones.among(map(_run_name, run_ids))
        return {one for one in run_ids if _run_name(one) in found}

    def _without_deleted(self, body: bytes) -> bytes:
        changes = [(one, session_of(one.report)) for one in unpack_changes(body)]
        if not (deleted := deleted_among(self._tombstones, (session for _, session in changes))):
            return body
        # The feed also tells of placeholder runs that are no more, and an incident may cite them.
        gone = {one.report.id for one, session in changes if session in deleted}
        if unmarked := gone - self._marked(gone):
            self._tombstones.add(list(map(_run_name, unmarked)))
        return pack_changes([one for one, session in changes if session not in deleted])


def _run_name(run_id: str) -> str:
    return f"run:{run_id}"
