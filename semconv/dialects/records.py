"""A span or a log record in plain Python, as dialects read it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from pydantic import ValidationError

from checkrein.semconv import attributes
from checkrein.semconv.events import Event, Harness, Loss, Step
from checkrein.semconv.otlp import Export, read_attributes, read_value


@dataclass(slots=True)
class Record:
    name: str  # of the span, or of the event that a log record is
    attributes: dict[str, Any]
    sender: Sender
    time_ns: int
    trace_id: str | None
    span_id: str | None
    is_span: bool = False
    end_ns: int | None = None
    parent_span_id: str | None = None
    failure: str | None = None  # the message of an error status, which may be empty
    body: Any = None
    events: list[Record] = field(default_factory=list)

    @property
    def span_key(self) -> str:
        return f"{self.trace_id}:{self.span_id}"

    def build(self, model: type[Event], fields: dict[str, Any]) -> list[Event]:
        """The event with these fields. A field of the wrong type is left out and reported."""
        sender = self.sender
        placed = {
            "time_ns": self.time_ns,
            "end_ns": self.end_ns,
            "trace_id": self.trace_id,
            "span_id": self.span_id,
            "parent_span_id": self.parent_span_id,
        }
        fields = {
            **placed,
            "harness": sender.harness,
            "invocation": sender.invocation,
            "resource": sender.resource,
            **fields,
        }
        try:
            return [model.__pydantic_validator__.validate_python(fields)]
        except ValidationError as error:
            wrong = {str(problem["loc"][0]) for problem in error.errors()}
        sound = {name: value for name, value in fields.items() if name not in wrong}
        event = model.model_validate(placed | {"id": self.span_key} | sound)
        reason = f"{self.name} has a value of the wrong type for {', '.join(sorted(wrong))}"
        where = event.model_dump(include={*placed, "session_id", "run_id"})
        return [event, Loss(id=f"{event.kind}:{event.id}", reason=reason, **where)]

    def as_step(self) -> list[Event]:
        return self.build(Step, {"id": self.span_key}) if self.is_span else []


@dataclass(frozen=True, slots=True)
class Sender:
    """What a resource says of the program that sent the records."""

    harness: Harness
    invocation: str | None
    resource: dict[str, str]

    @classmethod
    def of(cls, resource: Resource) -> Sender:
        rest = {name: str(value) for name, value in read_attributes(resource.attributes).items()}
        rest.pop(attributes.WIRE_VERSION, None)
        harness = Harness(
            name=rest.pop(attributes.SERVICE_NAME, "unknown_service"),
            version=rest.pop(attributes.SERVICE_VERSION, None),
        )
        return cls(harness, rest.pop(attributes.INVOCATION_ID, None), rest)


def records_of(export: Export) -> Iterator[Record]:
    if isinstance(export, ExportTraceServiceRequest):
        for spans in export.resource_spans:
            sender = Sender.of(spans.resource)
            for scope in spans.scope_spans:
                yield from (_of_span(span, sender) for span in scope.spans)
    elif isinstance(export, ExportLogsServiceRequest):
        for logs in export.resource_logs:
            sender = Sender.of(logs.resource)
            for log_scope in logs.scope_logs:
                yield from (_of_log(log, sender) for log in log_scope.log_records)


def steps_of(export: Export) -> Iterator[Event]:
    """What `as_step` makes of each span, without the cost of reading attributes."""
    make = Step.__pydantic_validator__.validate_python
    for spans in export.resource_spans if isinstance(export, ExportTraceServiceRequest) else ():
        sender = Sender.of(spans.resource)
        for span in (span for scope in spans.scope_spans for span in scope.spans):
            trace, own = span.trace_id.hex(), span.span_id.hex()
            fields = {
                "id": f"{trace}:{own}",
                "harness": sender.harness,
                "invocation": sender.invocation,
                "time_ns": _time(span.start_time_unix_nano),
                "end_ns": _time(span.end_time_unix_nano),
                "trace_id": trace,
                "span_id": own,
                "parent_span_id": span.parent_span_id.hex() or None,
            }
            yield make(fields)


def _of_span(span: Span, sender: Sender) -> Record:
    trace, own = span.trace_id.hex(), span.span_id.hex()
    return Record(
        span.name,
        read_attributes(span.attributes),
        sender,
        _time(span.start_time_unix_nano),
        trace,
        own,
        is_span=True,
        end_ns=_time(span.end_time_unix_nano),
        parent_span_id=span.parent_span_id.hex() or None,
        failure=span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
        events=[
            Record(
                e.name, read_attributes(e.attributes), sender, _time(e.time_unix_nano), trace, own
            )
            for e in span.events
        ],
    )


def _of_log(log: LogRecord, sender: Sender) -> Record:
    carried = read_attributes(log.attributes)
    return Record(
        log.event_name or str(carried.get(attributes.EVENT_NAME, "")),
        carried,
        sender,
        _time(log.time_unix_nano or log.observed_time_unix_nano or _stated_ns(carried)),
        log.trace_id.hex() or None,
        log.span_id.hex() or None,
        body=read_value(log.body),
    )


def _stated_ns(carried: dict[str, Any]) -> int:
    """Claude Code and Codex also give a record's time as text."""
    try:
        return (
            max(0, round(datetime.fromisoformat(carried["event.timestamp"]).timestamp() * 1e3))
            * 10**6
        )
    except (KeyError, TypeError, ValueError):
        return 0


def _time(unix_ns: int) -> int:
    """OTLP's times are unsigned, and a database's integers are not."""
    return min(unix_ns, 2**63 - 1)
