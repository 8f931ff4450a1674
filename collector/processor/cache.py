"""The sessions in memory. The others come back from the store with their next record."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator

from checkrein.collector.config import Retention
from checkrein.collector.processor.attempts import TOO_OFTEN, Attempts
from checkrein.collector.processor.membership import Membership
from checkrein.collector.processor.session import SessionState
from checkrein.collector.runs.correlation import aside_key
from checkrein.collector.store import Store
from checkrein.collector.store.database import StoredCase

log = logging.getLogger(__name__)

_IDLE_NS = 120 * 10**9
_SMALL_BYTES, _SMALL_EVENTS = 2**17, 200
_FEWEST = 4  # events that a session keeps when memory is short
# What Python takes beyond the text: for an event, a key or a report, and a session.
_EVENT_BYTES, _KEY_BYTES, _REPORT_BYTES, _SESSION_BYTES = 2500, 300, 8000, 3000


class SessionCache:
    def __init__(
        self, store: Store, limits: Retention, attempts: Attempts, errors: Counter[str]
    ) -> None:
        self._attempts, self._errors = attempts, errors
        self._store, self._limits = store, limits
        self.by_id: dict[str, SessionState] = {}  # the one used last comes last
        self.by_key: dict[str, SessionState] = {}
        self._whole: dict[SessionState, None] = {}  # in the same order
        self._joined: set[SessionState] = set()  # the store does not know yet what they hold

    def get(self, session_id: str) -> SessionState:
        if (session := self.by_id.get(session_id)) is None:
            stored = self._read(session_id)
            with self._attempts.at(session_id):
                session = SessionState.resumed(session_id, stored.records, stored.reports)
            if stored.authors:
                session.members = Membership(stored.authors)
            else:
                session.members = Membership.guessed(session.event_set, stored.reports)
            session.received_ns, session.revision = stored.received_ns, stored.revision
            self.add_keys(session, stored.keys)
            self.use(session)
        return session

    def make_whole(self, session: SessionState) -> None:
        if not session.is_whole:
            stored = self._read(session.id)
            with self._attempts.at(session.id):
                session.restore(stored.records, stored.reports)
            self.add_keys(session, stored.keys - session.keys)
            self.use(session)

    def add_keys(self, session: SessionState, keys: Iterable[str]) -> None:
        for key in keys:
            session.keys.add(key)
            self.by_key[key] = session

    def use(self, session: SessionState) -> None:
        self.by_id[session.id] = self.by_id.pop(session.id, session)
        if session.is_whole:
            self._whole[session] = self._whole.pop(session, None)

    def join(self, kept: SessionState, absorbed: SessionState) -> None:
        self._joined.add(kept)
        self.make_whole(kept)
        self.make_whole(absorbed)
        kept.absorb(absorbed)
        self.add_keys(kept, absorbed.keys)
        self.evict(absorbed)

    def trim(self, now_ns: int) -> None:
        """Evicts what is over the limits. Call once all is stored."""
        self._joined.clear()
        for session in [s for s in self.by_id.values() if now_ns - s.received_ns > _IDLE_NS]:
            self.evict(session)
        for session in self._surplus_of_whole_ones():
            if _is_cheap_to_read(session):
                self.evict(session)
            else:
                session.shed()
        shed = (one for one in self.by_id.values() if not one.is_whole)
        for session in list(filter(_is_cheap_to_read, shed)):
            self.evict(session)
        excess = sum(map(_bytes_of, self.by_id.values())) - self._limits.memory_mb * 2**20
        for session in list(self.by_id.values())[:-1] if excess > 0 else ():
            if excess > 0 and (session.is_whole or len(session.event_set.events) > 2 * _FEWEST):
                excess -= _bytes_of(session)
                session.shed(_FEWEST)
                self._whole.pop(session, None)
                excess += _bytes_of(session)
        while excess > 0 and len(self.by_id) > 1:
            excess -= _bytes_of(session := next(iter(self.by_id.values())))
            self.evict(session)

    def evict(self, session: SessionState) -> None:
        del self.by_id[session.id]
        self._whole.pop(session, None)
        for key in session.keys:
            if self.by_key.get(key) is session:
                del self.by_key[key]

    def clear(self) -> None:
        self.by_id, self.by_key, self._whole, self._joined = {}, {}, {}, set()

    def _surplus_of_whole_ones(self) -> Iterator[SessionState]:
        # They only save a read of the store, and so get a quarter of the memory at most.
        events = sum(one.length for one in self._whole) - self._limits.memory_events
        size = sum(one.size for one in self._whole) - self._limits.memory_mb * 2**18
        for session in list(self._whole)[:-1]:
            if events <= 0 and size <= 0:
                return
            if session not in self._joined:
                events, size = events - session.length, size - session.size
                del self._whole[session]
                yield session

    def _read(self, session_id: str) -> StoredCase:
        for session in self._surplus_of_whole_ones():
            session.shed()
        if self._attempts.before_loading(session_id) >= TOO_OFTEN:
            self._set_aside(session_id, None, "it ran out of memory or ended the process twice")
        with self._attempts.at(session_id):
            stored = self._store.case(session_id)
        if stored.damaged:
            self._set_aside(session_id, stored.damaged, "a part of it is damaged")
            stored.keys.add(aside_key(session_id))
        return stored

    def _set_aside(self, session_id: str, chunk_ids: list[int] | None, reason: str) -> None:
        with self._store.writing() as writer:
            chunks = writer.set_aside(session_id, chunk_ids)
        if chunks:
            self._errors["set_aside"] += 1
            log.warning("stored evidence of %r is set aside, as %s", session_id, reason)


def _is_cheap_to_read(session: SessionState) -> bool:
    # The end of such a session is not worth keeping in memory. A backlog has many of them.
    is_small = session.size < _SMALL_BYTES and session.length < _SMALL_EVENTS
    return is_small and session.judged


def _bytes_of(session: SessionState) -> int:
    objects = len(session.event_set.events) * _EVENT_BYTES + len(session.reports) * _REPORT_BYTES
    return session.held_size + objects + len(session.keys) * _KEY_BYTES + _SESSION_BYTES
