"""Ids derive from the harness's own, so that sending a record twice is harmless."""

from __future__ import annotations

import hashlib
import re

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-..")


def digest(size: int, *names: str | None) -> str:
    text = "\0".join([name or "" for name in names])
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


def salted(short_id: str, salt: str | None) -> str:
    """The id, or with a salt its substitute, for when another sender's run or verdict has it."""
    return digest(8, short_id, salt) if salt else short_id


def span_id(session_id: str | None, kind: str, event_id: str) -> str:
    return digest(8, session_id, kind, event_id)


def trace_id(session_id: str | None, run_id: str) -> str:
    return digest(16, session_id, run_id)


def read_traceparent(header: str | None) -> tuple[str, str] | None:
    """The trace id and parent span id in a W3C `traceparent`, if it is valid."""
    found = _TRACEPARENT.match((header or "").strip())
    return (found[1], found[2]) if found else None
