"""The sessions in OpenClaw's databases, and in the files that it kept before it had them."""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import zstandard

from checkrein.shims.openclaw.install import state_folder
from checkrein.shims.pi.transcript import is_header
from checkrein.shims.shim import StoredSession
from checkrein.shims.translation import transcripts
from checkrein.shims.translation.databases import read_only
from checkrein.shims.translation.translator import Row

_SESSIONS = "SELECT session_id, max(created_at) FROM transcript_events GROUP BY session_id"
_ENTRIES = "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq"
# A reset leaves the session's file under a longer name.
_FILES = ("agents/*/sessions/*.jsonl", "agents/*/sessions/*.jsonl.reset.*")
_NO_SESSION = re.compile(r"\.(trajectory|acp-stream|checkpoint\.[^.]+)\.jsonl")


def past_sessions() -> Iterator[StoredSession | Path]:
    found: set[str] = set()
    for path in sorted(state_folder().glob("agents/*/agent/openclaw-agent.sqlite")):
        try:
            with read_only(path) as database:
                sessions = database.execute(_SESSIONS).fetchall()
        except sqlite3.Error:
            yield path
            continue
        for session, updated_ms in sessions:
            found.add(session)
            yield StoredSession(session, updated_ms * 10**6, partial(_records, path, session))
    for path in (path for pattern in _FILES for path in sorted(state_folder().glob(pattern))):
        if not _NO_SESSION.search(path.name) and (session := _session_in(path)) not in found:
            found.add(session)
            yield path


def _session_in(path: Path) -> str:
    header = transcripts.header_of(path, is_header)
    return str(header["id"]) if header else path.name.partition(".")[0]


def _records(path: Path, session: str) -> Iterator[Row | str]:
    with read_only(path) as database:
        for row in database.execute(_ENTRIES, (session,)):
            try:
                packed = row["event_zstd"], row["event_utf8_bytes"]
                entry = dict(json.loads(row["event_json"] or zstandard.decompress(*packed)))
            except (ValueError, TypeError, zstandard.ZstdError):
                yield "a stored row is not valid"
                continue
            yield Row(str(path), row["seq"], entry)
