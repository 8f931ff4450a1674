"""Tells a harness's own telemetry by its resource, and sifts it before anything is decoded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.semconv import attributes
from checkrein.semconv.dialects import claude_code, codex, goose, opencode
from checkrein.semconv.dialects.native import Dialect
from checkrein.semconv.dialects.records import records_of
from checkrein.semconv.events import Event, Loss
from checkrein.semconv.otlp import Export
from checkrein.semconv.otlp_records import contents, count_records, keep_only, record_lists

NATIVE = {
    dialect.harness: dialect
    for dialect in (claude_code.DIALECT, codex.DIALECT, goose.DIALECT, opencode.DIALECT)
}


def dialect_of(envelope: Any) -> Dialect | None:
    """Of a `ResourceSpans` or a `ResourceLogs`."""
    resource = {one.key: one.value.string_value for one in envelope.resource.attributes}
    if attributes.WIRE_VERSION in resource:
        return None
    scopes = [scoped.scope.name for scoped in contents(envelope)]
    return next((one for one in NATIVE.values() if one.recognises(resource, scopes)), None)


def by_dialect(export: Export) -> Iterator[tuple[Dialect | None, Export]]:
    """The export itself, unless it has native telemetry. Then a copy for each resource."""
    envelopes = () if isinstance(export, ExportMetricsServiceRequest) else contents(export)
    dialects = list(map(dialect_of, envelopes))
    if not any(dialects):
        yield None, export
        return
    for dialect, envelope in zip(dialects, envelopes, strict=True):
        alone = type(export)()
        contents(alone).append(envelope)
        yield dialect, alone


def read(dialect: Dialect, alone: Export, noise: Counter[str] | None) -> list[Event]:
    """Takes the noise out of `alone`, and counts it."""
    unused = count_records(alone)
    for records in list(record_lists(alone)):
        keep_only(records, [record for record in records if _is_wanted(dialect, record)])
    events: list[Event] = []
    for record in records_of(alone):
        try:
            found = list(dialect.read(record))
        except (AttributeError, TypeError, ValueError):  # a later version's shape costs only itself
            lost = {"id": record.span_key, "reason": f"{record.name} could not be read"}
            found = record.build(Loss, lost)
        unused -= bool(found)
        events += found
    if noise is not None and unused:
        noise[_text(contents(alone)[0].resource, attributes.SERVICE_NAME)] += unused
    return events


def _is_wanted(dialect: Dialect, record: Any) -> bool:
    if isinstance(record, Span):
        return record.name in dialect.spans
    return bool(dialect.logs) and _text(record, attributes.EVENT_NAME) in dialect.logs


def _text(holder: Any, key: str) -> str:
    return next((one.value.string_value for one in holder.attributes if one.key == key), "")
