"""Tells what is about agents from all other telemetry, which only passes through."""

import re2

from checkrein.semconv import attributes
from checkrein.semconv.otlp_shallow import ByName, Shallow, unpack_attribute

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


def is_about_an_agent(record: Shallow) -> bool:
    if _OF_AGENTS.has_any(record.attributes):
        return True
    if record.DESCRIPTOR.name == "Span":
        return any(event.name.startswith(AGENT_NAMESPACES) for event in record.events[:])
    carried = map(unpack_attribute, record.attributes[:])
    names = record.event_name, *(value for key, value in carried if key == attributes.EVENT_NAME)
    return any(isinstance(name, str) and name.startswith(AGENT_NAMESPACES) for name in names)
