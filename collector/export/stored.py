"""The stored runs that `checkrein export` writes, read a few at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import select

from checkrein.collector.export.atif import Atif, Json
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.collector.store import Store, tables
from checkrein.collector.store.selection import Selection

_runs = tables.runs.c
_CASES_IN_MEMORY = 8


class Chosen(NamedTuple):
    run_id: str
    case_id: str


def matching(store: Store, selection: Selection, *, roots: bool) -> list[Chosen]:
    """The selected runs, oldest first."""
    query = select(_runs.id, _runs.case_id).where(*selection.conditions(), *[_runs.is_root] * roots)
    return [Chosen(*row) for row in store.rows(query.order_by(_runs.started_ns, _runs.id))]


def trajectories(store: Store, chosen: Sequence[Chosen], *, content: bool) -> Iterator[Json]:
    @lru_cache(_CASES_IN_MEMORY)
    def load(case_id: str) -> tuple[dict[str, Run], Atif]:
        case = store.case(case_id)
        runs = {run.id: run for run in assemble(EventSet(case.records)).runs}
        return runs, Atif({report.id: report for report in case.reports}, content)

    for run_id, case_id in chosen:
        runs, atif = load(case_id)
        if run_id in runs and run_id in atif.reports:  # a server may have dropped it meanwhile
            yield atif.trajectory(runs[run_id])
