"""How Pi turns its own messages into a request, and what its replies say."""

from __future__ import annotations

from collections import Counter

from checkrein.semconv.events import ModelCall, Usage
from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.builder import quote
from checkrein.shims.translation.parts import call_part, model_output, tool_result
from checkrein.shims.translation.providers import (
    FINISH_REASONS,
    provider_name,
    unless_zero,
    usage_from,
)
from checkrein.shims.translation.translator import Json

# The protocols in which Pi marks a failed result. Chat Completions and Responses have no flag.
_FLAGGING = ("anthropic-", "bedrock-", "google-")
_UNANSWERED = {"content": "No result provided", "isError": True}
# Reasons why a reply stopped, in OpenClaw too: short of its end, and with nothing more to follow.
CUT_SHORT = ("error", "aborted")
FINAL = ("stop", "length", *CUT_SHORT)


def as_sent(group: list[Json], api: str | None) -> list[Message]:
    """The messages as they are sent. `group` is one message and the results that follow it."""
    first = group[0]
    results = [message for message in group if message["role"] == "toolResult"]
    sent = _as_sent(first)
    flagged = (api or "").startswith(_FLAGGING)
    answers = [_result(result, flagged=flagged) for result in results]
    if first["role"] == "assistant" and sent:
        unanswered = Counter(part.id for part in sent[0].parts if part.type == "tool_call")
        unanswered -= Counter(result["toolCallId"] for result in results)
        for name in unanswered.elements():
            answers.append(_result(_UNANSWERED | {"toolCallId": name}, flagged=flagged))
            answers[-1].harness_made = True
    return sent + answers


def text_in(message: Json) -> str:
    return "\n".join(part.text for part in parts_in(message) if part.type == "text")


def blocks_in(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def parts_in(message: Json) -> list[Part]:
    return [part for block in blocks_in(message) if (part := _part(block, message.get("record")))]


def stop_of(reply: Json) -> str:
    """Why the reply stopped. After a cancel in a tool call, Pi may record a provider's error."""
    cancelled = reply.get("errorMessage") == "This operation was aborted"
    return "aborted" if cancelled else reply.get("stopReason") or ""


def fill_in_reply(call: ModelCall, reply: Json) -> None:
    stop, parts = stop_of(reply), parts_in(reply)
    call.provider = provider_name(reply.get("provider")) or call.provider
    call.model = reply.get("model") or call.model
    call.response_model, call.response_id = reply.get("responseModel"), reply.get("responseId")
    call.usage = usage_of(reply)
    if stop in FINISH_REASONS:
        call.finish_reasons = [FINISH_REASONS[stop]]
    if stop in CUT_SHORT:
        call.error_type = "provider_error" if stop == "error" else "cancelled"
        call.error = reply.get("errorMessage")
    if parts or not call.error_type:
        call.output = model_output(parts)


def usage_of(record: Json) -> Usage | None:
    tokens = record.get("usage") or {}
    read, written = tokens.get("cacheRead", 0), tokens.get("cacheWrite", 0)
    output, reasoning = tokens.get("output", 0), tokens.get("reasoning")
    return unless_zero(usage_from(tokens.get("input", 0), read, written, output, reasoning))


def _as_sent(message: Json) -> list[Message]:
    role, parts = message["role"], parts_in(message)
    match role:
        case "assistant" if message.get("stopReason") in CUT_SHORT:
            return []
        case "user" | "assistant" if parts:
            return [Message(role=role, parts=parts)]
        case "custom" if parts:
            return [Message(role="user", parts=parts, harness_made=True)]
        case "compactionSummary" | "branchSummary":
            text = message["summary"]
        case "bashExecution" if not message.get("excludeFromContext"):
            text = f"{message['command']}\n{message.get('output', '')}"
        case _:
            return []
    return [quote("user", text, message.get("record")).model_copy(update={"harness_made": True})]


def _result(result: Json, *, flagged: bool) -> Message:
    flag = bool(result.get("isError")) if flagged else None
    return tool_result(result["toolCallId"], text_in(result), flag, result.get("record"))


def _part(block: Json, record: str | None) -> Part | None:
    match block["type"]:
        case "text" if block.get("text"):
            return Part(type="text", content=block["text"], record=record)
        case "toolCall":
            return call_part(block["id"], block["name"], block.get("arguments"), record)
        case "image":
            return Part(type="image")
    return None
