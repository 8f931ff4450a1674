"""Reads a tool call's arguments, which a model may send in any shape."""

from __future__ import annotations

from typing import Any, Literal

from checkrein.semconv.events import FileChange


def argument(arguments: object, name: str) -> Any:
    return arguments.get(name) if isinstance(arguments, dict) else None


def text_argument(arguments: object, *names: str) -> str | None:
    """The first of these that is text."""
    values = (argument(arguments, name) for name in names)
    return next((value for value in values if isinstance(value, str)), None)


def file_changes(
    change: Literal["written", "modified", "deleted"], path: str | None, *added: str | None
) -> list[FileChange] | None:
    """The `changes` of a call that puts these passages in one file."""
    passages = list(filter(None, added)) or None
    return [FileChange(path=path, change=change, added=passages)] if path else None
