"""Options, exit statuses and output that the commands share."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from checkrein.shims.home import Home

if TYPE_CHECKING:
    from rich.console import RenderableType

    from checkrein.collector.config import Config
    from checkrein.collector.service.backend import Backend
    from checkrein.collector.service.local import LocalBackend
    from checkrein.semconv.results import RunReport

USAGE = 2
OWN_FAILURE = 12

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The configuration. By default $CHECKREIN_CONFIG, or config.yaml in Checkrein's home.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def warn(message: str) -> None:
    for line in message.splitlines():
        shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in line)
        print(f"checkrein: {shown}", file=sys.stderr)


def display(*blocks: RenderableType, stderr: bool = False, **options: Any) -> None:
    """Prints each block with Rich, which is slow to load."""
    from checkrein.collector.render.terminal.text import console

    screen = console(stderr=stderr)
    for block in blocks:
        screen.print(block, **options)


def configuration(path: Path | None) -> Config:
    from checkrein.collector.service.config_loader import load_config

    return load_config(Home.find(), path)


@contextmanager
def flushed_backend(config: Path | None) -> Iterator[Backend]:
    """The cluster, if one is configured, or else the home's backend."""
    from checkrein.collector.service.backend import open_backend

    settings = configuration(config)
    if settings.cluster is None:
        with flushed_home(settings) as backend:
            yield backend
        return
    with open_backend(Home.find(), settings) as cluster:
        if not cluster.flush(timeout=5):
            warn("the cluster's workers are behind, so the latest records are not shown")
        yield cluster


@contextmanager
def flushed_home(settings: Config) -> Iterator[LocalBackend]:
    """The home's backend, with whatever the taps have recorded already judged."""
    from checkrein.collector.service.endpoint import token_warnings
    from checkrein.collector.service.local import LocalBackend

    with LocalBackend(Home.find(), settings) as backend:
        backend.relay.let_transcripts_land()
        if not backend.flush(timeout=5):
            warn("the running collector is behind, so the latest records are not shown")
        for line in token_warnings(backend.home, backend.relay.outbox):
            warn(f"the endpoint: {line}")
        yield backend


def json_array(items: Iterable[object]) -> Iterator[str]:
    """A JSON array with a model a line. It comes in pieces, since all may not fit in memory."""
    from msgspec.structs import asdict
    from pydantic_core import to_json

    yield "["
    for number, item in enumerate(items):
        text = to_json(item, fallback=asdict, ensure_ascii=True, inf_nan_mode="null").decode()
        yield f"{',' if number else ''}\n{text}"
    yield "\n]\n"


def print_json(items: Iterable[object]) -> None:
    for piece in json_array(items):
        print(piece, end="")


def print_summaries(
    reports: Sequence[RunReport], *, stderr: bool = False, blind_spots: bool = True
) -> None:
    """Prints each run's summary; a sub-agent's only if it died or has a finding."""
    from checkrein.collector.render.terminal.findings import summary
    from checkrein.collector.render.terminal.text import plain
    from checkrein.collector.runs.coverage import BlindSpots

    for report in reports:
        found = any(verdict.is_finding for verdict in report.verdicts)
        if report.parent_id is None or report.failure or found:
            display("", summary(report), stderr=stderr)
    if blind_spots:
        display(*(plain(line, "dim") for line in BlindSpots(reports).lines()), stderr=stderr)
