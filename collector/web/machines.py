"""The machines that send here, for the API and the page."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import Any

from aiohttp import web
from pydantic import Field
from sqlalchemy import ColumnElement, Row, select

from checkrein.collector.base.versions import version_key
from checkrein.collector.store import Store, machines, tables
from checkrein.collector.store.machines import STATES, State
from checkrein.collector.store.run_rows import label
from checkrein.collector.store.selection import Input, Pair, any_of, attribute
from checkrein.collector.web.handling import query_of
from checkrein.collector.web.resources import Cursor, Page
from checkrein.semconv import attributes
from checkrein.semconv.heartbeat import Heartbeat

_machines = tables.machines.c
_SHOWN_APART = (attributes.HOST_NAME, attributes.SERVICE_NAME, attributes.WIRE_VERSION)


class MachineQuery(Input):
    state: list[State] = any_of("In any of these states.")
    silent: bool | None = Field(None, description="Whether nothing has come for 4 days.")
    release: list[str] = any_of("With any of these versions of Checkrein.")
    where: list[Pair] = any_of("Resource attributes, each as NAME=VALUE.")
    limit: int = Field(100, ge=1, le=1000, description="How many machines a page holds.")
    cursor: Cursor = None


class Machine(Heartbeat):
    """A machine, as of its latest heartbeat."""

    id: str = Field(description="Its runs have it as `checkrein.machine.id`.")
    host: str
    state: State = Field(description="Without a fault, `working` if it recorded in the last hour.")
    cause: str | None = Field(description="What is broken, in words. See `faults`.")
    silent: bool = Field(description="Nothing has come for 4 days, so the rest may be outdated.")
    heard_ns: int
    active_ns: int | None = Field(description="When it last recorded, by the collector's clock.")
    attributes: dict[str, str]


class Machines(Page[Machine]):
    states: dict[State, int] = Field(description="How many machines match `where`, by state.")
    silent: int = Field(description="How many of those are silent.")
    versions: dict[str, int] = Field(description="How many have each version, the newest first.")


def list_machines(store: Store, query: MachineQuery) -> Machines:
    now_ns, start = time.time_ns(), int(query.cursor or 0)
    state, silent = machines.state_at(now_ns), machines.is_silent_at(now_ns)
    seen = [*machines.having(store.held_to), *_with_attributes(query.where)]
    chosen: list[ColumnElement[bool]] = [state.in_(query.state)] if query.state else []
    chosen += [_machines.version.in_(list(map(label, query.release)))] if query.release else []
    chosen += [] if query.silent is None else [silent if query.silent else ~silent]
    is_active = machines.is_active_at(now_ns)
    rows = store.rows(
        select(tables.machines, state.label("state"), silent.label("silent"))
        .where(*seen, *chosen)
        .order_by(_machines.broken.desc(), is_active.desc(), _machines.host, _machines.key)
        .offset(start)
        .limit(query.limit + 1)
    )
    versions = machines.counts_by(store, _machines.version, *seen)
    return Machines(
        items=list(map(_machine, rows[: query.limit])),
        next_cursor=str(start + query.limit) if rows[query.limit :] else None,
        states=dict.fromkeys(STATES, 0) | machines.counts_by(store, state, *seen),
        silent=machines.counts_by(store, silent, *seen).get(True, 0),
        versions={name: versions[name] for name in sorted(versions, key=version_key, reverse=True)},
    )


def machines_page(store: Store, request: web.Request) -> tuple[str, dict[str, Any]]:
    query = query_of(request, MachineQuery)
    return "machines.html", {"fleet": list_machines(store, query), "is_first": not query.cursor}


def _with_attributes(pairs: list[str]) -> list[ColumnElement[bool]]:
    wanted = defaultdict(list)
    for name, _, value in (pair.partition("=") for pair in pairs):
        wanted[name].append(label(value))
    return [attribute(name, _machines.resource).in_(values) for name, values in wanted.items()]


def _machine(row: Row[*tuple[Any, ...]]) -> Machine:
    heartbeat = Heartbeat.model_validate_json(row.heartbeat)
    causes = (f"{one.harness}: " * bool(one.harness) + one.detail for one in heartbeat.faults)
    return Machine(
        **vars(heartbeat),
        id=row.resource.get(attributes.MACHINE_ID, ""),
        host=row.host,
        state=row.state,
        cause="; ".join(causes) or None,
        silent=row.silent,
        heard_ns=row.heard_ns,
        active_ns=row.active_ns or None,
        attributes={k: v for k, v in row.resource.items() if k not in _SHOWN_APART},
    )
