"""Messages in the shape of Anthropic's API, as the conventions' messages."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from checkrein.semconv.dialects.native.claude_code import is_from_harness
from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.parts import call_part
from checkrein.shims.translation.translator import Json

_HARNESS_OPENINGS = (
    "<system-reminder>",
    "<local-command-",
    "[Request interrupted",
    "This session is being continued from a previous conversation",
    "No response requested.",
)
_PEOPLE = (None, "human", "channel")
_PREAMBLES = ("# Environment", "The following deferred tools", "Available agent types")
_REQUIRED = {
    "text": {"text"},
    "tool_use": {"id", "name"},
    "tool_result": {"tool_use_id"},
}


def is_whole(message: Json) -> bool:
    """Whether it has all that the API requires. What it lacks must not be read as empty."""
    return "content" in message and all(
        "type" in block and block.keys() >= _REQUIRED.get(block["type"], set())
        for block in blocks_of(message["content"])
    )


def blocks_of(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in content or () if isinstance(block, dict)]


def text_in(content: Any) -> str:
    return "\n".join(block["text"] for block in blocks_of(content) if block.get("type") == "text")


def hash_of(role: str, content: Any) -> str:
    """The name by which an `api-request` row refers to a message."""
    message = {"role": role, "content": content}
    text = json.dumps(message, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def is_harness_made(row: Json, text: str) -> bool:
    """Whether no person wrote a prompt. `row` is its row, or its attachment."""
    return (
        (row.get("origin") or {}).get("kind") not in _PEOPLE
        or row.get("promptSource") == "system"
        or bool(row.get("isMeta"))
        or is_from_harness(text)
    )


def parts_in(content: Any, record: str | None) -> list[Part]:
    return [part_of(block, record) for block in blocks_of(content)]


def part_of(block: Json, record: str | None) -> Part:
    match block.get("type"):
        case "text":
            return Part(type="text", content=block["text"], record=record)
        case "thinking" | "redacted_thinking":
            return Part(type="reasoning", content=block.get("thinking") or None)
        case "tool_use":
            return call_part(block["id"], block["name"], block.get("input"), record)
        case "tool_result":
            return Part(
                type="tool_call_response",
                id=block["tool_use_id"],
                response=text_in(block.get("content")),
                is_error=bool(block.get("is_error")),
                record=record,
            )
        case other:
            return Part(type=str(other))


def messages_of(role: str, parts: Iterable[Part], *, harness_made: bool = False) -> list[Message]:
    """A message for each author, since one can hold results, reminders and the user's words."""

    def author(part: Part) -> tuple[str, bool]:
        if part.type == "tool_call_response":
            return "tool", False
        marked = part.text.startswith(_HARNESS_OPENINGS) or is_from_harness(part.text)
        return role, harness_made or role == "system" or marked

    parts = [part for part in parts if not (role == "system" and _is_preamble(part.text))]
    return [
        Message(role=speaker, parts=list(group), harness_made=by_harness or None)
        for (speaker, by_harness), group in groupby(parts, author)
    ]


def _is_preamble(text: str) -> bool:
    """The vendor's lists of the machine's traits, the tools and the agents are a system prompt."""
    return text.startswith(_PREAMBLES) and "<task-notification>" not in text
