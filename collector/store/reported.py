"""The latest report of each run that another machine judged, as that machine sent it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import BindParameter, Select, bindparam, select

from checkrein.collector.store import tables
from checkrein.collector.store.database import Store
from checkrein.collector.store.packing import DAMAGED, unpack_reported, unpack_reports
from checkrein.collector.store.run_rows import session_mark
from checkrein.collector.store.writer import in_groups
from checkrein.semconv.reported import Reported
from checkrein.semconv.results import RunReport

_sent, _cases, _runs = tables.reported.c, tables.cases.c, tables.runs.c
_GROUP: BindParameter[list[str]] = bindparam("group")
_BY_KEY = select(_sent.key, _sent.record).where(_sent.key.in_(_GROUP))
_OF_CASES = select(_sent.case_id, _sent.record).where(_sent.case_id.in_(_GROUP))
_OF_SESSIONS = select(_sent.key, _sent.record).where(
    _sent.case_id.in_(select(_runs.case_id).where(_runs.session.in_(_GROUP)))
)
_CASES = select(_cases.id, _cases.received_ns, _cases.revision).where(_cases.id.in_(_GROUP))
_RUNS = select(_runs.case_id, _runs.report).where(_runs.id.in_(_GROUP))


def by_key(store: Store, keys: Collection[str]) -> dict[str, Reported]:
    return dict(_records(store, _BY_KEY, keys))


def of_cases(store: Store, case_ids: Collection[str]) -> Iterator[tuple[str, Reported]]:
    return _records(store, _OF_CASES, case_ids)


def of_sessions(store: Store, session_ids: Collection[str]) -> list[Reported]:
    """The reported runs of these sessions, whoever sent them."""
    marks = [session_mark(one) for one in session_ids]
    return [one for _, one in _records(store, _OF_SESSIONS, marks)]


def _records(
    store: Store, query: Select[Any], names: Collection[Any]
) -> Iterator[tuple[str, Reported]]:
    """The stored records, without any that is damaged."""
    for group in in_groups(names):
        for name, packed in store.rows(query, group=group):
            try:
                yield name, unpack_reported(packed)
            except DAMAGED:
                continue


def receipts(store: Store, case_ids: Collection[str]) -> dict[str, tuple[int, int]]:
    """Each case's time of receipt, and its revision."""
    rows = (row for group in in_groups(case_ids) for row in store.rows(_CASES, group=group))
    return {row.id: (row.received_ns, row.revision) for row in rows}


def stored_runs(store: Store, run_ids: Collection[str]) -> dict[str, tuple[str, RunReport]]:
    """Each with its case."""
    rows = (row for group in in_groups(run_ids) for row in store.rows(_RUNS, group=group))
    return {one.id: (row.case_id, one) for row in rows for one in unpack_reports([row.report])}
