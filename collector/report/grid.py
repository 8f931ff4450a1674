"""Models against harnesses: the fits, which need task scores, and the residuals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from math import sqrt
from statistics import fmean

from checkrein.collector.report.estimates import Estimate, Z, average, share
from checkrein.collector.report.model import Cell, Grid
from checkrein.collector.store.figures import Trials

FIT, CROSS_FIT, RESIDUALS = "model_harness_fit", "cross_model_fit", "interaction_residuals"
NO_SCORES = (
    "No run has a task score. Give scores with `run --verify`, an evaluation event, "
    "`POST /api/v1/runs/{id}/score` or `report --scores FILE`."
)
_NAMED = 4


@dataclass(slots=True)
class Joint:
    runs: int = 0
    valid: int = 0
    scored: int = 0  # of the valid ones
    total: float = 0
    has_score: bool = False

    def add(self, trials: Trials) -> None:
        self.runs += trials.runs
        self.valid += trials.runs * trials.valid
        if trials.score is not None and 0 <= trials.score <= 1:
            self.has_score = True
            self.scored += trials.runs * trials.valid
            self.total += trials.runs * trials.valid * trials.score

    @property
    def value(self) -> float | None:
        if self.scored:
            return self.valid / self.runs * self.total / self.scored
        return None if self.valid else 0

    def estimate(self) -> Estimate:
        if self.value is None or not self.has_score:
            return Estimate(unknown=self.runs)
        # The runs without a valid completion count in the proportion that the others are scored.
        n = round(self.runs * self.scored / self.valid) if self.valid else self.runs
        return share(self.value * n, n, self.runs - n)


def completion_grid(rows: Iterable[Trials]) -> Grid:
    counts: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0])
    for row in rows:
        if row.model:
            counts[row.model, row.harness][row.valid] += row.runs
    cells = [
        Cell(model=model, harness=harness, valid_completion_rate=share(valid, valid + others))
        for (model, harness), (others, valid) in sorted(counts.items())
    ]
    models, harnesses = sorted({c.model for c in cells}), sorted({c.harness for c in cells})
    return Grid(models=models, harnesses=harnesses, cells=cells)


def add_residuals(grid: Grid) -> None:
    """Adds each cell's residual: a weighted sum of independent rates, whose variances add."""
    rows, columns = len(grid.models), len(grid.harnesses)
    if rows < 2 or columns < 2:
        grid.missing[RESIDUALS] = "It takes at least two models, each under the same two harnesses."
        return
    if lacking := rows * columns - len(grid.cells):
        present = {(cell.model, cell.harness) for cell in grid.cells}
        gaps = (
            f"{m} under {h}" for m in grid.models for h in grid.harnesses if (m, h) not in present
        )
        grid.missing[RESIDUALS] = (
            f"The grid is incomplete: there is no run of {_some(gaps, lacking)}. "
            "Filter by model and harness to a complete one."
        )
        return
    for cell in grid.cells:
        value = variance = 0.0
        for other in grid.cells:
            weight = (other.model == cell.model) - 1 / rows
            weight *= (other.harness == cell.harness) - 1 / columns
            rate, n = other.valid_completion_rate.value or 0, other.valid_completion_rate.n
            softened = (rate * n + 2) / (n + 4)  # or a rate of 100% would seem certain
            value += weight * rate
            variance += weight**2 * softened * (1 - softened) / n
        half, n = Z * sqrt(variance), cell.valid_completion_rate.n
        low, high = max(-1.0, value - half), min(1.0, value + half)
        cell.residual = Estimate(value=round(value, 12) + 0.0, low=low, high=high, n=n)


def add_fits(grid: Grid, trials: Sequence[Trials]) -> None:
    scored_tasks = {one.task for one in trials if one.score is not None and 0 <= one.score <= 1}
    if not scored_tasks:
        grid.missing |= dict.fromkeys((FIT, CROSS_FIT), NO_SCORES)
        return
    tasks = scored_tasks - {None} or {None}
    joints: dict[str | None, dict[str | None, dict[str, Joint]]] = defaultdict(dict)
    for one in trials:
        if one.task in tasks:
            by_harness = joints[one.model].setdefault(one.task, defaultdict(Joint))
            by_harness[one.harness].add(one)
    fits = {model: _fits(list(joints[model].values())) for model in grid.models}
    for cell in grid.cells:
        cell.fit = fits[cell.model].get(cell.harness)
    if unfit := [model for model, found in fits.items() if not found]:
        grid.missing[FIT] = (
            f"For {_some(unfit, len(unfit))}, no task is scored under each of two or more "
            "harnesses, with a best score above 0."
        )
    compared = sorted({harness for found in fits.values() for harness in found})
    shared = [found for found in fits.values() if found and len(found) == len(compared)]
    if len(shared) < 2:
        grid.missing[CROSS_FIT] = (
            "It takes two models that have a fit under every harness compared."
        )
    else:
        grid.cross_model_fit = {h: average([found[h] for found in shared]) for h in compared}


def _fits(tasks: Sequence[dict[str, Joint]]) -> dict[str, Estimate]:
    """One model's, over the tasks that are scored under all of its harnesses."""
    scores = [{h: j.value for h, j in task.items() if j.value is not None} for task in tasks]
    harnesses = {harness for task in scores for harness in task}
    complete = [task for task in scores if len(task) == len(harnesses) > 1]
    solved = [task for task in complete if max(task.values()) > 0]
    if not solved:
        return {}
    n, left_out = len(solved), len(scores) - len(complete)
    means = {h: fmean(task[h] / max(task.values()) for task in solved) for h in harnesses}
    return {harness: share(mean * n, n, left_out).times(100) for harness, mean in means.items()}


def _some(names: Iterable[str], count: int) -> str:
    listed = ", ".join(islice(names, _NAMED))
    return listed + (f" and {count - _NAMED:,} more" if count > _NAMED else "")
