"""`demo`, which replays recorded sessions."""

from __future__ import annotations

import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.cli.common import display, print_summaries
from checkrein.shims.home import Home

if TYPE_CHECKING:
    from checkrein.collector.service.local import LocalBackend

_INTRODUCTION = (
    "These sessions were recorded from the real harnesses. The model in them was scripted, so that "
    "it says the same under each. They now go through Checkrein's translators, OTLP and checks, "
    "into a temporary store."
)
_NOTICE = (
    "A demo. The harnesses are real, but the sessions were picked for their faults and the model "
    "was a script, whatever its name. So these figures rate nobody."
)
_NEXT = (
    "To see them in a browser: checkrein demo --serve\n"
    "To check your own agent: checkrein install, then checkrein run -- YOUR-AGENT ..."
)


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Open the pages on them, and serve those until Ctrl-C.")
    ] = False,
    port: Annotated[
        int,
        typer.Option(
            metavar="PORT", min=0, max=65535, help="The port of the pages. By default a free one."
        ),
    ] = 0,
) -> None:
    """Replay real harnesses' sessions, and print the findings."""
    from rich.rule import Rule

    from checkrein.collector.config import Config, Listen
    from checkrein.collector.demo import play
    from checkrein.collector.render.terminal.text import plain
    from checkrein.collector.service.local import LocalBackend

    display(_INTRODUCTION)
    config = Config(listen=Listen(grpc_port=0, http_port=0, web_port=port))
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalBackend(Home(Path(folder)), config) as backend,
    ):
        if serve:
            _serve(backend)
            return
        for caption, reports in play(backend):
            display("", Rule(plain(caption, "bold"), align="left"))
            print_summaries(reports, blind_spots=False)
    display("", _NEXT)


def _serve(backend: LocalBackend) -> None:
    import asyncio
    import webbrowser

    from checkrein.collector.demo import play_all
    from checkrein.collector.receivers.auth import Access
    from checkrein.collector.service.server import Server
    from checkrein.collector.web.pages import NOTICE

    def announce(_: object) -> None:
        print(f"\nThe pages are at {server.pages_url}/ until Ctrl-C.", flush=True)
        # Without a desktop, the browser would be one that takes over this terminal.
        desktop = sys.platform == "darwin" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
        if desktop and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[server.pages_url], daemon=True).start()

    play_all(backend)
    server = Server(backend, Access())
    server.app[NOTICE] = _NOTICE
    asyncio.run(server.run(announce))
