"""Reports a transcript in an unknown format as a loss, and never as an empty session."""

from __future__ import annotations

from checkrein.semconv.events import Loss
from checkrein.shims.translation.translator import Row

MISSING_ROW = "a row that another follows is missing, or of a shape that is not read"


def unknown_format(header: Row, newest: int) -> Loss | None:
    """A loss, if the header names an unknown format. Early formats may name no version."""
    if (version := header.body.get("version", 0)) in range(newest + 1):
        return None
    reason = f"format {str(version)[:20]} is not read: the newest that is known is {newest}"
    return Loss(id=header.record, time_ns=0, source="transcript", reason=reason)
