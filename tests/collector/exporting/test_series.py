"""Our counters and histograms, against the SDK's."""

import random

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics

from checkrein.collector.metrics.meters import Meters
from checkrein.collector.metrics.series import Counter, Histogram

BOUNDS = [0.5, 1.0, 2.0]


def timeless(meters):
    [resource] = encode_metrics(meters.read()).resource_metrics
    [scope] = resource.scope_metrics
    for metric in scope.metrics:
        for point in getattr(metric, metric.WhichOneof("data")).data_points:
            assert 0 < point.start_time_unix_nano <= point.time_unix_nano
            point.start_time_unix_nano = point.time_unix_nano = 0
    return list(scope.metrics)


def test_the_sdks_switch_turns_them_off(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    meters = Meters("me")
    meters.instruments.append(counter := Counter("n", "{run}", "Runs."))
    counter.add(1, ())
    assert meters.read().resource_metrics == []


def test_they_are_sent_as_the_sdks_own_would_be():
    ours, theirs, rng = Meters("me"), Meters("me"), random.Random(1)
    ours.instruments += [Counter("n", "{run}", "Runs."), Histogram("t", "s", "Time.", BOUNDS)]
    ours.instruments += [Counter("unused", "{run}", "Never added to.")]
    counter = theirs.meter.create_counter("n", "{run}", "Runs.")
    histogram = theirs.meter.create_histogram(
        "t", "s", "Time.", explicit_bucket_boundaries_advisory=BOUNDS
    )
    for value in [*BOUNDS, *(rng.uniform(0, 3) for _ in range(200))]:
        labels = {"harness": rng.choice("abc")}
        counter.add(int(value), labels)
        histogram.record(value, labels)
        ours.instruments[0].add(int(value), tuple(labels.items()))
        ours.instruments[1].record([value], tuple(labels.items()))
    assert timeless(ours) == timeless(theirs)
