"""What a scan asks of the store."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from sqlalchemy import select

from checkrein.collector.runs.correlation import part_id
from checkrein.collector.store import Store, tables
from checkrein.collector.store.packing import unpack_reports
from checkrein.semconv.results import RunReport

_runs = tables.runs.c


def with_parts(store: Store, case_ids: Collection[str]) -> list[str]:
    """These cases, and those that hold their earlier runs."""
    cases = tables.cases.c
    ranges = (cases.id.between(part_id(one, ""), part_id(one, "g")) for one in case_ids)
    found = (row.id for its in ranges for row in store.rows(select(cases.id).where(its)))
    return [*case_ids, *found]


def origins(store: Store, case_id: str) -> set[str]:
    query = select(_runs.origin).where(_runs.case_id == case_id).distinct()
    return {row.origin for row in store.rows(query)}


def reports_of(store: Store, case_id: str) -> Iterator[RunReport]:
    rows = store.rows(select(_runs.report).where(_runs.case_id.in_(with_parts(store, [case_id]))))
    return unpack_reports(row.report for row in rows)
