"""The sessions in Goose's database."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from checkrein.shims.goose import reader
from checkrein.shims.goose.rows import SECOND
from checkrein.shims.goose.translator import PAST_SESSION
from checkrein.shims.shim import StoredSession
from checkrein.shims.translation.databases import read_only
from checkrein.shims.translation.translator import Json, Tapped

_ROOTS = (
    "SELECT id, created_at, updated_at, working_dir FROM sessions WHERE parent_session_id IS NULL"
)


def past_sessions() -> Iterator[StoredSession | Path]:
    path = reader.database()
    try:
        with read_only(path) as db:
            rows = db.execute(_ROOTS).fetchall()
    except sqlite3.Error:  # there is none, or it is from a version that did not link sub-agents
        # Early versions kept a file for each session, which the first with a database imports.
        yield from [path] if path.exists() else sorted(path.parent.glob("*.jsonl"))
        return
    for row in rows:
        updated = datetime.fromisoformat(row["updated_at"])
        updated_ns = int(updated.replace(tzinfo=updated.tzinfo or UTC).timestamp()) * SECOND
        session = reader.unique_id(path, row["id"], row["created_at"])
        about = {"session": session, "session_id": row["id"], "working_dir": row["working_dir"]}
        yield StoredSession(session, updated_ns, partial(_records, path, about, updated_ns))


def _records(path: Path, about: Json, time_ns: int) -> list[Tapped]:
    with read_only(path) as db:
        stored = reader.read(db, about["session_id"], {})
    return [Tapped(about | reader.location() | {"event": PAST_SESSION, "stored": stored}, time_ns)]
