"""Tells what is about agents from all other telemetry, which only passes through."""

import re2

# A record with a name or an attribute that starts with one of these is about an agent.
AGENT_NAMESPACES = (
    *("gen_ai.", "checkrein.", "openinference.", "llm.", "traceloop."),
    *("ai.operationId", "ai.prompt", "ai.response.", "ai.toolCall."),  # Vercel's AI SDK
)
_ANY = re2.compile(b"|".join(re2.escape(name.encode()) for name in AGENT_NAMESPACES))


def names_agents(serialized: bytes) -> bool:
    """A quick look at a whole batch. It may say yes in vain, but its no is certain."""
    return _ANY.search(serialized) is not None
