"""The tap's messages and replies in the schema's terms."""

from __future__ import annotations

from checkrein.semconv.events import Usage
from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.parts import call_part, tool_result
from checkrein.shims.translation.translator import Json

# Only their protocols carry a result's error flag to the model.
_WITH_ERROR_FLAG = {"anthropic", "aws.bedrock"}


def message(given: Json, provider: str | None = None) -> Message:
    if given["role"] == "tool":
        flag = given.get("failed", False) if provider in _WITH_ERROR_FLAG else None
        return tool_result(given.get("call_id"), given["text"], flag)
    parts = [Part(type="text", content=given["text"])] if given["text"] else []
    parts += [call_part(call["id"], call["name"], call["args"]) for call in given.get("calls", ())]
    return Message(role=given["role"], parts=parts, harness_made="source" in given or None)


def usage(reply: Json) -> Usage | None:
    """A reply's usage. LangChain's counts include cached and reasoning tokens."""
    if not (counts := reply.get("usage")):
        return None
    cached = counts.get("input_token_details") or {}
    return Usage(
        input_tokens=counts.get("input_tokens"),
        cache_read_tokens=cached.get("cache_read"),
        cache_write_tokens=cached.get("cache_creation"),
        output_tokens=counts.get("output_tokens"),
        reasoning_tokens=(counts.get("output_token_details") or {}).get("reasoning"),
    )
