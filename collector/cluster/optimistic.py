"""The processor on a shared store. Any worker may update any session; a transaction decides.

A step checks in its transaction that its sessions are as it found them. If not, it stores nothing
and is done again.
"""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence, Set
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

from psycopg.errors import DeadlockDetected, UniqueViolation
from sqlalchemy import Select, delete, insert, select
from sqlalchemy.exc import DBAPIError

from checkrein.collector.cluster import offsets
from checkrein.collector.cluster.attempts import SharedAttempts
from checkrein.collector.cluster.offsets import Conflict
from checkrein.collector.cluster.postgres import Lock, among, lock
from checkrein.collector.cluster.tombstones import SharedTombstones
from checkrein.collector.config import Config
from checkrein.collector.evaluation.lifecycle import Update, VerdictState
from checkrein.collector.journal import Entry
from checkrein.collector.processor.changes import Changes
from checkrein.collector.processor.core import HELD_STEPS, ProcessorCore
from checkrein.collector.store import Store, suppressions, tables
from checkrein.collector.store.packing import DAMAGED, pack_events, unpack_events
from checkrein.collector.store.writer import Writer
from checkrein.semconv.dialects.records import SpanStub, as_event
from checkrein.semconv.events import Step

_HOPEFUL_ATTEMPTS = 2  # then the other workers wait, so that none can starve this one
_ATTEMPTS = 5
_RACES: dict[type, str] = {
    Conflict: "stale",
    UniqueViolation: "taken",
    DeadlockDetected: "deadlock",
}
_T = TypeVar("_T")
_cases, _keys, _held = tables.cases.c, tables.case_keys.c, tables.held.c
_SUPPRESSIONS = select(tables.cursors.c.position).where(
    tables.cursors.c.name == suppressions.REVISION
)


class OptimisticProcessor(ProcessorCore):
    # A step costs far more here.
    _due_at_once = 300
    _events_at_once = _events_beside_records = 30_000

    def __init__(self, store: Store, config: Config, clock: Callable[[], int]) -> None:
        super().__init__(
            store, config, clock, SharedAttempts(store, clock), SharedTombstones(store)
        )
        self.conflicts = Counter(dict.fromkeys(_RACES.values(), 0))
        self._has_the_turn = False
        self._edition = 0  # of the store, when this step began
        self._released: list[int] = []  # the rows of `held` that this step has taken

    def _recheck(self, session_ids: list[str]) -> list[Update]:
        now = offsets.read_ns(self._store) or self._clock()
        left = [row.id for row in self._store.rows(_revisions(session_ids))]
        return self._evaluate_again(left, now, self._checked)

    def _persistently(self, attempt: Callable[[], _T]) -> _T:
        lost = 0
        while True:
            self._held, self._released, self._edition = {}, [], self._store.edition()
            try:
                with self._attempts.step():
                    return attempt() if lost < _HOPEFUL_ATTEMPTS else self._in_turn(attempt)
            except Exception as error:
                self.invalidate()
                cause = error.orig if isinstance(error, DBAPIError) else error
                lost += 1
                if type(cause) not in _RACES or lost == _ATTEMPTS:
                    raise
                self.conflicts[_RACES[type(cause)]] += 1

    def _in_turn(self, attempt: Callable[[], _T]) -> _T:
        with self._store.writing() as turn:
            lock(turn, Lock.STEPS)
            self._has_the_turn = True
            try:
                return attempt()
            finally:
                self._has_the_turn = False

    def _take(self, entries: Sequence[Entry], *, recheck: bool = False) -> Changes:
        self._evict_stale()
        changes = super()._take(entries, recheck=recheck)
        if new := [key for _, key in changes.keys]:
            for row in self._store.rows(select(tables.held).where(among(_held.key, new))):
                session = self._cache.by_key[row.key]
                try:
                    steps = unpack_events(row.records)
                except DAMAGED:  # only links, whose children get a placeholder run without them
                    steps = []
                    self.errors["set_aside"] += 1
                for step in steps:
                    session.add(step, session.received_ns)
                self._released.append(row.id)
        return changes

    def _evict_stale(self) -> None:
        sessions = self._cache.by_id
        found = self._store.rows(_revisions(sessions)) if sessions else ()
        current = {row.id: row.revision for row in found}
        for session in [one for one in sessions.values() if one.revision != current.get(one.id)]:
            self._cache.evict(session)

    def _hold(self, steps: list[Step | SpanStub], key: str) -> None:
        """Holds them until the step ends, and then in the store, where every worker finds them."""
        self._held.setdefault(key, []).extend(steps)

    @contextmanager
    def _checked(self, written: Set[VerdictState], changes: Changes) -> Iterator[Writer]:
        with self._store.writing() as writer:
            if not self._has_the_turn:
                lock(writer, Lock.STEPS, shared=True)
            if (writer.connection.scalar(_SUPPRESSIONS) or 0) != self._suppressions.revision:
                raise Conflict
            if self._store.edition() != self._edition:
                raise Conflict
            _claim(writer, {*written, *chain(*changes.joined)})
            self._store_held(writer)
            yield writer
            _check_held(writer, [*self._held, *(key for _, key in changes.keys)])

    def _store_held(self, writer: Writer) -> None:
        if self._released:
            writer.connection.execute(delete(tables.held).where(among(_held.id, self._released)))
        if self._held:
            now = self._clock()
            held = {key: list(map(as_event, one[-HELD_STEPS:])) for key, one in self._held.items()}
            rows = [
                {"key": key, "received_ns": now, "records": pack_events(steps)}
                for key, steps in held.items()
            ]
            writer.connection.execute(insert(tables.held), rows)


def _claim(writer: Writer, sessions: Collection[VerdictState]) -> None:
    """A session that is new has no row to lock. Its keys are unique, which does as well."""
    if sessions:
        query = _revisions([one.id for one in sessions]).order_by(_cases.id).with_for_update()
        current = {row.id: row.revision for row in writer.connection.execute(query)}
        if any(session.revision != current.get(session.id, 0) for session in sessions):
            raise Conflict
        revision = new_revision()
        for session in sessions:
            session.revision = revision


def new_revision() -> int:
    """A fresh revision: not a count, which a session dropped and begun again would repeat."""
    return 1 + secrets.randbits(62)


def _check_held(writer: Writer, keys: list[str]) -> None:
    # Of a worker that holds a trace's spans and one that opens it, the later gives way.
    if keys:
        lock(writer, Lock.LAST_WORD)
        both = select(_held.id).where(among(_held.key, keys), _keys.key == _held.key)
        if writer.connection.scalar(both.limit(1)) is not None:
            raise Conflict


def _revisions(session_ids: Collection[str]) -> Select[*tuple[Any, ...]]:
    return select(_cases.id, _cases.revision).where(among(_cases.id, session_ids))
