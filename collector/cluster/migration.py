"""Copies one machine's store into a cluster's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, select, true
from sqlalchemy.dialects.postgresql import insert

from checkrein.collector.alerts.alerter import Alerter
from checkrein.collector.cluster.optimistic import new_revision
from checkrein.collector.cluster.postgres import Lock, among, lock
from checkrein.collector.store import Store, suppressions, tables
from checkrein.collector.store.writer import in_groups

_CASES_AT_ONCE = 50


@dataclass
class Copied:
    runs: int = 0
    skipped: int = 0  # cases of which the cluster has a session or a trace already


def copy_store(source: Store, target: Store) -> Copied:
    """Copies each case whole or not at all, so that it can be run again after a failure.

    The feed stays behind, so that no history is exported or alerted twice.
    """
    copied = Copied()
    if not target.case_ids():  # the cluster takes this collector's place, and so its incidents
        with source.engine.begin() as old, target.writing() as writer:
            for table in (tables.incidents, tables.incident_runs):
                _write(writer.connection, table, _read(old, table, true()))
            writer.put_states(Alerter.name, source.states(Alerter.name))
            writer.put_states(suppressions.SWEEPS, source.states(suppressions.SWEEPS))
    for group in in_groups(source.case_ids(), _CASES_AT_ONCE):
        with source.engine.begin() as old, target.writing() as writer:
            lock(writer, Lock.STEPS)  # workers wait, so none opens one of these cases meanwhile
            keys = _read(old, tables.case_keys, tables.case_keys.c.case_id.in_(group))
            taken = target.cases_of([row["key"] for row in keys])
            known = {row["case_id"] for row in keys if row["key"] in taken}
            copied.runs += _copy(old, writer.connection, [c for c in group if c not in known])
            copied.skipped += len(known)
    with source.engine.begin() as old, target.writing() as writer:
        suppressions.note_change(writer)
        _write(writer.connection, tables.suppressions, _read(old, tables.suppressions, true()))
    return copied


def _copy(old: Connection, new: Connection, case_ids: list[str]) -> int:
    cases = _read(old, tables.cases, tables.cases.c.id.in_(case_ids))
    keys, evidence, runs = (
        _read(old, table, table.c.case_id.in_(case_ids))
        for table in (tables.case_keys, tables.evidence, tables.runs)
    )
    case_of = {row["key"]: row["case_id"] for row in keys}
    waiting = delete(tables.held).where(among(tables.held.c.key, case_of)).returning(tables.held)
    evidence += [{"case_id": case_of[r.key], "records": r.records} for r in new.execute(waiting)]
    _write(new, tables.cases, [row | {"revision": new_revision()} for row in cases])
    _write(new, tables.case_keys, keys)
    _write(new, tables.evidence, [{n: row[n] for n in ("case_id", "records")} for row in evidence])
    authors = _read(old, tables.authors, tables.authors.c.case_id.in_(case_ids))
    _write(new, tables.authors, [{n: row[n] for n in ("case_id", "body")} for row in authors])
    _write(new, tables.runs, runs)
    sent = _read(old, tables.reported, tables.reported.c.case_id.in_(case_ids))
    _write(new, tables.reported, sent)
    return len(runs)


def _read(old: Connection, table: Table, where: ColumnElement[bool]) -> list[dict[str, Any]]:
    return [row._asdict() for row in old.execute(select(table).where(where))]


def _write(new: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        new.execute(insert(table).on_conflict_do_nothing(), rows)
