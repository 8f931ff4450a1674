"""A span or a log record in plain Python, as dialects read it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, ClassVar

from msgspec import Struct
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from pydantic import ValidationError

from checkrein.semconv import attributes
from checkrein.semconv.events import Event, Harness, Loss, Step
from checkrein.semconv.otlp.values import read_attributes, read_value

_PLACE = ("time_ns", "end_ns", "trace_id", "span_id", "parent_span_id")
_ERROR = Status.STATUS_CODE_ERROR
_LATEST_NS = 2**63 - 1


class Record(Struct):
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
    events: Sequence[Record] = ()

    @classmethod
    def of(cls, one: Span | LogRecord, sender: Sender) -> Record:
        return _of_span(one, sender) if isinstance(one, Span) else _of_log(one, sender)

    @property
    def span_key(self) -> str:
        return f"{self.trace_id}:{self.span_id}"

    def build(self, model: type[Event], fields: dict[str, Any]) -> list[Event]:
        """The event with these fields. A field of the wrong type is left out and reported."""
        sender = self.sender
        known = {
            "time_ns": self.time_ns,
            "end_ns": self.end_ns,
            "trace_id": self.trace_id,
            "span_id": self.span_id,
            "parent_span_id": self.parent_span_id,
            "harness": sender.harness,
            "invocation": sender.invocation,
            "resource": sender.resource,
            **fields,
        }
        try:
            return [model.model_validate(known)]
        except ValidationError as error:
            wrong = {str(problem["loc"][0]) for problem in error.errors()}
        placed = {name: getattr(self, name) for name in _PLACE}
        sound = {name: value for name, value in known.items() if name not in wrong}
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


class SpanStub(Struct):
    """A span that says nothing of agents. Few are in an agent's trace, and have to become steps."""

    sender: Sender
    time_ns: int
    end_ns: int
    trace_id: str
    span_id: bytes
    parent_span_id: bytes
    session_id: ClassVar[None] = None

    @classmethod
    def of(cls, span: Span, sender: Sender) -> SpanStub:
        began, ended = span.start_time_unix_nano, span.end_time_unix_nano
        return cls(sender, began, ended, span.trace_id.hex(), span.span_id, span.parent_span_id)

    def as_step(self) -> Step:
        return Step(
            id=f"{self.trace_id}:{self.span_id.hex()}",
            harness=self.sender.harness,
            invocation=self.sender.invocation,
            time_ns=_time(self.time_ns),
            end_ns=_time(self.end_ns),
            trace_id=self.trace_id,
            span_id=self.span_id.hex(),
            parent_span_id=self.parent_span_id.hex() or None,
        )


def as_event(one: Event | SpanStub) -> Event:
    return one.as_step() if isinstance(one, SpanStub) else one


def _of_span(span: Span, sender: Sender) -> Record:
    trace, own, status = span.trace_id.hex(), span.span_id.hex(), span.status
    record = Record(
        span.name,
        read_attributes(span.attributes[:]),
        sender,
        _time(span.start_time_unix_nano),
        trace,
        own,
        True,
        _time(span.end_time_unix_nano),
        span.parent_span_id.hex() or None,
        status.message if status.code == _ERROR else None,
    )
    if events := span.events:
        record.events = [
            Record(
                e.name, read_attributes(e.attributes), sender, _time(e.time_unix_nano), trace, own
            )
            for e in events
        ]
    return record


def _of_log(log: LogRecord, sender: Sender) -> Record:
    carried = read_attributes(log.attributes[:])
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
    # Claude Code and Codex also give a record's time as text.
    try:
        stated = datetime.fromisoformat(carried["event.timestamp"])
        return max(0, round(stated.replace(tzinfo=stated.tzinfo or UTC).timestamp() * 1e3)) * 10**6
    except (KeyError, TypeError, ValueError):
        return 0


def _time(unix_ns: int) -> int:
    # OTLP's times are unsigned, and a database's integers are not.
    return unix_ns if unix_ns < _LATEST_NS else _LATEST_NS
