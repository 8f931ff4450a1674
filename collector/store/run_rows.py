"""A run's row: its report, and beside it the columns that queries need."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from checkrein.collector.evaluation.lifecycle import is_undecided
from checkrein.collector.store.blame import own_blame
from checkrein.collector.store.marks import resource_marks
from checkrein.collector.store.outcomes import pack_outcomes
from checkrein.collector.store.packing import pack_report
from checkrein.collector.store.tables import WASTE_COLUMNS
from checkrein.semconv import ids
from checkrein.semconv.results import RunReport

_LABEL_LENGTH = 120
_LABEL_BYTES = 240
LATEST_NS = 2**63 - 1


def label(text: str | None) -> str | None:
    """The text as a column takes it. PostgreSQL takes no NUL, and no long entry in an index."""
    cut = text and text[:_LABEL_LENGTH].replace("\0", "\ufffd")
    if not cut or cut.isascii():
        return cut
    return cut.encode(errors="replace")[:_LABEL_BYTES].decode(errors="ignore")


def labelled(resource: Mapping[str, str]) -> dict[str | None, str | None]:
    return {label(name): label(value) for name, value in resource.items()}


def session_mark(session_id: str) -> str:
    """A digest, since an id may be longer than a label."""
    return ids.digest(8, session_id)


def _waste_columns(report: RunReport) -> dict[str, float | None]:
    if report.tree_waste is None or report.tree_cost_usd is None:
        return dict.fromkeys(WASTE_COLUMNS.values())
    costs = {one.cause: one.cost_usd for one in report.tree_waste}
    return {name: costs.get(cause) or 0.0 for cause, name in WASTE_COLUMNS.items()}


def row_of(report: RunReport, case_id: str) -> dict[str, Any]:
    found = [v for v in report.verdicts if v.final and v.is_finding]
    ends = [v.suppressed_until_ns or LATEST_NS for v in report.verdicts if v.suppressed]
    decided = not is_undecided(report)
    resource = labelled(report.resource)
    return {
        "id": report.id,
        "case_id": case_id,
        "session": session_mark(report.session_id),
        "started_ns": report.started_ns,
        "ended_ns": min(report.ended_ns or report.started_ns, LATEST_NS) if decided else None,
        "invocation": label(report.invocation),
        "status": report.status,
        "failure": report.failure and report.failure.cause,
        "last_check_failed": report.last_check_failed,
        "harness": label(report.harness.name),
        "version": label(report.harness.version),
        "model": label(report.model),
        "provider": label(report.provider),
        "origin": report.origin,
        "is_root": report.parent_id is None,
        "valid": report.valid_completion,
        "attribution": report.attribution if decided else None,
        "parent_id": label(report.parent_id),
        "below": "",
        "blame": own_blame(report),
        "outcomes": pack_outcomes(report.verdicts),
        "found_ns": min(max(v.time_ns for v in found), LATEST_NS) if found else None,
        "gravest": max((verdict.rank for verdict in found), default=None),
        "suppressed_until_ns": min(*ends, LATEST_NS) if ends else None,
        "task": label(report.task),
        "score": report.score,
        **structs.asdict(report.tree_usage),
        "cost_usd": report.tree_cost_usd,
        "avoidable_usd": report.avoidable_usd,
        **_waste_columns(report),
        "resource": resource,
        "resource_marks": resource_marks(resource),
        "report": pack_report(report),
    }
