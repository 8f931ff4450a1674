"""OpenInference, put into the GenAI conventions' terms."""

from __future__ import annotations

import re
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.dialects import langchain
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import (
    SDK_ATTRIBUTE_LIMIT,
    Json,
    as_object,
    parse_object,
    parse_whole,
    unflatten,
)
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.events import Event

_KIND = "openinference.span.kind"
_HIDDEN = "__REDACTED__"
# Of a model call. An exporter adds them by this table too.
GENAI_NAMES = {
    "llm.provider": "gen_ai.provider.name",
    "llm.model_name": "gen_ai.request.model",
    "llm.token_count.prompt": "gen_ai.usage.input_tokens",
    "llm.token_count.completion": "gen_ai.usage.output_tokens",
    "llm.token_count.prompt_details.cache_read": "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_write": "gen_ai.usage.cache_write.input_tokens",
    "llm.token_count.completion_details.reasoning": "gen_ai.usage.reasoning.output_tokens",
}
_OF_A_MODEL_CALL = {
    "llm.system": "gen_ai.provider.name",
    "llm.finish_reason": attributes.FINISH_REASONS,
    **GENAI_NAMES,
}
_MESSAGE_FIELD = re.compile(
    r"llm\.(input|output)_messages\.(\d{1,6})\.message\.(?:(tool_calls|contents)\.(\d{1,6})\.)?(.+)"
)
_TOOL_DEFINITION = re.compile(r"llm\.tools\.\d{1,6}\.tool\.json_schema")


def read(record: Record) -> list[Event]:
    given = record.attributes
    if _KIND not in given or not record.is_span:
        return []
    kind, metadata = given[_KIND], parse_object(given.get("metadata"))
    # The LangChain instrumentation calls anything with "agent" in its name an AGENT.
    if kind == "LLM":
        carried = _model_call(given) | langchain.request_attributes(metadata)
    elif kind == "TOOL" or (kind == "AGENT" and "tool.name" in given):
        carried = _tool_call(record, metadata)
    elif kind in ("AGENT", "CHAIN") and _is_run(record, metadata):
        name = given.get("agent.name", record.name)
        carried = langchain.run_attributes(name, _value(given, "input"), _value(given, "output"))
        if not carried[attributes.INPUT_MESSAGES]:
            last = _messages(given).get("input", [])[-1:]
            carried[attributes.INPUT_MESSAGES] = [m for m in last if m["role"] == "user"] or None
    else:
        return []
    session = {attributes.CONVERSATION_ID: given.get("session.id")}
    return langchain.read_as_standard(record, carried | session)


def _is_run(span: Record, metadata: Json) -> bool:
    if "agent.name" not in span.attributes and langchain.is_helper(span.name):
        return False
    is_graph = langchain.is_graph(span.name, metadata)
    if "langgraph_node" not in metadata:
        return span.attributes[_KIND] == "AGENT" or is_graph
    return is_graph and "messages" in as_object(_value(span.attributes, "output"))


def _value(given: Json, side: str) -> Any:
    """The input or output. None if it was hidden, or a limit on length has spoilt its JSON."""
    value = given.get(f"{side}.value")
    if given.get(f"{side}.mime_type") == "application/json":
        return parse_whole(value)
    return None if value == _HIDDEN else value


def _tool_call(span: Record, metadata: Json) -> Json:
    given = span.attributes
    name = given.get("tool.name", span.name)
    call_id = given.get("tool.id") or given.get("tool_call.id") or metadata.get("lc_tool_call_id")
    return langchain.tool_attributes(name, _value(given, "input"), _value(given, "output"), call_id)


def _model_call(given: Json) -> Json:
    carried = {new: given[old] for old, new in _OF_A_MODEL_CALL.items() if old in given}
    sides = _messages(given)
    replies = [one for one in sides.get("output", ()) if one["content"] or one["tool_calls"]]
    tools = [parse_json(value) for name, value in given.items() if _TOOL_DEFINITION.fullmatch(name)]
    carried |= {attributes.OPERATION: "chat", attributes.INPUT_MESSAGES: sides.get("input")}
    if not _is_whole(given):
        return carried | {
            "checkrein.request.grade": "approximate",
            attributes.OUTPUT_MESSAGES: replies or None,
        }
    return carried | {
        attributes.OUTPUT_MESSAGES: sides.get("output"),
        "gen_ai.tool.definitions": [tool for tool in tools if isinstance(tool, dict)] or None,
    }


def _is_whole(given: Json) -> bool:
    # Each message takes several attributes, so a long history passes the SDK's limit on them.
    # Whichever end the SDK then drops, the raw request or the model's name goes early.
    at_the_limit = len(given) == SDK_ATTRIBUTE_LIMIT
    return not at_the_limit and "llm.model_name" in given and _value(given, "input") is not None


def _messages(given: Json) -> dict[str, list[Json]]:
    """Each side in Chat Completions' shape. One is left out if any of it is hidden."""
    sides = unflatten(given, _MESSAGE_FIELD, "tool_calls", "contents")
    for name, value in given.items():
        if value == _HIDDEN and "image" not in name and (found := _MESSAGE_FIELD.fullmatch(name)):
            sides.pop(found[1], None)
    return {side: list(map(_message, messages)) for side, messages in sides.items()}


def _message(flat: Json) -> Json:
    texts = (block for block in flat["contents"] if block.get("message_content.type") == "text")
    said = (block.get("message_content.text") for block in texts)
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in flat["tool_calls"]
    ]
    # Anthropic's results are in messages of the user's.
    role = "tool" if "tool_call_id" in flat else flat.get("role", "user")
    content = flat.get("content") or "\n".join(map(str, filter(None, said)))
    if role == "tool" and str(content).startswith('[{"type": "input_text"'):  # the Responses API's
        content = parse_json(content)
    return {
        "role": "assistant" if role == "model" else role,
        "content": content,
        "tool_call_id": flat.get("tool_call_id"),
        "tool_calls": calls,
    }
