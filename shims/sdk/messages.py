"""Messages in the providers' own shapes become those of the GenAI conventions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Json = dict[str, Any]

_MAX_DEPTH = 16


def snapshot(value: Any, depth: int = 0) -> Any:
    """A copy as JSON, which the host's later changes do not reach. Strings are shared."""
    if value is None or isinstance(value, str | float):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if depth >= _MAX_DEPTH:
        return "…"
    if isinstance(value, Mapping):
        return {str(key): snapshot(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [snapshot(item, depth + 1) for item in value]
    if hasattr(value, "model_dump"):  # the providers' clients return pydantic models
        return snapshot(value.model_dump(exclude_none=True), depth + 1)
    return str(value)


def say(role: str, text: str) -> Json:
    return {"role": role, "parts": [{"type": "text", "content": text}] if text else []}


def result(call_id: Any, response: Any, is_error: bool | None = None) -> Json:
    return {"type": "tool_call_response", "id": call_id, "response": response, "is_error": is_error}


def standard(message: Json) -> Json:
    """A message in the conventions' shape, from Chat Completions, Responses or Anthropic's API."""
    role = message.get("role")
    if "parts" in message:
        return dict(message)
    if role is None:  # an item of the Responses API
        part = _part(message)
        return {"role": "tool" if "response" in part else "assistant", "parts": [part]}
    content = message.get("content")
    if role == "tool":
        return {"role": role, "parts": [result(message.get("tool_call_id"), content)]}
    blocks = content if isinstance(content, list) else [content] if content else []
    parts = [_part(block) for block in (*blocks, *(message.get("tool_calls") or ()))]
    return {"role": "system" if role == "developer" else role, "parts": parts}


def reply(given: Any) -> Json:
    """Text, one message, or one or more content blocks or output items."""
    if isinstance(given, dict) and "type" in given and "role" not in given:
        given = [given]
    if not isinstance(given, list):
        given = given if isinstance(given, dict) else {"content": given}
        return standard({"role": "assistant"} | given)
    items = ({"role": "assistant", "content": [i]} if "role" not in i else i for i in given)
    return {"role": "assistant", "parts": [p for item in items for p in standard(item)["parts"]]}


def text_of(message: Json) -> str:
    return "\n".join(part["content"] for part in message["parts"] if part["type"] == "text")


def _part(block: Any) -> Json:
    if isinstance(block, str):
        return {"type": "text", "content": block}
    kind = block.get("type", "function")
    if kind in ("text", "input_text", "output_text"):
        return {"type": "text", "content": block["text"]}
    if kind in ("function", "function_call", "tool_use"):
        called = block.get("function", block)
        named = {"name": called["name"], "arguments": called.get("arguments", called.get("input"))}
        return {"type": "tool_call", "id": block.get("call_id", block.get("id"))} | named
    if kind == "tool_result":
        return result(block["tool_use_id"], block.get("content"), block.get("is_error", False))
    if kind == "function_call_output":
        return result(block["call_id"], block.get("output"))
    return {"type": kind}  # images and reasoning are left out
