"""Kafka's clients, as the configuration describes them, and what they are asked about topics."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from checkrein.collector.base.errors import UserError
from checkrein.collector.config.env import expand
from checkrein.collector.journal import JournalUnavailable

TIMEOUT_SECONDS = 10
_EVERY_CLIENT = {"client.id": "checkrein", "reconnect.backoff.max.ms": 1000, "log_level": 2}
_CONSUMERS = {
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    "queued.max.messages.kbytes": 16 * 1024,
    "fetch.queue.backoff.ms": 50,
    "topic.metadata.refresh.interval.ms": 30_000,  # so that added partitions are soon read
}
_Client = TypeVar("_Client")


@dataclass(frozen=True)
class Extent:
    """A topic at one moment."""

    topic_id: str
    heads: dict[int, int]  # the offset that each partition will give next


class Kafka:
    def __init__(self, properties: Mapping[str, str | bool | int]) -> None:
        try:
            self._given = {k: expand(v) if isinstance(v, str) else v for k, v in properties.items()}
        except ValueError as error:
            raise UserError(f"cluster.kafka: {error}") from None
        self._trouble = ""  # a request's own error only says that it timed out
        self._admin = self._client(AdminClient, {})

    def producer(self, defaults: Mapping[str, Any]) -> Producer:
        return self._client(Producer, defaults)

    def consumer(self, group: str, defaults: Mapping[str, Any] = {}) -> Consumer:
        return self._client(Consumer, {**_CONSUMERS, **defaults, "group.id": group})

    def make_topic(self, topic: str, partitions: int, settings: dict[str, str]) -> None:
        """Creates the topic unless it is there, with the brokers' own replication factor."""
        with self.reporting():
            try:
                self._describe(topic)
            except KafkaException as failure:
                if failure.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
                self._create(NewTopic(topic, partitions, config=settings))
        self.extent(topic)

    def settings(self, topic: str) -> dict[str, str]:
        asked = ConfigResource(ConfigResource.Type.TOPIC, topic)
        with self.reporting():
            [answer] = self._admin.describe_configs(
                [asked], request_timeout=TIMEOUT_SECONDS
            ).values()
            return {name: entry.value for name, entry in answer.result().items()}

    def committed(self, topic: str, prefix: str) -> dict[str, dict[int, int]]:
        """The offsets of each group whose name starts so, by partition."""
        found, timeout = {}, {"request_timeout": TIMEOUT_SECONDS}
        with self.reporting():
            groups = self._admin.list_consumer_groups(**timeout).result()
            for error in groups.errors or ():
                raise KafkaException(error)
            for name in (one.group_id for one in groups.valid if one.group_id.startswith(prefix)):
                asked = [ConsumerGroupTopicPartitions(name)]
                answer = self._admin.list_consumer_group_offsets(asked, **timeout)[name].result()
                places = (one for one in answer.topic_partitions if one.topic == topic)
                found[name] = {one.partition: one.offset for one in places}
        return found

    def drop_before(self, topic: str, partition: int, offset: int) -> None:
        asked = [TopicPartition(topic, partition, offset)]
        with self.reporting():
            [answer] = self._admin.delete_records(asked, request_timeout=TIMEOUT_SECONDS).values()
            answer.result()

    def extent(self, topic: str) -> Extent:
        """Waits for a topic that has just been made, and for a partition's new leader."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            try:
                with self.reporting():
                    return self._extent(topic)
            except JournalUnavailable:
                self._admin = self._client(AdminClient, {})  # which remembers no former leader
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.25)

    def _extent(self, topic: str) -> Extent:
        described = self._describe(topic)
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        asked = {TopicPartition(topic, one.id): latest for one in described.partitions}
        answers = self._admin.list_offsets(asked, request_timeout=TIMEOUT_SECONDS)
        heads = {where.partition: one.result().offset for where, one in answers.items()}
        self._trouble = ""
        return Extent(str(described.topic_id), heads)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as failure:
            self._admin.poll(0)
            error = failure.args[0]
            unanswered = error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
            cause = (unanswered and self._trouble) or error.str()
            raise JournalUnavailable(f"cannot use Kafka: {cause}") from None

    def _describe(self, topic: str) -> Any:
        self._admin.poll(0)
        asked = TopicCollection([topic])
        return self._admin.describe_topics(asked, request_timeout=TIMEOUT_SECONDS)[topic].result()

    def _create(self, new: NewTopic) -> None:
        try:
            self._admin.create_topics([new], request_timeout=TIMEOUT_SECONDS)[new.topic].result()
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    def _client(
        self, kind: Callable[[dict[str, Any]], _Client], defaults: Mapping[str, Any]
    ) -> _Client:
        try:
            return kind({**_EVERY_CLIENT, **defaults, **self._given, "error_cb": self._note})
        except KafkaException as failure:
            raise UserError(f"cluster.kafka: {failure.args[0].str()}") from None

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._trouble = error.str()
