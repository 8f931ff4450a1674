"""What a patch does to files: from its text, or from Codex's record of applying it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.semconv.events import FileChange
from checkrein.shims.translation.translator import Json

_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: *+(.*\S)", re.MULTILINE)
_MOVE = re.compile(r"^\*\*\* Move to: *+(.*\S)", re.MULTILINE)
_ADDED_LINES = re.compile(r"(?:^\+.*\n?)+", re.MULTILINE)


def intended_changes(patch: str) -> list[FileChange]:
    pieces = _SECTION.split(patch)[1:]
    changes: list[FileChange] = []
    for verb, path, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        move = _MOVE.search(body)
        changes += _changes(verb.lower(), path.strip(), _added(body), move and move[1].strip())
    return changes


def applied_changes(files: Json) -> list[FileChange]:
    changes: list[FileChange] = []
    for path, file in files.items():
        added = [file["content"]] if "content" in file else _added(file.get("unified_diff", ""))
        changes += _changes(file.get("type"), path, added, file.get("move_path"))
    return changes


def _changes(verb: str, path: str, added: list[str], moved_to: str | None) -> Iterator[FileChange]:
    if verb == "delete" or moved_to:
        yield FileChange(path=path, change="deleted")
    if verb == "add" or moved_to:  # either may replace a file
        yield FileChange(path=moved_to or path, change="written", added=added)
    elif verb == "update":
        yield FileChange(path=path, change="modified", added=added)


def _added(diff: str) -> list[str]:
    return [lines[1:].replace("\n+", "\n") for lines in _ADDED_LINES.findall(diff)]
