"""dsh's messages, as a model gets them and as it replies."""

from __future__ import annotations

from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.events import ModelCall, Usage
from checkrein.semconv.messages import Message, Part
from checkrein.shims.dsh.log import finish_of
from checkrein.shims.translation.parts import call_part, model_output, text_in, tool_result
from checkrein.shims.translation.providers import FINISH_REASONS, usage_from
from checkrein.shims.translation.translator import Json

# Those known to speak Anthropic's protocol, which marks a failed result.
_FLAGGING = ("deepseek-official", "anthropic")


def kind_of(message: Json) -> str | None:
    return (message.get("source") or {}).get("kind")


def as_sent(message: Json | None, provider: str | None) -> list[Message]:
    if message is None:
        return []
    if message["role"] == "tool":
        flag = message.get("isError") if provider in _FLAGGING else None
        told = text_in(message["content"])
        return [tool_result(message["toolCallId"], told, flag, message.get("record"))]
    parts = _parts(message)
    made = message["role"] == "user" and kind_of(message) != "user"
    return [Message(role=message["role"], parts=parts, harness_made=made or None)] if parts else []


def fill_in_reply(call: ModelCall, reply: Json) -> None:
    """Fills in the call's reply, or the error of a failed attempt, which has no message."""
    finish = next(filter(None, map(finish_of, reply.get("stream") or ())), {})
    if finish.get("kind") in FINISH_REASONS:
        call.finish_reasons = [FINISH_REASONS[finish["kind"]]]
    call.usage = usage_of(reply)
    if "message" in reply:
        call.output = model_output(_parts(reply["message"]))
    else:
        failure = finish.get("failure") or {}
        call.error_type, call.error = failure.get("code", "ABORTED"), failure.get("message")


def usage_of(record: Json) -> Usage | None:
    if not (tokens := record.get("usage")):
        return None
    read, written = tokens.get("cacheReadTokens"), tokens.get("cacheWriteTokens")
    output, reasoning = tokens.get("outputTokens"), tokens.get("reasoningTokens")
    return usage_from(tokens["inputTokens"], read, written, output, reasoning)


def _parts(message: Json) -> list[Part]:
    parts = []
    for block in message["content"]:
        if block["type"] == "text" and block["text"]:
            parts.append(Part(type="text", content=block["text"]))
        elif block["type"] == "tool-call":
            parts.append(call_part(block["id"], block["name"], parse_json(block["arguments"])))
        elif block["type"] in ("image", "file"):
            parts.append(Part(type=block["type"]))
    for part in parts:
        part.record = message.get("record")
    return parts
