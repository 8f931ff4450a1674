"""`serve`, the collector."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli.common import ConfigOption, configuration
from checkrein.shims.home import Home

if TYPE_CHECKING:
    from checkrein.collector.config import Config
    from checkrein.collector.evaluation.lifecycle import Update
    from checkrein.collector.service.server import Ports


def _port(protocol: str, default: int) -> Any:
    words = f"The port for {protocol}; {default} by default, 0 for a free one."
    return typer.Option(min=0, max=65535, metavar="PORT", help=words)


def _pem(words: str) -> Any:
    return typer.Option(exists=True, metavar="PEM", help=words)


def _with_roles(settings: Config, names: list[str]) -> Config:
    from checkrein.collector.config.cluster import Role

    if not names:
        return settings
    if settings.cluster is None:
        raise UserError("--role needs a `cluster` section in the configuration")
    try:
        roles = tuple(Role(one.strip()) for name in names for one in name.split(","))
    except ValueError:
        raise UserError(f"--role takes {', '.join(Role)}") from None
    cluster = settings.cluster.model_copy(update={"roles": roles})
    return settings.model_copy(update={"cluster": cluster})


def _print_news(update: Update) -> None:
    if update.is_news:
        # Large, and often not needed.
        from checkrein.collector.render.terminal.findings import print_update

        print_update(update)


def serve(
    config: ConfigOption = None,
    export: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Forward to this OTLP/HTTP base URL, without content."),
    ] = None,
    webhook: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="Post each alert here, as JSON.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="HOST", help="Where to listen. Beyond loopback, set CHECKREIN_TOKEN."),
    ] = None,
    grpc_port: Annotated[int | None, _port("OTLP/gRPC", 4317)] = None,
    http_port: Annotated[int | None, _port("OTLP/HTTP", 4318)] = None,
    web_port: Annotated[int | None, _port("pages, API, metrics and health", 4319)] = None,
    tls_cert: Annotated[Path | None, _pem("The certificate for every listener.")] = None,
    tls_key: Annotated[Path | None, _pem("Its private key.")] = None,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Ask for no token, even beyond loopback.")
    ] = False,
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="In a cluster, be only a receiver, a worker or web."),
    ] = None,
) -> None:
    """Receive records, and print each finding as it occurs.

    They come as OTLP, or from the shims.
    """
    import asyncio

    from checkrein.collector.cli.output import never_blocking
    from checkrein.collector.receivers import open_files
    from checkrein.collector.receivers.auth import Access
    from checkrein.collector.service import wire_alerts, wire_exporters
    from checkrein.collector.service.backend import open_backend
    from checkrein.collector.service.server import Server

    settings = _with_roles(configuration(config), role or [])
    given = {
        "host": host,
        "grpc_port": grpc_port,
        "http_port": http_port,
        "web_port": web_port,
        "tls_cert": tls_cert,
        "tls_key": tls_key,
        "allow_anonymous": allow_anonymous or None,
    }
    listen = settings.listen.model_copy(update={k: v for k, v in given.items() if v is not None})
    settings = settings.model_copy(update={"listen": listen})
    access = Access.of(settings)
    open_files.raise_limit()

    def announce(ports: Ports) -> None:
        otlp = f"OTLP/gRPC {ports.grpc}, OTLP/HTTP {ports.http}, " if ports.grpc else ""
        state = f"State is in {backend.home.root}"
        if settings.cluster:
            state = f"In the cluster {settings.cluster.topic} as {', '.join(sorted(backend.roles))}"
        print(f"Listening on {listen.host}: {otlp}web {ports.web}. {state}.", flush=True)

    with never_blocking(), open_backend(Home.find(), settings) as backend:
        backend.make_room()
        server = Server(backend, access)
        server.observers.append(_print_news)
        wire_alerts.attach(server, webhook or [])
        wire_exporters.attach(server, export or [])
        asyncio.run(server.run(announce))
