"""How far the workers have read, which is kept with their results.

The cluster's time is that of the partition that is furthest behind. A case may have records in any
partition, so a backlog or a dead worker must not look like an agent's silence.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from checkrein.collector.cluster.kafka import Extent
from checkrein.collector.store import Store, tables
from checkrein.collector.store.writer import Writer

_rows = tables.partitions.c


class Conflict(Exception):
    """Another worker has changed what a step was based on."""


class Place(NamedTuple):
    position: int  # the next offset to read
    read_ns: int  # all that was received earlier has been read


def places(store: Store) -> tuple[str | None, dict[int, Place]]:
    """The stored position in each partition, with the id of the topic that they are in."""
    rows = store.rows(select(tables.partitions))
    found = {row.number: Place(row.position, row.read_ns) for row in rows}
    return rows[0].topic_id if rows else None, found


def read_ns(store: Store) -> int | None:
    """The time up to which the journal has been read. None before any worker has run."""
    found: int | None = store.rows(select(func.min(_rows.read_ns)))[0][0]
    return found


def fit(stored: Mapping[int, Place], extent: Extent) -> bool:
    heads = extent.heads
    return stored.keys() == heads.keys() and all(stored[n].position <= heads[n] for n in heads)


def adopt(writer: Writer, extent: Extent, stored: Mapping[int, Place]) -> None:
    """Begin at the start of each partition that is new, or that has lost its end."""
    stale = _rows.topic_id != extent.topic_id
    for number, place in stored.items():
        if place.position > extent.heads.get(number, place.position):
            stale |= (_rows.number == number) & (_rows.position == place.position)
    writer.connection.execute(delete(tables.partitions).where(stale))
    since_ns = min((place.read_ns for place in stored.values()), default=0)
    fresh = {"topic_id": extent.topic_id, "position": 0, "read_ns": since_ns}
    rows = [fresh | {"number": number} for number in sorted(extent.heads)]
    writer.connection.execute(insert(tables.partitions).on_conflict_do_nothing(), rows)


def move(
    writer: Writer, topic_id: str, before: Mapping[int, Place], after: Mapping[int, Place]
) -> None:
    """A compare-and-set, which stops a worker whose partition another has taken over."""
    ours = _rows.topic_id == topic_id
    query = select(_rows.number, _rows.position).where(ours, _rows.number.in_(after))
    found = writer.connection.execute(query.order_by(_rows.number).with_for_update())
    if {row.number: row.position for row in found} != {n: before[n].position for n in after}:
        raise Conflict
    moved = update(tables.partitions).where(ours, _rows.number == bindparam("which"))
    writer.connection.execute(moved, [{"which": n, **at._asdict()} for n, at in after.items()])
