"""The rules for trace and span ids, applied one record at a time."""

from __future__ import annotations

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.semconv.otlp.records import keep_only, record_lists

_NO_TRACE = bytes(16)
_NO_SPAN = bytes(8)


def drop_invalid_spans(export: ExportTraceServiceRequest) -> list[tuple[str, str]]:
    """Drops the spans with invalid ids. Returns each one's name, not redacted, and its fault."""
    faults = []
    for spans in record_lists(export):
        valid = []
        for span in spans[:]:
            if fault := _fault(span):
                faults.append((span.name, fault))
                continue
            if span.parent_span_id == _NO_SPAN:
                span.parent_span_id = b""
            valid.append(span)
        keep_only(spans, valid)
    return faults


def clear_invalid_log_ids(export: ExportLogsServiceRequest) -> list[str]:
    """Clears the invalid ids of log records, and returns warnings.

    OTLP keeps such a record, outside any trace.
    """
    warnings = []
    for records in record_lists(export):
        for record in records:
            for name, size in (("trace_id", 16), ("span_id", 8)):
                value = getattr(record, name)
                if value and (fault := _id_fault(name, value, size)):
                    record.ClearField(name)
                    if any(value):  # zeros are how many SDKs say "no trace"
                        warnings.append(f"log record kept without its id: {fault}")
    return warnings


def _fault(span: Span) -> str | None:
    trace, own = span.trace_id, span.span_id
    if len(trace) != 16 or len(own) != 8 or trace == _NO_TRACE or own == _NO_SPAN:
        return _id_fault("trace_id", trace, 16) or _id_fault("span_id", own, 8)
    if len(span.parent_span_id) not in (0, 8):
        return f"parent_span_id has {len(span.parent_span_id)} bytes, expected 8 or none"
    for link in span.links[:]:  # a link may have no context, and carry only attributes
        if len(link.trace_id) not in (0, 16) or len(link.span_id) not in (0, 8):
            return "a link's trace_id must have 16 bytes and its span_id 8"
    return None


def _id_fault(name: str, value: bytes, size: int) -> str | None:
    if len(value) != size:
        return f"{name} has {len(value)} bytes, expected {size}"
    if value in (_NO_TRACE, _NO_SPAN):
        return f"{name} is all zeros"
    return None
