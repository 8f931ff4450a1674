"""Dialects map spans and log records to the evaluation schema, one module each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

from checkrein.semconv import attributes
from checkrein.semconv.dialects import (
    adk,
    allowance,
    copilot,
    genai,
    logfire,
    openinference,
    openllmetry,
    shim,
    vercel,
)
from checkrein.semconv.dialects.native import registry
from checkrein.semconv.dialects.records import Record, Sender, SpanStub, as_event
from checkrein.semconv.events import Event
from checkrein.semconv.namespaces import is_an_agents, names_agents
from checkrein.semconv.otlp.records import contents, record_lists
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal, signal_of

# The first dialect that reads anything in a record has it.
DIALECTS: tuple[Callable[[Record], list[Event]], ...] = (
    shim.read,
    openinference.read,
    openllmetry.read,
    adk.read,
    copilot.read,
    vercel.read,
    genai.read,
)


def events_of(export: Export, noise: Counter[str] | None = None) -> Iterator[Event]:
    """What the batch says about agents.

    A known harness's other records are only counted in `noise`, by service name. Anyone else's
    other spans are steps.
    """
    return map(as_event, read_batch(signal_of(export), export.SerializeToString(), noise))


def read_batch(
    signal: Signal, body: bytes, noise: Counter[str] | None = None
) -> list[Event | SpanStub]:
    """The events of a serialized export, with stubs in place of most steps."""
    return [one for _, found in read_by_sender(signal, body, noise) for one in found]


def read_by_sender(
    signal: Signal, body: bytes, noise: Counter[str] | None = None
) -> list[tuple[Sender, list[Event | SpanStub]]]:
    """What `read_batch` gives, for each resource in turn."""
    if signal == "metrics":
        return []
    with allowance.for_batch(len(body)):
        return list(_read_envelopes(signal, body, noise))


def _read_envelopes(
    signal: Signal, body: bytes, noise: Counter[str] | None
) -> Iterator[tuple[Sender, list[Event | SpanStub]]]:
    has_agents = names_agents(body)
    for envelope in contents(EXPORTS[signal].FromString(body)):
        sender = Sender.of(envelope.resource)
        if dialect := registry.dialect_of(envelope):
            yield sender, [*registry.read(dialect, signal, envelope, noise)]
            continue
        found: list[Event | SpanStub] = []
        for one in chain.from_iterable(record_lists(envelope)):
            if has_agents and is_an_agents(one):
                found += allowance.read_within(_standard, Record.of(one, sender))
            elif signal == "traces":
                found.append(SpanStub.of(one, sender))
        yield sender, found


def _standard(record: Record) -> list[Event]:
    if attributes.VERDICT_ID in record.attributes:
        return []  # a collector's conclusion is no evidence
    logfire.drop_scrubbed(record)
    for read in DIALECTS:
        if events := read(record):
            return events
    return record.as_step()
