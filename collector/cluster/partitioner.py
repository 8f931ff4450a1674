"""Shares a batch's records out by session, so that one worker usually has all of a case.

This is affinity only: a wrong guess costs speed, and changes no verdict.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from checkrein.collector.runs.correlation import session_key, trace_key
from checkrein.semconv import attributes
from checkrein.semconv.otlp.records import contents, record_lists
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal

_SESSION_ATTRIBUTES = frozenset({attributes.CONVERSATION_ID, "session.id", "conversation.id"})


def by_key(signal: Signal, body: bytes) -> Iterator[tuple[str | None, bytes]]:
    """Splits a batch by session. A record with none goes with the others of its trace."""
    if signal == "metrics":
        yield None, body
        return
    export = EXPORTS[signal].FromString(body)
    found = [(r.trace_id, _session(r)) for records in record_lists(export) for r in records]
    of_trace = {trace: session_key(session) for trace, session in found if trace and session}
    keys = [
        session_key(session) if session else _of_trace(trace, of_trace) for trace, session in found
    ]
    if len(set(keys)) == 1:
        yield keys[0], body
        return
    for key, part in _shared_out(export, iter(keys)).items():
        yield key, part.SerializeToString()


def _of_trace(trace_id: bytes, known: dict[bytes, str]) -> str | None:
    return known.get(trace_id) or (trace_key(trace_id.hex()) if trace_id else None)


def _session(record: Any) -> str | None:
    for attribute in record.attributes:
        if attribute.key in _SESSION_ATTRIBUTES:
            return str(attribute.value.string_value)
    return None


def _shared_out(export: Export, keys: Iterator[str | None]) -> dict[str | None, Export]:
    # Each record stays under a copy of its own resource and scope.
    parts: dict[str | None, Export] = {}
    for resource in contents(export):
        resources: dict[str | None, Any] = {}
        for scope, records in [(scope, _emptied(scope)) for scope in _emptied(resource)]:
            scopes: dict[str | None, Any] = {}
            for record, key in zip(records, keys, strict=False):
                if key not in scopes:
                    if key not in resources:
                        resources[key] = _added(parts.setdefault(key, type(export)()), resource)
                    scopes[key] = contents(_added(resources[key], scope))
                scopes[key].append(record)
    return parts


def _emptied(envelope: Any) -> list[Any]:
    """Takes out what it holds."""
    items = list(contents(envelope))
    del contents(envelope)[:]
    return items


def _added(envelope: Any, item: Any) -> Any:
    contents(envelope).append(item)
    return contents(envelope)[-1]
