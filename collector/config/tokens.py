"""Named tokens: what each may do, and the attributes that it pins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, field_validator, model_validator

from checkrein.collector.config.policy import Section
from checkrein.collector.config.yaml_file import Problem
from checkrein.semconv.attributes import TOKEN_NAME

Right: TypeAlias = Literal["send", "read", "triage"]

_LONGEST = 119  # the store cuts a longer text to 120, which therefore equals none of these


def _is_stored_whole(text: str) -> str:
    if not (text.isprintable() and 0 < len(text.encode()) <= _LONGEST) or "\ufffd" in text:
        raise ValueError(f"give from 1 to {_LONGEST} bytes of printable text")
    if text != text.strip():
        raise ValueError("take away the spaces around it")
    return text


def _is_attribute_name(text: str) -> str:
    if not text.isascii() or set(text) & set('"\\='):
        raise ValueError("an attribute's name is ASCII, without quotes, backslashes or `=`")
    return text


_Text = Annotated[str, AfterValidator(_is_stored_whole)]


class Token(Section):
    name: _Text = Field(description="Who holds it. To rotate a token, give two the same name.")
    token: str | None = Field(
        None, repr=False, description="The secret, or `${NAME}` for that environment variable."
    )
    token_file: Path | None = Field(
        None, description="Or a file that holds it. A relative path starts at this file's folder."
    )
    rights: tuple[Right, ...] = Field(
        min_length=1, description="`triage` is to suppress, and to mark a false alarm."
    )
    attributes: dict[Annotated[_Text, AfterValidator(_is_attribute_name)], _Text] = Field(
        {},
        max_length=32,
        description="Resource attributes that all it sends carries, and all it sees must have.",
    )

    @field_validator("rights", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.token is None) == (self.token_file is None):
            raise ValueError("give either `token` or `token_file`")
        if "send" in self.rights and TOKEN_NAME in self.attributes:
            raise ValueError(f"a sender's `{TOKEN_NAME}` is its `name`, and cannot be pinned")
        return self


def unlike_namesakes(tokens: Sequence[Token]) -> Iterator[Problem]:
    """The senders that pin other attributes than one of their name, whose sessions they share."""
    first: dict[str, Token] = {}
    for index, one in enumerate(tokens):
        if "send" in one.rights and first.setdefault(one.name, one).attributes != one.attributes:
            yield ("tokens", index), f"the senders named `{one.name}` must pin the same attributes"
