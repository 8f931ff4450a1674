"""Sets a scorecard against an earlier one, so that an upgrade of a harness can be gated."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.files import read_at_most
from checkrein.collector.base.text import counted
from checkrein.collector.evaluation.gate import Decision, Status
from checkrein.collector.probe.scorecard import Baseline, Difference, ScenarioResult, Scorecard

MAX_BYTES = 64 * 2**20
_DENIAL = "governance.denial-enforced"
_HOW = "A baseline is what `checkrein probe HARNESS --json` printed"


def read_baseline(path: Path, probed: str, chosen: Collection[str]) -> Baseline:
    """Reads a baseline. One against which nothing could regress is refused."""
    try:
        baseline = Baseline.model_validate(json.loads(read_at_most(path, MAX_BYTES)))
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise UserError(f"{path}: {where}: {problem['msg']}. {_HOW}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not JSON: {error}. {_HOW}") from None
    if baseline.probed != probed:
        raise UserError(f"{path} is a baseline of {baseline.probed}, not of {probed}")
    if not any(one.state == "played" and one.name in chosen for one in baseline.scenarios):
        raise UserError(f"{path} has results for none of these scenarios")
    return baseline


def differences(baseline: Baseline, card: Scorecard) -> list[Difference]:
    """What has changed in the scenarios that the baseline played."""
    before = {one.name: one for one in baseline.scenarios if one.state == "played"}
    both = (now for now in card.scenarios if now.name in before)
    pairs = ((before[now.name], now) for now in both if not _was_refused(before[now.name], now))
    judged = {name for scenario in card.scenarios for name in scenario.results}
    return [difference for pair in pairs for difference in _compare(*pair, judged)]


def _was_refused(before: ScenarioResult, now: ScenarioResult) -> bool:
    """Whether the baseline calls a scenario played in which a call was denied unasked."""
    return _DENIAL in before.results and now.deny is None


def _compare(before: ScenarioResult, now: ScenarioResult, judged: set[str]) -> Iterator[Difference]:
    """How a scenario's results differ from the baseline's.

    A fix may leave an obligation untriggered in a scenario. In all of them, evidence is lost.
    """
    differs = partial(Difference, scenario=now.name)
    if now.state != "played":
        yield differs(kind="unknown", subject=None, before="played", now="not played")
        return
    for name in sorted(before.results.keys() | now.results.keys()):
        was, result = (one.results.get(name, "not triggered") for one in (before, now))
        changed = partial(differs, subject=name, before=was, now=result)
        if result == "broken" != was:
            yield changed(kind="regression")
        elif was in ("kept", "broken") and (result == "unknown" or name not in judged):
            yield changed(kind="unknown")
        elif was == "broken" != result:
            yield changed(kind="improvement")
    for fact, holds in now.facts.items():
        if before.facts.get(fact, holds) != holds:
            was, result = ("no", "yes") if holds else ("yes", "no")
            changed = partial(differs, subject=fact, before=was, now=result)
            yield changed(kind="improvement" if holds else "regression")


def decide(card: Scorecard) -> Decision:
    """The exit status. With no baseline, findings pass, and only having no results fails."""
    kinds = [difference.kind for difference in card.differences or ()]
    if regressions := kinds.count("regression"):
        return Decision(Status.FINDING, f"{counted(regressions, 'regression')} from the baseline")
    if card.having("unknown") and not card.having("played"):
        return Decision(Status.TOO_LITTLE_EVIDENCE, "no scenario could be played")
    if "unknown" in kinds:
        return Decision(Status.TOO_LITTLE_EVIDENCE, "some of what the baseline settled is unknown")
    return Decision(Status.PASSED, "nothing is worse than in the baseline")
