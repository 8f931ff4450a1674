"""`demo`."""

from __future__ import annotations

import tempfile
from pathlib import Path

from checkrein.collector.cli.common import print_summaries

_INTRODUCTION = (
    "These sessions were recorded from the real harnesses. The model in them was scripted, so that "
    "it says the same under each. They now go through Checkrein's translators, OTLP and checks, "
    "into a temporary store."
)
_NEXT = "To check your own agent: checkrein install, then checkrein run -- YOUR-AGENT ..."


def demo() -> None:
    """Replay sessions recorded from real harnesses, and print what Checkrein finds."""
    from rich.rule import Rule

    from checkrein.collector.config import Config
    from checkrein.collector.demo import play
    from checkrein.collector.pipeline import Pipeline
    from checkrein.collector.terminal.text import console, plain
    from checkrein.shims.home import Home

    screen = console()
    screen.print(_INTRODUCTION)
    with (
        tempfile.TemporaryDirectory() as folder,
        Pipeline(Home(Path(folder)), Config()) as pipeline,
    ):
        for scene, reports in play(pipeline):
            screen.print()
            screen.print(Rule(plain(scene.caption, "bold"), align="left"))
            print_summaries(reports)
    screen.print(f"\n{_NEXT}")
