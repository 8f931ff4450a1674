"""The values that the pages' filters offer."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import String, cast, select

from checkrein.collector.base.versions import version_key
from checkrein.collector.store import tables
from checkrein.collector.store.database import Store
from checkrein.collector.store.selection import STARTED, Selection
from checkrein.semconv.attributes import TOKEN_NAME

_LATEST_RUNS = 3000
_MOST_NAMES, _MOST_VALUES = 20, 400
# They say again what other filters do, or differ for every process.
_NOT_OFFERED = ("checkrein.", "process.", "service.instance.", "telemetry.")
_runs = tables.runs.c


class Offered(NamedTuple):
    harnesses: list[str]
    versions: list[str]
    models: list[str]
    attributes: dict[str, list[str]]


def offered(store: Store, selection: Selection) -> Offered:
    """The values that the filters offer. Only the harness narrows them, and only the versions."""
    rows = store.rows(select(_runs.harness, _runs.version, _runs.model).distinct())
    chosen = [row for row in rows if row.harness in selection.harness] or rows
    versions = sorted({row.version for row in chosen if row.version})
    return Offered(
        sorted({row.harness for row in rows}),
        sorted(versions, key=version_key),
        sorted({row.model for row in rows if row.model}),
        _attributes(store),
    )


def _attributes(store: Store) -> dict[str, list[str]]:
    """The attributes of the latest runs, since each one's resource must be read."""
    # Few runs may be a held reader's, and then a pass over an index finds them quicker.
    newest = (STARTED if store.held_to else _runs.started_ns).desc()
    times = select(_runs.started_ns).order_by(newest).limit(_LATEST_RUNS).correlate(None)
    latest = select(cast(_runs.resource, String)).where(_runs.started_ns.in_(times))
    latest = latest.order_by(_runs.started_ns.desc()).limit(_LATEST_RUNS)
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for text in dict.fromkeys(row[0] for row in store.rows(latest)):
        for name, value in json.loads(text).items():
            values[name][value.strip()] = None
    names = [name for name in values if name == TOKEN_NAME or not name.startswith(_NOT_OFFERED)]
    return {
        name: sorted(filter(None, list(values[name])[:_MOST_VALUES]))
        for name in sorted(names[:_MOST_NAMES])
    }
