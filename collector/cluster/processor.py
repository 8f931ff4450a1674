"""A worker's processor. Its results and its places in the journal are stored together."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterator, Set
from contextlib import contextmanager
from functools import partial

from checkrein.collector.cluster import offsets
from checkrein.collector.cluster.kafka import Extent, Kafka
from checkrein.collector.cluster.offsets import Place
from checkrein.collector.cluster.optimistic import OptimisticProcessor
from checkrein.collector.cluster.partitions import Partitions, read_up_to
from checkrein.collector.config import Config
from checkrein.collector.evaluation.lifecycle import Update, VerdictState
from checkrein.collector.processor.changes import Changes
from checkrein.collector.processor.core import RECHECKED_AT_ONCE
from checkrein.collector.store import Store, tables
from checkrein.collector.store.writer import Writer, in_groups

log = logging.getLogger(__name__)


class GroupProcessor(OptimisticProcessor):
    def __init__(
        self,
        kafka: Kafka,
        topic: str,
        store: Store,
        config: Config,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        super().__init__(store, config, clock)
        self.is_behind = False
        self._kafka, self._topic = kafka, topic
        self._partitions = Partitions(kafka, topic)
        self._share: tuple[Collection[int], int] = (), 1  # our partitions, and of how many

    def step(self) -> list[Update]:
        self.is_behind = False
        topic_id, stored = offsets.places(self._store)
        asked_ns, extent = self._clock(), self._kafka.extent(self._topic)
        if topic_id != extent.topic_id or not offsets.fit(stored, extent):
            with self._store.writing() as writer:
                offsets.adopt(writer, extent, stored)
            return []
        self._partitions.fetch(_positions(stored))
        return self._persistently(partial(self._attempt, extent, asked_ns))

    def sweep(self) -> None:
        """Applies changed suppressions to some stored runs, if this worker has partition 0."""
        if 0 in self._share[0]:
            self._persistently(partial(self._sweep, self._checked))

    def recheck(self) -> Iterator[Update]:
        """Read the journal with today's dialects, and evaluate all with today's obligations."""
        ends = _positions(offsets.places(self._store)[1])
        for entries in read_up_to(self._kafka, self._topic, ends):
            self._persistently(partial(self._read_again, entries, self._checked))
        for session_ids in in_groups(self._store.case_ids(), RECHECKED_AT_ONCE):
            yield from self._persistently(partial(self._recheck, session_ids))

    def close(self) -> None:
        self._partitions.close()

    def _attempt(self, extent: Extent, asked_ns: int) -> list[Update]:
        topic_id, before = offsets.places(self._store)
        mine = self._partitions.after(_positions(before))
        self._share = list(mine), len(extent.heads)
        if not mine or topic_id != extent.topic_id or mine.keys() - extent.heads.keys():
            return []
        entries, after, behind, expired = [], {}, False, 0
        for number, stretch in mine.items():
            entries += (read := stretch.entries())
            if stretch.end >= extent.heads[number]:
                read_ns = asked_ns
            else:
                read_ns, behind = min(read[-1].received_ns if read else 0, asked_ns), True
            missing = stretch.end - before[number].position - len(read)
            if missing > 0 and before[number].read_ns:  # or it is new to us, and that is history
                expired += missing
                self._note_loss(before[number].read_ns, read[0].received_ns if read else asked_ns)
            after[number] = Place(stretch.end, max(read_ns, before[number].read_ns))
        entries.sort(key=lambda entry: entry.received_ns)

        @contextmanager
        def storing(written: Set[VerdictState], changes: Changes) -> Iterator[Writer]:
            with self._checked(written, changes) as writer:
                offsets.move(writer, extent.topic_id, before, after)
                yield writer

        now = min(place.read_ns for place in (before | after).values())
        updates = self._process(self._take(entries), now, storing, moved=True)
        self._partitions.stored(_positions(after))
        if expired:
            self.errors["expired"] += expired
            log.warning("Kafka's retention removed %d batches before they were checked", expired)
        self.is_behind = (behind and bool(entries)) or self.more_is_due
        return updates

    def _due_sessions(self, now: int) -> list[VerdictState]:
        mine, count = self._share
        return self._store.due_cases(now, (tables.cases.c.affinity % count).in_(mine))


def _positions(places: dict[int, Place]) -> dict[int, int]:
    return {number: place.position for number, place in places.items()}
