"""Claude Code's own spans and log events."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.dialects.native import common
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import (
    blocks_of,
    call_part,
    objects,
    parse_object,
    response_part,
)
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.dialects.tools import describe_tool
from checkrein.semconv.events import (
    AgentRun,
    Compaction,
    Event,
    ModelCall,
    Notice,
    Permission,
    Prompt,
    ToolCall,
)
from checkrein.semconv.messages import as_text

NAME = "claude-code"
_FROM_HARNESS = re.compile(
    r"\s*<(?:\w+-notification|(?:teammate|agent|cross-session)-message|tick)[\s>]"
    r"|(?:Another Claude|A peer) session sent a message"
)
_TURN_SOURCES = ("sdk", "repl_main_thread", "agent")


def read(record: Record) -> Iterator[Event]:
    carried = record.attributes
    if not isinstance(session := carried.get("session.id"), str):
        return
    build = partial(common.build, record, NAME, session, run_id=carried.get("agent_id") or session)
    # A log record has the id of the span around it, which is not its own.
    logged = {"id": f"{session}:{record.time_ns}:{carried.get('event.sequence')}", "span_id": None}
    request = {} if record.is_span else logged
    if request_id := carried.get("request_id"):
        request = request | {"id": f"{session}:{request_id}"}
    call_id = carried.get("tool_use_id")
    call = {"id": f"{session}:{call_id or record.span_key}", "call_id": call_id}
    match record.name.removeprefix("claude_code."):
        case "interaction":
            yield from build(AgentRun, **_run(record))
        case "user_prompt":
            text = common.shown(carried.get("prompt"))
            author = "harness" if is_from_harness(text or "") else "user"
            yield from build(Prompt, **logged, text=text, author=author)
        case "llm_request":
            yield from build(ModelCall, **request, **_request(record))
            if carried.get("stop_reason") == "max_tokens":  # it goes on, or ends with an error
                yield from build(Notice, level="warning", time_ns=record.end_ns)
        case "api_request" | "api_error" if request_id or not record.trace_id:  # else a span has it
            yield from build(ModelCall, **request, **common.times(record), **_request(record))
        case "api_request_body" | "api_response_body" if content := _content(record):
            yield from build(ModelCall, **request, **content, purpose=_purpose(record))
        case "assistant_response" if output := common.said("assistant", carried.get("response")):
            yield from build(ModelCall, **logged, output=output, purpose=_purpose(record))
        case "tool":
            yield from build(ToolCall, **call, **_call(record))
        case "tool_result" if call_id:
            yield from build(
                ToolCall, **call, **common.times(record), span_id=None, **_call(record)
            )
        case "tool_decision" if call_id and carried.get("decision") == "reject":
            by = "user" if str(carried.get("source")).startswith("user") else "policy"
            yield from build(
                Permission, id=call["id"], call=call["id"], decision="deny", decided_by=by
            )
            yield from build(ToolCall, **call, span_id=None, **_call(record))
        case "tool.execution":  # what the command starts has this span as its parent
            yield from record.as_step()
        case "compaction":
            yield from build(Compaction, **logged)


def is_from_harness(prompt: str) -> bool:
    """Whether the harness wrote it, to pass on a task's end, another agent's words or a timer."""
    return bool(_FROM_HARNESS.match(prompt))


def _run(span: Record) -> dict[str, Any]:
    carried = span.attributes
    asked = common.said("user", carried.get("user_prompt"))
    if asked and is_from_harness(asked[0].text):
        asked[0].harness_made = True
    return {
        "input": asked,
        "interactive": carried.get("terminal.type") != "non-interactive",
        "ending": "completed" if span.failure is None else "failed",
        "error_type": carried.get(attributes.ERROR_TYPE),
    }


def _purpose(record: Record) -> str | None:
    source = record.attributes.get("query_source") or record.attributes.get("query_source_safe")
    if source is None or str(source).startswith(_TURN_SOURCES):
        return None
    return "compaction" if source == "compact" else "side"


def _request(record: Record) -> dict[str, Any]:
    carried = record.attributes
    fresh, read, written, output = (
        common.count(carried.get(f"{kind}_tokens"))
        for kind in ("input", "cache_read", "cache_creation", "output")
    )
    usage = {"cache_read_tokens": read, "cache_write_tokens": written, "output_tokens": output}
    # A span sums the tokens of all its attempts, each of which also has a log record.
    if sum(event.name == "gen_ai.request.attempt" for event in record.events) > 1:
        fresh = None
    error = carried.get("error")
    return {
        "provider": carried.get("gen_ai.provider.name"),
        "model": carried.get("model"),
        "response_id": carried.get("gen_ai.response.id"),
        "purpose": _purpose(record),
        "service_tier": "fast" if carried.get("speed") == "fast" else None,
        "finish_reasons": [reason] if (reason := carried.get("stop_reason")) else None,
        "usage": None
        if fresh is None
        else usage | {"input_tokens": fresh + (read or 0) + (written or 0)},
        "error_type": carried.get(attributes.ERROR_TYPE, error and "api_error"),
        "error": error,
    }


def _content(log: Record) -> dict[str, Any]:
    """The logged content, or nothing if the body was too long to be logged whole."""
    if not isinstance(body := parse_json(log.attributes.get("body")), dict):
        return {}
    if "messages" in body:
        return {"grade": "wire", "input": list(map(_message, objects(body["messages"])))}
    reason = body.get("stop_reason")
    return {"output": [_message(body)], "finish_reasons": [reason] if reason else None}


def _message(message: dict[str, Any]) -> dict[str, Any]:
    parts = list(map(_part, blocks_of(message.get("content"))))
    return {"role": message.get("role"), "parts": parts}


def _part(block: dict[str, Any]) -> dict[str, Any]:
    match block.get("type"):
        case "text":
            return {"type": "text", "content": block.get("text")}
        case "tool_use":
            return call_part(block.get("id"), block.get("name"), block.get("input"))
        case "tool_result":
            told = as_text(block.get("content"))
            return response_part(block.get("tool_use_id"), told, is_error=block.get("is_error"))
    return {"type": str(block.get("type"))}


def _call(record: Record) -> dict[str, Any]:
    # Logged arguments are shortened without a mark, so they only say what kind of call it was.
    carried = record.attributes
    name = str(carried.get("tool_name"))
    given: dict[str, Any] = {}
    for source in (carried.get("tool_input"), carried.get("tool_parameters"), carried):
        given |= parse_object(source)
    if name == "Bash":
        fields = {"action": "shell", "command": given.get("full_command")}
    elif name in ("Agent", "Task"):
        fields = {"action": "delegate"}
    elif name == "StructuredOutput":
        fields = {"action": "answer"}
    elif name in ("Edit", "Write", "MultiEdit", "NotebookEdit"):
        fields = describe_tool(name, given, ran_a_process=False) | {"action": "edit"}
    else:
        fields = describe_tool(name, {}, ran_a_process=False)
    observed = None
    if record.name == "tool_result":
        failed = common.flag(carried.get("success")) is False
        observed = {"error_type": carried.get("error_type", "tool_error") if failed else None}
    for event in record.events:
        if event.name == "tool.output":  # only of a success, and cut with no mark
            observed = {"output": event.attributes.get("output"), "output_cut": True}
    return fields | {"name": name, "observed": observed}


DIALECT = common.Dialect(
    NAME,
    lambda _, scopes: any(scope.startswith("com.anthropic.claude_code") for scope in scopes),
    spans={
        f"claude_code.{name}" for name in ("interaction", "llm_request", "tool", "tool.execution")
    },
    logs={
        "user_prompt",
        "api_request",
        "api_error",
        "api_request_body",
        "api_response_body",
        "assistant_response",
        "tool_decision",
        "tool_result",
        "compaction",
    },
    read=read,
    joins_traces=True,
)
