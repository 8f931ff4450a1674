"""`report`, which compares harnesses and models."""

from __future__ import annotations

import gc
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.files import trying_to
from checkrein.collector.cli.command import with_option_groups
from checkrein.collector.cli.common import ConfigOption, JsonOption, flushed_backend
from checkrein.collector.cli.filter_options import Filters, Names
from checkrein.collector.cli.read import why_no_runs


@with_option_groups
def report(
    by: Annotated[
        Names,
        typer.Option(
            metavar="KEY,...",
            help="Group by harness (the default), version, model, provider, task, origin, status, "
            "failure, hour, day, week or a resource attribute.",
        ),
    ] = None,
    *,
    filters: Filters,
    scores: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A CSV of task scores, with columns run, score and task."
        ),
    ] = None,
    json: JsonOption = False,
    format: Annotated[
        Literal["json", "csv", "markdown", "html"] | None,
        typer.Option(help="By default, what the name of --output says, or else tables."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it here.")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Compare harnesses and models. It gives both score sheets, completion, tokens and fit."""
    from checkrein.collector.render.report_files import FORMATS
    from checkrein.collector.report.compile import compile_report
    from checkrein.collector.report.scores import read_scores
    from checkrein.collector.store.selection import Selection

    if json and format not in (None, "json"):
        raise UserError(f"give --json or --format {format}, not both")
    chosen = FORMATS.get("json" if json else format or "")
    if output and not chosen:
        by_suffix = {one.suffix: one for one in FORMATS.values()}
        if not (chosen := by_suffix.get(output.suffix.lower())):
            raise UserError(f"give --format, or end the file's name in {', '.join(by_suffix)}")
    if output and scores and output.resolve() == scores.resolve():
        raise UserError(f"--output would overwrite the scores in {scores}")
    selection = Selection.read(filters.given)
    given = read_scores(scores) if scores else None
    with flushed_backend(config) as backend:
        gc.freeze()  # or the many rows would have Python search every module for garbage
        made = compile_report(backend.store, selection, by or (), given)

    if chosen and output:
        with trying_to("write", output):
            output.write_bytes(chosen.as_file(made))
        print(f"Wrote {output}.")
    elif chosen:
        sys.stdout.write(chosen.write(made))
    elif not made.groups:
        print(why_no_runs(filters))
    else:
        from checkrein.collector.render.terminal.report import screen
        from checkrein.collector.render.terminal.text import console

        terminal = console()
        for part in screen(made, terminal.width):
            terminal.print(part)
