"""Takes in an OpenTelemetry Collector's own topic, as if its messages were OTLP requests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from checkrein.collector.cluster.consumer import GroupLog
from checkrein.collector.journal import Entry
from checkrein.collector.receivers.ingest import Ingester
from checkrein.exporters.delivery import Backoff, Delivered, Delivery, Outcome, PartlyRejected
from checkrein.semconv.otlp.records import count_records
from checkrein.semconv.otlp.values import EXPORTS, Export


class Ingest(Delivery[Entry, Export]):
    """A delivery to the journal, so its offsets move only once Kafka has the redacted result."""

    def __init__(self, topic: str, source: GroupLog, ingester: Ingester) -> None:
        super().__init__(f"ingest {topic}", source, _Journal(ingester), backoff=Backoff(longest=2))

    def run(self, poll: float = 0.1) -> None:
        # Nothing wakes it, and the grace period is short.
        super().run(poll)


@dataclass(frozen=True)
class _Journal:
    ingester: Ingester

    def encode(self, entries: Sequence[Entry]) -> list[Export]:
        merged = EXPORTS[entries[0].signal]()
        for entry in entries:
            merged.MergeFromString(entry.body)
        return [merged]

    def send(self, export: Export, _: float) -> Outcome[Export]:
        records, receipt = count_records(export), self.ingester.accept(export)
        if receipt.rejected:
            return PartlyRejected(records, receipt.rejected, receipt.message)
        return Delivered(records)
