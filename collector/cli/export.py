"""`export`, which writes stored runs for other tools."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.files import trying_to
from checkrein.collector.base.text import counted
from checkrein.collector.cli.command import with_option_groups
from checkrein.collector.cli.common import ConfigOption, flushed_backend, warn
from checkrein.collector.cli.filter_options import Filters, Names
from checkrein.collector.cli.read import find_run

if TYPE_CHECKING:
    from checkrein.collector.export.stored import Chosen


@with_option_groups
def export(
    runs: Annotated[
        Names,
        typer.Argument(metavar="[RUN...]", help="Ids, their starts, or `last`. By default, all."),
    ] = None,
    format: Annotated[
        Literal["jsonl", "atif"],
        typer.Option(help="A line for each run, or a Harbor trajectory for each root run."),
    ] = "jsonl",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file. For ATIF, a folder unless the name ends in .json.",
        ),
    ] = None,
    content: Annotated[
        bool, typer.Option("--content", help="Include prompts, arguments, outputs and excerpts.")
    ] = False,
    *,
    filters: Filters,
    config: ConfigOption = None,
) -> None:
    """Write stored runs as JSON Lines, or as ATIF trajectories."""
    from checkrein.collector.export import stored
    from checkrein.collector.store.selection import Selection
    from checkrein.exporters.json_lines import as_line

    if runs and filters.given:
        raise UserError("give runs or filters, not both")
    selection = Selection.read(filters.given)
    with flushed_backend(config) as backend:
        store = backend.store
        if runs:
            chosen = list({stored.Chosen(*find_run(store, run)): None for run in runs})
        else:
            chosen = stored.matching(store, selection, roots=format == "atif")
        if format == "atif":
            chosen = _with_steps(chosen)
        if not chosen:
            warn("no run matches, so nothing was written")
            return
        if format == "jsonl":
            reports = store.reports_named(one.run_id for one in chosen)
            _write(output, (as_line(one, content=content) for one in reports))
        else:
            _write_atif(output, stored.trajectories(store, chosen, content=content), len(chosen))
    if output:
        held = "with prompts and outputs" if content else "without content (see --content)"
        print(f"Wrote {counted(len(chosen), 'run')} to {output}, {held}.")


def _with_steps(chosen: list[Chosen]) -> list[Chosen]:
    from checkrein.collector.runs.correlation import REPORTED

    here = [one for one in chosen if not one.case_id.startswith(REPORTED)]
    if elsewhere := len(chosen) - len(here):
        warn(f"left out {counted(elsewhere, 'run')} whose steps are only on another machine")
    return here


def _write_atif(output: Path | None, trajectories: Iterable[dict[str, Any]], count: int) -> None:
    folder = output if output and output.suffix.lower() != ".json" else None
    if count > 1 and not folder:
        raise UserError(f"{count} runs need a file each: name one run, or give --output FOLDER")
    for trajectory in trajectories:
        path = folder / f"{trajectory['trajectory_id']}.json" if folder else output
        _write(path, [json.dumps(trajectory, indent=2, default=str), "\n"])


def _write(path: Path | None, texts: Iterable[str]) -> None:
    if path is None:
        sys.stdout.writelines(texts)
        return
    with trying_to("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        private = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with os.fdopen(private, "w", encoding="utf-8") as file:
            file.writelines(texts)
