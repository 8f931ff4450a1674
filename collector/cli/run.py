"""`run`, which wraps an agent."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.cli.common import ConfigOption, configuration, print_summaries, warn

if TYPE_CHECKING:
    from checkrein.collector.wrapper.invocation import Invocation

_NOT_FOUND, _NOT_EXECUTABLE = 127, 126  # as a shell has them


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The agent.")],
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
    """
    from checkrein.collector.wrapper.child import end_like
    from checkrein.collector.wrapper.invocation import Invocation
    from checkrein.shims.home import Home

    invocation = Invocation(command, Home.find(), configuration(config), warn, listen=listen)
    try:
        ending = invocation.run()
    except OSError as error:
        warn(f"cannot run {command[0]}: {error.strerror}")
        end_like(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE)
    try:
        reports = invocation.conclude(ending)
        if reports:
            print_summaries(reports, stderr=True)
            last = [report for report in reports if report.parent_id is None][-1]
            warn(f"for the timeline and the score sheets: checkrein show {last.id[:8]}")
        elif reports is not None:
            warn(f"no run was recorded. {_why_nothing(invocation)}")
    finally:
        end_like(ending.status)


def _why_nothing(invocation: Invocation) -> str:
    from checkrein.shims.home import Home
    from checkrein.shims.installer import is_installed

    shim = invocation.shim
    if shim is None:
        return "The command needs a shim (`checkrein install`), or must export GenAI spans."
    if not is_installed(shim, Home.find()):
        return f"First: checkrein install {shim.name}"
    return f"{shim.title} took no prompt, or did not load the shim."
