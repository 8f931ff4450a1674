"""The latest heartbeat of each machine, and the state that follows from it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any, Literal, TypeAlias, get_args

from sqlalchemy import ColumnElement, Connection, case, delete, func, select

from checkrein.collector.store import tables
from checkrein.collector.store.database import Store
from checkrein.collector.store.run_rows import label
from checkrein.collector.store.writer import Writer
from checkrein.semconv import attributes
from checkrein.semconv.heartbeat import Heard

State: TypeAlias = Literal["broken", "working", "idle"]
STATES: tuple[State, ...] = get_args(State)
WORKING_NS = 3600 * 10**9
SILENT_NS = 4 * 24 * 3600 * 10**9  # more than a long weekend
MOST_KEPT = 50_000
_machines = tables.machines.c


def put_heartbeats(connection: Connection, heard: Iterable[Heard]) -> None:
    """The one received last stays, in whatever order a cluster's workers come to them."""
    in_order = sorted(heard, key=lambda one: one.received_ns)
    if rows := {row["key"]: row for row in map(_row_of, in_order)}:
        from sqlalchemy.dialects import postgresql, sqlite  # slow to load, and seldom needed

        is_local = connection.engine.name == "sqlite"
        new = (sqlite.insert if is_local else postgresql.insert)(tables.machines)
        later = new.on_conflict_do_update(
            index_elements=[_machines.key],
            set_={name: new.excluded[name] for name in _machines.keys() if name != "key"},  # noqa: SIM118
            where=_machines.heard_ns <= new.excluded.heard_ns,
        )
        connection.execute(later, [rows[key] for key in sorted(rows)])  # or workers could deadlock


def drop_old(writer: Writer, before_ns: int) -> None:
    connection = writer.connection
    newest_first = select(_machines.heard_ns).order_by(_machines.heard_ns.desc())
    first_too_many = connection.scalar(newest_first.offset(MOST_KEPT).limit(1)) or 0
    old = _machines.heard_ns <= max(before_ns, first_too_many)
    connection.execute(delete(tables.machines).where(old))


def state_at(now_ns: int) -> ColumnElement[str]:
    """A machine's state in SQL. Only its own word makes it broken: silence may be a holiday."""
    return case((_machines.broken, "broken"), (is_active_at(now_ns), "working"), else_="idle")


def is_active_at(now_ns: int) -> ColumnElement[bool]:
    return _machines.active_ns > now_ns - WORKING_NS


def is_silent_at(now_ns: int) -> ColumnElement[bool]:
    return _machines.heard_ns < now_ns - SILENT_NS


def having(pinned: Mapping[str, str]) -> list[ColumnElement[bool]]:
    return [_machines.resource[name].as_string() == value for name, value in pinned.items()]


def counts_by(
    store: Store, figure: ColumnElement[Any], *where: ColumnElement[bool]
) -> dict[Any, int]:
    each = select(figure.label("figure")).where(*where).subquery()
    counted = select(each, func.count().label("machines")).group_by(each.c.figure)
    return {row.figure: row.machines for row in store.rows(counted)}


def _row_of(heard: Heard) -> dict[str, Any]:
    given, heartbeat = heard.resource, heard.heartbeat
    # Under another token it is another machine, so that no sender speaks for someone else's.
    sender = json.dumps([given.get(attributes.TOKEN_NAME), given[attributes.MACHINE_ID]])
    resource = {label(name): label(str(value)) for name, value in given.items()}
    recorded_ns = max((one.recorded_ns or 0 for one in heartbeat.harnesses), default=0)
    # As an age, which a wrong clock on the machine does not change.
    active_ns = heard.received_ns - max(0, heard.sent_ns - recorded_ns) if recorded_ns else 0
    return {
        "key": blake2b(sender.encode(), digest_size=16).hexdigest(),
        "heard_ns": heard.received_ns,
        "active_ns": max(0, active_ns),
        "broken": bool(heartbeat.faults),
        "host": resource.get(attributes.HOST_NAME) or "",
        "version": label(heartbeat.version),
        "resource": resource,
        "heartbeat": heartbeat.model_dump_json(),
    }
