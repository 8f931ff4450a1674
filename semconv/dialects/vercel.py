"""The `ai.*` spans of Vercel's AI SDK: all that versions 4 to 6 send, and an option in 7."""

from __future__ import annotations

from checkrein.semconv import attributes
from checkrein.semconv.dialects import genai, mcp
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import (
    Json,
    blocks_of,
    call_part,
    objects,
    parse_object,
    response_part,
)
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.dialects.tools import describe_outcome, describe_tool
from checkrein.semconv.events import AgentRun, Event, ModelCall, Notice, ToolCall
from checkrein.semconv.messages import as_text

_RUNS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")
_REQUESTS = tuple(f"{run}.do{'Stream' if 'stream' in run else 'Generate'}" for run in _RUNS)
# The names of each count, the latest version's first.
_COUNTS = {
    "input_tokens": ("inputTokens", "promptTokens"),
    "cache_read_tokens": ("inputTokenDetails.cacheReadTokens", "cachedInputTokens"),
    "cache_write_tokens": ("inputTokenDetails.cacheWriteTokens",),
    "output_tokens": ("outputTokens", "completionTokens"),
    "reasoning_tokens": ("outputTokenDetails.reasoningTokens", "reasoningTokens"),
}


def read(span: Record) -> list[Event]:
    if not span.is_span:
        return []
    if attributes.OPERATION in span.attributes:  # version 7's, or one that was made standard
        if span.failure is None or span.attributes[attributes.OPERATION] != "chat":
            return []
        threw = str(_failure(span)["error_type"]).startswith("AI_")
        return genai.read(span) + _told_to_caller(span) if threw else []
    operation = span.attributes.get("ai.operationId")
    if operation in _RUNS:
        return span.build(AgentRun, _shared(span) | _run(span))
    if operation in _REQUESTS:
        fields = _shared(span) | _failure(span) | request(span.attributes)
        return span.build(ModelCall, fields) + _told_to_caller(span)
    if operation == "ai.toolCall":
        return span.build(ToolCall, _shared(span) | _call(span))
    return []


def request(carried: Json) -> Json:
    """The fields of a `ModelCall`."""
    provider = str(carried.get("gen_ai.system", ""))
    flagged = "anthropic" in provider  # the only protocol here that carries an error's flag
    given = objects(parse_json(carried.get("ai.prompt.messages")))
    sent = [_message(one, flagged=flagged) for one in given if one.get("role") != "system"]
    return {
        "provider": provider.partition(".")[0] or None,
        "model": carried.get("gen_ai.request.model"),
        "response_model": carried.get("gen_ai.response.model"),
        "response_id": carried.get("gen_ai.response.id"),
        "grade": "reconstructed" if sent else None,
        "input": sent or None,
        "output": _reply(carried),
        "finish_reasons": carried.get(attributes.FINISH_REASONS),
        "usage": _usage(carried),
    }


def _shared(span: Record) -> Json:
    carried = span.attributes
    session = carried.get(attributes.CONVERSATION_ID) or carried.get("session.id")
    return {"id": span.span_key, "source": "native", "session_id": session}


def _failure(span: Record) -> Json:
    if span.failure is None:
        return {}
    thrown = (event.attributes.get("exception.type") for event in span.events)
    return {"error_type": next(filter(None, thrown), "_OTHER"), "error": span.failure or None}


def _told_to_caller(span: Record) -> list[Event]:
    # A stream gives its error to `onError`, and its run's span then ends with none.
    if span.failure is None:
        return []
    return span.build(Notice, _shared(span) | {"level": "error", "time_ns": span.end_ns})


def _run(span: Record) -> Json:
    carried = span.attributes
    given = parse_object(carried.get("ai.prompt"))
    prompt = given.get("messages") or given.get("prompt")
    asked = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else objects(prompt)
    return _failure(span) | {
        "agent_name": carried.get("ai.telemetry.functionId"),
        "model": carried.get("ai.model.id"),
        "input": [_message(one) for one in asked[-1:] if one.get("role") == "user"] or None,
        "ending": "completed" if span.failure is None else "failed",
    }


def _call(span: Record) -> Json:
    carried = span.attributes
    name = str(carried.get("ai.toolCall.name"))
    arguments = parse_json(carried.get("ai.toolCall.args"))
    outcome = {"output": parse_json(carried.get("ai.toolCall.result"))}
    if span.failure is not None:
        outcome["error_type"] = _failure(span)["error_type"]
    observed = describe_outcome(mcp.unwrap_result(outcome))
    return describe_tool(name, arguments, "exit_code" in observed) | {
        "name": name,
        "call_id": carried.get("ai.toolCall.id"),
        "arguments": arguments,
        "observed": observed,
    }


def _usage(carried: Json) -> Json | None:
    found = {}
    for field, names in _COUNTS.items():
        counts = (carried.get(f"ai.usage.{name}") for name in names)
        # Where the provider gave none, version 4 has NaN.
        found[field] = next((count for count in counts if isinstance(count, int)), None)
    return None if found["input_tokens"] is None else found


def _reply(carried: Json) -> list[Json] | None:
    text = carried.get("ai.response.text", carried.get("ai.response.object"))
    calls = objects(parse_json(carried.get("ai.response.toolCalls")))
    if text is None and not calls:
        return None
    blocks = [{"type": "text", "text": text or ""}, *(one | {"type": "tool-call"} for one in calls)]
    return [_message({"role": "assistant", "content": blocks})]


def _message(message: Json, *, flagged: bool = False) -> Json:
    parts = [_part(block, flagged=flagged) for block in blocks_of(message.get("content"))]
    return {"role": message.get("role"), "parts": [p for p in parts if p.get("content") != ""]}


def _part(block: Json, *, flagged: bool) -> Json:
    kind, call_id = block.get("type"), block.get("toolCallId")
    if kind == "tool-call":
        arguments = parse_json(block.get("input", block.get("args")))
        return call_part(call_id, block.get("toolName"), arguments)
    if kind == "tool-result":
        if isinstance(output := block.get("output"), dict):
            value = output.get("value", output.get("reason"))
            failed = str(output.get("type")).startswith("error")
        else:  # version 4
            value, failed = block.get("result"), bool(block.get("isError"))
        return response_part(call_id, as_text(value), is_error=failed if flagged else None)
    return {"type": str(kind), "content": block.get("text") if kind == "text" else None}
