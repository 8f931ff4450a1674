"""Adds OpenInference's attributes beside the GenAI ones, for Phoenix."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from pydantic import TypeAdapter, ValidationError

from checkrein.exporters.otlp import verdicts
from checkrein.semconv import attributes
from checkrein.semconv.dialects.openinference import GENAI_NAMES
from checkrein.semconv.dialects.structured import restore_structure
from checkrein.semconv.messages import Message, as_text, parts_of
from checkrein.semconv.otlp.records import record_lists
from checkrein.semconv.otlp.values import Export, read_attributes, write_attributes

_Pairs = Iterator[tuple[str, Any]]
_KIND = "openinference.span.kind"
_KINDS = {
    "chat": "LLM",
    "generate_content": "LLM",
    "text_completion": "LLM",
    "execute_tool": "TOOL",
    "embeddings": "EMBEDDING",
    "retrieval": "RETRIEVER",
}
_COPIED = {
    "AGENT": {"agent.name": "gen_ai.agent.name"},
    "TOOL": {
        "tool.name": "gen_ai.tool.name",
        "tool.id": "gen_ai.tool.call.id",
        "tool.description": "gen_ai.tool.description",
    },
    # Only here: Phoenix adds up a trace's counts, and an agent's span may repeat them.
    "LLM": GENAI_NAMES,
    "EVALUATOR": {"output.value": verdicts.EXPLANATION},
}
_MESSAGES = TypeAdapter(list[Message])


def add_openinference(export: Export) -> None:
    if not isinstance(export, ExportTraceServiceRequest):
        return
    for spans in record_lists(export):
        for span in spans:
            carried = read_attributes(span.attributes)
            if kind := _kind(carried):
                found = _described(kind, dict(carried))
                new = {key: value for key, value in found if value is not None}
                span.attributes.extend(
                    write_attributes({k: v for k, v in new.items() if k not in carried})
                )


def _kind(carried: dict[str, Any]) -> str | None:
    operation = carried.get(attributes.OPERATION)
    if _KIND in carried:
        return None
    if attributes.VERDICT_ID in carried:
        return "EVALUATOR"
    if not isinstance(operation, str):
        return None
    return "AGENT" if operation.startswith("invoke_") else _KINDS.get(operation, "CHAIN")


def _described(kind: str, carried: dict[str, Any]) -> _Pairs:
    for old in attributes.RENAMED.keys() & carried.keys():
        carried.setdefault(attributes.RENAMED[old], carried[old])
    restore_structure(carried)
    yield _KIND, kind
    yield "session.id", carried.get(attributes.CONVERSATION_ID)
    copied = {key: carried.get(name) for key, name in _COPIED.get(kind, {}).items()}
    yield from copied.items()
    counts: list[Any] = [copied.get(f"llm.token_count.{one}") for one in ("prompt", "completion")]
    if all(isinstance(count, int) for count in counts):
        yield "llm.token_count.total", sum(counts)
    if kind == "TOOL":
        yield from _value("input", carried.get("gen_ai.tool.call.arguments"))
        yield from _value("output", carried.get("gen_ai.tool.call.result"))
    for side in ("input", "output"):
        messages = _messages(carried.get(f"gen_ai.{side}.messages"))
        if messages:
            last = messages[-1]
            yield from _value(side, last.text or last.model_dump(exclude_none=True)["parts"])
        if kind == "LLM":
            for number, fields in enumerate(one for each in messages for one in _flat(each)):
                prefix = f"llm.{side}_messages.{number}.message."
                yield from ((prefix + key, value) for key, value in fields.items())


def _value(side: str, value: Any) -> _Pairs:
    if value is not None:
        text = as_text(value)
        is_json = not isinstance(value, str) and text.startswith(("{", "["))
        yield f"{side}.value", text
        yield f"{side}.mime_type", "application/json" if is_json else "text/plain"


def _messages(value: Any) -> list[Message]:
    try:
        return _MESSAGES.validate_python(value or [])
    except ValidationError:  # the span still leaves, as it came
        return []


def _flat(message: Message) -> Iterator[dict[str, Any]]:
    """Messages in OpenInference's form, where each result of a tool is a message of its own."""
    for part in parts_of([message], "tool_call_response"):
        yield {"role": "tool", "tool_call_id": part.id, "content": part.text}
    fields: dict[str, Any] = {"content": message.text} if message.text else {}
    for number, part in enumerate(parts_of([message], "tool_call")):
        prefix = f"tool_calls.{number}.tool_call."
        fields[prefix + "id"] = part.id
        fields[prefix + "function.name"] = part.name
        fields[prefix + "function.arguments"] = as_text(part.arguments)
    if fields:
        yield {"role": message.role, **fields}
