"""The relay's database: each session's checkpoint, and the OTLP that awaits an acknowledgement.

A pass saves both in one transaction, so a crash neither loses a record nor numbers it twice. The
transaction is also the lock: any process may run a pass at any time.
"""

from __future__ import annotations

import logging
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import zstandard
from google.protobuf.message import DecodeError

from checkrein.semconv.otlp.records import count_records
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal, signal_of
from checkrein.shims import frames
from checkrein.shims.relay.checkpoint import Checkpoint

log = logging.getLogger(__name__)

FORMAT = 2
ENDPOINT = "endpoint"  # the reader for which requests are set aside
_EDITION = "edition"
MAX_BYTES = 256 * 2**20
_SHORTEST_ASIDE_NS, _LONGEST_ASIDE_NS = 2 * 10**9, 3600 * 10**9
_SESSION_AGE_NS = 30 * 24 * 3600 * 10**9
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sessions (
    harness TEXT, id TEXT, invocation TEXT, last_record_ns INTEGER, open INTEGER, memory TEXT,
    PRIMARY KEY (harness, id));
CREATE INDEX IF NOT EXISTS open_sessions ON sessions (last_record_ns) WHERE open;
CREATE TABLE IF NOT EXISTS batches (
    offset INTEGER PRIMARY KEY AUTOINCREMENT, made_ns INTEGER, signal TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS cursors (name TEXT PRIMARY KEY, offset INTEGER);
CREATE TABLE IF NOT EXISTS drained (file TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS counts (name TEXT PRIMARY KEY, count INTEGER);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, text TEXT);
CREATE TABLE IF NOT EXISTS aside (
    offset INTEGER PRIMARY KEY AUTOINCREMENT, made_ns INTEGER, due_ns INTEGER,
    records INTEGER, reason TEXT, signal TEXT, body BLOB);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class NewerFormatError(OSError):
    """A later version of Checkrein wrote the file."""


@dataclass(frozen=True, slots=True)
class Batch:
    offset: int
    signal: Signal
    body: bytes
    time_ns: int


class OpenSession(NamedTuple):
    key: tuple[str, str]  # the harness and the id
    last_record_ns: int
    revision: int  # rises whenever its checkpoint changes


def _unpack(signal: Signal, frame: bytes) -> bytes:
    # A damaged batch is an empty one. Records are numbered, so the gap is noticed.
    try:
        body = frames.decompress(frame)
        if not zstandard.get_frame_parameters(frame).has_checksum:  # as format 1 wrote it
            EXPORTS[signal].FromString(body)
    except (zstandard.ZstdError, DecodeError):
        log.warning("a batch in the relay's outbox is damaged, and is left out")
        return b""
    return body


class Outbox:
    def __init__(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise NewerFormatError(f"{path} was written by a newer Checkrein: upgrade to read it")
        if found < FORMAT:
            self._db.executescript(_SCHEMA)
        self._db.execute("PRAGMA secure_delete = ON")  # a checkpoint holds text not yet redacted

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def recall(self, harness: str, session_id: str) -> Checkpoint:
        query = "SELECT CAST(memory AS BLOB) FROM sessions WHERE harness = ? AND id = ?"
        row = self._db.execute(query, (harness, session_id)).fetchone()
        if row:
            try:
                return Checkpoint.load(row[0].decode())
            except ValueError:
                log.warning("the relay's checkpoint of %s is damaged, and begins anew", session_id)
        # To leave out a number is to tell the collector of a loss.
        return Checkpoint(harness=harness, session_id=session_id, sequence=1 if row else 0)

    def remember(self, checkpoint: Checkpoint, *, is_open: bool) -> None:
        """Save a checkpoint if it has changed. The row's id serves as its revision."""
        invocation = checkpoint.launches[-1].invocation if checkpoint.launches else None
        key = (checkpoint.harness, checkpoint.session_id)
        self._db.execute(
            """INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET invocation = ?3, last_record_ns = ?4, open = ?5, memory = ?6,
                rowid = (SELECT max(rowid) + 1 FROM sessions)
            WHERE open != ?5 OR memory != ?6""",
            (*key, invocation, checkpoint.last_record_ns, is_open, checkpoint.model_dump_json()),
        )

    def revision(self, harness: str, session_id: str) -> int:
        query = "SELECT rowid FROM sessions WHERE harness = ? AND id = ?"
        return int(self._db.execute(query, (harness, session_id)).fetchone()[0])

    def open_sessions(self) -> list[OpenSession]:
        """The latest first."""
        query = "SELECT harness, id, last_record_ns, rowid FROM sessions WHERE open ORDER BY 3 DESC"
        return [OpenSession(row[:2], *row[2:]) for row in self._db.execute(query)]

    def latest_session(self, harness: str) -> Checkpoint | None:
        query = "SELECT id FROM sessions WHERE harness = ? ORDER BY last_record_ns DESC LIMIT 1"
        row = self._db.execute(query, (harness,)).fetchone()
        return self.recall(harness, row[0]) if row else None

    def sessions_of(self, invocation: str) -> list[tuple[str, str]]:
        query = "SELECT harness, id FROM sessions WHERE invocation = ? ORDER BY last_record_ns"
        return self._db.execute(query, (invocation,)).fetchall()

    def sessions(self) -> list[tuple[str, str]]:
        return self._db.execute("SELECT harness, id FROM sessions").fetchall()

    def forget(self, harness: str, session_id: str) -> None:
        self._db.execute("DELETE FROM sessions WHERE harness = ? AND id = ?", (harness, session_id))

    def drained(self) -> set[str]:
        """Spool files that were translated, and may not have been deleted yet."""
        return {file for (file,) in self._db.execute("SELECT file FROM drained")}

    def set_drained(self, files: set[str]) -> None:
        self._db.execute("DELETE FROM drained")
        self._db.executemany("INSERT INTO drained VALUES (?)", [(file,) for file in files])

    def put(self, export: Export, now_ns: int) -> None:
        row = (now_ns, signal_of(export), frames.compress(export.SerializeToString()))
        self._db.execute("INSERT INTO batches (made_ns, signal, body) VALUES (?, ?, ?)", row)

    def read(self, after: int, limit: int = 16) -> list[Batch]:
        query = """SELECT offset, signal, body, made_ns FROM batches
            WHERE offset > ? ORDER BY offset LIMIT ?"""
        rows = self._db.execute(query, (after, limit)).fetchall()
        return [Batch(at, signal, _unpack(signal, body), ns) for at, signal, body, ns in rows]

    def head(self) -> int:
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'batches'"
        return int(self._db.execute(query).fetchone()[0])

    def cursor(self, name: str) -> int | None:
        row = self._db.execute("SELECT offset FROM cursors WHERE name = ?", (name,)).fetchone()
        return int(row[0]) if row else None

    def advance(self, name: str, offset: int) -> None:
        self._db.execute("REPLACE INTO cursors VALUES (?, ?)", (name, offset))

    def unread(self, reader: str) -> int:
        query = "SELECT count(*) FROM batches WHERE offset > ?"
        return int(self._db.execute(query, (self.cursor(reader) or 0,)).fetchone()[0])

    def set_aside(
        self, signal: Signal, body: bytes, records: int, reason: str, now_ns: int
    ) -> None:
        """Keep a request that the endpoint refused, out of the way of the rest."""
        row = (now_ns, now_ns + _SHORTEST_ASIDE_NS, records, reason, signal)
        query = "INSERT INTO aside VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        self._db.execute(query, (*row, frames.compress(body)))

    def due_aside(self, now_ns: int) -> Batch | None:
        query = """SELECT offset, signal, body, made_ns FROM aside
            WHERE due_ns <= ? ORDER BY due_ns LIMIT 1"""
        row = self._db.execute(query, (now_ns,)).fetchone()
        return Batch(row[0], row[1], _unpack(row[1], row[2]), row[3]) if row else None

    def postpone_aside(self, offset: int, reason: str, now_ns: int) -> None:
        """Postpones a batch that was set aside, by as long as it has waited so far."""
        self._db.execute(
            """UPDATE aside SET reason = ?2, due_ns = ?3 + min(max(?3 - made_ns, ?4), ?5)
            WHERE offset = ?1""",
            (offset, reason, now_ns, _SHORTEST_ASIDE_NS, _LONGEST_ASIDE_NS),
        )

    def hasten_aside(self) -> None:
        self._db.execute("UPDATE aside SET due_ns = 0")

    def drop_aside(self, offset: int) -> None:
        self._db.execute("DELETE FROM aside WHERE offset = ?", (offset,))

    def drop_all_aside(self) -> None:
        self._db.execute("DELETE FROM aside")

    def aside_by_reason(self) -> list[tuple[int, str]]:
        """How many records for each reason, the most first."""
        query = "SELECT sum(records), reason FROM aside GROUP BY reason ORDER BY 1 DESC"
        return self._db.execute(query).fetchall()

    def note(self, name: str, text: str) -> None:
        """Keeps a text for another process to tell the user."""
        if text != self.noted(name):
            self._db.execute("REPLACE INTO notes VALUES (?, ?)", (name, text))

    def noted(self, name: str) -> str:
        row = self._db.execute("SELECT text FROM notes WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""

    def reset_counts(self, names: list[str]) -> None:
        self._db.executemany("DELETE FROM counts WHERE name = ?", [(name,) for name in names])

    def count(self, more: Mapping[str, int]) -> None:
        """Adds to the counts, kept here since any process may relay and only `serve` shows them."""
        self._db.executemany(
            "INSERT INTO counts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
            [(name, count) for name, count in more.items() if count],
        )

    def counts(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, count FROM counts"))

    def expired(self, reader: str) -> int:
        """How many batches `trim` has ever dropped from ahead of a reader."""
        return self.counts().get(f"expired:{reader}", 0)

    def trim(self, readers: list[str], now_ns: int) -> None:
        """Drop what every reader has, and the oldest of the rest once past the size."""
        places = {reader: self.cursor(reader) or 0 for reader in readers}
        self._db.execute("DELETE FROM batches WHERE offset <= ?", (min(places.values()),))
        dropped = self._drop_oldest("batches")
        self.count({f"expired:{ENDPOINT}": len(self._drop_oldest("aside"))})
        for reader, place in places.items():
            self.count({f"expired:{reader}": sum(offset > place for offset in dropped)})
        self._db.execute(
            "DELETE FROM sessions WHERE last_record_ns < ?", (now_ns - _SESSION_AGE_NS,)
        )

    def rewrite(self, keep: Callable[[Signal, bytes], bytes]) -> None:
        """Filters each batch in place, and drops one that is left empty. No cursor moves."""
        for table in ("batches", "aside"):
            with self.transaction():  # waits for a pass that is under way
                offsets = self._db.execute(f"SELECT offset FROM {table}").fetchall()
            for (offset,) in offsets:
                with self.transaction():
                    self._rewrite(table, offset, keep)

    def _rewrite(self, table: str, offset: int, keep: Callable[[Signal, bytes], bytes]) -> None:
        run, its = self._db.execute, f"WHERE offset = {offset}"
        for signal, packed in run(f"SELECT signal, body FROM {table} {its}").fetchall():
            if (kept := frames.rewritten(packed, partial(keep, signal))) is None:
                run(f"DELETE FROM {table} {its}")
            elif kept != packed:
                run(f"UPDATE {table} SET body = ? {its}", (kept,))
                if kept and table == "aside":
                    left = count_records(EXPORTS[signal].FromString(frames.decompress(kept)))
                    run(f"UPDATE aside SET records = ? {its}", (left,))
            self.count({_EDITION: kept != packed})

    def edition(self) -> int:
        """Changes whenever a batch has been rewritten."""
        return self.counts().get(_EDITION, 0)

    def _drop_oldest(self, table: str) -> list[int]:
        query = f"""DELETE FROM {table} WHERE offset IN (
            SELECT offset FROM (
                SELECT offset, sum(length(body)) OVER (ORDER BY offset DESC) AS newer FROM {table}
            ) WHERE newer > ?) RETURNING offset"""
        return [offset for (offset,) in self._db.execute(query, (MAX_BYTES,)).fetchall()]
