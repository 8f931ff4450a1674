"""Several records of one event become one, whatever order they came in."""

from __future__ import annotations

from collections.abc import Iterable

from checkrein.semconv.events import BaseEvent, E
from checkrein.semconv.model import given

_GROUPS = ("observed", "usage")


def merge(records: Iterable[E]) -> E:
    """A later record's fields win. The event began when its earliest record says so."""
    merged, *rest = _in_order(list(records))
    for record in rest:
        update = given(record)
        update["time_ns"] = min(merged.time_ns, record.time_ns)
        for group in _GROUPS:
            if group in update and (before := getattr(merged, group, None)) is not None:
                update[group] = before.model_copy(update=given(update[group]))
        merged = merged.model_copy(update=update)
    return merged


def _in_order(records: list[E]) -> list[E]:
    if len(set(map(_rank, records))) < len(records):
        records = sorted(records, key=repr)  # any rule for a tie will do, but not their arrival
    return sorted(records, key=_rank)


def _rank(record: BaseEvent) -> tuple[int, int, int]:
    return record.sequence or 0, record.end_ns or 0, record.time_ns
