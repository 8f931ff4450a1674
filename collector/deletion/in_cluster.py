"""Deletion in a cluster, where Kafka and PostgreSQL decide when the bytes go."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, func, select

from checkrein.collector.base.text import counted, utc
from checkrein.collector.cluster.backend import ClusterBackend
from checkrein.collector.cluster.postgres import Lock, reporting
from checkrein.collector.cluster.truncation import Truncation, truncate
from checkrein.collector.deletion.eraser import Eraser
from checkrein.collector.store import tables

_TABLES = ", ".join(tables.metadata.tables)


class InCluster(Eraser):
    def __init__(self, backend: ClusterBackend) -> None:
        super().__init__(backend)
        self._backend, self._topic = backend, backend.topic

    @contextmanager
    def locked(self) -> Iterator[None]:
        with reporting(self._store.engine), self._outside_transactions() as connection:
            connection.execute(select(func.pg_advisory_lock(Lock.DELETION.value)))
            try:
                yield
            finally:
                connection.invalidate()  # which ends the lock

    @contextmanager
    def no_processing(self) -> Iterator[None]:
        with self._store.writing() as writer:
            writer.wait_for_steps()
            yield

    def purge(self) -> list[str]:
        with self._outside_transactions() as connection:
            connection.exec_driver_sql(f"VACUUM {_TABLES}")
        done = truncate(self._backend.kafka, self._topic, self._store, self._tombstones)
        return [*self._in_kafka(done), *self._in_postgres()]

    def _in_kafka(self, done: Truncation) -> Iterator[str]:
        until = "for good" if done.expiry_ns is None else f"until about {_time(done.expiry_ns)}"
        if done.left:
            once = f"once these groups have caught up: {', '.join(done.awaited)}"
            once = f"once Kafka allows it ({done.refusal})" if done.refusal else once
            yield (
                f"Kafka's topic {self._topic} still has {counted(done.left, 'message')} with their "
                f"records, {until}. Workers and exporters pass over those records. Run the command "
                f"again to drop them, {once}."
            )
        if done.dropped:
            yield (
                f"Kafka no longer serves {counted(done.dropped, 'message')} with their records, "
                "nor any before those in their partitions. "
                f"Brokers keep the bytes until they delete the segments, at worst {until}."
            )

    def _in_postgres(self) -> Iterator[str]:
        yield (
            "PostgreSQL has been vacuumed, which frees the rows' room but does not blank it. The "
            f"bytes stay until they are overwritten, or until `VACUUM FULL {_TABLES}`, which locks "
            "each table while it runs. Its write-ahead log has them until that is recycled."
        )

    def _outside_transactions(self) -> Connection:
        return self._store.engine.connect().execution_options(isolation_level="AUTOCOMMIT")


def _time(time_ns: int) -> str:
    return f"{utc(time_ns):%Y-%m-%d %H:%M} UTC"
