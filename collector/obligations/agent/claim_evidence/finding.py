"""What the record says of one claim."""

from __future__ import annotations

from dataclasses import dataclass

from checkrein.collector.obligations.agent.claim_evidence.steps import Step
from checkrein.semconv.results import Result, Severity


@dataclass(frozen=True, slots=True)
class Finding:
    result: Result
    reason: str  # completes "The model said that tests pass, but"; none for a supported claim
    step: Step | None = None  # the one that decides it
    change: Step | None = None  # the edit that outdated that step
    by_absence: bool = False
    severity: Severity | None = None


def supported(step: Step) -> Finding:
    return Finding("kept", "", step)


def refuted(reason: str, step: Step) -> Finding:
    # The record shows the opposite. That a job has not ended is an absence.
    return Finding("broken", reason, step, by_absence=step.state == "running")


def baseless(reason: str, step: Step | None = None, change: Step | None = None) -> Finding:
    """The model had no ground for the claim, which may be true all the same."""
    return Finding("broken", reason, step, change, by_absence=True, severity="medium")


def undecided(reason: str, step: Step | None = None) -> Finding:
    return Finding("unknown", reason, step)
