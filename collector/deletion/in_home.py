"""Deletion on one machine, where no byte is left."""

from __future__ import annotations

import socket
import sqlite3
import time
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import chain
from pathlib import Path

from checkrein.collector.deletion.eraser import Eraser
from checkrein.collector.runs.correlation import scoped
from checkrein.collector.runs.deleted import Owned, Scope, deleted_among
from checkrein.collector.runs.deletion_filter import remove_deleted
from checkrein.collector.scan.importer import workspace
from checkrein.collector.service.local import LocalBackend
from checkrein.semconv.results import RunReport

_TIMEOUT_SECONDS = 60


class InHome(Eraser):
    def __init__(self, backend: LocalBackend) -> None:
        super().__init__(backend)
        self._backend, self._home = backend, backend.home

    def locked(self) -> AbstractContextManager[object]:
        """Keeps other deletions and scans out. What a killed scan left goes too."""
        return workspace(self._home)

    def no_processing(self) -> AbstractContextManager[object]:
        return self._backend.no_processing()

    def is_relayed_here(self, report: RunReport) -> bool:
        sender = Scope.of(report.resource)
        if sender.machine:
            return sender.machine == self._home.machine_id
        is_local = report.origin == "imported" or sender.host in ("", socket.gethostname().lower())
        return is_local and not sender.token

    def purge(self) -> list[str]:
        relay = self._backend.relay
        relay.forget_deleted()
        relay.outbox.rewrite(partial(remove_deleted, self._tombstones))
        self._sweep_journal()
        for path in (self._home.relay, self._home.journal, self._home.store):
            _rebuild(path)
        return []

    def _sweep_journal(self) -> None:
        """Rewrites the journal without the deleted sessions.

        Again if that shows traces that the store never knew, whose other spans name no session.
        """
        while True:
            traces: set[Owned] = set()
            self._backend.journal.rewrite(partial(remove_deleted, self._tombstones, traces=traces))
            traces -= deleted_among(self._tombstones, traces)
            keys = {one: scoped(one.key, one.scope.token or None) for one in traces}
            in_use = self._store.cases_of(keys.values())
            if not (new := [one for one in traces if keys[one] not in in_use]):
                return
            names = (one.scope.to_bury(one.key, has_namesake=True) for one in new)
            self._tombstones.add(list(chain.from_iterable(names)))


def _rebuild(path: Path) -> None:
    """Clears a database's pages with `VACUUM`. `secure_delete` leaves copies of rows that moved."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    try:
        with closing(sqlite3.connect(path, _TIMEOUT_SECONDS, isolation_level=None)) as db:
            db.execute("VACUUM")
            db.execute("PRAGMA busy_timeout = 500")  # writers wait while a checkpoint does
            while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise sqlite3.OperationalError("another program keeps reading it")
                time.sleep(0.1)
    except sqlite3.OperationalError as error:
        raise OSError(
            f"the sessions are deleted, but their bytes may still be in {path}, which could not "
            f"be rebuilt: {error}. Run the command again"
        ) from None
