"""The one set of instruments that both `/metrics` and OTLP read, and the bound on their labels."""

from __future__ import annotations

import socket
import time
from collections.abc import Hashable, Iterator

from opentelemetry.metrics import NoOpMeter
from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
from opentelemetry.sdk.metrics.export import (
    InMemoryMetricReader,
    Metric,
    MetricsData,
    ResourceMetrics,
    ScopeMetrics,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from checkrein import __version__
from checkrein.collector.metrics.series import Counter, Histogram
from checkrein.semconv import attributes

OTHER = "other"
_LONGEST_LABEL = 80


class Meters:
    def __init__(self, collector_id: str) -> None:
        resource = {
            attributes.SERVICE_NAME: "checkrein",
            attributes.SERVICE_VERSION: __version__,
            "service.instance.id": f"{socket.gethostname()}-{collector_id[:8]}",
            attributes.COLLECTOR_ID: collector_id,
        }
        self._resource = Resource(resource)
        self._reader = InMemoryMetricReader()
        self._provider = MeterProvider(
            [self._reader], self._resource, AlwaysOffExemplarFilter(), shutdown_on_exit=False
        )
        self.meter = self._provider.get_meter(attributes.SCOPE, __version__)
        self.instruments: list[Counter | Histogram] = []  # besides the meter's

    def read(self) -> MetricsData:
        observed = metrics_in(self._reader.get_metrics_data() or MetricsData([]))
        is_off = isinstance(self.meter, NoOpMeter)  # by OTEL_SDK_DISABLED
        counted = () if is_off else (one.read(time.time_ns()) for one in self.instruments)
        metrics = [*observed, *(metric for metric in counted if metric.data.data_points)]
        scope = ScopeMetrics(InstrumentationScope(attributes.SCOPE, __version__), metrics, "")
        return MetricsData([ResourceMetrics(self._resource, [scope], "")] if metrics else [])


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
