"""The command line. A command imports its work only when it runs, so that `--help` is quick."""

from __future__ import annotations

import io
import logging
import sqlite3
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from checkrein import __version__
from checkrein.collector.cli import check, demo, install, read, run, serve
from checkrein.collector.cli.common import OWN_FAILURE, USAGE, warn
from checkrein.collector.errors import UserError

app = typer.Typer(
    help="Checks whether an agent's harness kept its obligations, and tells its faults from the "
    "model's. Start with `checkrein demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(install.install)
app.command()(install.uninstall)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(serve.serve)
app.command()(check.check)
app.command()(read.runs)
app.command()(read.show)
app.command()(read.recheck)
for _name in (
    "scan",
    "report",
    "export",
    "doctor",
    "probe",
    "obligations",
    "schema",
    "migrate",
):  # SCAFFOLD
    if find_spec(f"{__name__}.{_name}"):
        _command = getattr(import_module(f"{__name__}.{_name}"), _name)
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name)
        else:
            app.command()(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"checkrein {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    logging.basicConfig(format="checkrein: %(message)s")
    try:
        app(prog_name="checkrein")
    except UserError as error:
        warn(str(error))
        sys.exit(USAGE)
    except Exception as error:
        cause = getattr(error, "orig", error)  # what a database said, without the statement
        if isinstance(cause, OSError | sqlite3.DatabaseError):
            warn(str(cause))
        else:
            logging.exception("unexpected failure")
        sys.exit(OWN_FAILURE)
