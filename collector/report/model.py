"""The report, as `checkrein report --json` and the API give it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from checkrein.collector.report.estimates import Estimate
from checkrein.collector.store.blame import Blame
from checkrein.collector.store.selection import NOT_SET, Selection
from checkrein.semconv.results import Cause, Status, WasteCause


def name_of(key: Iterable[str | None]) -> str:
    return " · ".join(value or NOT_SET for value in key)


class Metrics(BaseModel, defer_build=True):
    valid_completion_rate: Estimate
    joint_score: Estimate = Field(description="That rate, times the valid runs' mean task score.")
    token_load: Estimate = Field(description="Tokens for each run, its sub-agents' included.")
    cost_per_run_usd: Estimate = Field(description="At list prices. It has no interval.")
    avoidable_share: Estimate = Field(description="Of the cost. `n` is runs.")
    failure_rate: Estimate = Field(description="The share of runs that died.")
    harness_macro: Estimate = Field(description="A mean over runs, sub-agents' included.")
    dimension_mean: Estimate = Field(description="A mean over dimensions.")
    agent_score: Estimate
    agent_pass: Estimate
    clean: Estimate
    passed_despite_harness: Estimate
    coverage: Estimate = Field(description="The share of verdicts that are not `unknown`.")


class Figures(BaseModel, defer_build=True):
    runs: int = Field(description="Root runs that have ended, without the cancelled ones.")
    valid_completion_rate: float | None
    token_load: float | None
    tokens: int
    cost_usd: float | None = Field(description="Of the runs whose model has a known price.")
    avoidable_usd: float | None = Field(description="Of the runs whose usage shows it.")
    sub_agent_runs: int
    provisional: int = Field(description="Of `runs`, those whose verdicts are not all final.")
    statuses: dict[Status, int] = Field(description="Of all root runs.")
    attribution: dict[Blame, int] = Field(
        description="Root runs by their blame, which takes in their sub-agents' findings."
    )
    metrics: Metrics
    dimensions: dict[str, Estimate]
    waste: dict[WasteCause, Estimate] = Field(description="Each cause's share of the cost.")
    failures: dict[Cause, Estimate] = Field(description="The share of runs that died of each.")

    @property
    def listed(self) -> int:
        """The root runs, with those that are running or were cancelled."""
        return sum(self.statuses.values())


class Group(Figures):
    key: dict[str, str | None]

    @property
    def name(self) -> str:
        return name_of(self.key.values())


class Difference(BaseModel, defer_build=True):
    """A group whose interval lies wholly above those of others."""

    metric: str
    higher: str
    lower: list[str]


class Cell(BaseModel, defer_build=True):
    model: str
    harness: str
    valid_completion_rate: Estimate
    fit: Estimate | None = Field(None, description="Model-Harness Fit, 0 to 100. `n` is tasks.")
    residual: Estimate | None = Field(None, description="The Interaction Residual, -1 to 1.")


class Grid(BaseModel, defer_build=True):
    models: list[str]
    harnesses: list[str]
    cells: list[Cell]
    cross_model_fit: dict[str, Estimate] = Field({}, description="By harness. `n` is models.")
    missing: dict[str, str] = Field({}, description="Why a figure is absent, by its name.")


class Report(BaseModel, defer_build=True):
    version: Literal[1] = 1
    generated: str
    selection: Selection
    by: list[str]
    overall: Figures
    groups: list[Group] = Field(description="In order of name, never of merit.")
    differences: list[Difference] | None = Field(description="Null if they were not looked for.")
    grid: Grid
    notes: list[str]
