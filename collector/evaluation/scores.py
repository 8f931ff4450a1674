"""Adds outside evaluations to the report of a run whose evidence is on another machine."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from checkrein.collector.config.policy import Policy
from checkrein.collector.evaluation.attribution import chains_to_the_task, descendants
from checkrein.collector.evaluation.evaluator import last_score
from checkrein.collector.obligations.agent.task_verified import OBLIGATION, ruling_on
from checkrein.collector.obligations.obligation import Ruling
from checkrein.semconv import ids
from checkrein.semconv.events import Evaluation
from checkrein.semconv.results import RunReport, Verdict


def scored(
    report: RunReport,
    evaluations: Sequence[Evaluation],
    session: Iterable[RunReport],
    policy: Policy,
) -> RunReport:
    """The report with the evaluations applied, for the caller to attribute.

    `evaluations` has the last of each name, oldest first.
    """
    others = [one for one in report.verdicts if one.obligation != OBLIGATION.id]
    told = [one for one in report.verdicts if one.obligation == OBLIGATION.id]
    added = [_verdict(report, ruling_on(one, policy)) for one in evaluations]
    failed = [one for one in added if one.result == "broken"]
    # As for any obligation: each broken verdict stands, or else the weakest one.
    standing = [one for one in told if one.result == "broken"] + failed
    standing = standing or [min(told + added, key=lambda one: one.result == "kept")]
    faults = [one for run in (report, *descendants(report, session)) for one in run.verdicts]
    score = last_score(evaluations)
    changed = {
        "verdicts": others + standing,
        "chains": [*report.chains, *chains_to_the_task(faults, failed)],
        "score": report.score if score is None else score,
        "task": report.task or next(filter(None, (one.task for one in evaluations)), None),
    }
    return report.model_copy(update=changed)


def _verdict(report: RunReport, ruling: Ruling) -> Verdict:
    is_broken = ruling.result == "broken"
    return Verdict(
        id=ids.digest(8, OBLIGATION.id, report.id, *[ruling.subject.id] * is_broken),
        obligation=OBLIGATION.id,
        layer=OBLIGATION.layer,
        result=ruling.result,
        explanation=ruling.explanation,
        evidence=[],
        trace_id=report.trace_id if is_broken else None,
        span_id=report.span_id if is_broken else None,
        severity=OBLIGATION.severity if is_broken else None,
        told_on_record=report.requests_on_record if is_broken else None,
        time_ns=ruling.subject.time_ns,
    )
