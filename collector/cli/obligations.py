"""`obligations`, which lists them, explains one, and tests them on fixtures."""

from __future__ import annotations

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli.command import Command
from checkrein.collector.cli.common import ConfigOption, JsonOption, configuration, print_json, warn

if TYPE_CHECKING:
    from checkrein.collector.config import Config
    from checkrein.collector.config.rules import Outcome
    from checkrein.collector.evaluation.fixtures import Trial

obligations = typer.Typer(rich_markup_mode=None)


@obligations.callback(invoke_without_command=True)
def _list(context: typer.Context, json: JsonOption = False, config: ConfigOption = None) -> None:
    """List, explain or test the obligations, your own included."""
    if context.invoked_subcommand:  # the options may stand on either side of its name
        context.default_map = {context.invoked_subcommand: {"json": json, "config": config}}
        return
    from checkrein.collector.evaluation.catalog import entries
    from checkrein.collector.render.terminal.catalog import table
    from checkrein.collector.render.terminal.text import console

    listed = list(entries(configuration(config)))
    if json:
        print_json(listed)
    else:
        console().print(*table(listed), sep="\n")


@obligations.command(cls=Command)
def explain(
    name: Annotated[str, typer.Argument(metavar="ID", help="The obligation.")],
    json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Say what an obligation demands, why, and what to do when it is broken."""
    from checkrein.collector.evaluation.catalog import entries
    from checkrein.collector.evaluation.validate import unknown_obligation
    from checkrein.collector.render.terminal.catalog import page
    from checkrein.collector.render.terminal.text import console

    listed = {entry.id: entry for entry in entries(configuration(config))}
    if name not in listed:
        raise UserError(unknown_obligation(name, list(listed)))
    if json:
        print(listed[name].model_dump_json(ensure_ascii=True))
    else:
        console().print(page(listed[name]))


@obligations.command("test", cls=Command)
def try_fixtures(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]",
            help="Rule files with fixtures; by default the configured ones. With --expect: "
            "OTLP/JSON, bundles or transcripts.",
        ),
    ] = None,
    expect: Annotated[
        list[str] | None,
        typer.Option(metavar="ID=RESULT", help="broken, kept, unknown or untriggered."),
    ] = None,
    json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Try obligations on fixtures. Exits 1 if a verdict is not the expected one."""
    from checkrein.collector.evaluation.fixtures import try_rule_file, try_session
    from checkrein.collector.receivers.file import read_files

    settings = configuration(config)
    expected = _expectations(expect or [], settings)
    trials: list[Trial] = []
    for path in files or map(Path, () if expected else settings.rule_files):
        if expected:
            trials += try_session(str(path), "", read_files([path], warn), expected, settings)
        elif path.suffix.lower() in (".json", ".jsonl"):
            raise UserError(f"say what {path} should give, with --expect ID=RESULT")
        else:
            trials += try_rule_file(path, settings, warn)
    if not trials:
        raise UserError("nothing to test: name a file that has `fixtures`, or a recording")
    if json:
        print(dumps([{**vars(trial), "passed": trial.passed} for trial in trials], indent=1))
    else:
        _print_trials(trials)
    if not all(trial.passed for trial in trials):
        raise typer.Exit(1)


def _expectations(given: list[str], config: Config) -> dict[str, Outcome]:
    from checkrein.collector.config.rules import Outcome
    from checkrein.collector.evaluation import registry
    from checkrein.collector.evaluation.validate import unknown_obligation

    known = [obligation.id for obligation in registry.known(config)]
    outcomes: dict[str, Outcome] = {outcome: outcome for outcome in get_args(Outcome)}
    expected = {}
    for name, _, result in (one.partition("=") for one in given):
        if name not in known:
            raise UserError(unknown_obligation(name, known))
        if result not in outcomes:
            raise UserError(f"--expect takes ID=RESULT, with one of {', '.join(outcomes)}")
        expected[name] = outcomes[result]
    return expected


def _print_trials(trials: list[Trial]) -> None:
    from checkrein.collector.render.terminal.text import console, plain

    screen = console()
    for trial in trials:
        line = plain("✓ ", "green") if trial.passed else plain("✗ ", "bold red")
        said = f"{trial.fixture or trial.place}: {trial.obligation} is {trial.found}"
        if not trial.passed:
            said += f", not {trial.expected}\n  {trial.place}: {trial.explanation or 'No verdict.'}"
        screen.print(line, plain(said), sep="", soft_wrap=True)
    failed = sum(not trial.passed for trial in trials)
    screen.print(f"{len(trials) - failed} passed, {failed} failed.")
