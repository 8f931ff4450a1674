"""Gives a server its exporters and its metrics."""

from collections.abc import Sequence

from checkrein.collector.destinations import deliveries
from checkrein.collector.server import Server


def attach(server: Server, urls: Sequence[str]) -> None:
    server.workers += deliveries(server.pipeline, urls)
