"""`run`, which wraps an agent."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.text import SHORT_ID
from checkrein.collector.cli.command import with_option_groups
from checkrein.collector.cli.common import (
    OWN_FAILURE,
    ConfigOption,
    configuration,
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
    from checkrein.collector.wrapper.deliverable import Schema
    from checkrein.collector.wrapper.invocation import Invocation
    from checkrein.semconv.results import RunReport

_NOT_FOUND, _NOT_EXECUTABLE = 127, 126  # as a shell has them


@with_option_groups
def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The agent.")],
    verify: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="A shell command that exits 0 if the work is right."),
    ] = None,
    verify_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="After this, its verdict is unknown.")
    ] = 600,
    schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON Schema for the final answer.")
    ] = None,
    artifact: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Hold this file to the schema, not the answer."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="Name the task, to compare runs of it.")
    ] = None,
    *,
    gate_options: GateOptions,
    json: Annotated[
        Path | None,
        typer.Option("--json", "--json-file", metavar="FILE", help="Write the runs as JSON."),
    ] = None,
    junit: JunitOption = None,
    step_summary: StepSummaryOption = True,
    watch: Annotated[bool, typer.Option(help="Record what changes in the working folder.")] = True,
    listen: Annotated[
        bool | None,
        typer.Option(
            help="Take the agent's own OTLP, through OTEL_EXPORTER_OTLP_ENDPOINT. By default, only "
            "if no endpoint is set and the command is not a harness that has a shim.",
            show_default=False,
        ),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Run an agent and check it, with no server needed.

    Its streams, signals and exit status pass through. The summary goes to standard error.
    A status other than 0 wins over the gate's.
    """
    gc.disable()  # the agent is waiting, and loading modules makes no garbage
    from checkrein.collector.wrapper.child import end_like
    from checkrein.collector.wrapper.invocation import Invocation
    from checkrein.collector.wrapper.observers import RunOptions
    from checkrein.collector.wrapper.verify import Checker

    settings = configuration(config)
    gate = gate_options.gate(settings)
    outputs = Outputs(
        gate, json, junit, step_summary=step_summary, inputs=[schema, artifact, config]
    )
    if task is not None and not (task.strip() and task.isprintable()):
        raise UserError("--task needs a name, in printable characters")
    checker = None if verify is None else Checker(verify, verify_timeout)
    options = RunOptions(task, checker, _schema(schema, artifact), watch)
    invocation = Invocation(command, Home.find(), settings, warn, options, listen=listen)
    gc.freeze()
    gc.enable()
    try:
        ending = invocation.run()
    except OSError as error:
        warn(f"cannot run {command[0]}: {error.strerror}")
        outputs.deliver([])  # or an earlier run's files would pass for this one's
        end_like(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE)
    gate_status = OWN_FAILURE
    try:
        reports = invocation.conclude(ending)
        _summarise(invocation, reports)
        gate_status = outputs.deliver(reports)
    except Exception as error:  # noqa: BLE001 - the agent's status must get through
        warn(f"could not report this run: {error}")
    finally:
        judgement = invocation.observers.judgement
        stopped = -judgement.signal if judgement and judgement.signal else 0
        end_like(ending.status or stopped or (gate_status if gate else 0))


def _schema(path: Path | None, artifact: Path | None) -> Schema | None:
    if path is None:
        if artifact:
            raise UserError("--artifact needs --schema, which says what it should hold")
        return None
    from checkrein.collector.wrapper.deliverable import Schema

    return Schema(path, artifact)


def _summarise(invocation: Invocation, reports: list[RunReport] | None) -> None:
    if reports:
        print_summaries(reports, stderr=True)
        last = max(reports, key=lambda report: (report.parent_id is None, report.started_ns))
        warn(f"for the timeline and the score sheets: checkrein show {last.id[:SHORT_ID]}")
    elif invocation.is_left_out:
        warn("no run was recorded: this folder is left out of recording")
    elif reports is not None:
        from checkrein.collector.doctor.explanation import why_no_run

        why = why_no_run(invocation.shim, invocation.command, Home.find(), invocation.began_ns)
        warn(f"no run was recorded. {why}")
