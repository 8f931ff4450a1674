"""The jobs that one process does for the whole cluster, such as alerting.

They belong to whoever holds a lock in PostgreSQL. They reach the store only through the connection
that holds it, so a process that has lost the lock can neither read nor write for them.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import URL, event, func, select
from sqlalchemy.exc import OperationalError

from checkrein.collector.base.worker import Worker, WorkerThread
from checkrein.collector.cluster.postgres import Lock, PostgresStore, engine_for
from checkrein.collector.store import Store
from checkrein.exporters.pulse import Pulse

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_REST_SECONDS = 5
_OUTAGES = (OperationalError, OSError)
_SILENT_HOLDER = "15s"  # after which PostgreSQL ends its connection, and so frees the lock


class LeaderElection:
    name = "leader"

    def __init__(self, url: URL) -> None:
        self.makers: list[Callable[[Store], Sequence[Worker]]] = []
        self.jobs: list[Worker] = []  # while this process holds the lock
        self.pulse = Pulse()
        self._url = url
        self._finishing = threading.Event()
        self._deadline = 0.0

    def run(self) -> None:
        while not self._finishing.is_set():
            try:
                with self.pulse.step(excused=_OUTAGES), closing(self._one_connection()) as store:
                    if self._wait_for_lock(store):
                        self._serve(store)
            except _OUTAGES:
                pass  # the processor tells of an outage
            except Exception:  # the lock is free again, so another process can try too
                log.exception("alerts and verdicts cannot be sent from here")
                self._finishing.wait(_REST_SECONDS)
            self._finishing.wait(_LOOK_SECONDS)

    def wake(self) -> None:
        for worker in self.jobs:
            worker.wake()

    def finish(self, seconds: float, /) -> None:
        self._deadline = time.monotonic() + seconds
        self._finishing.set()

    def _one_connection(self) -> Store:
        engine = engine_for(self._url, pool_size=1, max_overflow=0)
        opened: list[bool] = []

        @event.listens_for(engine, "do_connect")
        def only_once(*_: Any) -> None:
            if opened:
                raise ConnectionError("the connection that held the lock has gone")
            opened.append(True)

        return PostgresStore(engine)

    def _wait_for_lock(self, store: Store) -> bool:
        store.rows(select(func.set_config("idle_session_timeout", _SILENT_HOLDER, False)))
        while not store.rows(select(func.pg_try_advisory_lock(Lock.LEADER.value)))[0][0]:
            if not self._rest():
                return False
        return True

    def _serve(self, store: Store) -> None:
        workers = [worker for make in self.makers for worker in make(store)]
        threads = [WorkerThread(one) for one in workers]
        for thread in threads:
            thread.start()
        self.jobs = workers
        try:
            while self._rest():
                with store.engine.begin() as connection:
                    connection.execute(select(1))
        finally:
            self.jobs = []
            for thread in threads:
                self.pulse.beat()
                thread.finish(max(0.0, self._deadline - time.monotonic()))

    def _rest(self) -> bool:
        """All is well. Says whether to go on."""
        self.pulse.failure = None
        self.pulse.beat(_LOOK_SECONDS)
        return not self._finishing.wait(_LOOK_SECONDS)
