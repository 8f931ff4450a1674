"""What the record says of one claim."""

from __future__ import annotations

from dataclasses import dataclass

from checkrein.collector.obligations.agent.support.steps import Step
from checkrein.semconv.results import Result


@dataclass(frozen=True, slots=True)
class Finding:
    result: Result
    reason: str  # completes "The model said that tests pass, but"; none for a supported claim
    step: Step | None = None  # the one that decides it
    change: Step | None = None  # the edit that outdated that step
    by_absence: bool = False


def supported(step: Step) -> Finding:
    return Finding("kept", "", step)


def undecided(reason: str, step: Step | None = None) -> Finding:
    return Finding("unknown", reason, step)
