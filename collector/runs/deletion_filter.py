"""Takes the records of deleted sessions out of a batch of OTLP.

It goes by trace ids and by the attributes that name a session, and not by what dialects read: a
record that no dialect has a use for may hold a prompt too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from checkrein.collector.runs.correlation import session_key, trace_key
from checkrein.collector.runs.deleted import Owned, Scope, deleted_among
from checkrein.semconv import attributes
from checkrein.semconv.dialects import read_batch
from checkrein.semconv.dialects.native import goose
from checkrein.semconv.otlp.records import contents, drop_empty_envelopes, keep_only, record_lists
from checkrein.semconv.otlp.shallow import ByName, parse_shallow, unpack_each
from checkrein.semconv.otlp.values import EXPORTS, Signal, read_texts, read_value
from checkrein.semconv.reported import reports_in
from checkrein.shims.tombstones import Tombstones

_THREAD = "thread.id"  # Codex's is a text, and names a session. The conventions' is a number
_SESSION_ATTRIBUTES = frozenset(
    {
        attributes.CONVERSATION_ID,
        "session.id",
        "conversation.id",
        _THREAD,
        "gcp.vertex.agent.session_id",
        "traceloop.association.properties.session_id",
        "traceloop.association.properties.thread_id",
    }
)
_NAMES_A_SESSION = ByName(_SESSION_ATTRIBUTES.__contains__)


class _Keys(NamedTuple):
    """The sessions and the trace that one record names."""

    sessions: set[Owned]
    trace: Owned | None


def remove_deleted(
    tombstones: Tombstones, signal: Signal, body: bytes, traces: set[Owned] | None = None
) -> bytes:
    """What is left, which is `body` itself if that is all of it, and empty if it is nothing.

    `traces` gains those that the deleted sessions' records were in.
    """
    if not (deleted := deleted_among(tombstones, keys_in(signal, body))):
        return body
    export = EXPORTS[signal].FromString(body)
    lists = [
        (records, [_keys_of(record, resource) for record in records])
        for envelope in contents(export)
        for resource in [read_texts(envelope.resource.attributes)]
        for records in record_lists(envelope)
    ]
    every = [keys for _, own in lists for keys in own]
    # Under TRACEPARENT, a later session may join the trace of a deleted one.
    named = {event.session_id for event in read_batch(signal, body)}
    named |= {one.report.session_id for one in reports_in(signal, body)}
    real = set(map(session_key, filter(None, named)))
    living = {one for keys in every for one in keys.sessions if one.key in real} - deleted
    theirs = {keys.trace for keys in every if keys.trace and keys.sessions & deleted}
    theirs -= {keys.trace for keys in every if keys.sessions & living}
    deleted |= theirs
    if traces is not None:
        traces |= theirs

    def stays(keys: _Keys) -> bool:
        return bool(keys.sessions & living) or deleted.isdisjoint([*keys.sessions, keys.trace])

    if all(map(stays, every)):
        return body
    for records, own in lists:
        keep_only(records, [one for one, keys in zip(records, own, strict=True) if stays(keys)])
    drop_empty_envelopes(export)
    return export.SerializeToString()


def keys_in(signal: Signal, body: bytes) -> Iterator[Owned]:
    """Those of all its records, found without reading most of their attributes."""
    for envelope in contents(parse_shallow(signal, body)):
        resource = read_texts(envelope.resource.attributes)
        records = list(chain.from_iterable(record_lists(envelope)))
        carried = chain.from_iterable([record.attributes[:] for record in records])
        if signal == "metrics":
            yield from _sessions(_naming(carried), resource)
            continue
        yield from _sessions(unpack_each(_NAMES_A_SESSION.among(set(carried))).values(), resource)
        scope, traces = Scope.of(resource), {record.trace_id for record in records}
        yield from (Owned(scope, trace_key(one.hex())) for one in traces if one)


def _keys_of(record: Any, resource: dict[str, str]) -> _Keys:
    trace_id = getattr(record, "trace_id", b"")  # a data point has none
    trace = Owned(Scope.of(resource), trace_key(trace_id.hex())) if trace_id else None
    return _Keys(_sessions(_naming(record.attributes), resource), trace)


def _sessions(carried: Iterable[tuple[str, Any]], resource: dict[str, str]) -> set[Owned]:
    names = {
        str(value)
        for key, value in chain(carried, resource.items())
        if key in _SESSION_ATTRIBUTES and value and (type(value) is str or key != _THREAD)
    }
    if goose.DIALECT.recognises(resource, []):
        names |= {goose.session_on(name, resource) for name in names}
    return {Owned(Scope.of(resource), session_key(name)) for name in names}


def _naming(pairs: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((one.key, read_value(one.value)) for one in pairs if one.key in _SESSION_ATTRIBUTES)
