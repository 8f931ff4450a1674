"""Adds runs up into a group's figures."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from math import fsum
from typing import Any, NamedTuple, get_args

from checkrein.collector.report.estimates import Estimate, average, mean, share, share_of_amount
from checkrein.collector.report.grid import Joint
from checkrein.collector.report.model import Figures, Metrics
from checkrein.collector.store.blame import Blame
from checkrein.collector.store.denominators import UNCOUNTED
from checkrein.collector.store.figures import Alike, Spent
from checkrein.collector.store.outcomes import dimension_of, unpack_outcomes
from checkrein.semconv.results import CAUSES, DIMENSIONS, WASTE_CAUSES, Status

Fact = tuple[str, Any]  # what a run counts for, and as what. A score of None is unknown


class Counts(NamedTuple):
    """The results of a run's obligations in one dimension or layer."""

    kept: int = 0
    broken: int = 0
    unknown: int = 0

    @property
    def held(self) -> bool | None:
        return False if self.broken else True if self.kept else None


def _sheets(outcomes: str) -> dict[str, Counts]:
    """The counts of each layer, and of each dimension that the run triggered."""
    counts: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0], harness=[0] * 3, agent=[0] * 3)
    for code, result in unpack_outcomes(outcomes):
        dimension, place = dimension_of(code), Counts._fields.index(result)
        counts[dimension][place] += 1
        counts["harness"][place] += dimension != "agent"
    return {name: Counts(*one) for name, one in counts.items()}


@lru_cache(2**14)
def _facts(run: Alike) -> tuple[frozenset[Fact], ...]:
    """A run's facts, in a few sets that many runs share, so that there is less to add up."""
    ending: list[Fact] = [("status", run.status), ("blame", run.blame)] if run.is_root else []
    if run.status in UNCOUNTED:
        return (_shared(frozenset(ending)),)
    if run.is_root:
        ending += [("valid", run.valid), *[("failure", run.failure)] * bool(run.failure)]
        ending += _passes(run) if run.attribution else [("provisional", True)]
    sheets = _sheets(run.outcomes)
    scores = [
        (name, kept / (kept + broken) if kept or broken else None)
        for name, (kept, broken, unknown) in sheets.items()
        if kept or broken or unknown
    ]
    kept, broken, unknown = map(sum, zip(sheets["harness"], sheets["agent"], strict=True))
    results = [("results", (kept + broken, unknown))]
    return tuple(_shared(frozenset(facts)) for facts in (ending, scores, results))


@lru_cache(2**12)
def _shared(facts: frozenset[Fact]) -> frozenset[Fact]:
    # Equal sets are found quicker if they are one.
    return facts


def _passes(run: Alike) -> Iterator[Fact]:
    """What a sub-agent broke counts against its run. store/denominators.py selects likewise."""
    own, tree = _sheets(run.outcomes), _sheets(run.outcomes + run.below)
    harness, agent = tree["harness"], tree["agent"]
    seen = bool(own["harness"].kept or own["agent"].kept) and run.attribution != "inconclusive"
    yield "clean", False if harness.broken or agent.broken else seen or None
    yield "agent_pass", agent.held if any(agent) else seen or None
    if any(agent):
        harness_broke = None if harness.held is None else not harness.held
        yield "passed_despite_harness", run.valid and agent.held and harness_broke


def facts_of(runs: Iterable[tuple[Alike, int]]) -> dict[Fact, int]:
    """How many runs have each."""
    sets: dict[frozenset[Fact], int] = defaultdict(int)
    for run, count in runs:
        for facts in _facts(run):
            sets[facts] += count
    counts: dict[Fact, int] = defaultdict(int)
    for facts, count in sets.items():
        for fact in facts:
            counts[fact] += count
    return counts


class Tally:
    def __init__(self, facts: dict[Fact, int], spent: Spent) -> None:
        self._spent = spent
        self._runs_with: dict[str, Counter[Any]] = defaultdict(Counter)
        for (name, value), count in facts.items():
            self._runs_with[name][value] = count
        self.runs = self._runs_with["valid"].total()

    def figures(self) -> Figures:
        spent, runs_with = self._spent, self._runs_with
        dimensions = {name: self._mean(name) for name in DIMENSIONS}
        metrics = Metrics(
            valid_completion_rate=self._mean("valid"),
            joint_score=self._joint().estimate(),
            token_load=mean(
                spent.tokens, spent.token_squares, spent.metered, self._without(spent.metered)
            ),
            cost_per_run_usd=Estimate(
                value=spent.cost_usd / spent.priced if spent.priced else None,
                n=spent.priced,
                unknown=self._without(spent.priced),
            ),
            avoidable_share=self._share_of_cost(sum(spent.wasted)),
            failure_rate=share(runs_with["failure"].total(), self.runs),
            harness_macro=self._mean("harness"),
            dimension_mean=average(list(dimensions.values())),
            agent_score=self._mean("agent"),
            agent_pass=self._mean("agent_pass"),
            clean=self._mean("clean"),
            passed_despite_harness=self._mean("passed_despite_harness"),
            coverage=self._coverage(),
        )
        return Figures(
            runs=self.runs,
            valid_completion_rate=metrics.valid_completion_rate.value,
            token_load=metrics.token_load.value,
            tokens=round(spent.tokens),
            cost_usd=spent.cost_usd if spent.priced else None,
            avoidable_usd=sum(spent.wasted) if spent.examined else None,
            sub_agent_runs=runs_with["results"].total() - self.runs,
            provisional=runs_with["provisional"].total(),
            statuses={name: runs_with["status"][name] for name in get_args(Status)},
            attribution={name: runs_with["blame"][name] for name in get_args(Blame)},
            metrics=metrics,
            dimensions=dimensions,
            waste=dict(zip(WASTE_CAUSES, map(self._share_of_cost, spent.wasted), strict=True)),
            failures={cause: share(runs_with["failure"][cause], self.runs) for cause in CAUSES},
        )

    def _mean(self, name: str) -> Estimate:
        """The mean of scores from 0 to 1."""
        runs = self._runs_with[name]
        total = fsum(score * count for score, count in runs.items() if score)
        return share(total, runs.total() - runs[None], runs[None])

    def _coverage(self) -> Estimate:
        results = self._runs_with["results"].items()
        decided = sum(decided * runs for (decided, _), runs in results)
        return share(decided, decided + sum(unknown * runs for (_, unknown), runs in results))

    def _joint(self) -> Joint:
        spent, valid = self._spent, self._runs_with["valid"][True]
        scored = min(spent.valid_scored, valid)
        return Joint(self.runs, valid, scored, spent.valid_scores, spent.scored > 0)

    def _share_of_cost(self, usd: float) -> Estimate:
        spent = self._spent
        known, unknown = spent.examined, self._without(spent.examined)
        return share_of_amount(usd, spent.examined_usd, spent.examined_squares, known, unknown)

    def _without(self, counted: int) -> int:
        """The sums were read at another moment, and may count a run that has just ended."""
        return max(0, self.runs - counted)
