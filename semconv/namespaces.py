"""Tells what is about agents from all other telemetry, which only passes through."""

from collections.abc import Iterable
from typing import Any

import re2
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.semconv.attributes import EVENT_NAME
from checkrein.semconv.otlp.shallow import ByName, Shallow, event_names

# A record with a name or an attribute that starts with one of these is about an agent.
AGENT_NAMESPACES = (
    *("gen_ai.", "checkrein.", "openinference.", "llm.", "traceloop."),
    *("ai.operationId", "ai.prompt", "ai.response.", "ai.toolCall."),  # Vercel's AI SDK
)
_ANY = re2.compile(b"|".join(re2.escape(name.encode()) for name in AGENT_NAMESPACES))
_OF_AGENTS = ByName(lambda name: name.startswith(AGENT_NAMESPACES))


def names_agents(serialized: bytes) -> bool:
    """A quick look at a whole batch. It may say yes in vain, but its no is certain."""
    return _ANY.search(serialized) is not None


def is_an_agents(record: Span | LogRecord) -> bool:
    for one in record.attributes:
        if one.key.startswith(AGENT_NAMESPACES):
            return True
    names = (one.value.string_value for one in record.attributes if one.key == EVENT_NAME)
    return _has_an_agents_event(record, names)


def is_about_an_agent(record: Shallow) -> bool:
    """Whether a record that was read shallowly is an agent's."""
    packed = record.attributes
    return _OF_AGENTS.has_any(packed) or _has_an_agents_event(record, event_names(packed))


def _has_an_agents_event(record: Any, named_in_attributes: Iterable[str]) -> bool:
    if record.DESCRIPTOR.name == "Span":
        return any(event.name.startswith(AGENT_NAMESPACES) for event in record.events[:])
    names = record.event_name, *named_in_attributes
    return any(name.startswith(AGENT_NAMESPACES) for name in names)
