"""Brings stored runs into line with the suppressions, a slice at a time.

It is the processor's work, so that nothing else changes a run that a processor may have in memory.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, select, tuple_

from checkrein.collector.evaluation.lifecycle import VerdictState
from checkrein.collector.store import Store, suppressions, tables
from checkrein.collector.store.outcomes import mark
from checkrein.collector.store.packing import unpack_reports
from checkrein.collector.store.suppressions import Sweep

RUNS_AT_ONCE = 200
_runs, _cases = tables.runs.c, tables.cases.c
_RUNS = select(_runs.started_ns, _runs.id, _runs.report, _runs.case_id)
_RUNS = _RUNS.add_columns(*_cases["received_ns", "due_ns", "judged", "revision"])
_RUNS = _RUNS.where(_cases.id == _runs.case_id)


@dataclass(frozen=True)
class Slice:
    sessions: list[VerdictState]  # each with only the reports to be looked at
    progress: dict[str, str | None]  # the sweep's state after it


def next_slice(store: Store, now_ns: int) -> Slice | None:
    """The next runs to revise: first a new sweep's, whose request waits, then what has expired."""
    sweeps = suppressions.sweeps(store)
    key = min(sweeps, key=lambda key: (sweeps[key].has_begun, key), default=None)
    if key is None or sweeps[key].has_begun:
        expired = _RUNS.where(_runs.suppressed_until_ns <= now_ns).limit(RUNS_AT_ONCE)
        if rows := store.rows(expired):
            return Slice(_sessions(rows), {})
    if key is None:
        return None
    rows, rest = store.rows(_next_runs(sweeps[key])), None
    if len(rows) == RUNS_AT_ONCE:
        rest = sweeps[key].model_copy(update={"before": (rows[-1].started_ns, rows[-1].id)})
    return Slice(_sessions(rows), {key: rest.model_dump_json() if rest else None})


def _next_runs(sweep: Sweep) -> Select[*tuple[Any, ...]]:
    left = _RUNS.where(tuple_(_runs.started_ns, _runs.id) < sweep.before, _concerned(sweep))
    return left.order_by(_runs.started_ns.desc(), _runs.id.desc()).limit(RUNS_AT_ONCE)


def _concerned(sweep: Sweep) -> ColumnElement[bool]:
    if sweep.session_of:  # a fault of the harness may explain the agent's in another run
        its = tables.runs.alias().c
        return _runs.case_id.in_(select(its.case_id).where(its.id == sweep.session_of))
    if sweep.obligation is None:
        return _runs.suppressed_until_ns.is_not(None)
    is_a_pattern = any(sign in sweep.obligation for sign in "*?[")
    broken = _runs.outcomes.contains("!" if is_a_pattern else mark(sweep.obligation, "broken"))
    return broken | _runs.attribution.is_(None)  # provisional findings have no mark


def _sessions(rows: list[Any]) -> list[VerdictState]:
    found: dict[str, VerdictState] = {}
    for _, _, packed, case_id, *state in rows:
        session = found.setdefault(case_id, VerdictState(case_id, {}, *state))
        session.reports |= {report.id: report for report in unpack_reports([packed])}
    return list(found.values())
