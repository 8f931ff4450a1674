"""What Google's ADK says outside the GenAI conventions. Its older format has all content there."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from checkrein.semconv import attributes
from checkrein.semconv.dialects import genai
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import (
    Json,
    as_object,
    call_part,
    parse_object,
    response_part,
)
from checkrein.semconv.events import Event

_OWN = "gcp.vertex.agent."
_SUMMARY_OF_CALLS = "(merged tools)"  # a further span, after calls that ran in parallel


def read(record: Record) -> list[Event]:
    given = record.attributes
    if given.get("gen_ai.tool.name") == _SUMMARY_OF_CALLS:
        return record.as_step()
    if f"{_OWN}llm_request" not in given:
        return []
    carried = _tool_call(given) if f"{_OWN}tool_call_args" in given else _model_call(given)
    known = {name: value for name, value in carried.items() if value is not None}
    return genai.read(replace(record, attributes=known | given))


def _content(given: Json, name: str) -> Json:
    # Empty if content is switched off.
    return parse_object(given.get(_OWN + name))


def _tool_call(given: Json) -> Json:
    return {
        "gen_ai.tool.call.arguments": _content(given, "tool_call_args") or None,
        "gen_ai.tool.call.result": _content(given, "tool_response") or None,
    }


def _model_call(given: Json) -> Json:
    history = _content(given, "llm_request").get("contents")
    reply = _content(given, "llm_response").get("content")
    return {
        attributes.OPERATION: "generate_content",
        attributes.CONVERSATION_ID: given.get(f"{_OWN}session_id"),
        attributes.INPUT_MESSAGES: _messages(history),
        attributes.OUTPUT_MESSAGES: _messages(reply and [reply]),
    }


def _messages(contents: Any) -> list[Json] | None:
    return [_message(as_object(one)) for one in contents] if isinstance(contents, list) else None


def _message(content: Json) -> Json:
    role, parts = content.get("role") or "user", content.get("parts")
    return {
        "role": "assistant" if role == "model" else role,
        "parts": [_part(as_object(part)) for part in parts] if isinstance(parts, list) else [],
    }


def _part(part: Json) -> Json:
    if call := as_object(part.get("function_call")):
        return call_part(call.get("id"), call.get("name"), call.get("args"))
    if result := as_object(part.get("function_response")):
        return response_part(result.get("id"), result.get("response"))
    if "text" in part:
        return {"type": "reasoning" if part.get("thought") else "text", "content": part["text"]}
    return {"type": next(iter(part), "unknown")}  # a file, or code that the provider ran
