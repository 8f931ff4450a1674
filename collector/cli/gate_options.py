"""The gate and the report files, which `run` and `check` share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli.common import OWN_FAILURE, json_array, warn

if TYPE_CHECKING:
    from checkrein.collector.config import Config
    from checkrein.collector.evaluation.gate import Decision, Gate
    from checkrein.semconv.results import RunReport


JunitOption = Annotated[
    Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML.")
]
StepSummaryOption = Annotated[
    bool,
    typer.Option(
        "--step-summary/--no-step-summary",
        help="Add to $GITHUB_STEP_SUMMARY, if it is set.",
        show_default=False,
    ),
]


@dataclass
class GateOptions:
    fail_on: Annotated[
        Literal["broken", "unknown"] | None,
        typer.Option(
            help="Exit 10 on a finding, 11 if no run was recorded and 12 if Checkrein fails. "
            "`unknown` also exits 11 on missing evidence."
        ),
    ] = None
    layer: Annotated[
        Literal["harness", "agent"] | None, typer.Option(help="Gate on this layer only.")
    ] = None
    obligation: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Gate on these only: an id, or a pattern such as 'execution.*'. May be repeated.",
        ),
    ] = None
    min_severity: Annotated[
        Literal["low", "medium", "high"] | None,
        typer.Option(help="Gate on findings of this severity or above only."),
    ] = None

    def gate(self, config: Config) -> Gate | None:
        if self.fail_on is None:
            if self.layer or self.obligation or self.min_severity:
                raise UserError(
                    "--layer, --obligation and --min-severity narrow a gate: add --fail-on"
                )
            return None
        from checkrein.collector.evaluation.gate import Gate, select

        only = select(config, self.layer, self.obligation or ())
        return Gate(self.fail_on == "unknown", only, self.min_severity or "low")


class Outputs:
    """Where the results go. A path that will not do is refused at once, and left untouched."""

    def __init__(
        self,
        gate: Gate | None,
        json: Path | None,
        junit: Path | None,
        *,
        step_summary: bool,
        inputs: Sequence[Path | None] = (),
    ) -> None:
        self._gate, self._json, self._junit = gate, json, junit
        self._summary = os.environ.get("GITHUB_STEP_SUMMARY") if step_summary else None
        vet_outputs([json, junit], inputs)

    def deliver(self, reports: Sequence[RunReport] | None, *, input_left_out: bool = False) -> int:
        """Write the files, and return the exit status. None: Checkrein itself failed."""
        gate = self._gate and replace(self._gate, input_left_out=input_left_out)
        written = not self._json or write(self._json, "".join(json_array(reports or [])))
        if self._junit:
            from checkrein.collector.evaluation.gate import Gate
            from checkrein.collector.render.ci.junit import junit

            decided = (gate or Gate()).decide(reports)
            written &= write(self._junit, junit(reports or [], gate, decided))
        decision = gate.decide(reports if written else None) if gate else None
        self._summarise(reports, decision)
        if decision is None:
            return 0 if written else OWN_FAILURE
        warn(str(decision))
        return decision.status.value

    def _summarise(self, reports: Sequence[RunReport] | None, decision: Decision | None) -> None:
        """Adds to the step summary. Nobody named that file, so its absence cannot fail the gate."""
        if self._summary:
            from checkrein.collector.render.ci.markdown import markdown

            write(Path(self._summary), markdown(reports or [], decision), "a")


def vet_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuses an output that cannot be written, or that would overwrite another named file."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        if (real := os.path.realpath(path)) in taken:
            raise UserError(f"cannot write {path}: the command also names it for another use")
        if problem := _why_unwritable(path):
            raise UserError(f"cannot write {path}: {problem}")
        taken.add(real)


def _why_unwritable(path: Path) -> str | None:
    if str(path).startswith("-"):
        return "the option needs a file's name"
    try:
        if path.is_dir():
            return "it is a folder"
        if not path.parent.is_dir():
            return f"there is no folder {path.parent}"
        allowed = os.access(path if path.exists() else path.parent, os.W_OK)
    except OSError as error:
        return error.strerror
    return None if allowed else "permission denied"


def write(path: Path, text: str, mode: str = "w") -> bool:
    try:
        if mode == "w":
            path.parent.mkdir(parents=True, exist_ok=True)  # the agent may have cleaned it away
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        warn(f"cannot write {path}: {error.strerror}")
        return False
    return True
