"""Gives a server its alerting."""

from __future__ import annotations

from collections.abc import Sequence

from checkrein.collector.alerts.alerter import Alerter
from checkrein.collector.alerts.receivers import deliveries
from checkrein.collector.alerts.settings import Receiver
from checkrein.collector.server import Server

_BACKLOG_NS = 10 * 10**9


def attach(server: Server, webhooks: Sequence[str]) -> None:
    pipeline = server.pipeline
    settings, store = pipeline.config.alerts, pipeline.store
    receivers = [*settings.receivers, *(Receiver(type="webhook", url=url) for url in webhooks)]
    if not receivers:
        return
    sending = deliveries(receivers, store, pipeline.home)

    def wake_deliveries() -> None:
        for delivery in sending:
            delivery.wake()

    alerter = Alerter(
        store,
        settings,
        pages_url=lambda: server.pages_url,
        is_caught_up=lambda: pipeline.lag_ns() < _BACKLOG_NS,
        on_notice=wake_deliveries,
    )
    server.workers += [alerter, *sending]
