"""Finds all that the store has of the sessions of some runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select

from checkrein.collector.runs.correlation import PART, session_key, trace_key, unscoped
from checkrein.collector.runs.deleted import Owned, Scope
from checkrein.collector.store import Store, tables
from checkrein.collector.store.database import GROUP
from checkrein.collector.store.packing import unpack_authors, unpack_reports
from checkrein.semconv.redaction.reports import without_content
from checkrein.semconv.results import RunReport

_runs, _cases = tables.runs.c, tables.cases.c
_CASES = select(_runs.case_id).where(_runs.id.in_(GROUP))
_KEYS = select(tables.case_keys).where(tables.case_keys.c.case_id.in_(GROUP))
_AUTHORS = select(tables.authors).where(tables.authors.c.case_id.in_(GROUP))
_WHOSE = select(*_runs["case_id", "session", "resource"])
_RUNS = _WHOSE.add_columns(_runs.id, _runs.report).where(_runs.case_id.in_(GROUP))
_IN_SESSIONS = _WHOSE.where(_runs.session.in_(GROUP))


@dataclass
class FoundCase:
    """What the store has of one case and its earlier parts."""

    keys: set[str] = field(default_factory=set)
    reports: list[RunReport] = field(default_factory=list)
    scopes: set[Scope] = field(default_factory=set)  # of those who sent it, as far as is known
    has_namesake: bool = False  # a session that stays, under the same token

    def tombstones(self) -> Iterator[str]:
        keys = set(map(unscoped, self.keys))
        for report in self.reports:
            keys |= {session_key(one.session_id) for one in (report, without_content(report))}
            keys.update([trace_key(report.trace_id)] if report.trace_id else [])
        machines = [scope for scope in self.scopes if scope.machine and not self.has_namesake]
        for scope in machines or self.scopes or [Scope.of({})]:
            for key in keys:
                yield from scope.to_bury(key, has_namesake=self.has_namesake)


@dataclass
class Found:
    case_ids: set[str] = field(default_factory=set)
    run_ids: set[str] = field(default_factory=set)  # with any whose report is damaged
    cases: dict[str, FoundCase] = field(default_factory=lambda: defaultdict(FoundCase))


class _Namesake(NamedTuple):
    case_id: str
    other: str
    is_same_machine: bool


def session_of(report: RunReport) -> Owned:
    """The run's session, with its sender. A run that names none has its trace's id for one."""
    key_of = trace_key if report.session_id == report.trace_id else session_key
    return Owned(Scope.of(report.resource), key_of(report.session_id))


def find(store: Store, run_ids: Collection[str]) -> Found:
    found, keys = Found(), set[str]()
    sessions: dict[str, set[tuple[Scope, str]]] = defaultdict(set)  # by mark, each with its case
    parts = [row.id for row in store.rows(select(_cases.id).where(_cases.id.contains(PART)))]
    new = {row.case_id for row in store.rows_for(_CASES, run_ids)}
    while new:
        found.case_ids |= new
        for row in store.rows_for(_KEYS, new):
            found.cases[_whole(row.case_id)].keys.add(row.key)
            keys.add(row.key)
        for row in store.rows_for(_AUTHORS, new):
            authors = unpack_authors([row.body])
            found.cases[_whole(row.case_id)].scopes.update(map(Scope.of_author, authors))
        for run in store.rows_for(_RUNS, new):
            case, scope = found.cases[_whole(run.case_id)], Scope.of(run.resource)
            case.reports += unpack_reports([run.report])
            case.scopes.update([scope] if run.resource else [])
            found.run_ids.add(run.id)
            sessions[run.session].add((scope, _whole(run.case_id)))
        # An earlier part's id begins with a key of its session.
        wholes = set(map(_whole, new)) | keys
        new = {part for part in parts if _whole(part) in wholes}
        new.update(store.cases_of(wholes - keys).values())
        # A machine may have sent one session both as records and as verdicts.
        new |= {one.other for one in _namesakes(store, sessions, found) if one.is_same_machine}
        new -= found.case_ids
    for one in _namesakes(store, sessions, found):
        found.cases[one.case_id].has_namesake = True
    return found


def _namesakes(
    store: Store, sessions: dict[str, set[tuple[Scope, str]]], found: Found
) -> Iterator[_Namesake]:
    """The runs of other cases that name one of these sessions, under the same token."""
    for run in store.rows_for(_IN_SESSIONS, sessions):
        other = Scope.of(run.resource)
        for scope, case_id in sessions[run.session] if run.case_id not in found.case_ids else ():
            if scope.token == other.token:
                yield _Namesake(
                    case_id, run.case_id, bool(scope.machine) and scope.machine == other.machine
                )


def _whole(case_id: str) -> str:
    return case_id.partition(PART)[0]
