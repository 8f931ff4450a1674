"""The store as it looks to a reader who is held to some attributes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    TableClause,
    column,
    literal_column,
    select,
    table,
)

from checkrein.collector.store import tables
from checkrein.collector.store.database import Store, StoredCase
from checkrein.collector.store.marks import are_inexact, has, resource_mark
from checkrein.semconv.attributes import SERVICE_NAME, SERVICE_VERSION

_COLUMNS = {SERVICE_NAME: "harness", SERVICE_VERSION: "version"}  # which no run's resource repeats


class View(Store):
    """A store in whose `rows` the table `runs` has only the runs with these attributes.

    Other tables are whole, and so are a case's records.
    """

    def __init__(self, store: Store, attributes: Mapping[str, str]) -> None:
        super().__init__(store.engine)
        self._writer, self.held_to = store._writer, attributes
        # Within a common table expression, SQLite takes its name for a reference to itself.
        whole = table("runs", schema="main" if store.engine.name == "sqlite" else None)
        seen: Select[Any] = select(literal_column("*")).select_from(whole)
        seen = seen.where(*(_has(whole, name, value) for name, value in attributes.items()))
        self._runs = seen.cte("runs").prefix_with("NOT MATERIALIZED")

    def rows(self, query: Select[*tuple[Any, ...]], **values: Any) -> list[Row[*tuple[Any, ...]]]:
        return super().rows(query.add_cte(self._runs), **values)

    def case(self, case_id: str) -> StoredCase:
        case, runs = super().case(case_id), tables.runs.c
        seen = {row.id for row in self.rows(select(runs.id).where(runs.case_id == case_id))}
        return replace(case, reports=[report for report in case.reports if report.id in seen])


def _has(whole: TableClause, name: str, value: str) -> ColumnElement[bool]:
    # It names only what the indexes hold, SQLite's `rowid` included, so that they still serve.
    if name in _COLUMNS:
        return _unbound(_COLUMNS[name]) == value
    key: ColumnElement[Any] = column("rowid" if whole.schema else "id")
    marks = _unbound("resource_marks")
    stored = _unbound("resource")[name].as_string()
    exact = select(key).select_from(whole).where(are_inexact(marks), stored == value)
    marked = has(marks, resource_mark(name, value))
    return (marked & ~are_inexact(marks)) | (are_inexact(marks) & key.in_(exact.correlate(None)))


def _unbound(name: str) -> ColumnElement[Any]:
    return column(name, tables.runs.c[name].type)
