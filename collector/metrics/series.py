"""Counters and histograms that are added to for every call and verdict.

They are read as the SDK's own are. The SDK takes ten times as long over each measurement.
"""

from __future__ import annotations

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import TypeAlias

from opentelemetry.sdk.metrics import export

Labels: TypeAlias = tuple[tuple[str, str], ...]
_CUMULATIVE = export.AggregationTemporality.CUMULATIVE


@dataclass(slots=True)
class _Series:
    counts: list[int]
    began_ns: int = field(default_factory=time.time_ns)
    total: float = 0
    least: float = float("inf")
    most: float = float("-inf")


@dataclass(eq=False)
class Counter:
    name: str
    unit: str
    description: str
    _series: dict[Labels, _Series] = field(default_factory=dict, init=False)

    def add(self, amount: float, labels: Labels) -> None:
        """From one thread. Any may read."""
        series = self._series.get(labels) or self._series.setdefault(labels, _Series([]))
        series.total += amount

    def read(self, now_ns: int) -> export.Metric:
        points = [
            export.NumberDataPoint(dict(labels), series.began_ns, now_ns, series.total)
            for labels, series in self._series.copy().items()
        ]
        data = export.Sum(points, _CUMULATIVE, is_monotonic=True)
        return export.Metric(self.name, self.description, self.unit, data)


@dataclass(eq=False)
class Histogram:
    name: str
    unit: str
    description: str
    bounds: Sequence[float]
    _series: dict[Labels, _Series] = field(default_factory=dict, init=False)
    _lock: Lock = field(default_factory=Lock, init=False)  # a sum must agree with its counts

    def record(self, values: Sequence[float], labels: Labels) -> None:
        with self._lock:
            if (series := self._series.get(labels)) is None:
                series = self._series[labels] = _Series([0] * (len(self.bounds) + 1))
            for value in values:
                series.counts[bisect_left(self.bounds, value)] += 1
                series.total += value
            series.least, series.most = min(series.least, *values), max(series.most, *values)

    def read(self, now_ns: int) -> export.Metric:
        with self._lock:
            points = [
                export.HistogramDataPoint(
                    dict(labels),
                    series.began_ns,
                    now_ns,
                    count=sum(series.counts),
                    sum=series.total,
                    bucket_counts=tuple(series.counts),
                    explicit_bounds=tuple(self.bounds),
                    min=series.least,
                    max=series.most,
                )
                for labels, series in self._series.items()
            ]
        data = export.Histogram(points, _CUMULATIVE)
        return export.Metric(self.name, self.description, self.unit, data)
