"""The journal: every accepted batch, in order, on disk before it is acknowledged."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol, Self, TypeAlias

import zstandard

from checkrein.collector.base import disk
from checkrein.collector.base.errors import UserError
from checkrein.semconv.otlp.values import Signal
from checkrein.shims import frames

FORMAT = 1
_CACHED_PAGES = 64
BatchFilter: TypeAlias = Callable[[Signal, bytes], bytes]  # gives what to keep, if anything

# AUTOINCREMENT keeps an offset from being used again once its entry is trimmed.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    signal TEXT NOT NULL,
    received_ns INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS cursors (
    name TEXT PRIMARY KEY,
    position INTEGER NOT NULL,
    expired INTEGER NOT NULL DEFAULT 0
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_HEAD = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'entries'"
_LAST_TOO_MANY = """
SELECT coalesce(max(id), 0)
FROM (SELECT id, sum(length(body)) OVER (ORDER BY id DESC) AS size FROM entries)
WHERE size > ?
"""


class JournalUnavailable(OSError):
    """The journal cannot be used just now: the disk is full, or another process holds it."""


class JournalTooNew(UserError):
    """A later version of Checkrein wrote the file."""


@dataclass(frozen=True, slots=True)
class Entry:
    offset: int
    signal: Signal
    body: bytes  # a serialized OTLP export request
    received_ns: int

    @property
    def time_ns(self) -> int:
        return self.received_ns


class DamagedEntry(Entry):
    """An unreadable entry. It keeps its place, so that each reader can count it and go on."""

    def __init__(self, offset: int, signal: Signal, received_ns: int) -> None:
        for name, value in (("offset", offset), ("signal", signal), ("received_ns", received_ns)):
            object.__setattr__(self, name, value)

    @property
    def body(self) -> bytes:
        raise ValueError("it is damaged")


class Appendable(Protocol):
    """What a receiver needs of a journal."""

    @property
    def largest_batch(self) -> int | None:
        """The size of the largest batch that it takes, in bytes, if there is a limit."""

    def append(self, batches: Sequence[tuple[Signal, bytes]], /) -> object:
        """Returns once they are all durable. Raises `JournalUnavailable`."""


class Journal:
    """The journal in SQLite, safe for several processes and threads. Offsets start at 1."""

    largest_batch = None

    def __init__(
        self, path: Path, *, lock_timeout: float = 5.0, keep: BatchFilter = lambda _, body: body
    ) -> None:
        self.path, self._keep = path, keep
        _create_private(path)
        # Two connections, so that readers never wait for a commit to reach the disk.
        self._writer = _Connection(path, lock_timeout)
        self._reader = _Connection(path, lock_timeout)
        try:
            self._set_up(time.monotonic() + lock_timeout)
            for connection in (self._writer, self._reader):
                with connection.use() as db:  # each page is used once
                    db.execute(f"PRAGMA cache_size = {_CACHED_PAGES}")
        except BaseException:
            self.close()
            raise

    def _set_up(self, deadline: float) -> None:
        with self._writer.use() as db:
            while True:
                try:
                    version = db.execute("PRAGMA user_version").fetchone()[0]
                    if version == 0:
                        db.executescript(_SCHEMA)
                    break
                except sqlite3.OperationalError as error:
                    # SQLite does not wait for the lock when two processes both switch to WAL.
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    db.rollback()
                    time.sleep(0.01)
            if version > FORMAT:
                raise JournalTooNew(
                    f"{self.path} has format {version}, and this Checkrein reads up to format "
                    f"{FORMAT}: upgrade Checkrein"
                )
            db.execute("PRAGMA synchronous = FULL")
            db.executescript(disk.LEAN_WRITES)

    def append(self, batches: Sequence[tuple[Signal, bytes]]) -> int:
        """Commits all the batches or none, and returns the last offset."""
        now = time.time_ns()
        with self._writer.use() as db:
            disk.require_room(self.path)
            db.execute("BEGIN IMMEDIATE")  # before filtering, or a batch could slip past `rewrite`
            rows = [
                (signal, now, frames.compress(kept))
                for signal, body in batches
                if (kept := self._keep(signal, body)) or not body
            ]
            db.executemany(
                "INSERT INTO entries (signal, received_ns, body) VALUES (?, ?, ?)",
                rows,
            )
            return int(db.execute(_HEAD).fetchone()[0])

    def read(self, after: int, limit: int = 256, *, max_bytes: int = 4 << 20) -> list[Entry]:
        """The next entries, within `max_bytes` of bodies unless the first alone is larger."""
        query = "SELECT id, signal, body, received_ns FROM entries WHERE id > ? ORDER BY id LIMIT ?"
        entries: list[Entry] = []
        with self._reader.use() as db, closing(db.execute(query, (after, limit))) as rows:
            for offset, signal, packed, received_ns in rows:
                try:
                    max_bytes -= zstandard.frame_content_size(packed)
                    if entries and max_bytes < 0:
                        break
                    entries.append(Entry(offset, signal, frames.decompress(packed), received_ns))
                except zstandard.ZstdError:
                    entries.append(DamagedEntry(offset, signal, received_ns))
                if max_bytes < 0:  # before the next, which may be as large, is copied in vain
                    break
        return entries

    def head(self) -> int:
        """The last offset ever given out, or 0."""
        with self._reader.use() as db:
            return int(db.execute(_HEAD).fetchone()[0])

    def received_after(self, offset: int) -> int | None:
        """When the next entry was received, if there is one."""
        query = "SELECT received_ns FROM entries WHERE id > ? ORDER BY id LIMIT 1"
        with self._reader.use() as db:
            row = db.execute(query, (offset,)).fetchone()
        return row[0] if row else None

    def bytes_after(self, offset: int) -> int:
        """What the later entries take on disk."""
        query = "SELECT coalesce(sum(length(body)), 0) FROM entries WHERE id > ?"
        with self._reader.use() as db:
            return int(db.execute(query, (offset,)).fetchone()[0])

    def cursor(self, name: str) -> int | None:
        with self._reader.use() as db:
            row = db.execute("SELECT position FROM cursors WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def advance(self, name: str, offset: int) -> None:
        """Moves a cursor forward, never back."""
        with self._writer.use() as db:
            db.execute(
                "INSERT INTO cursors (name, position) VALUES (?, ?) ON CONFLICT (name)"
                " DO UPDATE SET position = max(position, excluded.position)",
                (name, offset),
            )

    def delivered(self) -> int:
        """The offset that every cursor has reached."""
        with self._reader.use() as db:
            query = f"SELECT coalesce(min(position), ({_HEAD})) FROM cursors"
            return int(db.execute(query).fetchone()[0])

    def readers_behind(self) -> list[str]:
        query = "SELECT name FROM cursors WHERE position < (SELECT max(id) FROM entries)"
        with self._reader.use() as db:
            return [name for (name,) in db.execute(query)]

    def expired(self, name: str) -> int:
        """How many entries `trim` has ever dropped from ahead of a cursor."""
        return self.expired_by_reader()[name]

    def expired_by_reader(self) -> Counter[str]:
        with self._reader.use() as db:
            return Counter(dict(db.execute("SELECT name, expired FROM cursors")))

    def trim(
        self, processed: int, *, before_ns: int | None = None, max_bytes: int | None = None
    ) -> int:
        """Drops entries received before a time, then the oldest until the rest fit `max_bytes`.

        Entries after the offset `processed` always stay. Returns how many were dropped.
        """
        dropped = 0
        with self._writer.use() as db:
            if before_ns is not None:
                dropped += _drop(db, "id <= ? AND received_ns < ?", (processed, before_ns))
            if max_bytes is not None:
                [last] = db.execute(_LAST_TOO_MANY, (max_bytes,)).fetchone()
                dropped += _drop(db, "id <= ?", (min(processed, last),))
        self.shrink()
        return dropped

    def rewrite(self, keep: BatchFilter) -> None:
        """Filters each entry in place, and drops one that is left empty. No cursor moves."""
        with self._writer.use() as db:
            db.execute("BEGIN IMMEDIATE")  # waits for an append that is under way
            offsets = db.execute("SELECT id FROM entries").fetchall()
        for key in offsets:
            with self._reader.use() as db:
                rows = db.execute("SELECT signal, body FROM entries WHERE id = ?", key).fetchall()
            for signal, packed in rows:  # none if it has been trimmed since
                if (kept := frames.rewritten(packed, partial(keep, signal))) != packed:
                    with self._writer.use() as db:
                        if kept is None:
                            db.execute("DELETE FROM entries WHERE id = ?", key)
                        else:
                            db.execute("UPDATE entries SET body = ? WHERE id = ?", (kept, *key))

    def shrink(self) -> bool:
        with self._writer.use() as db:
            return disk.shrink(db, self.path)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _drop(db: sqlite3.Connection, condition: str, values: tuple[int, ...]) -> int:
    unread = f"SELECT count(*) FROM entries WHERE id > cursors.position AND {condition}"
    db.execute(f"UPDATE cursors SET expired = expired + ({unread})", values)
    return db.execute(f"DELETE FROM entries WHERE {condition}", values).rowcount


class _Connection:
    def __init__(self, path: Path, lock_timeout: float) -> None:
        self._path = path
        self._lock = threading.Lock()
        with self._reporting():
            self._db = sqlite3.connect(
                path, timeout=lock_timeout, isolation_level="IMMEDIATE", check_same_thread=False
            )

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        """One thread's turn. What it writes is committed at the end, or rolled back."""
        with self._lock, self._reporting(), self._db:
            yield self._db

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, disk.DiskFull) as error:
            raise JournalUnavailable(f"cannot use the journal {self._path}: {error}") from error


def _create_private(path: Path) -> None:
    # SQLite gives its -wal and -shm files the mode of this one.
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Never opens an existing file: closing it would release this process's SQLite locks.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise JournalUnavailable(f"cannot create the journal {path}: {error.strerror}") from error
