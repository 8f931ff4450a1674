"""What a machine says of its own health, as one OTLP log record. It holds no content."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from checkrein.semconv import attributes, encoding
from checkrein.semconv.otlp.records import contents, record_lists
from checkrein.semconv.otlp.values import EXPORTS, Export, read_attributes, write_attributes

EVENT = "checkrein.heartbeat"
MOST_LISTED = 32
_MOST_ATTRIBUTES = 256
_PREFIX = f"{EVENT}."

Count = Annotated[int, Field(ge=0, lt=2**63)]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,39}$")]
Version = Annotated[str, AfterValidator(lambda text: text[:60])]
Sentence = Annotated[str, AfterValidator(lambda text: text[:400])]


class Fault(BaseModel, defer_build=True):
    """Something that keeps a machine from recording, or from delivering what it recorded."""

    cause: Name = Field(
        description="`shim_missing`, `blocked`, `unrecorded`, `spool`, `relay` or `refused`."
    )
    harness: Name | None = Field(None, description="Null if it concerns them all.")
    detail: Sentence
    fix: Sentence


class InstalledHarness(BaseModel, defer_build=True):
    name: Name
    version: Version | None = None
    managed: bool = Field(False, description="Its shim is an administrator's.")
    recorded_ns: Count | None = Field(None, description="When a session was last recorded.")
    disabled_ns: Count | None = Field(None, description="When one was last left out on purpose.")
    unrecorded_sessions: Count = Field(0, description="Of the last 7 days. It stops at 20.")


class Backlog(BaseModel, defer_build=True):
    events: Count = Field(0, description="In the spool, yet to be relayed.")
    batches: Count = Field(0, description="In the outbox, yet to be acknowledged.")
    refused: Count = Field(0, description="Records that the endpoint refused, kept to try again.")


class Heartbeat(BaseModel, defer_build=True):
    version: Version = Field(description="Checkrein's.")
    harnesses: list[InstalledHarness] = Field(max_length=MOST_LISTED)
    backlog: Backlog
    losses: dict[Name, Count] = Field(max_length=MOST_LISTED, description="So far, by kind.")
    faults: list[Fault] = Field(max_length=MOST_LISTED)

    def as_export(self, resource: Mapping[str, Any], time_ns: int) -> Export:
        fields = {_PREFIX + k: v for k, v in self.model_dump(exclude_none=True).items()}
        record = LogRecord(
            event_name=EVENT, time_unix_nano=time_ns, attributes=write_attributes(fields)
        )
        return encoding.envelopes(resource, [], [record])[0]


class Heard(NamedTuple):
    heartbeat: Heartbeat
    resource: dict[str, Any]
    sent_ns: int  # by the machine's clock
    received_ns: int


def heartbeats_in(signal: str, body: bytes, received_ns: int) -> Iterator[Heard]:
    """The heartbeats in a serialized export, less any that is malformed or names no machine."""
    if signal != "logs" or EVENT.encode() not in body:
        return
    with suppress(DecodeError):
        for envelope in contents(EXPORTS["logs"].FromString(body)):
            resource = read_attributes(envelope.resource.attributes)
            if not resource.get(attributes.MACHINE_ID) or len(resource) > _MOST_ATTRIBUTES:
                continue
            for record in chain.from_iterable(record_lists(envelope)):
                if record.event_name == EVENT:
                    given = read_attributes(record.attributes).items()
                    with suppress(ValidationError):
                        heartbeat = Heartbeat.model_validate(
                            {name.removeprefix(_PREFIX): value for name, value in given}
                        )
                        yield Heard(heartbeat, resource, record.time_unix_nano, received_ns)
