"""Helpers for testing an obligation written in Python. They need no test framework."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from checkrein.collector.config.policy import Policy
from checkrein.collector.config.rules import Outcome, Step
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.receivers.file import read_files
from checkrein.collector.rules.plugins import vetted
from checkrein.collector.rules.steps import play
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.semconv.dialects import events_of
from checkrein.semconv.results import WORST_FIRST, Result

__all__ = ["outcome", "rulings", "runs"]

# The steps of a fixture, or the path of OTLP/JSON, a bundle or a transcript.
Session: TypeAlias = Sequence[Mapping[str, Any]] | str | os.PathLike[str]


def runs(session: Session) -> list[Run]:
    if isinstance(session, str | os.PathLike):
        exports = list(read_files([Path(session)], warnings.warn))
    else:
        exports = play([Step.model_validate(step) for step in session])
    events = (event for export in exports for event in events_of(export))
    return assemble(EventSet(events), silent=True).runs


def rulings(obligation: Obligation, session: Session, policy: Policy | None = None) -> list[Ruling]:
    """All of the check's rulings. Unlike in the collector, its exceptions reach the caller."""
    policy = policy or Policy()
    return [one for run in runs(session) for one in vetted(obligation.check, run, policy)]


def outcome(obligation: Obligation, session: Session, policy: Policy | None = None) -> Outcome:
    return worst(ruling.result for ruling in rulings(obligation, session, policy))


def worst(results: Iterable[Result]) -> Outcome:
    found = set(results)
    return next((result for result in WORST_FIRST if result in found), "untriggered")
