"""One process of a cluster. It keeps nothing on its own disk, and opens only what it uses."""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property

from sqlalchemy import delete, func, select

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.worker import Worker
from checkrein.collector.cluster import offsets
from checkrein.collector.cluster.consumer import GroupLog
from checkrein.collector.cluster.ingest import Ingest
from checkrein.collector.cluster.journal import LARGEST_MESSAGE, KafkaJournal
from checkrein.collector.cluster.kafka import Kafka
from checkrein.collector.cluster.leader import LeaderElection
from checkrein.collector.cluster.postgres import Lock, PostgresStore, reporting
from checkrein.collector.cluster.processor import GroupProcessor
from checkrein.collector.cluster.tombstones import SharedTombstones
from checkrein.collector.config import Config, redactor
from checkrein.collector.config.cluster import Cluster, Role
from checkrein.collector.evaluation.lifecycle import Update
from checkrein.collector.processor.retention import (
    CASES_AT_ONCE,
    DAY_NS,
    believed_now,
    read_the_clock,
)
from checkrein.collector.receivers.ingest import Ingester
from checkrein.collector.store import Store, incidents, machines, suppressions, tables
from checkrein.exporters.delivery import waited_ns
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.shims.home import Home

KEY_VARIABLE = "CHECKREIN_REDACTION_KEY"
_ROUND_SECONDS = 1


class ClusterBackend(ExitStack):
    def __init__(self, home: Home, config: Config, settings: Cluster) -> None:
        super().__init__()
        self.home, self.config = home, config
        self.roles: Set[Role] = frozenset(settings.roles)
        self.removed = Counter(age=0)
        self.topic, self._settings = settings.topic, settings
        self._retention_is_behind = False

    @cached_property
    def redaction_key(self) -> bytes:
        """The placeholders' key, which all receivers share so that theirs can be compared."""
        given = os.getenv(KEY_VARIABLE, "").strip()
        if not re.fullmatch(r"[0-9a-fA-F]{64}", given):
            raise UserError(
                f"a cluster needs {KEY_VARIABLE}, the same 64 hex digits on every machine. "
                "`openssl rand -hex 32` makes them"
            )
        return bytes.fromhex(given)

    @cached_property
    def redactor(self) -> Redactor:
        return redactor(self.redaction_key, self.config)

    @cached_property
    def store(self) -> Store:
        return self.enter_context(closing(PostgresStore.connect(self._settings.postgres)))

    @cached_property
    def tombstones(self) -> SharedTombstones:
        return SharedTombstones(self.store)

    @cached_property
    def journal(self) -> KafkaJournal:
        return KafkaJournal(self.kafka, self.topic)

    @cached_property
    def processor(self) -> GroupProcessor:
        made = GroupProcessor(self.kafka, self.topic, self.store, self.config)
        return self.enter_context(closing(made))

    @cached_property
    def kafka(self) -> Kafka:
        kafka, settings = Kafka(self._settings.kafka), self._settings
        limits = {
            "retention.ms": str(int(self.config.retention.journal_days * DAY_NS) // 10**6),
            "max.message.bytes": str(LARGEST_MESSAGE),
        }
        kafka.make_topic(settings.topic, settings.partitions, limits)
        return kafka

    @cached_property
    def _election(self) -> LeaderElection:
        return LeaderElection(self.store.engine.url)

    @contextmanager
    def serving(self, ingester: Ingester) -> Iterator[Sequence[Worker]]:
        topics = self._settings.ingest if Role.RECEIVER in self.roles else {}
        workers = []
        for signal, topic in topics.items():
            source = GroupLog(self.kafka, topic, f"{self.topic}.ingest.{signal}", signal)
            workers.append(Ingest(topic, self.enter_context(closing(source)), ingester))
        yield workers

    def work(self, *, with_retention: bool = False, last: bool = False) -> Iterator[list[Update]]:
        deadline = time.monotonic() + _ROUND_SECONDS
        with reporting(self.store.engine):
            while True:
                yield self.processor.step()
                if not self.processor.is_behind or time.monotonic() > deadline:
                    break
            self.processor.sweep()
            if with_retention or self._retention_is_behind:
                self._retention_is_behind = self._apply_retention()

    def look_now(self) -> None:
        """Does nothing, since its workers look in every round."""

    def make_room(self) -> None:
        """Does nothing, since it keeps nothing on its disk."""

    def follow(self, name: str) -> GroupLog:
        topic = self.topic
        source = GroupLog(self.kafka, topic, f"{topic}.export.{name}")
        self.callback(source.close)
        source.skip_history()
        return source

    def as_leader(self, make: Callable[[Store], Sequence[Worker]]) -> Sequence[Worker]:
        make(self.store)  # so that a bad setting stops every worker at its start
        self._election.makers.append(make)
        return [self._election] if len(self._election.makers) == 1 else []  # one worker runs all

    def lag_ns(self) -> int:
        """The lag of the partition that is furthest behind, whoever reads it."""
        return waited_ns(offsets.read_ns(self.store))

    def unprocessed_bytes(self) -> int:
        return 0

    def flush(self, timeout: float = 30) -> bool:
        now, deadline = time.time_ns(), time.monotonic() + timeout
        is_read = False
        while (read_ns := offsets.read_ns(self.store)) is not None:
            if not is_read and (is_read := read_ns >= now):
                self.store.hasten_cases()
            if is_read and not self.store.awaits_judging(0):
                break
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        return True

    def recheck(self) -> Iterator[Update]:
        return self.processor.recheck()

    def _apply_retention(self) -> bool:
        """A little at a time, between steps. Says whether there is more."""
        limits, now = self.config.retention, time.time_ns()
        with self.store.writing() as writer:
            alone = select(func.pg_try_advisory_xact_lock(Lock.RETENTION.value))
            if not writer.connection.scalar(alone):
                return False
            read_the_clock(self.store, writer, now)
            now = believed_now(self.store, now)
            writer.trim_feeds(now - int(limits.journal_days * DAY_NS))
            given_up = now - self.lag_ns() - int(self.config.timing.abandon_seconds * 1e9)
            writer.connection.execute(
                delete(tables.held).where(tables.held.c.received_ns < given_up)
            )
            too_old = now - int(limits.store_days * DAY_NS)
            suppressions.drop_old(writer, too_old)
            incidents.drop_old(writer, too_old)
            machines.drop_old(writer, too_old)
            dropped = writer.drop_oldest_cases(CASES_AT_ONCE, too_old)
        self.removed["age"] += dropped
        return dropped == CASES_AT_ONCE
