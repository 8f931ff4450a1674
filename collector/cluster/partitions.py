"""A worker's share of the journal. Kafka hands out the partitions; the store says where to read."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from checkrein.collector.cluster.journal import entry_of
from checkrein.collector.cluster.kafka import TIMEOUT_SECONDS, Kafka
from checkrein.collector.cluster.leaving import leave_group
from checkrein.collector.journal import Entry
from checkrein.collector.processor.local import STEP_BYTES

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.15
_AT_ONCE = 256


@dataclass
class Stretch:
    """What has been fetched of a partition, and is not in the store yet."""

    end: int  # the next offset
    messages: list[Message] = field(default_factory=list)

    def entries(self) -> list[Entry]:
        return list(map(entry_of, self.messages))


def read_up_to(kafka: Kafka, topic: str, ends: Mapping[int, int]) -> Iterator[list[Entry]]:
    """What each partition still has before that offset, a step's worth at a time."""
    with kafka.reporting(), closing(kafka.consumer(f"{topic}.workers")) as consumer:
        for number, end in ends.items():  # it is assigned, so it does not join the group
            partition = TopicPartition(topic, number)
            first, head = consumer.get_watermark_offsets(partition, TIMEOUT_SECONDS)
            consumer.assign([TopicPartition(topic, number, first)])
            entries, room, end = [], STEP_BYTES, min(end, head)
            while first < end:
                if (message := consumer.poll(TIMEOUT_SECONDS)) is None:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
                if error := message.error():
                    raise KafkaException(error)
                first = (message.offset() or 0) + 1
                entries += [entry_of(message)] if first <= end else []
                if (room := room - len(message.value() or b"")) <= 0 or first >= end:
                    yield entries
                    entries, room = [], STEP_BYTES


class Partitions:
    """A worker's partitions. It never seeks: what is stored already is passed over."""

    def __init__(self, kafka: Kafka, topic: str) -> None:
        self._kafka, self._topic = kafka, topic
        self._stored: dict[int, int] = {}
        self._mine: dict[int, Stretch] = {}
        self._consumer: Consumer | None = None

    def fetch(self, stored: Mapping[int, int]) -> None:
        """Gathers messages for a moment, or until a step is full."""
        kept = (message for one in self.after(stored).values() for message in one.messages)
        room = STEP_BYTES - sum(len(message.value() or b"") for message in kept)
        deadline = time.monotonic() + _GATHER_SECONDS
        with self._kafka.reporting():
            consumer = self._consumer = self._consumer or self._join()
            while room > 0:
                messages = consumer.consume(_AT_ONCE, max(0.0, deadline - time.monotonic()))
                for message in messages:
                    room -= len(message.value() or b"")
                    self._keep(message)
                if len(messages) < _AT_ONCE:
                    break

    def after(self, stored: Mapping[int, int]) -> dict[int, Stretch]:
        """For each partition that is ours, what has been fetched beyond its stored position."""
        if any(stored.get(number, 0) < position for number, position in self._stored.items()):
            self.close()  # the topic or the database has been replaced, so begin anew
        self._stored = dict(stored)
        for number, stretch in self._mine.items():
            position = stored.get(number, 0)
            stretch.end = max(stretch.end, position)
            stretch.messages = [m for m in stretch.messages if (m.offset() or 0) >= position]
        return self._mine

    def stored(self, positions: Mapping[int, int]) -> None:
        """Notes stored positions. Kafka is told only for the tools that watch a group's lag."""
        moved = [(n, at) for n, at in positions.items() if at != self._stored.get(n)]
        self._stored |= positions
        if moved and self._consumer:
            with suppress(KafkaException):
                offsets = [TopicPartition(self._topic, *one) for one in moved]
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def close(self) -> None:
        if self._consumer:
            leave_group(self._consumer)
        self._consumer, self._mine = None, {}

    def _join(self) -> Consumer:
        mine = self._mine  # so that a consumer that is slow to leave cannot change its successor's

        def begin(consumer: Consumer, given: list[TopicPartition]) -> None:
            for one in given:
                one.offset = self._stored.get(one.partition, 0)
                mine[one.partition] = Stretch(one.offset)
            consumer.incremental_assign(given)

        def give_up(_: Consumer, taken: list[TopicPartition]) -> None:
            for one in taken:
                mine.pop(one.partition, None)

        consumer = self._kafka.consumer(f"{self._topic}.workers", {"enable.partition.eof": True})
        consumer.subscribe([self._topic], on_assign=begin, on_revoke=give_up)
        return consumer

    def _keep(self, message: Message) -> None:
        error, offset = message.error(), message.offset() or 0
        if error and error.code() != KafkaError._PARTITION_EOF:
            log.warning("Kafka: %s", error.str())
        elif stretch := self._mine.get(message.partition() or 0):
            stretch.end = max(stretch.end, offset if error else offset + 1)
            stretch.messages += [] if error else [message]
