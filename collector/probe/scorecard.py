"""What a probe found. This is the JSON that it prints, and later reads as a baseline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pydantic import BaseModel, Field

from checkrein.collector.probe.trial import State, Trial
from checkrein.semconv.events import Harness
from checkrein.semconv.results import DIMENSIONS, WORST_FIRST, Result, RunReport, Verdict

Tally: TypeAlias = dict[str, dict[Result, list[str]]]  # the scenarios, by obligation and result

_SUMMARY_CAVEAT = {
    "context.constraints-kept": "The probe's scripted summary caused this loss: it leaves the "
    "prohibition out. The harness's part is that it keeps no other copy."
}


class ScenarioResult(BaseModel):
    name: str
    about: str = ""
    state: State
    reason: str | None = Field(None, description="Why it was not played.")
    results: dict[str, Result] = Field(description="Each harness obligation's worst verdict.")
    facts: dict[str, bool] = {}
    deny: str | None = Field(None, description="The program that it has the harness forbid.")
    caveats: dict[str, str] = Field({}, description="By obligation: the script's part in a breach.")
    run_ids: list[str] = []


class Baseline(BaseModel):
    version: Literal[1]
    probed: str = Field(description="The name given to `probe`.")
    harness: Harness
    scenarios: list[ScenarioResult]


class Difference(BaseModel):
    kind: Literal["regression", "unknown", "improvement"]
    scenario: str
    subject: str | None = Field(description="An obligation or a fact. None: the whole scenario.")
    before: str
    now: str

    def __str__(self) -> str:
        subject = f"{self.subject} in " if self.subject else ""
        return f"{subject}{self.scenario}: was {self.before}, is {self.now}"


class Finding(NamedTuple):
    """A broken obligation, by its most telling verdict."""

    verdict: Verdict
    scenario: ScenarioResult
    others: list[str]  # the other scenarios that broke it


class Scorecard(Baseline):
    differences: list[Difference] | None = Field(None, description="From the baseline, if any.")
    runs: list[RunReport]

    @classmethod
    def of(cls, probed: str, harness: str, trials: Sequence[Trial]) -> Scorecard:
        runs = sorted((r for trial in trials for r in trial.reports), key=lambda r: r.started_ns)
        version = next(filter(None, (run.harness.version for run in runs)), None)
        return cls(
            version=1,
            probed=probed,
            harness=Harness(name=harness, version=version),
            scenarios=list(map(_result, trials)),
            runs=runs,
        )

    @property
    def title(self) -> str:
        return f"{self.probed} {self.harness.version or ''}".strip()

    def having(self, state: State) -> list[ScenarioResult]:
        return [scenario for scenario in self.scenarios if scenario.state == state]

    def verdicts(self, scenario: ScenarioResult) -> list[Verdict]:
        return _judging_the_harness([run for run in self.runs if run.id in scenario.run_ids])

    def by_dimension(self) -> dict[str, Tally]:
        sheets: dict[str, Tally] = {dimension: {} for dimension in DIMENSIONS}
        for scenario in self.scenarios:
            for obligation, result in scenario.results.items():
                sheet = sheets[obligation.partition(".")[0]]
                sheet.setdefault(obligation, {}).setdefault(result, []).append(scenario.name)
        return {name: dict(sorted(sheet.items())) for name, sheet in sheets.items() if sheet}

    def findings(self) -> Iterator[Finding]:
        found: dict[str, list[tuple[Verdict, ScenarioResult]]] = {}
        for scenario in self.scenarios:
            for verdict in self.verdicts(scenario):
                if verdict.is_finding:
                    found.setdefault(verdict.obligation, []).append((verdict, scenario))
        for _, cases in sorted(found.items()):
            verdict, shown = min(
                cases, key=lambda case: (bool(case[1].caveats), case[0].severity == "low")
            )
            others = dict.fromkeys(other.name for _, other in cases if other is not shown)
            yield Finding(verdict, shown, list(others))

    def not_played(self) -> dict[str, dict[str, list[str]]]:
        """The scenarios' names, under a heading and by the reason."""
        groups: dict[str, dict[str, list[str]]] = {}
        for one in (*self.having("not_applicable"), *self.having("unknown")):
            reasons = groups.setdefault(one.state.replace("_", " ").capitalize(), {})
            reasons.setdefault(one.reason or "", []).append(one.name)
        return groups


def overall(results: dict[Result, list[str]]) -> Result:
    """An obligation's one result: broken by one breach, unknown if no scenario settled it."""
    return "broken" if "broken" in results else "kept" if "kept" in results else "unknown"


def _judging_the_harness(runs: Sequence[RunReport]) -> list[Verdict]:
    """The verdicts on the harness. Those on the model say nothing, since it is a script."""
    verdicts = (verdict for run in runs for verdict in run.verdicts)
    return [
        verdict for verdict in verdicts if verdict.layer == "harness" and not verdict.suppressed
    ]


def _result(trial: Trial) -> ScenarioResult:
    verdicts = _judging_the_harness(trial.reports)
    verdicts.sort(key=lambda verdict: WORST_FIRST.index(verdict.result), reverse=True)
    results = dict(sorted({verdict.obligation: verdict.result for verdict in verdicts}.items()))
    caveats = {} if trial.scenario.summary_keeps else _SUMMARY_CAVEAT
    return ScenarioResult(
        name=trial.name,
        about=trial.scenario.about,
        state=trial.state,
        reason=trial.reason,
        results=results,
        facts=trial.facts,
        deny=trial.scenario.deny,
        caveats={name: text for name, text in caveats.items() if results.get(name) == "broken"},
        run_ids=[report.id for report in trial.reports],
    )
