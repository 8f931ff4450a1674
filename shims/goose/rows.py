"""A row of Goose's `messages` table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from checkrein.semconv import ids
from checkrein.semconv.dialects.native import goose_tools
from checkrein.semconv.events import Usage
from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.parts import call_part
from checkrein.shims.translation.translator import Json

SECOND = 10**9
OUT_OF_TURNS = "I've reached the maximum number of actions"
_NOTICES = (OUT_OF_TURNS, "Ran into this error", "Network error")


@dataclass(frozen=True)
class Stored:
    body: Json

    @property
    def key(self) -> str:
        """A key that stays the same when Goose writes the row again under a new id."""
        return ids.digest(8, self.body["message_id"], self.body["role"], self.text)

    @property
    def time_ns(self) -> int:
        return int(self.body["created_timestamp"]) * SECOND

    @property
    def metadata(self) -> Json:
        return self.body["metadata"] or {}

    @property
    def text(self) -> str:
        return "\n".join(block["text"] for block in self.blocks("text"))

    @property
    def by_assistant(self) -> bool:
        return bool(self.body["role"] == "assistant")

    @property
    def in_context(self) -> bool:
        return bool(self.metadata.get("agentVisible", True))

    @property
    def hidden_from_user(self) -> bool:
        return not self.metadata.get("userVisible", True)

    @property
    def is_prompt(self) -> bool:
        command = self.text.startswith("/") and not self.in_context
        typed = not (self.by_assistant or self.hidden_from_user or self.blocks("toolResponse"))
        return typed and not command

    @property
    def is_reply(self) -> bool:
        inferred = self.metadata.get("inference") or self.blocks("toolRequest")
        # Older versions did not mark what a model wrote.
        spoken = self.in_context and not (self.hidden_from_user or self.text.startswith(_NOTICES))
        return self.by_assistant and bool(inferred or (spoken and self.text))

    @property
    def usage(self) -> Usage | None:
        if not (used := self.metadata.get("usage")):
            return None
        return Usage(
            input_tokens=used.get("inputTokens"),
            cache_read_tokens=used.get("cacheReadTokens"),
            cache_write_tokens=used.get("cacheWriteTokens"),
            output_tokens=used.get("outputTokens"),
        )

    @property
    def is_later_call(self) -> bool:
        """Whether it is a reply's second call or later. Each has a row, followed by its result."""
        marks = (block.get("_meta") or {} for block in self.blocks("toolRequest"))
        return any(mark.get("goose.toolCall.providerIndex") for mark in marks)

    def blocks(self, kind: str) -> list[Json]:
        return [block for block in self.body["content"] if block.get("type") == kind]

    def results(self) -> Iterator[tuple[str, Json]]:
        for block in self.blocks("toolResponse"):
            result = block["toolResult"]
            value = result.get("value", {"error": result.get("error")})
            yield block["id"], value if isinstance(value, dict) else {"content": value}

    def message(self) -> Message:
        parts = [Part(type="text", content=block["text"]) for block in self.blocks("text")]
        for block in self.blocks("toolRequest"):
            call = block["toolCall"].get("value") or {}
            parts.append(call_part(block["id"], call.get("name"), call.get("arguments")))
        told = [goose_tools.response(name, result) for name, result in self.results()]
        made = not (told or self.is_prompt or self.is_reply)
        role = "tool" if told else self.body["role"]
        return Message(role=role, parts=parts + told, harness_made=made or None)
