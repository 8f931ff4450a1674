"""Codex's own log events, and the span of each turn."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from checkrein.semconv.dialects.native import common
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import as_object, parse_object
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.dialects.tools import describe_tool
from checkrein.semconv.events import AgentRun, Event, ModelCall, Permission, Prompt, ToolCall

NAME = "codex"
_TURN = "session_task.turn"
# These match only at the start of a result, where a command's own output cannot be.
# 0.115 to 0.118 first repeat the command, which may run over several lines.
HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: \w+\nWall time))?"
    r"((?:(?:Chunk ID|Wall time|Process|Exit code|Original token|Total output).*\n){1,6})Output:\n?"
)
_STATUS = re.compile(r"(?:exited with code|Exit code:) (-?\d{1,9})")
_REFUSED = re.compile(
    r"\w+ failed(?s:.{0,2000})Rejected\((?!\W*Failed to create)|(?:patch |exec command )?rejected\b"
)
_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_CHANGES = {"Add": "written", "Update": "modified", "Delete": "deleted"}
_ACTIONS = {"spawn_agent": "delegate", "wait_agent": "poll", "write_stdin": "poll", "wait": "poll"}


def read(record: Record) -> Iterator[Event]:
    carried = record.attributes
    thread = carried.get("thread.id" if record.is_span else "conversation.id")
    if not isinstance(thread, str):
        return
    build = partial(common.build, record, NAME, thread)
    own = f"{thread}:{record.time_ns}:{carried.get('call_id', '')}"
    ended = {"id": own, **common.times(record)}
    error = carried.get("error.message")
    # Its `event_name` is a place in Codex's source.
    match record.name if record.is_span else carried.get("event.name"):
        case "session_task.turn":
            usage = _usage(
                carried, "codex.turn.token_usage.{}_tokens", "cached_input", "reasoning_output"
            )
            ending = "completed" if usage else "interrupted"  # an aborted turn reports none
            headless = record.sender.harness.name == "codex_exec"
            about = {"model": carried.get("model"), "interactive": False if headless else None}
            yield from build(AgentRun, **about, ending=ending, usage=usage)
        case "codex.user_prompt":
            yield from build(
                Prompt, id=own, author="user", text=common.shown(carried.get("prompt"))
            )
        case "codex.api_request" if error:
            yield from build(ModelCall, **ended, error_type="api_error", error=error)
        case "codex.sse_event" if carried.get("event.kind") == "response.completed":
            # It comes twice, once with the outcome.
            if (usage := _usage(carried, "{}_token_count", "cached", "reasoning")) or error:
                failure = {"error": error, "error_type": error and "stream_error"}
                sent = {name: carried.get(name) for name in ("model", "service_tier")}
                yield from build(ModelCall, **ended, **failure, **sent, usage=usage)
        case "codex.agent_response" if reply := common.said("assistant", carried.get("response")):
            yield from build(ModelCall, id=own, output=reply)
        case "codex.tool_result" if carried.get("tool_name") != "exec":  # a script: its calls count
            observed = _observe(carried)
            yield from build(ToolCall, **ended, **_call(carried), observed=observed)
            if observed is None:
                yield from build(Permission, **ended, call=own, decision="deny")


def _usage(
    carried: dict[str, Any], name: str, cached: str, reasoning: str
) -> dict[str, int] | None:
    kinds = {"input": "input", "cache_read": cached, "output": "output", "reasoning": reasoning}
    counts = {f"{f}_tokens": common.count(carried.get(name.format(k))) for f, k in kinds.items()}
    return {field: count for field, count in counts.items() if count is not None} or None


def _call(carried: dict[str, Any]) -> dict[str, Any]:
    name, arguments = str(carried.get("tool_name")), parse_json(carried.get("arguments"))
    fields = {"name": name, "call_id": carried.get("call_id"), "arguments": arguments}
    if name == "apply_patch":
        sections = _PATCHED.findall(arguments) if isinstance(arguments, str) else ()
        changes = [{"path": path.strip(), "change": _CHANGES[verb]} for verb, path in sections]
        return fields | {"action": "edit", "changes": changes or None}
    if name in _ACTIONS:
        child = parse_object(carried.get("output")).get("agent_id")
        return fields | {"action": _ACTIONS[name], "job_id": child}
    described = describe_tool(name, arguments, ran_a_process=name == "exec_command")
    return fields | described | {"directory": as_object(arguments).get("workdir")}


def _observe(carried: dict[str, Any]) -> dict[str, Any] | None:
    """How a call ended, or None if it was refused."""
    output = str(carried.get("output", ""))
    # `success` only says that the tool returned. The exit status is in the result's wording.
    if common.flag(carried.get("success")) is False:
        return None if _REFUSED.match(output) else {"error_type": "tool_error"}
    if not (header := HEADER.match(output)):
        return {}
    status = _STATUS.search(header[1])
    return {
        "exit_code": int(status[1]) if status else None,
        "output": output[header.end() :],
        "output_cut": common.flag(carried.get("output_truncated")) or None,
    }


def _recognises(resource: Mapping[str, str], scopes: list[str]) -> bool:
    names = (resource.get("service.name", ""), *scopes)
    in_rust = resource.get("telemetry.sdk.language") == "rust"
    return in_rust and "env" in resource and any(name.lower().startswith(NAME) for name in names)


DIALECT = common.Dialect(
    NAME,
    _recognises,
    spans={_TURN},
    logs={
        f"codex.{name}"
        for name in ("user_prompt", "api_request", "sse_event", "agent_response", "tool_result")
    },
    read=read,
    joins_traces=True,
)
