"""Gives a server its exporters and its metrics."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.worker import Worker
from checkrein.collector.config import Config
from checkrein.collector.config.cluster import Role
from checkrein.collector.config.exporters import Exporter
from checkrein.collector.export import environment, streams
from checkrein.collector.export.agent_traces import stored_services, stored_traces
from checkrein.collector.export.loop_detection import is_own
from checkrein.collector.metrics import machines
from checkrein.collector.metrics.agents import AgentMetrics
from checkrein.collector.metrics.meters import Meters
from checkrein.collector.metrics.push import Pushed
from checkrein.collector.metrics.scrape import Scrapes
from checkrein.collector.service import health
from checkrein.collector.service.server import Server
from checkrein.collector.store.feed import Feed
from checkrein.semconv import ids
from checkrein.semconv.otlp.variables import PREFIX

log = logging.getLogger(__name__)


def attach(server: Server, urls: Sequence[str]) -> None:
    backend = server.backend
    exporters = chosen(backend.config, urls)
    host = backend.config.listen.host
    # A port of 0 is known only once it is bound.
    server.on_listening.append(partial(_refuse_own, exporters, host))
    collector_id = ids.digest(8, "collector", backend.redaction_key.hex())
    meters = measure(server, collector_id)
    for exporter in exporters:
        server.workers += _deliveries(exporter, server, meters, collector_id)


def measure(server: Server, collector_id: str) -> Meters:
    meters = Meters(collector_id)
    if Role.WORKER in server.backend.roles:
        agents = AgentMetrics(meters, server.backend.config.metrics.labels)
        server.observers.append(agents.on_update)
        server.backend.processor.on_ended = agents.on_ended
        machines.watch(meters, server.backend.store)
    health.watch(meters, server)
    server.app.router.add_get("/metrics", Scrapes(meters).answer)
    return meters


def chosen(config: Config, urls: Sequence[str]) -> list[Exporter]:
    """Those of the configuration and of `--export`. Failing both, those of the environment."""
    listen = config.listen
    ports = listen.grpc_port, listen.http_port, listen.web_port
    exporters = [environment.with_header_values(one) for one in config.exporters]
    exporters += environment.from_urls(urls, os.environ)
    _refuse_own(exporters, listen.host, ports)
    if not exporters:
        named = environment.from_variables(os.environ)
        exporters = [one for one in named if not is_own(one.endpoint, listen.host, ports)]
        if exporters != named:  # the shell was set up for an agent
            log.warning("not exporting to %s*: it is this collector", PREFIX)
    for label, uses in Counter(one.label for one in exporters).items():
        if uses > 1:
            raise UserError(f"{uses} exporters are called {label}: give each its own `name`")
    for exporter in exporters:
        try:
            if exporter.ca or exporter.client_cert:
                exporter.transport().tls_context()
        except OSError as error:
            raise UserError(f"exporter {exporter.label}: {error}") from None
    return exporters


def _refuse_own(exporters: Sequence[Exporter], host: str, ports: Collection[int]) -> None:
    for exporter in exporters:
        if is_own(exporter.endpoint, host, ports):
            raise UserError(
                f"cannot export to {exporter.label}: it is this collector's own receiver"
            )


def _deliveries(
    exporter: Exporter, server: Server, meters: Meters, collector_id: str
) -> Iterator[Worker]:
    backend = server.backend
    works = Role.WORKER in backend.roles
    if works and exporter.forward:
        recall = partial(stored_traces, backend.store)
        journal, services = backend.follow(exporter.label), stored_services(backend.store)
        deleted = backend.tombstones, Feed(backend.store).edition
        yield streams.forwarding(exporter, journal, collector_id, recall, services, *deleted)
    if works and exporter.verdicts != "none" and {"traces", "logs"} & {*exporter.signals}:
        yield from backend.as_leader(
            lambda one: [streams.verdicts(exporter, Feed(one), collector_id)]
        )
    if exporter.own_metrics and "metrics" in exporter.signals:
        yield streams.OwnMetrics(exporter, Pushed(meters).take, collector_id)
