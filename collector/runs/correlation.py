"""What ties a record to others. Records that share a key are in one case."""

from __future__ import annotations

from checkrein.semconv import ids
from checkrein.semconv.dialects.records import SpanStub
from checkrein.semconv.events import Event

_LONGEST_ID = 256
_SCOPE = "from:"
ASIDE = "aside:"
REPORTED = "reported:"
PART = "\x1f"


def keys_of(event: Event | SpanStub) -> list[str]:
    keys = [session_key(event.session_id)] if event.session_id else []
    if event.trace_id:
        keys.append(trace_key(event.trace_id))
    return keys


def session_key(session_id: str) -> str:
    """A session's key. PostgreSQL takes no NUL, and no long entry in an index."""
    fits = len(session_id) <= _LONGEST_ID and "\0" not in session_id and PART not in session_id
    return f"session:{session_id if fits else ids.digest(16, session_id)}"


def reported_key(session_id: str, sender: str) -> str:
    """The key of a session that its own machine judges. It has no events, and no other key."""
    return f"{REPORTED}{sender}:{session_key(session_id)}"


def scoped(key: str, token: str | None, machine: str | None = None) -> str:
    """The key among those of one named token, or of one machine that uses it."""
    if token is None and machine is None:
        return key
    return f"{_SCOPE}{ids.digest(16, token, None if machine is None else '@' + machine)}:{key}"


def unscoped(key: str) -> str:
    return key.split(":", 2)[2] if key.startswith(_SCOPE) else key


def aside_key(case_id: str) -> str:
    """Marks a case as incomplete. Any evidence that was set aside is filed under it."""
    return ASIDE + case_id


def part_id(case_id: str, name: str) -> str:
    """The id of a case that holds earlier runs of a long session."""
    return f"{case_id}{PART}{name}"


def trace_key(trace_id: str) -> str:
    return f"trace:{trace_id}"


def split_key(trace_id: str) -> str:
    """The key of the earlier part that took a trace's runs. The trace's key stays with the rest."""
    return f"split:{trace_id}"
