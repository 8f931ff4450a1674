"""What the dialects of harnesses' own telemetry share.

Such telemetry tells of one thing in several records, among hundreds of spans of no interest. So
its events are not placed by their spans' ancestry. Each names its conversation in `run_id`, a
call that starts a sub-agent names that one's in `job_id`, and the collector joins them by time.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from checkrein.semconv import ids
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.events import BaseEvent, Event, Harness, Step
from checkrein.semconv.messages import Message, say

SUB_AGENTS_ALIAS = "sub-agent"  # the `record` of an alias that names a sub-agent's session
_MARK = "native:"
_NO_TIME = 1
_WITHHELD = ("<REDACTED>", "[REDACTED]")


@dataclass(frozen=True)
class Dialect:
    harness: str
    # Given the resource's text attributes and its scopes' names. A service's name proves nothing:
    # users change it, and any agent may take it.
    recognises: Callable[[Mapping[str, str], list[str]], bool]
    spans: Collection[str]  # the names worth decoding
    logs: Collection[str]  # and the values of `event.name`
    read: Callable[[Record], Iterable[Event]]
    joins_traces: bool = False  # it honours TRACEPARENT, so unrelated runs may share a trace
    hides_errors_from_shim: bool = False
    logs_endings: bool = True
    # What `read` needs of a span event whose name is a line of a log, without any content.
    gist: Callable[[str], str] = lambda _: "log"
    # Makes whole events of one run's, in order of time, where its records share no ids.
    join: Callable[[list[Event]], list[Event]] = lambda events: events


def build(
    record: Record, harness: str, session: Any, model: type[Event], /, **fields: Any
) -> list[Event]:
    about = {
        "id": record.span_key,
        "harness": Harness(name=harness, version=record.sender.harness.version),
        "session_id": session,
        "run_id": session,
        "source": "native",
        "record": _MARK + record.name,
    }
    return record.build(model, about | fields)


def is_native(event: BaseEvent) -> bool:
    return event.record is not None and not event.from_shim and event.record.startswith(_MARK)


def alias(session: str) -> Step:
    """Puts a shim's session in one case with what native telemetry says of it by another name."""
    return Step(
        id=session,
        time_ns=_NO_TIME,
        trace_id=ids.digest(16, session),
        span_id=ids.digest(8, session),
    )


def is_an_alias(event: BaseEvent) -> bool:
    # It has no time of its own.
    return type(event) is Step and event.time_ns == _NO_TIME


def shown(text: Any) -> str | None:
    """The text, unless the harness has withheld it."""
    return text if isinstance(text, str) and text not in _WITHHELD else None


def said(role: str, text: Any) -> list[Message] | None:
    return None if shown(text) is None else [say(role, text)]


def count(value: Any) -> int | None:
    """The value as a count. Some harnesses log numbers as strings."""
    text = str(value)
    return int(text) if text.isdecimal() and len(text) < 15 else None


def flag(value: Any) -> bool | None:
    """The value as a boolean. Some harnesses log them as strings."""
    return {"true": True, "false": False}.get(str(value).lower())


def times(log: Record) -> dict[str, int]:
    """When the work that a log record reports began and ended."""
    took_ns = (count(log.attributes.get("duration_ms")) or 0) * 10**6
    return {"time_ns": max(0, log.time_ns - took_ns), "end_ns": log.time_ns}
