"""The journal in Kafka. A message is a redacted OTLP request, with two headers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from confluent_kafka import KafkaError, KafkaException, Message

from checkrein.collector.cluster.kafka import Kafka
from checkrein.collector.cluster.partitioner import by_key
from checkrein.collector.journal import FORMAT, Entry, JournalTooNew, JournalUnavailable
from checkrein.semconv.otlp.values import Signal

LARGEST_MESSAGE = 16 * 2**20  # in a topic that we make
_LARGEST_FETCHED = 64 * 2**20
_FRAMING = 8192  # a message's key and headers, and what compression may add
_SIGNAL, _FORMAT = "checkrein.signal", "checkrein.format"


class KafkaJournal:
    def __init__(self, kafka: Kafka, topic: str) -> None:
        self._kafka, self._topic = kafka, topic
        limit = min(int(kafka.settings(topic)["max.message.bytes"]), _LARGEST_FETCHED)
        self.largest_batch = limit - _FRAMING
        self._producer = kafka.producer(
            {
                "acks": "all",
                "compression.type": "zstd",
                "message.max.bytes": limit,
                "batch.size": min(self.largest_batch, 2**20),
                "message.timeout.ms": 5000,  # so a sender is refused before it gives up waiting
                "linger.ms": 5,
            }
        )

    def append(self, batches: Sequence[tuple[Signal, bytes]]) -> None:
        """Writes to Kafka, which may keep some after a refusal. A repeated record is harmless."""
        answers: list[KafkaError | None] = []
        sent = 0
        with self._kafka.reporting():
            for signal, body in batches:
                for key, part in by_key(signal, body):
                    try:
                        self._producer.produce(
                            self._topic,
                            part,
                            key,
                            headers={_SIGNAL: signal, _FORMAT: str(FORMAT)},
                            on_delivery=lambda error, _: answers.append(error),
                        )
                    except BufferError:
                        self._producer.flush()
                        raise JournalUnavailable("Kafka is not keeping up") from None
                    sent += 1
            while len(answers) < sent:  # the client answers for each, if only with a time-out
                self._producer.flush(0.1)
            if failure := next(filter(None, answers), None):
                raise KafkaException(failure)


def entry_of(message: Message, signal: Signal | None = None) -> Entry:
    """The message as an entry. `signal` is for another program's topic, without our headers."""
    if signal is None:
        headers = cast("dict[str, bytes | None]", dict(message.headers() or ()))
        version = headers.get(_FORMAT) or b""
        if version.isdigit() and int(version) > FORMAT:
            raise JournalTooNew(f"{message.topic()} has a later format: upgrade Checkrein")
        signal = cast("Signal", (headers.get(_SIGNAL) or b"").decode(errors="replace"))
    received_ns = message.timestamp()[1] * 10**6
    return Entry(message.offset() or 0, signal, message.value() or b"", received_ns)
