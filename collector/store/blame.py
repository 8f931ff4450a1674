"""A run's blame, which takes in the findings of its sub-agents.

It is worked out from the stored rows, so it holds whoever judged or suppressed them, in any order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from sqlalchemy import Connection, Row, bindparam, select, update

from checkrein.collector.evaluation.lifecycle import is_undecided
from checkrein.collector.store import tables
from checkrein.collector.store.outcomes import BROKEN, broken_marks
from checkrein.collector.store.packing import unpack_reports
from checkrein.semconv.results import Attribution, RunReport

# A run whose only findings are suppressed is `clean` by its report, but something did break.
Blame: TypeAlias = Literal[Attribution, "suppressed"]
# Among runs that each have a finding.
GRAVEST_FIRST: tuple[Attribution, ...] = (
    *("harness_verified", "harness_candidate", "agent_caused", "inconclusive", "harness_only"),
    "clean",
)
_runs = tables.runs.c
_AT_FAULT = select(*_runs["parent_id", "outcomes", "below", "blame", "case_id"]).where(
    _runs.parent_id.in_(bindparam("ids")),
    (_runs.outcomes + _runs.below).contains(BROKEN) | (_runs.blame == "suppressed"),
)
_PARENTS = select(*_runs["id", "parent_id", "below", "blame", "case_id", "report"]).where(
    _runs.id.in_(bindparam("ids"))
)


def own_blame(report: RunReport, *, suppressed_below: bool = False) -> Blame | None:
    """The run's own blame. None until it is decided, or has a final finding."""
    is_muted = suppressed_below or any(verdict.suppressed for verdict in report.verdicts)
    if is_muted and report.attribution == "clean":
        return "suppressed"
    decided = report.status != "cancelled" and not is_undecided(report)
    return report.attribution if decided or _has_finding(report) else None


def roll_up(connection: Connection, written: Sequence[str], parents: Sequence[str]) -> set[str]:
    """Updates blames from those of sub-agents, and returns the parents to update next.

    It looks at the runs just `written`, and at `parents`, whose sub-agents changed.
    """
    children: dict[str, list[Row[*tuple[Any, ...]]]] = defaultdict(list)
    for row in connection.execute(_AT_FAULT, {"ids": [*written, *parents]}):
        children[row.parent_id].append(row)
    if not children and not parents:
        return set()
    above = set()
    for row in connection.execute(_PARENTS, {"ids": list({*children, *parents})}).all():
        may_change = row.below or row.blame == "suppressed" or row.id in children
        for report in unpack_reports([row.report] if may_change else []):
            # No sender may put blame on another's run by naming it as a parent.
            own = [child for child in children[row.id] if child.case_id == row.case_id]
            below = broken_marks("".join(child.outcomes + child.below for child in own))
            faults = [child.blame for child in own if child.blame != "suppressed"]
            faults += [report.attribution] * _has_finding(report)
            otherwise = own_blame(report, suppressed_below=bool(own))
            blame = min(faults, key=GRAVEST_FIRST.index, default=otherwise)
            if (below, blame) != (row.below, row.blame):
                its = update(tables.runs).where(_runs.id == row.id)
                connection.execute(its.values(below=below, blame=blame))
                above.add(row.parent_id)
    return above - {None}


def _has_finding(report: RunReport) -> bool:
    return any(verdict.final and verdict.is_finding for verdict in report.verdicts)
