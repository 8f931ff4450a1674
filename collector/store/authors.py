"""Whose a stored run is."""

from __future__ import annotations

from collections.abc import Collection

from sqlalchemy import bindparam, select

from checkrein.collector.runs.authors import Author
from checkrein.collector.store import tables
from checkrein.collector.store.database import NAMED_RUNS, Store
from checkrein.collector.store.packing import unpack_authors, unpack_reports

_authors = tables.authors.c
_OF_A_CASE = select(_authors.body).where(_authors.case_id == bindparam("case_id"))


def holders_of(store: Store, run_ids: Collection[str]) -> dict[str, tuple[str, Collection[Author]]]:
    """The case of each that is stored, and that case's authors."""
    found: dict[str, tuple[str, Collection[Author]]] = {}
    for run_id, case_id, packed in store.rows_for(NAMED_RUNS, run_ids):
        stored = unpack_authors(row.body for row in store.rows(_OF_A_CASE, case_id=case_id))
        named = [Author.of(report.resource) for report in unpack_reports([packed])]
        found[run_id] = case_id, [one for one in stored if one.machine] or named
    return found
