"""The suppressions and false alarms that were made on a page or through the API.

Each change leaves a sweep, by which the processor brings the stored runs into line with it.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from checkrein.collector.config.suppressions import Suppression
from checkrein.collector.evaluation.suppression import Filed, Suppressions
from checkrein.collector.store import tables
from checkrein.collector.store.database import Store
from checkrein.collector.store.run_rows import LATEST_NS
from checkrein.collector.store.writer import Writer

REVISION = "suppressions"  # a cursor, which changes with them
SWEEPS = "sweeps"  # the owner of stored states
_filed = tables.suppressions.c


class Sweep(BaseModel, frozen=True, defer_build=True):
    """Which stored runs are yet to be looked at. It goes from the latest to the earliest."""

    obligation: str | None = None  # with a finding of this id or pattern. None: a suppressed one
    session_of: str | None = None  # or else those of this run's session
    before: tuple[int, str] = (LATEST_NS, "g")  # a run's start and id

    @property
    def has_begun(self) -> bool:
        return self.before != Sweep().before


class Follower:
    """The configuration's suppressions and the store's, which are read again when they change."""

    def __init__(
        self, store: Store, configured: Sequence[Suppression], clock: Callable[[], int]
    ) -> None:
        self.revision = 0
        self._store, self._configured, self._clock = store, configured, clock
        self._current = Suppressions(configured, (), clock)

    def current(self) -> Suppressions:
        if (revision := self._store.cursor(REVISION)) != self.revision:
            stored = in_force(self._store, self._clock())
            self._current = Suppressions(self._configured, stored, self._clock)
            self.revision = revision
        return self._current


def add(writer: Writer, filed: Filed) -> None:
    row = filed.model_dump(include={"id", "run_id", "created_ns"})
    row |= {"ends_ns": filed.until_ns, "body": _pack(filed)}
    _changing(writer, filed, Sweep(obligation=filed.obligation, session_of=filed.run_id))
    writer.connection.execute(insert(tables.suppressions), row)


def undo(writer: Writer, undone: Filed) -> None:
    _changing(writer, undone, Sweep(session_of=undone.run_id))
    its = update(tables.suppressions).where(_filed.id == undone.id)
    writer.connection.execute(its.values(ends_ns=undone.undone_ns, body=_pack(undone)))


def note_change(writer: Writer) -> None:
    writer.wait_for_steps()  # or one could store a run behind the sweep, as things were before
    writer.move_cursor(REVISION, 1 + secrets.randbits(62))


def _changing(writer: Writer, filed: Filed, sweep: Sweep) -> None:
    note_change(writer)
    writer.put_states(SWEEPS, {sweep_key(filed): sweep.model_dump_json()})


def sweep_key(filed: Filed) -> str:
    return f"{filed.id}:{'undone' if filed.undone_ns else 'added'}"


def sweeps(store: Store) -> dict[str, Sweep]:
    return {key: Sweep.model_validate_json(text) for key, text in store.states(SWEEPS).items()}


def read(store: Store, *where: ColumnElement[bool]) -> list[Filed]:
    """The stored suppressions, oldest first."""
    rows = store.rows(select(_filed.body).where(*where).order_by(_filed.created_ns))
    return [Filed.model_validate_json(row.body) for row in rows]


def in_force(store: Store, now_ns: int, *where: ColumnElement[bool]) -> list[Filed]:
    return [one for one in read(store, _filed.ends_ns > now_ns, *where) if one.undone_ns is None]


def drop_old(writer: Writer, before_ns: int) -> None:
    """Those that ended before then, and false alarms from before then whose runs are gone."""
    is_gone = _filed.run_id.is_not(None) & ~exists().where(tables.runs.c.id == _filed.run_id)
    is_old = (_filed.ends_ns < before_ns) | ((_filed.created_ns < before_ns) & is_gone)
    writer.connection.execute(delete(tables.suppressions).where(is_old))


def _pack(filed: Filed) -> str:
    return filed.model_dump_json(exclude_defaults=True)
