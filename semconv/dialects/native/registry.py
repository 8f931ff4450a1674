"""Tells a harness's own telemetry by its resource, and filters it before anything is decoded."""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.dialects import allowance
from checkrein.semconv.dialects.native import claude_code, codex, gemini_cli, goose, opencode
from checkrein.semconv.dialects.native.common import Dialect
from checkrein.semconv.dialects.records import Record, Sender
from checkrein.semconv.events import Event, Loss
from checkrein.semconv.otlp.records import contents, count_records, record_lists
from checkrein.semconv.otlp.values import Signal, read_text, read_texts

NATIVE = {
    dialect.harness: dialect
    for dialect in (
        claude_code.DIALECT,
        codex.DIALECT,
        gemini_cli.DIALECT,
        goose.DIALECT,
        opencode.DIALECT,
    )
}


def dialect_of(envelope: Any) -> Dialect | None:
    """The native dialect of a `ResourceSpans` or a `ResourceLogs`."""
    resource = read_texts(envelope.resource.attributes)
    if attributes.WIRE_VERSION in resource:
        return None
    scopes = [scoped.scope.name for scoped in contents(envelope)]
    return next((one for one in NATIVE.values() if one.recognises(resource, scopes)), None)


def read(
    dialect: Dialect, signal: Signal, envelope: Any, noise: Counter[str] | None
) -> list[Event]:
    """What is of no use is counted in `noise`."""
    sender, unused = Sender.of(envelope.resource), count_records(envelope)
    records = chain.from_iterable(record_lists(envelope))
    if signal == "traces":
        wanted = [span for span in records if span.name in dialect.spans]
    else:
        logs = records if dialect.logs else ()
        wanted = [log for log in logs if read_text(log, attributes.EVENT_NAME) in dialect.logs]
    events: list[Event] = []
    for record in (Record.of(one, sender) for one in wanted):
        try:
            found = allowance.read_within(dialect.read, record)
        except (AttributeError, TypeError, ValueError):  # a later version's shape costs only itself
            lost = {"id": record.span_key, "reason": f"{record.name} could not be read"}
            found = record.build(Loss, lost)
        unused -= bool(found)
        events += found
    if noise is not None and unused:
        noise[read_texts(envelope.resource.attributes).get(attributes.SERVICE_NAME, "")] += unused
    return events
