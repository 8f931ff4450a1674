"""Reads blocks of content, and builds the parts and messages of requests and replies."""

from __future__ import annotations

from typing import Any

from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.translator import Json


def text_in(blocks: list[Json]) -> str:
    return "\n".join(block["text"] for block in blocks if block["type"] == "text")


def call_part(
    call_id: str | None, name: str | None, arguments: Any, record: str | None = None
) -> Part:
    return Part(type="tool_call", id=call_id, name=name, arguments=arguments, record=record)


def tool_result(
    call_id: str | None, response: Any, is_error: bool | None = None, record: str | None = None
) -> Message:
    """What the model is told of a call. `is_error` is None if the protocol has no such flag."""
    part = Part(
        type="tool_call_response", id=call_id, response=response, is_error=is_error, record=record
    )
    return Message(role="tool", parts=[part])


def model_output(parts: list[Part]) -> list[Message]:
    """A request's `output`. With no parts, the reply is known to have been empty."""
    return [Message(role="assistant", parts=parts)] if parts else []
