"""The latest report of each run that another machine judged, as that machine sent it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from sqlalchemy import Select, select

from checkrein.collector.store import tables
from checkrein.collector.store.database import GROUP, NAMED_RUNS, Store
from checkrein.collector.store.packing import DAMAGED, unpack_reported, unpack_reports
from checkrein.collector.store.run_rows import session_mark
from checkrein.semconv.reported import Reported
from checkrein.semconv.results import RunReport

_sent, _cases, _runs = tables.reported.c, tables.cases.c, tables.runs.c
_BY_KEY = select(_sent.key, _sent.record).where(_sent.key.in_(GROUP))
_OF_CASES = select(_sent.case_id, _sent.record).where(_sent.case_id.in_(GROUP))
_OF_SESSIONS = select(_sent.key, _sent.record).where(
    _sent.case_id.in_(select(_runs.case_id).where(_runs.session.in_(GROUP)))
)
_CASES = select(_cases.id, _cases.received_ns, _cases.revision).where(_cases.id.in_(GROUP))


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
    for name, packed in store.rows_for(query, names):
        with suppress(*DAMAGED):
            yield name, unpack_reported(packed)


def receipts(store: Store, case_ids: Collection[str]) -> dict[str, tuple[int, int]]:
    """Each case's time of receipt, and its revision."""
    return {row.id: (row.received_ns, row.revision) for row in store.rows_for(_CASES, case_ids)}


def stored_runs(store: Store, run_ids: Collection[str]) -> dict[str, tuple[str, RunReport]]:
    """Each with its case."""
    rows = store.rows_for(NAMED_RUNS, run_ids)
    return {one.id: (row.case_id, one) for row in rows for one in unpack_reports([row.report])}
