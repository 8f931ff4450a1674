"""The collector's own health, read from its parts at each collection. Every count starts at 0."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any

from checkrein.collector.alerts.alerter import Alerter
from checkrein.collector.config.cluster import Role
from checkrein.collector.evaluation import registry
from checkrein.collector.metrics.meters import OTHER, Limit, Meters, label
from checkrein.collector.metrics.series import Gauge, Labels, Observe, ObservedCounter
from checkrein.collector.service.server import Server
from checkrein.exporters.delivery import Delivery
from checkrein.semconv.otlp.values import EXPORTS
from checkrein.shims.relay.outbox import Outbox
from checkrein.shims.translation.limits import LOSSES

_REFUSALS = ("invalid", "forbidden", "too_large", "try_later", "failed")
_FAILURES = ("unreadable", "unjudged", "over_limit", "set_aside", "expired")
_NOISY_SERVICES = 20

_Seen = Iterable[tuple[Labels, float]]


def watch(meters: Meters, server: Server) -> None:
    def counter(name: str, unit: str, description: str, read: Observe) -> None:
        meters.instruments.append(ObservedCounter(f"checkrein.{name}", unit, description, read))

    def gauge(name: str, unit: str, description: str, read: Observe) -> None:
        meters.instruments.append(Gauge(f"checkrein.{name}", unit, description, read))

    def each_delivery(read: Callable[[Delivery[Any, Any]], float | None]) -> Observe:
        def observe() -> _Seen:
            for worker in server.watched():
                with suppress(OSError):  # its source is unavailable, so the figure is not known
                    if isinstance(worker, Delivery) and (value := read(worker)) is not None:
                        yield (("destination", worker.name),), value

        return observe

    def counted(*names: str) -> Observe:
        return each_delivery(lambda one: sum(getattr(one.counters, name) for name in names))

    backend, ingester = server.backend, server.ingester
    obligations = [obligation.id for obligation in registry.in_force(backend.config)]
    services = Limit(_NOISY_SERVICES)

    def noise() -> _Seen:
        bounded: Counter[str] = Counter()
        for service, records in dict(backend.processor.noise).items():
            bounded[label(service) if services.admits(service) else OTHER] += records
        return _by("service", bounded)()

    def lag() -> _Seen:
        yield (), backend.lag_ns() / 1e9

    def losses() -> _Seen:
        with closing(Outbox(backend.home.relay)) as outbox:  # the relay's own is another thread's
            counts = outbox.counts()
        return _by("kind", {kind: counts.get(kind, 0) for kind in LOSSES})()

    def up() -> _Seen:
        yield (), int(not server.watchdog.problem_of(server.rounds))

    def unread_by_alerter() -> _Seen:
        return [((), one.unreadable) for one in server.watched() if isinstance(one, Alerter)]

    def workers_up() -> _Seen:
        for worker in server.watched():
            if worker is not server.rounds:
                yield (("worker", worker.name),), int(not server.watchdog.problem_of(worker))

    accepted, rejected = (_by("signal", n, EXPORTS) for n in (ingester.accepted, ingester.rejected))
    counter("receiver.accepted", "{record}", "Records put in the journal.", accepted)
    counter("receiver.rejected", "{record}", "Invalid records in accepted requests.", rejected)
    refused = _by("reason", ingester.refused, _REFUSALS)
    counter("receiver.refused", "{request}", "Requests of which nothing was kept.", refused)

    if backend.config.cluster is None:
        counter("relay.losses", "{loss}", "Evidence that the relay could not have.", losses)
    jumps = _by("direction", server.clock.jumps)
    counter("clock.jumps", "{jump}", "Times that the clock was set, or the machine slept.", jumps)

    if Role.WORKER in backend.roles:
        processor = backend.processor
        gauge("processor.up", "", "0 while processing fails or stalls.", up)
        gauge("processor.lag", "s", "The age of the oldest batch not yet processed.", lag)
        errors = _by("kind", processor.errors, _FAILURES)
        counter("processor.errors", "{error}", "Batches, sessions and records not judged.", errors)
        raised = _by("obligation", processor.evaluator.errors, obligations)
        counter("check.errors", "{error}", "Checks that failed in themselves.", raised)
        counter("processor.noise", "{record}", "Native records that no check needs.", noise)
        removed = _by("cause", backend.removed)
        counter("retention.removed", "{session}", "Sessions that retention took.", removed)
        if lost := getattr(processor, "conflicts", None):
            counter("processor.conflicts", "{step}", "Steps done again.", _by("cause", lost))

    gauge("worker.up", "", "0 while the alerter or a delivery fails or stalls.", workers_up)
    counter("alerter.unreadable", "{entry}", "Damaged entries of the feed.", unread_by_alerter)
    waited = each_delivery(lambda one: one.lag_ns() / 1e9)
    gauge("delivery.lag", "s", "The age of the oldest batch not yet sent.", waited)
    counter("delivery.sent", "{record}", "Records accepted.", counted("delivered"))
    counter("delivery.retries", "{attempt}", "Attempts that will be repeated.", counted("retries"))
    dropped = counted("dropped", "rejected")
    counter("delivery.dropped", "{record}", "Records refused for good.", dropped)
    counter("delivery.unreadable", "{batch}", "Batches not encoded.", counted("unreadable"))
    late = each_delivery(_expired)
    counter(
        "delivery.expired", "{batch}", "Batches that retention took before they were sent.", late
    )


def _by(name: str, counts: Mapping[Any, int], expected: Iterable[str] = ()) -> Observe:
    zeros = dict.fromkeys(expected, 0)
    return lambda: [(((name, key),), n) for key, n in (zeros | dict(counts)).items()]


def _expired(delivery: Delivery[Any, Any]) -> int | None:
    count = getattr(delivery.source, "expired", None)
    return count(delivery.name) if count else None
