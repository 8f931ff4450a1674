"""`probe`, which tests an installed harness against a scripted model."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.signals import handling, not_ignored
from checkrein.collector.cli.common import (
    OWN_FAILURE,
    ConfigOption,
    JsonOption,
    configuration,
    display,
    warn,
)
from checkrein.collector.cli.gate_options import JunitOption, StepSummaryOption, vet_outputs, write
from checkrein.shims.home import Home

if TYPE_CHECKING:
    from checkrein.collector.config import Config
    from checkrein.collector.probe.steps import Scenario
    from checkrein.collector.probe.trial import Subject, Trial

_MOST_JOBS = 8  # by default. Some harnesses take half a gigabyte each


def probe(
    harness: Annotated[
        str | None, typer.Argument(metavar="[HARNESS]", help="Such as claude-code or codex.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="These scenarios: names or patterns, with commas."),
    ] = None,
    scenarios: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Add your own. May be repeated.")
    ] = None,
    list_them: Annotated[bool, typer.Option("--list", help="List the scenarios.")] = False,
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The JSON of an earlier probe. Exit 10 on a regression, and 11 if what it "
            "settled is now unknown.",
        ),
    ] = None,
    json: JsonOption = False,
    json_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JSON.")] = None,
    junit: JunitOption = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write Markdown.")] = None,
    step_summary: StepSummaryOption = True,
    keep: Annotated[
        bool, typer.Option("--keep", help="Store the runs, for `show`. No figure counts them.")
    ] = False,
    executable: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The harness. By default, the one on PATH.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=64, help="Scenarios at once. By default two a core, at most 8."
        ),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, metavar="SECONDS", help="For one turn. Then it is unknown.")
    ] = 120,
    config: ConfigOption = None,
) -> None:
    """Test a harness's obligations, with no model or key.

    Each scenario runs in a throwaway home, against a scripted model on loopback.
    """
    from checkrein.collector.probe import formats, runner, screen
    from checkrein.collector.probe.baseline import decide, differences, read_baseline
    from checkrein.collector.probe.drivers import DRIVERS
    from checkrein.collector.probe.scenarios import choose
    from checkrein.collector.probe.scorecard import Scorecard

    chosen = choose(scenarios or (), only or ())
    if list_them:
        display(screen.listing(chosen))
        return
    if harness is None:
        raise UserError(f"name a harness: {', '.join(DRIVERS)}")
    vet_outputs([json_file, junit, markdown], [baseline, config, *(scenarios or ())])
    before = read_baseline(baseline, harness, chosen) if baseline else None
    subject = runner.find(harness, executable, configuration(config), timeout)

    trials = _play(subject, chosen, jobs or min(_MOST_JOBS, 2 * (os.cpu_count() or 1)))
    card = Scorecard.of(harness, subject.driver.harness, trials)
    card.differences = differences(before, card) if before else None
    decision = decide(card)

    as_json = card.model_dump_json(indent=1, ensure_ascii=True)
    summary = formats.markdown(card, decision)
    files = {json_file: f"{as_json}\n", junit: formats.junit(card), markdown: summary}
    written = [write(path, text) for path, text in files.items() if path]
    if step_summary and (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        write(Path(name), summary, "a")
    if json:
        print(as_json)
        for reason in card.not_played().get("Unknown", ()):
            warn(reason)
    else:
        display(screen.render(card))
    if keep:
        _store(trials, subject.config)
    if before or decision.status:
        warn(str(decision) if before else decision.reason)
    raise typer.Exit(decision.status or (0 if all(written) else OWN_FAILURE))


def _play(subject: Subject, chosen: Mapping[str, Scenario], jobs: int) -> list[Trial]:
    """Plays the scenarios. A signal ends the command, once each stage has been cleared away."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from checkrein.collector.probe.runner import play_all
    from checkrein.collector.render.terminal.text import console
    from checkrein.collector.wrapper.child import end_like

    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        subject.timeout.cancel.set()

    # SIGINT even if it is ignored: a harness would inherit that, and some scenarios send it.
    stopping = [signal.SIGINT, *not_ignored(signal.SIGTERM, signal.SIGHUP)]
    screen = console(stderr=True)
    columns = (f"Probing {subject.driver.name}", BarColumn(), MofNCompleteColumn())
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=screen,
        transient=True,
        disable=not screen.is_terminal,
    )
    with handling(stopping, stop), bar:
        task = bar.add_task("", total=len(chosen))

        def done(trial: Trial) -> None:
            bar.advance(task)
            if not (screen.is_terminal or received):
                warn(f"{trial.name}: {trial.state.replace('_', ' ')}")

        trials = play_all(subject, chosen, jobs, done)
    if received:
        end_like(-received[0])
    return trials


def _store(trials: list[Trial], config: Config) -> None:
    from checkrein.collector.service.local import LocalBackend

    with LocalBackend(Home.find(), config) as backend:
        for export in (export for trial in trials for export in trial.exports):
            backend.ingester.accept(export)
        backend.flush()
    warn("the runs are stored: checkrein report --origin probe, or checkrein show RUN")
