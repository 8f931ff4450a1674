"""Several records of one event become one, whatever order they came in."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from checkrein.semconv.events import E, lightened

_GROUPS = ("observed", "usage")


def merge(records: Iterable[E]) -> E:
    """A later record's fields win. The event began when its earliest record says so."""
    first, *rest = ordered = _in_order(list(records))
    if not rest:
        return first
    fields = _set_fields(first)
    for record in rest:
        update = _set_fields(record)
        for group in _GROUPS:
            if group in fields and group in update:
                update[group] = fields[group].model_copy(update=_set_fields(update[group]))
        fields |= update
    fields["time_ns"] = min(record.time_ns for record in ordered)
    return lightened(first.model_copy(update=fields))


def _in_order(records: list[E]) -> list[E]:
    ranks = [(r.sequence or 0, r.end_ns or 0, r.time_ns) for r in records]
    if len(set(ranks)) < len(ranks):  # any rule for a tie will do, if arrival has no part in it
        records = sorted(records, key=repr)
    return sorted(records, key=lambda r: (r.sequence or 0, r.end_ns or 0, r.time_ns))


def _set_fields(model: BaseModel) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if value is not None}
