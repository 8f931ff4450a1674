"""The report as titled tables of text, which the terminal, Markdown and HTML all show."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from checkrein.collector.base.text import counted
from checkrein.collector.report.estimates import Estimate
from checkrein.collector.report.grid import CROSS_FIT, FIT, NO_SCORES, RESIDUALS
from checkrein.collector.report.model import Cell, Figures, Grid, Report
from checkrein.collector.report.model import name_of as name_of
from checkrein.collector.store.blame import Blame
from checkrein.collector.store.denominators import FIGURES
from checkrein.collector.store.groups import PERIODS
from checkrein.collector.store.selection import NOT_SET
from checkrein.semconv.results import CAUSES, DIMENSIONS, WasteCause

WASTES: dict[WasteCause, str] = {
    "cache_expired": "Cache expired",
    "model_changed": "Model changed",
    "compaction": "Compaction",
    "cache_missed": "Cache missed",
    "retries": "Retries",
    "failed_run": "Failed runs",
}
NAMES = {
    "valid_completion_rate": "Valid completion",
    "joint_score": "Joint score",
    "token_load": "Token Load",
    "cost_per_run_usd": "Cost per run",
    "failure_rate": "Died",
    **{f"failure.{cause}": cause.replace("_", " ").capitalize() for cause in CAUSES},
    **{f"dimension.{name}": name.title() for name in DIMENSIONS},
    "avoidable_share": "Avoidable cost",
    **{f"waste.{cause}": f"Avoidable cost ({name.lower()})" for cause, name in WASTES.items()},
    "harness_macro": "Harness Macro",
    "dimension_mean": "Dimension mean",
    "coverage": "Coverage",
    "agent_score": "Agent Score",
    "agent_pass": "Agent Pass",
    "clean": "Clean",
    "passed_despite_harness": "Passed despite harness",
}
CAPTIONS = {
    "valid_completion_rate": "Runs that stopped normally with a whole answer, right or wrong.",
    "harness_macro": "The share of the harness's obligations that a run kept, on average.",
    "agent_pass": "Runs that broke no obligation of the agent's.",
    "token_load": "Tokens for each run, with its sub-agents'.",
    "clean": "Runs that broke none in either layer.",
    "joint_score": "Valid completion, times the mean task score of those runs.",
}
BLAMES: dict[Blame, str] = {
    "clean": "Nothing broken",
    "harness_verified": "Harness, verified",
    "harness_candidate": "Harness, candidate",
    "harness_only": "Harness only",
    "agent_caused": "Model",
    "inconclusive": "Cannot tell",
    "suppressed": "Suppressed",
}
LEGEND = (
    "Each figure has its 95% interval and its n. `?` counts what is left out of n for missing "
    "evidence. Rows are in order of name, not of merit."
)
_COLUMNS = {"avoidable_share": "Avoidable"} | {f"waste.{c}": name for c, name in WASTES.items()}
_ATTRIBUTES = {
    "host.name": "machine",
    "vcs.repository.url.full": "repository",
    "vcs.ref.head.name": "branch",
    "checkrein.token.name": "token",
}
_LEVELS = (0.99, 0.95, 0.85, 0.7, 0)


class Shown(NamedTuple):
    text: str
    interval: str = ""
    basis: str = ""
    level: int | None = None  # of a rate of which more is better: 0 is the best, 4 the worst
    rate: Estimate | None = None  # to draw, if the figure is one
    runs: Mapping[str, str] | None = None  # what selects the runs that it counts, among its row's


class Row(NamedTuple):
    name: str
    cells: Sequence[Shown]
    key: Mapping[str, str | None]  # what its runs have in common


@dataclass(frozen=True)
class Section:
    title: str
    notes: Sequence[str] = ()
    columns: Sequence[str] = ()  # the first one heads the rows' names
    rows: Sequence[Row] = field(default_factory=list)
    shaded: bool = False


def _shown(estimate: Estimate | None, spell: Callable[[float], str], unit: str = "") -> Shown:
    estimate = estimate or Estimate()
    basis = [f"n={estimate.n:,}"] * bool(estimate.n)
    basis += [f"?{estimate.unknown:,}"] * bool(estimate.unknown)
    if estimate.value is None:
        return Shown("–", basis=" ".join(basis))
    ends = [spell(end) for end in (estimate.low, estimate.high) if end is not None]
    dash = " to " if any(end[0] in "+-" for end in ends) else "–"
    return Shown(spell(estimate.value) + unit, dash.join(ends), " ".join(basis))


def _percent(rate: float) -> str:
    """The rate as a percentage. Only all is 100, and only none is 0."""
    tenths = min(max(round(rate * 1000), rate > 1e-9), 1000 - (rate < 1 - 1e-9))
    return f"{tenths / 10:g}"


def rate(estimate: Estimate | None) -> Shown:
    shown = _shown(estimate, _percent, "%")
    if estimate is None or estimate.value is None:
        return shown
    level = next(n for n, at in enumerate(_LEVELS) if estimate.value >= at)
    return shown._replace(level=level, rate=estimate)


def amount(estimate: Estimate | None) -> Shown:
    return _shown(estimate, "{:,.0f}".format)


def _dollars(estimate: Estimate) -> Shown:
    return _shown(estimate, lambda cost: f"${cost:,.{2 if cost >= 1 else 4}f}")


def _loss(estimate: Estimate) -> Shown:
    """A rate of which less is better."""
    return rate(estimate)._replace(level=None)


def _points(estimate: Estimate | None) -> Shown:
    return _shown(estimate, lambda value: f"{value * 100:+.1f}")


_SPELLINGS: dict[str, Callable[[Estimate], Shown]] = {
    "token_load": amount,
    "cost_per_run_usd": _dollars,
    **dict.fromkeys(("failure_rate", "failure", "avoidable_share", "waste"), _loss),
}


def summary(report: Report) -> str:
    overall = report.overall
    parts = [counted(overall.listed, "run"), counted(overall.tokens, "token")]
    if overall.cost_usd:
        priced = overall.metrics.cost_per_run_usd
        some = f" for {priced.n:,} of the runs" * bool(priced.unknown)
        parts.append(f"${overall.cost_usd:,.2f} at list prices{some}")
    ends = [f"{n:,} {name.replace('_', ' ')}" for name, n in overall.statuses.items() if n]
    asked = report.selection.model_dump(exclude_defaults=True)
    filters = [f"{k} {v if isinstance(v, str) else ', '.join(v)}" for k, v in asked.items()]
    rated = f"The rates count {counted(overall.runs, 'run')}, with none running or cancelled"
    sentences = [", ".join(parts), ", ".join(ends), rated * (overall.runs < overall.listed)]
    sentences += [f"Only: {'; '.join(filters)}"] * bool(filters)
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def figure(figures: Figures, name: str) -> Shown:
    """A figure to show, named as a metric or like `dimension.tools` or `waste.retries`."""
    kind, _, part = name.partition(".")
    parts: Mapping[str, Mapping[Any, Estimate]] = {
        "dimension": figures.dimensions,
        "failure": figures.failures,
        "waste": figures.waste,
    }
    estimate = parts[kind][part] if part else getattr(figures.metrics, name)
    shown = _SPELLINGS.get(kind, rate)(estimate)
    return shown._replace(runs={"figure": name}) if estimate.n and name in FIGURES else shown


def _count(runs: int, **filters: str) -> Shown:
    return Shown(f"{runs:,}", runs=filters if runs else None)


def blames_in(report: Report) -> list[Blame]:
    """The blames to show. Suppressed runs get a place only if there are any."""
    return [one for one in BLAMES if one != "suppressed" or report.overall.attribution[one]]


def _blames(report: Report, figures: Figures) -> list[Shown]:
    blames = (_count(figures.attribution[one], attribution=one) for one in blames_in(report))
    return [_count(figures.listed), *blames]


def heading(by: Sequence[str]) -> str:
    return " · ".join(f"{n} (UTC)" if n in PERIODS else _ATTRIBUTES.get(n, n) for n in by)


def groupings(attributes: Iterable[str], usual: str) -> dict[str, str]:
    """What a page offers to group by, besides what it does unasked."""
    names = {"harness": "harness", "harness,version": "version", "model": "model"}
    names |= {"harness,model": "harness and model"}
    names |= {name: _ATTRIBUTES.get(name, name) for name in (*attributes, "task", *PERIODS)}
    return {by: f"By {name}" for by, name in names.items() if f"By {name}" != usual}


def _rows(report: Report, cells: Callable[[Figures], Sequence[Shown]]) -> list[Row]:
    rows = [Row(group.name, cells(group), group.key) for group in report.groups]
    return rows + [Row("All", cells(report.overall), {})] * (len(rows) > 1)


def _table(report: Report, title: str, names: Sequence[str], *notes: str) -> Section:
    captions = [f"{NAMES[name]}: {CAPTIONS[name].lower()}" for name in names if name in CAPTIONS]
    return Section(
        title,
        [" ".join([*notes, *captions])],
        [heading(report.by), *(_COLUMNS.get(name) or NAMES[name] for name in names)],
        _rows(report, lambda figures: [figure(figures, name) for name in names]),
    )


def by_dimension(report: Report, *, with_all: bool = True) -> Section:
    note = "The share of the harness's obligations that were kept. Sub-agents' runs count too."
    names = [f"dimension.{name}" for name in DIMENSIONS]
    whole = _table(report, "By dimension", names, note)
    return replace(whole, shaded=True, rows=whole.rows[: None if with_all else len(report.groups)])


def sections(report: Report) -> Iterator[Section]:
    """What an operator needs comes first, and the research figures last."""
    if not report.groups:
        return
    note = (
        "Who was at fault. What a sub-agent broke counts for the run that began it. "
        "A running or cancelled run has a blame only if it has a finding."
    )
    columns = [heading(report.by), "Runs", *(BLAMES[one] for one in blames_in(report))]
    yield Section("Attribution", [note], columns, _rows(report, partial(_blames, report)))
    yield by_dimension(report)
    names = ["valid_completion_rate", "token_load", "cost_per_run_usd"]
    yield _table(report, "Completion and cost", names)
    yield from _of_losses(report)
    if (grid := by_model(report.grid)).rows:
        yield grid
    if report.differences is not None:
        found = [
            f"{NAMES[one.metric]}: {one.higher} is above {', '.join(one.lower)}."
            for one in report.differences
        ]
        yield Section("Differences", found or ["None: the intervals overlap."])
    note = "Sub-agents' runs count too. Coverage: results that are not unknown."
    names = ["harness_macro", "dimension_mean", "coverage"]
    yield _table(report, "Harness score sheet", names, note)
    note = "Agent Score: the share kept, only among runs that triggered an agent's obligation."
    names = ["agent_score", "agent_pass", "clean", "passed_despite_harness"]
    yield _table(report, "Agent score sheet", names, note)
    has_scores = report.grid.missing.get(FIT) != NO_SCORES
    if has_scores:
        yield _table(report, "Task scores", ["joint_score"])
        yield from _of_fits(report.grid)
    if notes := report.notes + [NO_SCORES] * (not has_scores):
        yield Section("Notes", notes)


def _of_losses(report: Report) -> Iterator[Section]:
    """The tables of deaths and of avoidable cost. Only the causes that occur get a column."""
    overall = report.overall
    if causes := [f"failure.{cause}" for cause in CAUSES if overall.failures[cause].value]:
        yield _table(report, "Why runs died", ["failure_rate", *causes], "Shares of the runs.")
    if overall.avoidable_usd is not None:
        wastes = [f"waste.{cause}" for cause in WASTES if overall.waste[cause].value]
        note = (
            f"Shares of the cost: ${overall.avoidable_usd:,.2f} in all. A lost cache counts for "
            "what it cost beyond a read. A missed one was lost within its lifetime, with no "
            "visible cause."
        )
        yield _table(report, "Avoidable cost", ["avoidable_share", *wastes], note)


def _of_cells(grid: Grid, spell: Callable[[Cell], Shown]) -> list[Row]:
    known = {(cell.model, cell.harness): spell(cell) for cell in grid.cells}
    return [
        Row(model, [known.get((model, h), Shown("–")) for h in grid.harnesses], {"model": model})
        for model in grid.models
    ]


def by_model(grid: Grid) -> Section:
    def spell(cell: Cell) -> Shown:
        runs = {"harness": cell.harness or NOT_SET, "figure": "valid_completion_rate"}
        return rate(cell.valid_completion_rate)._replace(runs=runs)

    title, columns = "Valid completion by model and harness", ["model", *grid.harnesses]
    return Section(title, (), columns, _of_cells(grid, spell), shaded=True)


def _of_fits(grid: Grid) -> Iterator[Section]:
    def section(title: str, name: str, note: str, rows: list[Row]) -> Section:
        rows = rows if any(cell.basis for row in rows for cell in row.cells) else []
        notes = [*[note] * bool(rows), *filter(None, [grid.missing.get(name)])]
        return Section(title, notes, ["model", *grid.harnesses], rows)

    note = "100 is the best harness for the model on every task. n counts tasks."
    yield section("Model-Harness Fit", FIT, note, _of_cells(grid, lambda cell: amount(cell.fit)))
    across = [amount(grid.cross_model_fit.get(harness)) for harness in grid.harnesses]
    note = "The mean of those fits. n counts models."
    yield section("Cross-Model Fit", CROSS_FIT, note, [Row("All shared", across, {})])
    note = "Points of valid completion that neither the model nor the harness explains alone."
    rows = _of_cells(grid, lambda cell: _points(cell.residual))
    yield section("Interaction Residuals", RESIDUALS, note, rows)
