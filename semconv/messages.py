"""Messages to and from a model, in the shape that the GenAI conventions give them."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from pydantic import Field

from checkrein.semconv.model import Model

# OTLP decoders stop at 100 levels of messages, and a level of JSON takes three.
MAX_DEPTH = 20


class Checksum(NamedTuple):
    """A checksum that is equal for values with the same JSON, within one process."""

    size: int
    hash: int


def checksum(value: Any) -> Checksum:
    encoded = msgspec.json.encode(value)
    return Checksum(len(encoded), hash(encoded))


class Part(Model, gc=True, dict=True):
    """One piece of a message. Types other than the three that are read pass through unread."""

    type: str = Field(description="`text`, `tool_call`, `tool_call_response` or another type.")
    content: Any = Field(None, description="The text of a `text` part.")
    id: str | None = Field(None, description="The id of a call, on the call and on its response.")
    name: str | None = Field(None, description="The tool that a `tool_call` names.")
    arguments: Any = Field(None, description="What the model sent with a `tool_call`.")
    response: Any = Field(None, description="What a `tool_call_response` tells the model.")
    is_error: bool | None = Field(
        None, description="The error flag of a response, if the provider's protocol has one."
    )
    cut: bool | None = Field(None, description="Telemetry shortened this copy, not the harness.")
    record: str | None = Field(None, description="The raw record that holds it: file and line.")

    @property
    def text(self) -> str:
        said = self.response if self.type == "tool_call_response" else self.content
        return said if type(said) is str else self._as_text

    @cached_property
    def _as_text(self) -> str:
        return as_text(self.response if self.type == "tool_call_response" else self.content)


class Message(Model, gc=True, dict=True):
    role: str = Field(description="`system`, `user`, `assistant` or `tool`.")
    parts: list[Part]
    harness_made: bool | None = Field(
        None, description="The harness wrote this, not the user, the model or a tool."
    )
    prefill: bool | None = Field(
        None, description="The declared start of a reply, which the model is to continue."
    )

    @property
    def text(self) -> str:
        return "\n".join([part.text for part in self.parts if part.type == "text"])

    @cached_property
    def fingerprint(self) -> int:
        """A hash that is equal for two copies of one message, within one process."""
        return hash((self.role, *((p.type, p.id, p.name, p.text) for p in self.parts)))

    @cached_property
    def checksum(self) -> Checksum:
        """A checksum of the message. Unlike the fingerprint, it takes in every field."""
        return checksum(self)


def say(role: str, text: str) -> Message:
    return Message(role=role, parts=[Part(type="text", content=text)])


def parts_of(messages: Iterable[Message] | None, kind: str) -> list[Part]:
    if not messages:  # as for every request of an agent that captures no content
        return []
    return [part for message in messages for part in message.parts if part.type == kind]


def text_of(messages: Iterable[Message] | None) -> str:
    return "\n".join([part.text for part in parts_of(messages, "text")])


def as_text(value: Any) -> str:
    """A result as a model would read it: text stays, text blocks join, the rest becomes JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and value and all(map(_is_text_block, value)):
        return "\n".join(block.get("text", block.get("content")) for block in value)
    return json.dumps(value, ensure_ascii=False, default=str)


def encodable(value: Any, depth: int = 0) -> Any:
    """`value` without what protobuf refuses: lone surrogates, which JSON allows, and deep nests."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        return encodable(as_text(value))
    if isinstance(value, dict):
        return {encodable(key): encodable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [encodable(item, depth + 1) for item in value]
    return value


def _is_text_block(block: Any) -> bool:
    return (
        isinstance(block, dict)
        and str(block.get("type")).endswith("text")
        and isinstance(block.get("text", block.get("content")), str)
    )
