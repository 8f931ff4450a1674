"""Goose's own spans."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from checkrein.semconv import attributes, ids
from checkrein.semconv.dialects.native import common, goose_tools
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import objects, parse_object
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.events import (
    AgentRun,
    Compaction,
    Event,
    ModelCall,
    Notice,
    Permission,
    ToolCall,
    Usage,
)
from checkrein.semconv.fields import gather

NAME = "goose"
# The turn's span also has an error status after a bad tool call, from which Goose recovers.
_FATAL = re.compile(r"Error: |Context limit exceeded after|Compaction failed")
_COMPACTING = "Performing message compaction"
_GAVE_UP = "Provider returned an empty response after retries"
_REFUSED = "Provider request failed"


def session_id(name: str, host: str | None, user: str | None) -> str:
    """A unique id for the session, since Goose's own recurs on every machine."""
    return f"{name}-{ids.digest(6, host, user or 'unknown')}"


def read(span: Record) -> Iterator[Event]:
    if (session := _session(span, span.attributes.get("session.id"))) is None:
        return
    build = partial(common.build, span, NAME, session)
    if span.name == "stream_response_from_provider":
        yield from build(ModelCall, **_request(span))
        if "length" in str(span.attributes.get(attributes.FINISH_REASONS)):  # Goose warns of it
            yield from build(Notice, level="warning", time_ns=span.end_ns)
    elif span.name == "dispatch_tool_call":
        denied = span.attributes.get(attributes.ERROR_TYPE) in ("hook_denied", "hook_failed")
        yield from build(ToolCall, **_call(span) | ({"observed": None} if denied else {}))
        if denied:
            yield from build(Permission, call=span.span_key, decision="deny", decided_by="policy")
    else:
        yield from build(AgentRun, **_run(span))
        for event in span.events:
            about = {"id": f"{span.span_key}:{event.time_ns}", "time_ns": event.time_ns}
            if event.name.startswith(_COMPACTING):
                yield from build(Compaction, **about)
            elif event.name.startswith(_GAVE_UP) or _FATAL.match(event.name):
                yield from build(Notice, **about, level="error", text=event.name)
    yield common.alias(session).model_copy(update={"session_id": session})


def _session(span: Record, name: Any) -> str | None:
    return session_on(name, span.sender.resource) if isinstance(name, str) else None


def session_on(name: str, resource: dict[str, str]) -> str:
    return session_id(name, resource.get(attributes.HOST_NAME), resource.get("user.name"))


def _run(span: Record) -> dict[str, Any]:
    carried = span.attributes
    asked = objects(parse_json(carried.get(attributes.INPUT_MESSAGES)))
    fields = {
        "agent_name": carried.get("gen_ai.agent.name"),
        "model": carried.get("gen_ai.request.model"),
        "input": common.said("user", asked[-1].get("content")) if asked else None,
        "ending": "completed",
    }
    for event in span.events:
        if event.name.startswith(_GAVE_UP):
            fields["output"] = []
        elif span.failure is not None and _FATAL.match(event.name):
            error = event.name.removeprefix("Error: ")
            fields |= {"ending": "failed", "error_type": "provider_error", "error": error}
    return fields


def _request(span: Record) -> dict[str, Any]:
    carried = span.attributes
    usage, reasons = gather(Usage, carried), parse_json(carried.get(attributes.FINISH_REASONS))
    sent = _messages(carried.get(attributes.INPUT_MESSAGES))
    reply = _messages(carried.get(attributes.OUTPUT_MESSAGES))
    replied = bool(reasons or usage or reply)
    refused = [e.name for e in span.events if e.name.startswith(_REFUSED)]
    return {
        "provider": carried.get("gen_ai.provider.name"),
        "model": carried.get("gen_ai.request.model"),
        "response_model": carried.get("gen_ai.response.model"),
        "response_id": carried.get("gen_ai.response.id"),
        "grade": "reconstructed" if sent else None,
        "input": sent,
        "output": reply,
        "finish_reasons": reasons if replied else ["error"],
        "usage": usage or None,
        "error_type": "provider_error" if refused and not replied else None,
    }


def _messages(value: Any) -> list[dict[str, Any]] | None:
    return [
        message | {"parts": list(map(_as_given, message["parts"]))}
        if isinstance(message.get("parts"), list)
        else message
        for message in objects(parse_json(value))
    ] or None


def _as_given(part: Any) -> Any:
    # The model gets only the text of a tool's result.
    if isinstance(part, dict) and isinstance(result := part.get("response"), dict):
        return part | {"response": goose_tools.response(part.get("id"), result).text}
    return part


def _call(span: Record) -> dict[str, Any]:
    carried = span.attributes
    arguments = parse_json(carried.get("gen_ai.tool.call.arguments"))
    fields = goose_tools.describe(str(carried.get("gen_ai.tool.name")), arguments)
    result = parse_object(carried.get("output")).get("value")
    observed = {"error_type": carried.get(attributes.ERROR_TYPE)}
    if isinstance(result, dict):
        observed = goose_tools.observe(result)
        if isinstance(meta := result.get("_meta"), dict):
            fields["job_id"] = _session(span, meta.get("subagent_session_id"))
    return fields | {"call_id": carried.get("gen_ai.tool.call.id"), "observed": observed}


def _gist(line: str) -> str:
    known = (opening for opening in (_COMPACTING, _GAVE_UP, _REFUSED) if line.startswith(opening))
    return fatal[0] if (fatal := _FATAL.match(line)) else next(known, "log")


DIALECT = common.Dialect(
    NAME,
    lambda resource, _: resource.get("service.namespace") == NAME,
    # Not `reply`, which repeats the `reply_stream` inside it.
    spans={"reply_stream", "stream_response_from_provider", "dispatch_tool_call"},
    logs=(),
    read=read,
    hides_errors_from_shim=True,
    gist=_gist,
)
