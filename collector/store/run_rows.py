"""A run's row: its report, and beside it the columns that queries need."""

from __future__ import annotations

from typing import Any

from checkrein.collector.store.outcomes import pack_outcomes
from checkrein.collector.store.packing import pack_report
from checkrein.semconv.results import RunReport

_LABEL_LENGTH = 120
LATEST_NS = 2**63 - 1


def label(text: str | None) -> str | None:
    """PostgreSQL takes no NUL, and no long entry in an index."""
    return text and text[:_LABEL_LENGTH].replace("\0", "\ufffd")


def row_of(report: RunReport, case_id: str) -> dict[str, Any]:
    found = [v.time_ns for v in report.verdicts if v.final and v.is_finding]
    decided = report.status != "running" and all(verdict.final for verdict in report.verdicts)
    return {
        "id": report.id,
        "case_id": case_id,
        "started_ns": report.started_ns,
        "invocation": report.invocation,
        "status": report.status,
        "harness": label(report.harness.name),
        "version": label(report.harness.version),
        "model": label(report.model),
        "provider": label(report.provider),
        "origin": report.origin,
        "is_root": report.parent_id is None,
        "valid": report.valid_completion,
        "attribution": report.attribution if decided else None,
        "outcomes": pack_outcomes(report.verdicts),
        "found_ns": min(max(found), LATEST_NS) if found else None,
        "task": label(report.task),
        "score": report.score,
        **vars(report.tree_usage),
        "resource": {label(name): label(value) for name, value in report.resource.items()},
        "report": pack_report(report),
    }
