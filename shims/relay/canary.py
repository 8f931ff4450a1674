"""An event that `checkrein doctor` sends through a tap. It belongs to no session and no run."""

from __future__ import annotations

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from checkrein.semconv import attributes, encoding
from checkrein.semconv.otlp.values import Export, write_value
from checkrein.shims.translation.translator import Json

KEY = "checkrein_canary"
EVENT = "checkrein.canary"


def name_in(body: Json) -> str | None:
    """The canary's name in an event, if any. A tap may wrap what it is given, as `event`."""
    inner = body.get("event")
    name = (inner if isinstance(inner, dict) else body).get(KEY)
    return name if isinstance(name, str) and name.isalnum() else None


def record(name: str, time_ns: int) -> Export:
    log = LogRecord(event_name=EVENT, time_unix_nano=time_ns, body=write_value(name))
    return encoding.envelopes({attributes.SERVICE_NAME: "checkrein"}, [], [log])[0]
