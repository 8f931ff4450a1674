"""The sessions in OpenCode's database, which may have the tables of both versions."""

from __future__ import annotations

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from checkrein.shims.opencode import replay
from checkrein.shims.opencode.stored import Stored, launch_of, replay_family
from checkrein.shims.opencode.v2 import replay as replay_v2
from checkrein.shims.shim import StoredSession
from checkrein.shims.translation.databases import read_only
from checkrein.shims.translation.translator import Json, Row, Tapped

ROW_TYPES = frozenset(
    {
        *("user", "assistant", "text", "tool", "file", "compaction", "subtask"),
        *("reasoning", "step-start", "step-finish", "snapshot", "patch", "agent", "retry"),
        *("synthetic", "system", "skill", "shell", "idle"),
        *("agent-switched", "model-switched", "location-switched"),
    }
)
# By major version: the table of sessions, and that of their messages.
_TABLES = {1: ("session", "message"), 2: ("session_v2", "session_message")}
_TREES = """WITH RECURSIVE tree(root, id) AS (
    SELECT id, id FROM {0} WHERE parent_id IS NULL
    UNION SELECT root, {0}.id FROM {0} JOIN tree ON parent_id = tree.id)
SELECT root, group_concat(id), max(
    coalesce((SELECT max(time_updated) FROM {1} WHERE session_id = tree.id), 0))
FROM tree GROUP BY root"""
_MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id"
_MESSAGES_V2 = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq"
# No tested version fills this table. A reply with content there must not pass for an empty one.
_KEPT_APART = "SELECT message_id FROM session_part WHERE session_id = ?"
# Previews of version 2 kept its messages beside the sessions of version 1.
_PREVIEWS = """SELECT session_id, max(time_updated) FROM session_message
WHERE type = 'user' AND session_id NOT IN (SELECT session_id FROM message) GROUP BY session_id"""

Members = dict[int, list[str]]  # a session and its sub-agents', by the version that stored them


def past_sessions() -> Iterator[StoredSession | Path]:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    paths = sorted(data.glob("opencode/opencode*.db"))  # each release channel has its own
    if not paths:  # early versions kept files, which the first with a database imports
        yield from sorted(data.glob("opencode/storage/session/*/*.json"))
    found: list[StoredSession] = []
    for path in paths:
        try:
            with read_only(path) as database:
                found += _sessions_in(database, path)
        except sqlite3.Error:
            yield path
    # Version 2 imports other channels' sessions, so the latest copy counts.
    found.sort(key=lambda session: session.updated_ns)
    yield from {session.session_id: session for session in found}.values()


def _sessions_in(database: sqlite3.Connection, path: Path) -> Iterator[StoredSession]:
    tables = _tables(database)
    members: dict[str, Members] = defaultdict(dict)
    updated: dict[str, int] = defaultdict(int)
    for major in [major for major in _TABLES if _TABLES[major][0] in tables] or [1]:
        for root, names, updated_ms in database.execute(_TREES.format(*_TABLES[major])):
            members[root][major] = sorted(names.split(","), key=lambda name: name != root)
            updated[root] = max(updated[root], updated_ms * 10**6)
    is_preview = "session_message" in tables and "session_v2" not in tables
    for name, updated_ms in database.execute(_PREVIEWS) if is_preview else ():
        members.pop(name, None)
        yield StoredSession.unreadable(name, updated_ms * 10**6, "a preview of OpenCode 2 wrote it")
    for root, by_version in members.items():
        yield StoredSession(root, updated[root], partial(_records, path, root, by_version))


def _tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}


def _records(path: Path, root: str, members: Members) -> Iterator[Tapped | Row | str]:
    # Version 2 copies the messages of version 1, ids and all. They are told from the originals.
    with read_only(path) as database:
        first = [_stored(database, 1, name) for name in members.get(1, ())]
        yield from replay_family(str(path), root, [replay.Replayer(session) for session in first])
        later = []
        for name in members.get(2, ()):
            rows = database.execute(_MESSAGES, [name]) if name in members.get(1, ()) else ()
            migrated = frozenset(row["id"] for row in rows)
            later.append(replay_v2.Replayer(_stored(database, 2, name), migrated=migrated))
        yield from replay_family(str(path), root, later)


def _stored(database: sqlite3.Connection, major: int, name: str) -> Stored:
    row = database.execute(f"SELECT * FROM {_TABLES[major][0]} WHERE id = ?", [name]).fetchone()
    launch = launch_of(major, row["directory"], row["version"], row["permission"])
    messages = _messages(database, name) if major == 1 else _messages_v2(database, name)
    return Stored(name, row["parent_id"], row["time_created"], launch, messages)


def _messages(database: sqlite3.Connection, session: str) -> Iterator[Json | None]:
    for name, data in database.execute(_MESSAGES, [session]):
        rows = database.execute(_PARTS, [name])
        try:
            parts = [json.loads(text) | {"id": part} for part, text in rows]
            yield {"info": json.loads(data) | {"id": name}, "parts": parts}
        except (TypeError, ValueError):
            yield None


def _messages_v2(database: sqlite3.Connection, session: str) -> Iterator[Json | None]:
    has_parts = "session_part" in _tables(database)
    apart = {name for (name,) in database.execute(_KEPT_APART, [session])} if has_parts else set()
    for name, kind, data in database.execute(_MESSAGES_V2, [session]):
        try:
            yield None if name in apart else json.loads(data) | {"id": name, "type": kind}
        except (TypeError, ValueError):
            yield None
