"""Gives a server its alerting."""

from collections.abc import Sequence

from checkrein.collector.server import Server


def attach(server: Server, webhooks: Sequence[str]) -> None:
    pass
