"""Messages as the GenAI conventions had them before `gen_ai.input.messages`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import Json, call_part, objects, response_part, unflatten
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.messages import as_text

FIRST_INDEXED = "gen_ai.prompt.0.role"
_ROLE_OF_EVENT = {f"gen_ai.{r}.message": r for r in ("system", "user", "assistant", "tool")}
_CHOICE_EVENT = "gen_ai.choice"
_ELIDED = "<elided>"  # what Google's libraries log when content is switched off
_CONTENT_EVENTS = {"gen_ai.content.prompt", "gen_ai.content.completion"}
_SIDES = {"prompt": attributes.INPUT_MESSAGES, "completion": attributes.OUTPUT_MESSAGES}
_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.(\d{1,6})\.(?:(tool_calls)\.(\d{1,6})\.)?(.+)")


def upgrade_messages(carried: dict[str, Any], events: Sequence[Record]) -> None:
    """Put the span's messages, however they were sent, under today's names and in today's shape."""
    older: Json = unflatten(carried, _INDEXED, "tool_calls") if FIRST_INDEXED in carried else {}
    for event in events:
        if event.name in _CONTENT_EVENTS:
            side = event.name.rpartition(".")[2]
            older[side] = parse_json(event.attributes.get(f"gen_ai.{side}"))
        elif logged := logged_message(event):
            side = "completion" if logged["is_reply"] else "prompt"
            finish = {"finish_reason": logged["finish_reason"]}
            if isinstance(earlier := older.setdefault(side, []), list):
                earlier.append(logged["message"] | finish)
    for side, name in _SIDES.items():
        messages = older.get(side) if carried.get(name) is None else carried[name]
        carried[name] = list(map(_upgrade, messages)) if isinstance(messages, list) else None
    replies = [m for m in carried[attributes.OUTPUT_MESSAGES] or () if isinstance(m, dict)]
    if reasons := [reply["finish_reason"] for reply in replies if reply.get("finish_reason")]:
        carried.setdefault(attributes.FINISH_REASONS, reasons)


def logged_message(event: Record) -> dict[str, Any] | None:
    """The fields of a `LoggedMessage`, if the event is one and content capture was on."""
    if event.name != _CHOICE_EVENT and event.name not in _ROLE_OF_EVENT:
        return None
    body = (
        parse_json(event.body or event.attributes.get("gen_ai.event.content")) or event.attributes
    )
    if not isinstance(body, dict):
        return None
    message = parse_json(body.get("message", body))
    if not isinstance(message, dict) or not (message.get("content") or message.get("tool_calls")):
        return None
    if message.get("content") == _ELIDED:
        return None
    return {
        "message": _upgrade({"role": _ROLE_OF_EVENT.get(event.name, "assistant")} | message),
        "is_reply": event.name == _CHOICE_EVENT,
        "finish_reason": body.get("finish_reason"),
    }


def _upgrade_part(part: Any) -> Any:
    is_old = isinstance(part, dict) and "result" in part
    return {"response": part["result"]} | part if is_old else part


def _upgrade(message: Any) -> Any:
    """A message in Chat Completions' shape gains `parts`."""
    if not isinstance(message, dict):
        return message
    if isinstance(message.get("parts"), list):
        return message | {"parts": list(map(_upgrade_part, message["parts"]))}
    content, calls = message.get("content"), message.get("tool_calls")
    if message.get("role") == "tool":
        parts = [response_part(message.get("tool_call_id", message.get("id")), content)]
    else:
        parts = [{"type": "text", "content": as_text(content)}] if content else []
    for call in objects(calls):
        function = call["function"] if isinstance(call.get("function"), dict) else call
        parts.append(call_part(call.get("id"), function.get("name"), function.get("arguments")))
    return {"role": "assistant"} | message | {"parts": parts}
