"""What the pages show of incidents: each as the alerter last saw it, and a list of its runs.

Neither holds any of an agent's text. A run's entry goes with the run.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import json
from sqlalchemy import Select, bindparam, delete, exists, func, select

from checkrein.collector.store import tables
from checkrein.collector.store.database import Store
from checkrein.collector.store.writer import Writer, in_groups
from checkrein.exporters.alerts.notification import Incident
from checkrein.semconv.attributes import HOST_NAME

REVISION = "incidents"  # a cursor, which changes with them
_OF_THE_EXAMPLE = {"run_id", "evidence", "where_to_look"}
_incidents, _entries, _runs = tables.incidents.c, tables.incident_runs.c, tables.runs.c
# An open incident's runs are those that count now. A resolved one's are all that ever did.
_IS_SHOWN = (_entries.list == _incidents.list) & (
    _entries.counts | _incidents.resolved_ns.is_not(None)
)
_IS_SEEN = exists().where(_runs.id == _entries.run_id).correlate(tables.incident_runs)
_HAS_A_SEEN_RUN = select(_entries.run_id).where(_IS_SHOWN, _IS_SEEN).exists()
_ITS = (_incidents.id == bindparam("id")) & _IS_SHOWN
_LATEST = (
    select(_entries.run_id)
    .where(_ITS)
    .order_by(_entries.started_ns.desc())
    .limit(bindparam("limit"))
)
_PLACES = select(_entries.place, func.count()).where(_ITS).group_by(_entries.place)


class Place(NamedTuple):
    """Where some of an incident's runs are from."""

    harness: str
    version: str | None
    machine: str | None
    attributes: dict[str, str]


def pack(incident: Incident) -> str:
    return incident.model_copy(update={"url": ""}).model_dump_json(exclude=_OF_THE_EXAMPLE)


def put(writer: Writer, incidents: Iterable[tuple[Incident, str]], now_ns: int) -> None:
    """Stores incidents, each with the name of its list of runs."""
    rows = [
        {
            "id": incident.id,
            "resolved_ns": now_ns if incident.resolved_at else None,
            "list": name,
            "body": pack(incident),
        }
        for incident, name in incidents
    ]
    writer.put_rows(tables.incidents, rows)
    writer.move_cursor(REVISION, now_ns)


def put_runs(writer: Writer, name: str, runs: Mapping[str, bool], chosen: Collection[str]) -> None:
    """Enters the runs in a list, each with whether it counts. `chosen` attributes are kept."""
    columns = select(*_runs["id", "started_ns", "harness", "version", "resource"])
    for group in in_groups(runs):
        rows = [
            {
                "run_id": run.id,
                "list": name,
                "counts": runs[run.id],
                "started_ns": run.started_ns,
                "place": json.encode(_place(run, chosen)).decode(),
            }
            for run in writer.connection.execute(columns.where(_runs.id.in_(group)))
        ]
        writer.put_rows(tables.incident_runs, rows)


def _place(run: Any, chosen: Collection[str]) -> Place:
    attributes = {name: run.resource[name] for name in sorted(chosen) if run.resource.get(name)}
    return Place(run.harness, run.version, run.resource.get(HOST_NAME), attributes)


def counting(store: Store, name: str) -> set[str]:
    found = store.rows(select(_entries.run_id).where(_entries.list == name, _entries.counts))
    return {row.run_id for row in found}


def drop_old(writer: Writer, before_ns: int) -> None:
    writer.connection.execute(delete(tables.incidents).where(_incidents.resolved_ns < before_ns))


def firing(store: Store) -> list[Incident]:
    """The firing incidents. Through a view, only those in which one of its runs counts."""
    query = select(_incidents.body).where(_incidents.resolved_ns.is_(None))
    return _read(store, query.where(_HAS_A_SEEN_RUN) if store.held_to else query)


def resolved(store: Store, limit: int) -> list[Incident]:
    """The latest first."""
    query = select(_incidents.body).where(_incidents.resolved_ns.is_not(None))
    query = query.order_by(_incidents.resolved_ns.desc(), _incidents.id).limit(limit)
    return _read(store, query.where(_HAS_A_SEEN_RUN) if store.held_to else query)


def find(store: Store, incident_id: str) -> Incident | None:
    query = select(_incidents.body).where(_incidents.id == incident_id)
    return next(iter(_read(store, query)), None) if incident_id.isalnum() else None


def run_ids(incident_id: str) -> Select[Any]:
    return select(_entries.run_id).where(_incidents.id == incident_id, _IS_SHOWN)


def latest_runs(store: Store, incident_id: str, limit: int) -> list[str]:
    query = _LATEST.where(_IS_SEEN) if store.held_to else _LATEST
    return [row.run_id for row in store.rows(query, id=incident_id, limit=limit)]


def places(store: Store, incident_id: str) -> list[tuple[Place, int]]:
    """Each with its number of runs."""
    rows = store.rows(_PLACES.where(_IS_SEEN) if store.held_to else _PLACES, id=incident_id)
    return [(json.decode(place, type=Place), runs) for place, runs in rows]


def _read(store: Store, query: Select[Any]) -> list[Incident]:
    return [Incident.model_validate_json(row.body) for row in store.rows(query)]
