"""The one set of instruments that both `/metrics` and OTLP read, and the bound on their labels."""

from __future__ import annotations

import socket
from collections.abc import Hashable, Iterator

from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, Counter, MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, Metric, MetricsData
from opentelemetry.sdk.resources import Resource

from checkrein import __version__
from checkrein.semconv import attributes

OTHER = "other"
_LONGEST_LABEL = 80
# At its default of 2,000 the SDK would drop all labels of a verdict. `Limit` is the real bound.
_SERIES = 1_000_000


class Meters:
    def __init__(self, collector_id: str) -> None:
        resource = {
            attributes.SERVICE_NAME: "checkrein",
            attributes.SERVICE_VERSION: __version__,
            "service.instance.id": f"{socket.gethostname()}-{collector_id[:8]}",
            attributes.COLLECTOR_ID: collector_id,
        }
        self._reader = InMemoryMetricReader(cardinality_limits={Counter: _SERIES})
        self._provider = MeterProvider(
            [self._reader], Resource(resource), AlwaysOffExemplarFilter(), shutdown_on_exit=False
        )
        self.meter = self._provider.get_meter(attributes.SCOPE, __version__)

    def read(self) -> MetricsData:
        return self._reader.get_metrics_data() or MetricsData([])


def metrics_in(data: MetricsData) -> Iterator[Metric]:
    for resource in data.resource_metrics:
        for scope in resource.scope_metrics:
            yield from scope.metrics


def is_about_health(name: str) -> bool:
    """Such series are there from the start. The others begin with their first event."""
    return name.split(".")[1] in ("receiver", "processor", "check", "delivery")


class Limit:
    """Admits the first so many values, and no others."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._admitted: set[Hashable] = set()

    def admits(self, value: Hashable) -> bool:
        if len(self._admitted) < self._most:
            self._admitted.add(value)
        return value in self._admitted


def label(sent: str | None) -> str:
    return (sent or "unknown")[:_LONGEST_LABEL]
