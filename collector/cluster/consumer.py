"""A consumer group's view of a topic, as a source that a `Delivery` can follow."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from confluent_kafka import KafkaException, Message, TopicPartition

from checkrein.collector.cluster.journal import entry_of
from checkrein.collector.cluster.kafka import TIMEOUT_SECONDS, Kafka
from checkrein.collector.cluster.leaving import leave_group
from checkrein.collector.journal import Entry
from checkrein.semconv.otlp.values import Signal

log = logging.getLogger(__name__)

_PAGE_BYTES = 4 * 2**20
_AT_ONCE = 32


class GroupLog:
    """Offsets here count this member's messages. Kafka's are committed once a page is settled."""

    def __init__(self, kafka: Kafka, topic: str, group: str, signal: Signal | None = None) -> None:
        self._kafka, self._topic, self._signal = kafka, topic, signal
        self._consumer = kafka.consumer(group)
        self._joined = False
        self._page: list[Message] = []
        self._settled = 0
        self._lock = threading.Lock()  # the metrics read too

    def skip_history(self) -> None:
        """Has a group that is new begin at the end."""
        heads = self._kafka.extent(self._topic).heads
        ends = [TopicPartition(self._topic, *head) for head in heads.items()]
        with self._kafka.reporting():
            asked = [TopicPartition(self._topic, number) for number in heads]
            committed = self._consumer.committed(asked, TIMEOUT_SECONDS)
        if all(one.offset < 0 for one in committed):
            with suppress(KafkaException):  # another member has just done it, and joined
                self._consumer.commit(offsets=ends, asynchronous=False)

    def head(self) -> int:
        return self._settled + len(self._page)

    def cursor(self, _: str) -> int:
        return self._settled

    def read(self, _: int) -> Sequence[Entry]:
        """The same page, until `advance`."""
        with self._lock:
            if not self._page:
                self._fill()
            entries = enumerate((entry_of(m, self._signal) for m in self._page), self._settled + 1)
            return [replace(entry, offset=offset) for offset, entry in entries]

    def advance(self, _: str, offset: int) -> None:
        """Commits the offset. If the commit is lost, the next member sends the page again."""
        with self._lock:
            ends = {one.partition(): (one.offset() or 0) + 1 for one in self._page}
            self._page, self._settled = [], offset
            with suppress(KafkaException):
                ours = [one.partition for one in self._consumer.assignment()]
                if offsets := [TopicPartition(self._topic, n, ends[n]) for n in ours if n in ends]:
                    self._consumer.commit(offsets=offsets, asynchronous=True)

    def close(self) -> None:
        with self._lock:
            leave_group(self._consumer)

    def _fill(self) -> None:
        room = _PAGE_BYTES
        with self._kafka.reporting():
            if not self._joined:
                self._consumer.subscribe([self._topic])
                self._joined = True
            while room > 0 and (messages := self._consumer.consume(_AT_ONCE, 0)):
                for message in messages:
                    if error := message.error():
                        log.warning("reading %s: %s", self._topic, error.str())
                    else:
                        self._page.append(message)
                        room -= len(message.value() or b"")
