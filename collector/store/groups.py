"""Runs in groups: by columns, by periods, or by resource attributes.

An attribute is grouped by its marks, which the narrow indexes hold. Only then are the few values
looked up, since reading every run's resource takes ten times as long.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from sqlalchemy import ColumnElement, Select, func, select

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.versions import version_key
from checkrein.collector.store import tables
from checkrein.collector.store.database import Store
from checkrein.collector.store.marks import mark_of, resource_mark
from checkrein.collector.store.run_rows import label
from checkrein.collector.store.selection import ATTRIBUTE_COLUMNS, attribute

HOUR_NS = 3600 * 10**9
PERIODS = {"hour": HOUR_NS, "day": 24 * HOUR_NS, "week": 7 * 24 * HOUR_NS}
FIELDS = ("harness", "version", "model", "provider", "task", "origin", "status", "failure")
COLUMNS = {name: name for name in FIELDS} | ATTRIBUTE_COLUMNS
MAX_GROUPS = 2000
MAX_KEYS = 5
_TO_MONDAY_NS = 3 * PERIODS["day"]  # Unix time began on a Thursday
_runs = tables.runs.c

Key = tuple[str | None, ...]
Raw = tuple[Any, ...]  # a key as the database has it
Conditions = Sequence[ColumnElement[bool]]


def names_in(by: Sequence[str]) -> list[str]:
    """The names to group by. Each of `by` may hold several, between commas."""
    names = list(dict.fromkeys(filter(None, (n.strip() for one in by for n in one.split(",")))))
    if len(names) > MAX_KEYS:
        raise UserError(f"runs can be grouped by at most {MAX_KEYS} things")
    return names


def column_for(name: str) -> ColumnElement[Any]:
    if name in COLUMNS:
        return _runs[COLUMNS[name]]
    if length := PERIODS.get(name):
        return cast("ColumnElement[Any]", period_start(_runs.started_ns, length))
    return mark_of(_runs.resource_marks, label(name))


def period_start(time_ns: Any, length: int) -> Any:
    """The start of the period that holds a time, a number or a column. No step can overflow."""
    return time_ns - (time_ns % length + _TO_MONDAY_NS % length) % length


def grouped(
    store: Store,
    conditions: Conditions,
    by: Sequence[str],
    figures: Sequence[ColumnElement[Any]],
    also_by: Sequence[ColumnElement[Any]] = (),
) -> Iterator[tuple[Key, Sequence[Any]]]:
    """Each group's `also_by` and `figures`. A key may come twice: an empty name is as none."""
    keys = [column_for(name).label(f"key{number}") for number, name in enumerate(by)]
    query = select(*keys, *also_by, *figures).where(*conditions).group_by(*keys, *also_by)
    rows = store.rows(query)
    spelt = spellings(store, by, {row[: len(by)] for row in rows})
    return ((spelt[row[: len(by)]], row[len(by) :]) for row in rows)


def spellings(store: Store, by: Sequence[str], keys: Collection[Raw]) -> dict[Raw, Key]:
    if len(keys) > MAX_GROUPS:
        raise UserError(
            f"grouping by {', '.join(by)} makes {len(keys):,} groups, and the limit is "
            f"{MAX_GROUPS:,}: group by less, or filter"
        )
    spelt = [_spelt(store, name, {key[place] for key in keys}) for place, name in enumerate(by)]
    return {
        key: tuple(names.get(value) or None for names, value in zip(spelt, key, strict=True))
        for key in keys
    }


def in_order(by: Sequence[str], keys: Collection[Key]) -> list[Key]:
    """The keys sorted by name, and versions as versions. What is not set comes last."""

    def rank(key: Key) -> list[tuple[Any, ...]]:
        return [
            (value is None, name.endswith("version") and version_key(value), value or "")
            for name, value in zip(by, key, strict=True)
        ]

    return sorted(keys, key=rank)


def _spelt(store: Store, name: str, values: set[Any]) -> dict[Any, str | None]:
    if name in COLUMNS:
        return {value: value for value in values}
    if name in PERIODS:
        form = "%Y-%m-%dT%H:00Z" if name == "hour" else "%Y-%m-%d"
        return {v: datetime.fromtimestamp(int(v) // 10**9, UTC).strftime(form) for v in values}
    # Most values are among the latest runs. The others take a pass over the index.
    found = _values(store, name, _latest(8 * len(values)))
    if rare := values - found.keys() - {""}:
        mark = column_for(name).label("mark")
        marked = select(mark, _runs.started_ns).where(mark.in_(rare)).subquery()
        found |= _values(store, name, select(func.max(marked.c.started_ns)).group_by(marked.c.mark))
    return found


def _values(store: Store, name: str, times: Select[Any]) -> dict[Any, str | None]:
    rows = store.rows(select(attribute(name)).where(_runs.started_ns.in_(times.correlate(None))))
    return {resource_mark(label(name), text): text.strip() for [text] in rows if text is not None}


def _latest(count: int) -> Select[Any]:
    return select(_runs.started_ns).order_by(_runs.started_ns.desc()).limit(count)
