"""`check`, which judges files and stores nothing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.cli.command import with_option_groups
from checkrein.collector.cli.common import (
    ConfigOption,
    JsonOption,
    configuration,
    print_json,
    print_summaries,
    warn,
)
from checkrein.collector.cli.gate_options import (
    GateOptions,
    JunitOption,
    Outputs,
    StepSummaryOption,
)
from checkrein.shims.home import Home

if TYPE_CHECKING:
    from checkrein.collector.evaluation.suppression import Suppressions


@with_option_groups
def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="What to check.")],
    json: JsonOption = False,
    *,
    gate_options: GateOptions,
    json_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the runs as JSON.")
    ] = None,
    junit: JunitOption = None,
    step_summary: StepSummaryOption = True,
    config: ConfigOption = None,
) -> None:
    """Check OTLP/JSON files, ATIF trajectories and transcripts.

    OTLP/JSON may be one document, or one a line.
    """
    from checkrein.collector.evaluation.batch import check_files

    settings = configuration(config)
    gate = gate_options.gate(settings)
    outputs = Outputs(gate, json_file, junit, step_summary=step_summary, inputs=[*files, config])
    left_out: list[str] = []
    reports = check_files(files, settings, left_out.append, warn)
    reports = list(map(_suppressions_of_the_home().applied, reports))
    for problem in left_out:
        warn(problem)
    if json:
        print_json(reports)
    elif reports:
        print_summaries(reports)
    if not reports:
        warn("no agent run was found. A run is an `invoke_agent` span, or a prompt in a transcript")
    raise typer.Exit(outputs.deliver(reports, input_left_out=bool(left_out)))


def _suppressions_of_the_home() -> Suppressions:
    """The suppressions that were made on its pages. The store is only read, and need not exist."""
    import sqlite3
    from contextlib import closing

    from checkrein.collector.evaluation.suppression import Filed, Suppressions

    address = f"{Home.find().store.absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True)) as store:
            rows = store.execute("SELECT body FROM suppressions").fetchall()
    except sqlite3.Error:
        rows = []
    stored = (Filed.model_validate_json(body) for (body,) in rows)
    return Suppressions((), (one for one in stored if one.undone_ns is None))
