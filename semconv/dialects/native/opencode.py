"""OpenCode's own spans, and those of the AI SDK inside it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from checkrein.semconv.dialects import vercel
from checkrein.semconv.dialects.native import common
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import as_object, parse_object
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.dialects.tools import describe_tool
from checkrein.semconv.events import AgentRun, Compaction, Event, ModelCall, Permission, ToolCall

NAME = "opencode"
_DECIDERS = {"PermissionDeniedError": "policy", "PermissionRejectedError": "user"}
_ACTIONS = {"task": "delegate", "StructuredOutput": "answer", "apply_patch": "edit"}
_NO_OUTPUT = "(no output)"


def read(span: Record) -> Iterator[Event]:
    build = partial(common.build, span, NAME, span.attributes.get("session.id"))
    match span.name:
        case "SessionPrompt.prompt":  # it names no session, and hardly ever an error
            yield from build(
                AgentRun, ending="completed" if span.failure is None else "interrupted"
            )
        case "SessionCompaction.process":
            yield from build(Compaction)
        case "ai.streamText.doStream":
            yield from build(ModelCall, **_request(span))
        case "ai.toolCall":
            thrown = next((str(e.attributes.get("exception.type")) for e in span.events), "")
            decider = _DECIDERS.get(thrown)
            yield from build(ToolCall, **_call(span) | ({"observed": None} if decider else {}))
            if decider:
                yield from build(
                    Permission, call=span.span_key, decision="deny", decided_by=decider
                )


def _request(span: Record) -> dict[str, Any]:
    return vercel.request(span.attributes) | {
        # A title or a summary has no tools. The choice, unlike the tools, is not content.
        "purpose": None if "ai.prompt.toolChoice" in span.attributes else "side",
        "error_type": None if span.failure is None else "provider_error",
        "error": span.failure or None,
    }


def _call(span: Record) -> dict[str, Any]:
    carried = span.attributes
    name = str(carried.get("ai.toolCall.name"))
    arguments = parse_json(carried.get("ai.toolCall.args"))
    result = parse_object(carried.get("ai.toolCall.result"))
    metadata = parse_object(result.get("metadata"))
    observed: dict[str, Any] = {"error_type": None if span.failure is None else "tool_error"}
    fields = describe_tool(name, arguments, ran_a_process=name == "bash")
    if name == "bash" and metadata:
        raw, cut = metadata.get("output"), metadata.get("truncated") or None
        ending = str(result.get("output")).partition("<shell_metadata>")[2]
        observed |= {
            "exit_code": metadata.get("exit"),
            "timed_out": (metadata.get("exit") is None and "exceeding timeout" in ending) or None,
            "output": "" if str(raw).startswith(_NO_OUTPUT) else raw,
            "stderr_merged": True,
            "truncated": cut,
            "output_cut": cut,
        }
        fields["directory"] = as_object(arguments).get("workdir")
    return fields | {
        "name": name,
        "action": _ACTIONS.get(name, fields["action"]),
        "call_id": carried.get("ai.toolCall.id"),
        "arguments": arguments,
        "job_id": metadata.get("sessionId") if name == "task" else None,
        "observed": None if name == "invalid" else observed,  # where an unknown tool is rerouted
    }


DIALECT = common.Dialect(
    NAME,
    lambda resource, _: "opencode.client" in resource,
    spans={
        "SessionPrompt.prompt",
        "SessionCompaction.process",
        "ai.streamText.doStream",
        "ai.toolCall",
    },
    logs=(),
    read=read,
)
