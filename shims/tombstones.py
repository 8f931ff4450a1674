"""What has been deleted, remembered as digests of its names, so that it cannot come back."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Protocol

FILE = "deleted.db"
MOST = 1_000_000  # beyond which the oldest go
_AT_ONCE = 500
_SCHEMA = """
CREATE TABLE IF NOT EXISTS tombstones (digest BLOB PRIMARY KEY, deleted_ns INTEGER) WITHOUT ROWID;
PRAGMA user_version = 1;
"""
_DROP_OLDEST = """DELETE FROM tombstones WHERE deleted_ns < (
    SELECT deleted_ns FROM tombstones ORDER BY deleted_ns DESC LIMIT 1 OFFSET ?)"""


class Tombstones(Protocol):
    """The names of what was deleted. Each method raises `OSError` while they are unavailable."""

    def exist(self) -> bool:
        """Whether anything was ever deleted, which is quick to tell."""

    def among(self, names: Iterable[str], /) -> set[str]:
        """Those of the names that have one."""

    def add(self, names: Collection[str], /) -> None: ...

    def remove(self, name: str, /) -> None: ...


def digest(name: str) -> bytes:
    return blake2b(name.encode(errors="replace"), digest_size=16).digest()


def of_harness_session(session_id: str) -> str:
    """The name by which the relay and `scan` know to leave a session of this machine alone."""
    return f"harness:{session_id}"


class HomeTombstones:
    """A file of their own, which the relay, the journal and the processor all read."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self._lock = threading.Lock()
        self._open: dict[int, sqlite3.Connection] = {}  # by inode, as a backup may replace the file

    def exist(self) -> bool:
        return self.path.exists()

    def among(self, names: Iterable[str]) -> set[str]:
        if not (self.exist() and (by_digest := {digest(name): name for name in names})):
            return set()
        asked, found = list(by_digest), set()
        with self._opened() as db:
            for start in range(0, len(asked), _AT_ONCE):
                group = asked[start : start + _AT_ONCE]
                places = ",".join("?" * len(group))
                rows = db.execute(
                    f"SELECT digest FROM tombstones WHERE digest IN ({places})", group
                )
                found |= {by_digest[one] for (one,) in rows}
        return found

    def add(self, names: Collection[str]) -> None:
        if not self.exist():
            self._create()
        now = time.time_ns()
        with self._opened() as db:
            rows = [(digest(name), now) for name in names]
            db.executemany("REPLACE INTO tombstones VALUES (?, ?)", rows)
            if db.execute("SELECT count(*) FROM tombstones").fetchone()[0] > MOST:
                db.execute(_DROP_OLDEST, (MOST - 1,))

    def remove(self, name: str) -> None:
        with self._opened() as db:
            db.execute("DELETE FROM tombstones WHERE digest = ?", (digest(name),))

    def rows(self) -> list[tuple[bytes, int]]:
        if not self.exist():
            return []
        with self._opened() as db:
            return db.execute("SELECT digest, deleted_ns FROM tombstones").fetchall()

    def _create(self) -> None:
        """Creates the database under another name, so that no reader finds it without its table."""
        draft = self.path.with_suffix(".new")
        os.close(os.open(draft, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600))
        with closing(sqlite3.connect(draft)) as db:
            db.executescript(_SCHEMA)
        draft.rename(self.path)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """One thread's turn. To connect for each batch would cost more than all the rest."""
        try:
            with self._lock:
                if (db := self._open.get(inode := self.path.stat().st_ino)) is None:
                    db = sqlite3.connect(self.path, timeout=30, check_same_thread=False)
                    self._open[inode] = db
                    weakref.finalize(self, db.close)
                with db:
                    yield db
        except sqlite3.DatabaseError as error:
            raise OSError(f"cannot use {self.path}: {error}") from error
