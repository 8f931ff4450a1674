"""The messages of a request, as OpenCode 2 hands them to a provider's protocol."""

from __future__ import annotations

import json
from collections.abc import Iterator

from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.parts import call_part, text_in
from checkrein.shims.translation.translator import Json

_STEP_LIMIT = "CRITICAL - MAXIMUM STEPS REACHED"


def messages_of(sent: Json) -> list[Message]:
    parts = list(_parts(sent["content"]))
    made = sent.get("made") or is_step_limit(sent) or None
    return [Message(role=sent["role"], parts=parts, harness_made=made)] if parts else []


def is_step_limit(sent: Json) -> bool:
    """What OpenCode appends, as the assistant, once an agent's `steps` are used up."""
    return sent["role"] == "assistant" and text_in(sent["content"]).startswith(_STEP_LIMIT)


def _parts(content: list[Json]) -> Iterator[Part]:
    for part in content:
        match part["type"]:
            case "text" if part["text"]:
                yield Part(type="text", content=part["text"])
            case "tool-call":
                yield call_part(part["id"], part.get("name"), part.get("input"))
            case "tool-result":
                yield Part(type="tool_call_response", id=part["id"], response=_told(part["result"]))
            case "media":
                yield Part(type="file")


def _told(result: Json) -> str:
    value = result.get("value")
    if result["type"] == "content":
        return text_in(value or [])
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
