"""Events as OTLP. A run or a call becomes a GenAI span; all else is a log event in its trace."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, SeverityNumber
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from checkrein import __version__
from checkrein.semconv import attributes
from checkrein.semconv.events import AgentRun, Event, ModelCall, ToolCall
from checkrein.semconv.fields import flatten
from checkrein.semconv.otlp.records import contents
from checkrein.semconv.otlp.shallow import Shallow
from checkrein.semconv.otlp.values import EXPORTS, Export, write_attributes

OPERATIONS = {"run": "invoke_agent", "model_call": "chat", "tool_call": "execute_tool"}
EVENT_PREFIX = "checkrein."


def tool_attributes(call: ToolCall, agent_name: str | None) -> dict[str, str]:
    """What the conventions ask of a tool's span, beyond the fields of the call."""
    found = {"gen_ai.tool.type": "function"}  # the model chose the arguments, and the client ran it
    if agent_name:
        found["gen_ai.agent.name"] = agent_name
    # Only `mcp__server__tool` leaves no doubt. Other harnesses' names could be any tool's.
    if call.observed and (call.name or "").startswith("mcp__"):
        found["mcp.method.name"] = "tools/call"
    return found


def as_span(event: AgentRun | ModelCall | ToolCall, agent_name: str | None = None) -> Span:
    """The event as a span. `agent_name` is that of a tool call's run."""
    operation = OPERATIONS[event.kind]
    carried = {attributes.OPERATION: operation} | flatten(event)
    match event:
        case AgentRun():
            subject = event.agent_name
        case ModelCall():
            subject = event.model
        case ToolCall():
            subject = event.name
            carried |= tool_attributes(event, agent_name)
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
    exports: list[Export] = []
    for export, records in ((EXPORTS["logs"](), logs), (EXPORTS["traces"](), spans)):
        if records:
            add_envelope(export, resource).extend(records)
            exports.append(export)
    return exports


def add_envelope(export: Export | Shallow, resource: Mapping[str, Any]) -> Any:
    """Returns its list of records, to be filled."""
    envelope = contents(export).add()
    versioned = {**resource, attributes.WIRE_VERSION: attributes.CURRENT_WIRE_VERSION}
    about = Resource(attributes=write_attributes(versioned))
    envelope.resource.MergeFromString(about.SerializeToString())  # a shallow one has its own class
    scope = {"name": attributes.SCOPE, "version": __version__}
    return contents(contents(envelope).add(scope=scope, schema_url=attributes.SCHEMA_URL))
