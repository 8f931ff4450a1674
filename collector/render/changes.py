"""What an edit set out to do to its files, as a diff."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from checkrein.semconv.events import ToolCall

# What the tools call the text that is replaced, and the text that replaces it.
_PAIRS = {
    "old_string": "new_string",
    "oldString": "newString",
    "oldText": "newText",
    "old_text": "new_text",
    "old_str": "new_str",
    "before": "after",
}
_PATCH = "*** Begin Patch"
_COMPARED_LINES = 300  # comparing is not linear. A longer passage is shown as replaced whole


def change_of(call: ToolCall) -> str | None:
    """An edit as a diff. None for another call, or if its arguments are not on record."""
    if call.action != "edit":
        return None
    given = call.arguments if isinstance(call.arguments, dict) else {"input": call.arguments}
    for value in given.values():
        if isinstance(value, str) and value.lstrip().startswith(_PATCH):
            return value.strip()
    passages = list(_replacements(given))
    passages = passages or [("", new) for one in call.changes or () for new in one.added or ()]
    if not passages and isinstance(content := given.get("content"), str):
        passages = [("", content)]
    return "\n@@\n".join("\n".join(_diff(*passage)) for passage in passages) or None


def _replacements(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    edits = given.get("edits")
    for edit in edits if isinstance(edits, list) else [given]:
        for old, new in _PAIRS.items() if isinstance(edit, dict) else ():
            if isinstance(edit.get(old), str) and isinstance(edit.get(new), str):
                yield edit[old], edit[new]


def _diff(old: str, new: str) -> Iterator[str]:
    before, after = old.splitlines(), new.splitlines()
    is_short = max(len(before), len(after)) <= _COMPARED_LINES
    shared = SequenceMatcher(None, before, after).get_matching_blocks() if is_short else []
    done_before = done_after = 0
    for at_before, at_after, size in [*shared, (len(before), len(after), 0)]:
        yield from (f"-{line}" for line in before[done_before:at_before])
        yield from (f"+{line}" for line in after[done_after:at_after])
        yield from (f" {line}" for line in before[at_before : at_before + size])
        done_before, done_after = at_before + size, at_after + size
