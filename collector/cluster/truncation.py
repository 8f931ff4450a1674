"""Drops deleted sessions' messages from Kafka, which can only drop the start of a partition."""

from __future__ import annotations

from dataclasses import dataclass, field

from checkrein.collector.cluster import offsets
from checkrein.collector.cluster.kafka import Kafka
from checkrein.collector.cluster.partitions import read_up_to
from checkrein.collector.journal import JournalUnavailable
from checkrein.collector.processor.deleted_entries import without_deleted
from checkrein.collector.store import Store
from checkrein.shims.tombstones import Tombstones


@dataclass
class Truncation:
    """What became of the messages that hold records of deleted sessions."""

    dropped: int = 0
    left: int = 0
    awaited: list[str] = field(default_factory=list)  # the groups that keep those there
    refusal: str | None = None  # or why Kafka would not drop them
    expiry_ns: int | None = None  # by when retention has removed the last one's segment


def truncate(kafka: Kafka, topic: str, store: Store, tombstones: Tombstones) -> Truncation:
    """Drops each partition's messages up to the last that holds a deleted session's records.

    It never goes past what a worker or an exporter awaits.
    """
    extent, done, latest_ns = kafka.extent(topic), Truncation(), 0
    found: dict[int, list[int]] = {}
    for number, head in extent.heads.items():
        for entries in read_up_to(kafka, topic, {number: head}):
            pairs = zip(entries, without_deleted(tombstones, entries), strict=True)
            for entry in (whole for whole, filtered in pairs if whole != filtered):
                found.setdefault(number, []).append(entry.offset)
                latest_ns = max(latest_ns, entry.received_ns)
    store.sync()
    topic_id, places = offsets.places(store)
    workers = {n: place.position for n, place in places.items() if topic_id == extent.topic_id}
    readers = {f"{topic}.workers": workers} | kafka.committed(topic, f"{topic}.export.")
    for number, its in found.items():
        behind = {
            name: at for name, own in readers.items() if (at := own.get(number, 0)) <= its[-1]
        }
        if read := [one for one in its if one < min(behind.values(), default=its[-1] + 1)]:
            try:
                kafka.drop_before(topic, number, read[-1] + 1)
            except JournalUnavailable as error:  # as for want of the right
                done.refusal, read = str(error), []
        done.dropped += len(read)
        done.left += len(its) - len(read)
        done.awaited = sorted({*done.awaited, *behind})
    settings = kafka.settings(topic)
    if (kept_ms := int(settings["retention.ms"])) >= 0:  # it counts from a segment's last message
        done.expiry_ns = latest_ns + (kept_ms + int(settings["segment.ms"])) * 10**6
    return done
