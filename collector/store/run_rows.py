"""A run's row: its report, and beside it the columns that queries need."""

from __future__ import annotations

from typing import Any

from checkrein.collector.store.packing import pack_report
from checkrein.semconv.results import RunReport


def row_of(report: RunReport, case_id: str) -> dict[str, Any]:
    return {
        "id": report.id,
        "case_id": case_id,
        "started_ns": report.started_ns,
        "invocation": report.invocation,
        "status": report.status,
        "report": pack_report(report),
    }
