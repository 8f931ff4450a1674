"""Gemini CLI's own log events, and the span of each tool call."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import Any

from checkrein.semconv import attributes, ids
from checkrein.semconv.dialects.native import common, gemini_cli_pieces
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import Json, call_part, objects, parse_object, response_part
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.dialects.tools import describe_outcome, describe_tool
from checkrein.semconv.events import (
    AgentRun,
    Compaction,
    Event,
    Harness,
    ModelCall,
    Permission,
    Prompt,
    ToolCall,
)
from checkrein.semconv.messages import as_text

NAME = "gemini-cli"
_SUB_AGENTS_TURN = re.compile(r"([^#]+)#\d+")
_PURPOSES = {None: None, "main": None, "subagent": None, "utility_compressor": "compaction"}
_ENDINGS = {
    "GOAL": "completed",
    "ABORTED": "interrupted",
    "TIMEOUT": "out_of_budget",
    "MAX_TURNS": "out_of_budget",
}
_ACTIONS = {"invoke_agent": "delegate", "complete_task": "answer"}
_NEVER_RAN = ("tool_not_registered", "invalid_tool_params")


def read(record: Record) -> Iterator[Event]:
    carried = record.attributes
    session = carried.get(attributes.CONVERSATION_ID if record.is_span else "session.id")
    if not isinstance(session, str):
        return
    asked = parse_object(carried.get(attributes.INPUT_MESSAGES)) if record.is_span else carried
    turn = _SUB_AGENTS_TURN.fullmatch(str(asked.get("prompt_id")))
    agent = carried.get("agent_id") or (turn and turn[1])
    # Several records may have one millisecond. Those that are long are never alike in it.
    brief = (str(value)[:1000] for value in carried.values())
    own = f"{session}:{record.time_ns}:{ids.digest(4, *brief)}"
    build = partial(
        common.build,
        *(record, NAME, session),
        id=own,
        run_id=agent or session,
        harness=Harness(name=NAME),  # its `service.version` is Node's
        # Each step has a trace of its own.
        **dict.fromkeys(("trace_id", "span_id", "parent_span_id", "end_ns")),
    )
    times = common.times(record)
    purpose = _PURPOSES.get(carried.get("role"), "side")
    match record.name:
        case "gemini_cli.user_prompt":
            yield from build(Prompt, author="user", text=carried.get("prompt"))
        case "gemini_cli.api_request" if purpose is None:
            sent = list(map(_message, objects(parse_json(carried.get("request_text")))))
            yield from build(ModelCall, grade="wire" if sent else None, input=sent or None)
        case "gemini_cli.api_response":
            yield from build(ModelCall, **times, **_response(carried), purpose=purpose)
        case "gemini_cli.api_error":
            status = carried.get("status_code")  # its type is `ApiError` for them all
            error_type = str(status or carried.get(attributes.ERROR_TYPE, "api_error"))
            error = {"error": carried.get("error"), "model": carried.get("model")}
            yield from build(ModelCall, **times, **error, error_type=error_type, purpose=purpose)
        case "gemini_cli.tool_call":
            yield from build(ToolCall, **times, **_call(carried))
            if decider := _who_refused(carried):
                yield from build(Permission, call=own, decision="deny", decided_by=decider)
            answer = parse_object(carried.get("metadata")).get("submittedOutput")
            if agent and (output := common.said("assistant", answer)):
                yield from build(AgentRun, id=agent, output=output)
        case "tool_call" if observed := _result(carried):
            name = carried.get("gen_ai.tool.name")
            call_id = _call_id(name, carried.get("gen_ai.tool.call_id"))
            yield from build(ToolCall, name=name, call_id=call_id, observed=observed)
        case "gemini_cli.tool_output_truncated":
            yield from build(ToolCall, name=carried.get("tool_name"), observed={"truncated": True})
        case "gemini_cli.agent.start":
            yield from build(AgentRun, id=agent, agent_name=carried.get("agent_name"))
        case "gemini_cli.agent.finish":
            ending = _ENDINGS.get(str(carried.get("terminate_reason")), "failed")
            yield from build(AgentRun, **times, id=agent, ending=ending)
        case "gemini_cli.chat_compression":
            yield from build(Compaction)


def _response(carried: Json) -> Json:
    fresh, of_tools, cached, written, thought = (
        common.count(carried.get(f"{kind}_token_count")) or 0
        for kind in ("input", "tool", "cached_content", "output", "thoughts")
    )
    usage = {
        "input_tokens": fresh + of_tools,
        "cache_read_tokens": cached,
        "output_tokens": written + thought,
        "reasoning_tokens": thought,
    }
    body = parse_json(carried.get("response_text"))
    chunks = objects([body] if isinstance(body, dict) else body)
    reply = _reply(chunks)
    asks = any(part["type"] == "tool_call" for part in reply["parts"])
    return {
        "provider": "gcp.gen_ai",
        "model": carried.get("model"),
        "response_id": chunks[-1].get("responseId") if chunks else None,
        "output": [reply] if chunks else None,
        # Gemini says `stop` after a call too.
        "finish_reasons": ["tool_call"] if asks else carried.get("finish_reasons"),
        "usage": usage if fresh else None,
    }


def _reply(chunks: list[Json]) -> Json:
    # A stream has its text in many parts.
    firsts = (one for chunk in chunks for one in objects(chunk.get("candidates"))[:1])
    streamed = (part for one in firsts for part in _message(one.get("content") or {})["parts"])
    parts: list[Json] = []
    for is_text, alike in groupby(streamed, lambda part: part["type"] == "text"):
        if is_text:
            parts.append({"type": "text", "content": "".join(one["content"] for one in alike)})
        else:
            parts += alike
    return {"role": "assistant", "parts": parts}


def _message(content: Json) -> Json:
    blocks = objects(content.get("parts"))
    parts = [_part(one) for one in blocks if not one.get("thought") and one.get("text") != ""]
    return {"role": "assistant" if content.get("role") == "model" else "user", "parts": parts}


def _part(block: Json) -> Json:
    if call := block.get("functionCall"):
        name = call.get("name")
        return call_part(_call_id(name, call.get("id")), name, call.get("args", {}))
    if result := block.get("functionResponse"):
        given = result.get("response") or {}
        call_id = _call_id(result.get("name"), result.get("id"))
        told = as_text(given.get("error", given.get("output", given)))
        return response_part(call_id, told, is_error="error" in given)
    return {"type": "text", "content": block["text"]} if "text" in block else {"type": "blob"}


def _call_id(name: Any, given: Any) -> str | None:
    # The tool's name is put before the id, and taken off again for the model.
    return given.removeprefix(f"{name}__") if isinstance(given, str) else None


def _who_refused(carried: Json) -> str | None:
    if carried.get("error_type") == "policy_violation":
        return "policy"
    return "user" if carried.get("decision") == "reject" else None


def _call(carried: Json) -> Json:
    name, arguments = str(carried.get("function_name")), parse_json(carried.get("function_args"))
    metadata = parse_object(carried.get("metadata"))
    fields = describe_tool(name, arguments, ran_a_process=name == gemini_cli_pieces.SHELL)
    failure = None if carried.get("success") else carried.get("error_type", "tool_error")
    ran = not (_who_refused(carried) or failure in _NEVER_RAN)
    directory = parse_object(arguments).get("dir_path") if fields["action"] == "shell" else None
    return fields | {
        "name": name,
        "action": _ACTIONS.get(name, fields["action"]),
        "arguments": arguments,
        "directory": directory,
        "job_id": metadata.get("agentId"),
        "observed": {"exit_code": metadata.get("exitCode"), "error_type": failure} if ran else None,
    }


def _result(carried: Json) -> Json | None:
    """What the user is shown of a command or an MCP tool, unless that is only a description."""
    name = str(carried.get("gen_ai.tool.name"))
    response = parse_object(parse_object(carried.get(attributes.OUTPUT_MESSAGES)).get("response"))
    shown, results = response.get("resultDisplay"), objects(response.get("responseParts"))
    if not (results and shown and isinstance(shown, str)):
        return None
    if shown not in _part(results[0]).get("response", ""):
        return None
    if name == gemini_cli_pieces.SHELL:
        return {"output": shown, "stderr_merged": True}
    return describe_outcome({"output": shown}) if name.startswith("mcp_") else None


def _recognises(resource: Mapping[str, str], scopes: list[str]) -> bool:
    return "session.id" in resource and NAME in (resource.get("service.name"), *scopes)


DIALECT = common.Dialect(
    NAME,
    _recognises,
    spans={"tool_call"},
    logs={
        f"gemini_cli.{name}"
        for name in (
            *("user_prompt", "api_request", "api_response", "api_error", "chat_compression"),
            *("tool_call", "tool_output_truncated", "agent.start", "agent.finish"),
        )
    },
    read=read,
    logs_endings=False,
    join=gemini_cli_pieces.join,
)
