"""A topic of the store's feed, as a source that a `Delivery` can follow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import zstandard
from msgspec import json
from sqlalchemy import bindparam, exists, func, select, update
from sqlalchemy.exc import OperationalError

from checkrein.collector.store import tables
from checkrein.collector.store.database import Store
from checkrein.collector.store.writer import EXPIRED
from checkrein.semconv.results import Change
from checkrein.shims import frames

CHANGES = "changes"  # the processor's topic: each entry is a list of `Change`
_PAGE_BYTES = 2**18  # which take ten times as much once they are parsed


@dataclass(frozen=True, slots=True)
class Item:
    offset: int
    time_ns: int
    body: bytes


def pack_changes(changes: list[Change]) -> bytes:
    return json.encode(changes)


def unpack_changes(body: bytes) -> list[Change]:
    return json.decode(body, type=list[Change])


def changes_in(item: Item) -> list[Change]:
    return unpack_changes(item.body)


class Feed:
    def __init__(
        self, store: Store, topic: str = CHANGES, page: int = 16, max_bytes: int = _PAGE_BYTES
    ) -> None:
        self._store = store
        self._topic = topic
        feed = tables.feed.c
        later = select(feed.id, feed.time_ns, feed.body).where(feed.id > bindparam("after"))
        self._next_page = later.where(feed.topic == topic).order_by(feed.id).limit(page)
        self._max_bytes = max_bytes

    def head(self) -> int:
        last = select(func.max(tables.feed.c.id)).where(tables.feed.c.topic == self._topic)
        with _as_outage():
            return self._store.rows(last)[0][0] or 0

    def read(self, after: int) -> Sequence[Item]:
        with _as_outage():
            rows = self._store.rows(self._next_page, after=after)
        items, room = [], self._max_bytes
        for row in rows:
            items.append(Item(row.id, row.time_ns, _body_of(row.body)))
            if (room := room - len(items[-1].body)) <= 0:
                break
        return items

    def cursor_name(self, reader: str) -> str:
        """The cursor's name, for a reader that moves it in a transaction of its own."""
        return f"{self._topic}:{reader}"

    def cursor(self, reader: str) -> int | None:
        with _as_outage():
            return self._store.saved_cursor(self.cursor_name(reader))

    def expired(self, reader: str) -> int:
        """How many entries retention has ever dropped from ahead of the reader's cursor."""
        with _as_outage():
            return self._store.cursor(EXPIRED + self.cursor_name(reader))

    def start(self, reader: str) -> None:
        """A new reader begins at the head. Any worker may call this while another one reads."""
        head = self.head()
        with _as_outage(), self._store.writing() as writer:
            writer.start_cursor(self.cursor_name(reader), head)

    def advance(self, reader: str, offset: int) -> None:
        with _as_outage(), self._store.writing() as writer:
            writer.move_cursor(self.cursor_name(reader), offset)

    def edition(self) -> int:
        with _as_outage():
            return self._store.edition()

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        """Changes each entry in place. An unreadable one may hold anything, and is blanked."""
        feed, after = tables.feed.c, 0
        while rows := self._store.rows(self._next_page, after=after):
            for row in rows:
                if (packed := frames.rewritten(row.body, change)) != row.body:
                    with self._store.writing() as writer:
                        its = update(tables.feed).where(feed.id == row.id)
                        writer.connection.execute(its.values(body=packed))
            after = rows[-1].id
        with self._store.writing() as writer:
            writer.note_deletion()


def readers_behind(store: Store) -> list[str]:
    """The readers that are behind, in any topic."""
    feed, cursors = tables.feed.c, tables.cursors.c
    unread = exists().where(cursors.name.startswith(feed.topic + ":"), feed.id > cursors.position)
    return [name.partition(":")[2] for (name,) in store.rows(select(cursors.name).where(unread))]


def _body_of(packed: bytes) -> bytes:
    # Empty if it is damaged, so that each reader finds just this entry unreadable.
    try:
        return frames.decompress(packed)
    except zstandard.ZstdError:
        return b""


@contextmanager
def _as_outage() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise OSError(f"cannot use the store: {error.orig}") from error
