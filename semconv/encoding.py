"""Events as OTLP. A run or a call becomes a GenAI span; all else is a log event in its trace."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, ResourceLogs, ScopeLogs, SeverityNumber
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span, Status

from checkrein import __version__
from checkrein.semconv import attributes
from checkrein.semconv.events import AgentRun, Event, ModelCall, ToolCall
from checkrein.semconv.fields import flatten
from checkrein.semconv.otlp import Export, write_attributes

OPERATIONS = {"run": "invoke_agent", "model_call": "chat", "tool_call": "execute_tool"}
EVENT_PREFIX = "checkrein."
_SCOPE = InstrumentationScope(name=attributes.SCOPE, version=__version__)


def as_span(event: AgentRun | ModelCall | ToolCall) -> Span:
    operation = OPERATIONS[event.kind]
    carried = {attributes.OPERATION: operation} | flatten(event)
    match event:
        case AgentRun():
            subject = event.agent_name
        case ModelCall():
            subject = event.model
        case ToolCall():
            subject = event.name
    return Span(
        trace_id=bytes.fromhex(event.trace_id or ""),
        span_id=bytes.fromhex(event.span_id or ""),
        parent_span_id=bytes.fromhex(event.parent_span_id or ""),
        name=f"{operation} {subject}" if subject else operation,
        kind=Span.SPAN_KIND_CLIENT if isinstance(event, ModelCall) else Span.SPAN_KIND_INTERNAL,
        start_time_unix_nano=event.time_ns,
        end_time_unix_nano=max(event.time_ns, event.end_ns or 0),
        attributes=write_attributes(carried),
        status=Status(code=Status.STATUS_CODE_ERROR) if attributes.ERROR_TYPE in carried else None,
    )


def as_log(event: Event) -> LogRecord:
    carried = flatten(event)
    if event.end_ns is not None:
        carried[attributes.END_TIME] = event.end_ns
    return LogRecord(
        event_name=EVENT_PREFIX + event.kind,
        time_unix_nano=event.time_ns,
        severity_number=SeverityNumber.SEVERITY_NUMBER_INFO,
        trace_id=bytes.fromhex(event.trace_id or ""),
        span_id=bytes.fromhex(event.span_id or ""),
        attributes=write_attributes(carried),
    )


def envelopes(
    resource: Mapping[str, Any], spans: list[Span], logs: list[LogRecord]
) -> list[Export]:
    version = {attributes.WIRE_VERSION: attributes.CURRENT_WIRE_VERSION}
    about = Resource(attributes=write_attributes({**resource, **version}))
    exports: list[Export] = []
    if logs:
        scope_logs = ScopeLogs(scope=_SCOPE, log_records=logs, schema_url=attributes.SCHEMA_URL)
        resource_logs = ResourceLogs(resource=about, scope_logs=[scope_logs])
        exports.append(ExportLogsServiceRequest(resource_logs=[resource_logs]))
    if spans:
        scope_spans = ScopeSpans(scope=_SCOPE, spans=spans, schema_url=attributes.SCHEMA_URL)
        resource_spans = ResourceSpans(resource=about, scope_spans=[scope_spans])
        exports.append(ExportTraceServiceRequest(resource_spans=[resource_spans]))
    return exports
