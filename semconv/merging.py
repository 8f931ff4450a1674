"""Several records of one event become one, whatever order they came in."""

from __future__ import annotations

from collections.abc import Iterable

from checkrein.semconv.events import E
from checkrein.semconv.model import given

_GROUPS = ("observed", "usage")


def merge(records: Iterable[E]) -> E:
    """A later record's fields win. The event began when its earliest record says so."""
    first, *rest = ordered = _in_order(list(records))
    if not rest:
        return first
    fields = given(first)
    for record in rest:
        update = given(record)
        for group in _GROUPS:
            if group in fields and group in update:
                update[group] = fields[group].model_copy(update=given(update[group]))
        fields |= update
    fields["time_ns"] = min(record.time_ns for record in ordered)
    return first.model_copy(update=fields)


def _in_order(records: list[E]) -> list[E]:
    ranks = [(r.sequence or 0, r.end_ns or 0, r.time_ns) for r in records]
    if len(set(ranks)) < len(ranks):  # any rule for a tie will do, if arrival has no part in it
        records = sorted(records, key=repr)
    return sorted(records, key=lambda r: (r.sequence or 0, r.end_ns or 0, r.time_ns))
