"""OpenInference, put into the GenAI conventions' terms."""

from __future__ import annotations

import re
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.dialects import langchain
from checkrein.semconv.dialects.langchain import Json, as_object
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.events import Event

_KIND = "openinference.span.kind"
_HIDDEN = "__REDACTED__"
_DEFAULT_ATTRIBUTE_LIMIT = 128
_OF_A_MODEL_CALL = {
    "llm.system": "gen_ai.provider.name",
    "llm.provider": "gen_ai.provider.name",
    "llm.model_name": "gen_ai.request.model",
    "llm.finish_reason": attributes.FINISH_REASONS,
    "llm.token_count.prompt": "gen_ai.usage.input_tokens",
    "llm.token_count.completion": "gen_ai.usage.output_tokens",
    "llm.token_count.prompt_details.cache_read": "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_write": "gen_ai.usage.cache_write.input_tokens",
    "llm.token_count.completion_details.reasoning": "gen_ai.usage.reasoning.output_tokens",
}
_MESSAGE_FIELD = re.compile(
    r"llm\.(input|output)_messages\.(\d{1,6})\.message\.(?:(tool_calls|contents)\.(\d{1,6})\.)?(.+)"
)
_TOOL_DEFINITION = re.compile(r"llm\.tools\.\d{1,6}\.tool\.json_schema")


def read(record: Record) -> list[Event]:
    given = record.attributes
    if _KIND not in given or not record.is_span:
        return []
    kind, metadata = given[_KIND], as_object(parse_json(given.get("metadata")))
    # The LangChain instrumentation calls anything with "agent" in its name an AGENT.
    if kind == "LLM":
        carried = _model_call(given) | langchain.request_attributes(metadata)
    elif kind == "TOOL" or (kind == "AGENT" and "tool.name" in given):
        carried = _tool_call(record, metadata)
    elif kind in ("AGENT", "CHAIN") and _is_run(record, metadata):
        name = given.get("agent.name", record.name)
        carried = langchain.run_attributes(name, _value(given, "input"), _value(given, "output"))
        if not carried[attributes.INPUT_MESSAGES]:
            last = (_messages(given)["input"] or [])[-1:]
            carried[attributes.INPUT_MESSAGES] = [m for m in last if m["role"] == "user"] or None
    else:
        return []
    session = {attributes.CONVERSATION_ID: given.get("session.id")}
    return langchain.read_as_standard(record, carried | session)


def _is_run(span: Record, metadata: Json) -> bool:
    if "agent.name" not in span.attributes and langchain.is_helper(span.name):
        return False
    if "langgraph_node" not in metadata:
        return span.attributes[_KIND] == "AGENT" or langchain.is_graph(span.name, metadata)
    return langchain.is_graph(span.name, metadata) and "messages" in as_object(
        _value(span.attributes, "output")
    )


def _value(given: Json, side: str) -> Any:
    """The input or output. None if it was hidden, or a limit on length has spoilt its JSON."""
    value = given.get(f"{side}.value")
    if given.get(f"{side}.mime_type") == "application/json":
        parsed = parse_json(value)
        return None if parsed is value else parsed
    return None if value == _HIDDEN else value


def _tool_call(span: Record, metadata: Json) -> Json:
    given = span.attributes
    name = given.get("tool.name", span.name)
    carried = langchain.tool_attributes(name, _value(given, "input"), _value(given, "output"))
    call_id = given.get("tool.id") or given.get("tool_call.id") or metadata.get("lc_tool_call_id")
    carried["gen_ai.tool.call.id"] = carried.get("gen_ai.tool.call.id") or call_id
    return carried


def _model_call(given: Json) -> Json:
    carried = {new: given[old] for old, new in _OF_A_MODEL_CALL.items() if old in given}
    sides = _messages(given)
    replies = [one for one in sides["output"] or () if one["content"] or one["tool_calls"]]
    tools = [parse_json(value) for name, value in given.items() if _TOOL_DEFINITION.fullmatch(name)]
    carried |= {attributes.OPERATION: "chat", attributes.INPUT_MESSAGES: sides["input"]}
    if not _is_whole(given):
        return carried | {
            "checkrein.request.grade": "approximate",
            attributes.OUTPUT_MESSAGES: replies or None,
        }
    return carried | {
        attributes.OUTPUT_MESSAGES: sides["output"],
        "gen_ai.tool.definitions": [tool for tool in tools if isinstance(tool, dict)] or None,
    }


def _is_whole(given: Json) -> bool:
    # Each message takes several attributes, so a long history passes the SDK's limit on them.
    # Whichever end the SDK then drops, the raw request or the model's name goes early.
    at_the_limit = len(given) == _DEFAULT_ATTRIBUTE_LIMIT
    return not at_the_limit and "llm.model_name" in given and _value(given, "input") is not None


def _messages(given: Json) -> dict[str, list[Json] | None]:
    """Each side in Chat Completions' shape. None if it is missing, or if any of it is hidden."""
    sides: dict[str, dict[int, dict[Any, Any]]] = {"input": {}, "output": {}}
    hidden = set()
    for name, value in given.items():
        if found := _MESSAGE_FIELD.fullmatch(name):
            side, number, group, index, field = found.groups()
            holder = sides[side].setdefault(int(number), {})
            if group:
                holder = holder.setdefault((group,), {}).setdefault(int(index), {})
            holder[field] = value
            if value == _HIDDEN and "image" not in field:
                hidden.add(side)
    return {
        side: list(map(_message, _in_order(found))) if found and side not in hidden else None
        for side, found in sides.items()
    }


def _message(flat: dict[Any, Any]) -> Json:
    blocks = _in_order(flat.get(("contents",), {}))
    said = (
        b.get("message_content.text") for b in blocks if b.get("message_content.type") == "text"
    )
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in _in_order(flat.get(("tool_calls",), {}))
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


def _in_order(numbered: dict[int, Json]) -> list[Json]:
    return [numbered[number] for number in sorted(numbered)]
