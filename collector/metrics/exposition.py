"""The metrics in Prometheus's formats."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from opentelemetry.sdk.metrics.export import Histogram, Metric, MetricsData, Sum
from prometheus_client import metrics_core
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from checkrein.collector.metrics.meters import is_about_health, metrics_in


@dataclass(frozen=True, eq=False)
class Exposition(Collector):
    data: MetricsData
    new_since_ns: int | None = None  # series that began later show as 0

    def encode(self, accept: str) -> tuple[bytes, str]:
        """With its content type."""
        encoder, content_type = choose_encoder(accept)
        return encoder(self), content_type

    def collect(self) -> Iterator[metrics_core.Metric]:
        for metric in metrics_in(self.data):
            name = metric.name.replace(".", "_") + "_seconds" * (metric.unit == "s")
            kinds: dict[type, str] = {Sum: "counter", Histogram: "histogram"}
            kind = kinds.get(type(metric.data), "gauge")
            family = metrics_core.Metric(name, metric.description or "", kind)
            for point in metric.data.data_points:
                labels = {k.replace(".", "_"): str(v) for k, v in (point.attributes or {}).items()}
                shown = not self._is_new(metric, point.start_time_unix_nano)
                for suffix, more, value in _samples(kind, point):
                    family.add_sample(name + suffix, labels | more, value * shown)
            yield family

    def _is_new(self, metric: Metric, began_ns: int | None) -> bool:
        if self.new_since_ns is None or is_about_health(metric.name):
            return False
        return (began_ns or 0) > self.new_since_ns


def _samples(kind: str, point: Any) -> Iterator[tuple[str, dict[str, str], float]]:
    if kind != "histogram":
        yield "_total" * (kind == "counter"), {}, point.value
        return
    bounds = [*point.explicit_bounds, float("inf")]
    for bound, count in zip(bounds, accumulate(point.bucket_counts), strict=True):
        yield "_bucket", {"le": floatToGoString(bound)}, count  # type: ignore[no-untyped-call]
    yield "_count", {}, point.count
    yield "_sum", {}, point.sum
