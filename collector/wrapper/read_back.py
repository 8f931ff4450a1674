"""Reads edited files back, to see whether they are as the edits said."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from checkrein.collector.obligations.common.call_effects import absolute
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import FileChange
from checkrein.semconv.redaction.redactor import PLACEHOLDER

MAX_BYTES = 8 * 2**20
_MAX_LINES = 2_000  # of one edit, that are looked for one by one
_SLACK_NS = 50 * 10**6
# What formatters, line ends and a harness's lenient matching change.
_LAYOUT = re.compile(r"""[\s"'`‘’“”,;()\\\ufeff]+""")
_WORD = re.compile(r"[^\W\d]+")


@dataclass(frozen=True)
class Reading:
    call: Call
    path: str
    holds: bool | None
    modified_ns: int | None


def read_back(runs: Sequence[Run], workspace: Path) -> Iterator[Reading]:
    """Checks edits against the files on disk.

    Each file's last successful edit, and those of the same reply, which it may have undone.
    """
    calls = (call for run in runs for call in run.calls if _succeeded(call))
    edits: dict[str, list[tuple[Call, FileChange]]] = {}
    for call in sorted(calls, key=lambda call: call.event.end_ns or call.event.time_ns):
        for change in call.event.changes or ():
            path = absolute(call, change.path)
            together = [
                (other, its)
                for other, its in edits.get(path, ())
                if other is not call and call.asked_in and other.asked_in is call.asked_in
            ]
            edits[path] = [*together, (call, change)]
    for name, last in edits.items():
        for call, change in last:
            try:
                yield _read(call, change, name, workspace, alone=len(last) == 1)
            except (OSError, ValueError, RuntimeError):  # unreadable, not UTF-8, a loop of links
                yield Reading(call, name, None, None)


def _read(call: Call, change: FileChange, name: str, workspace: Path, *, alone: bool) -> Reading:
    file, event = workspace / name, call.event
    modified_ns = _modified_ns(file)
    untouched = modified_ns < event.time_ns - _SLACK_NS
    during = not untouched and modified_ns <= (event.end_ns or modified_ns) + _SLACK_NS
    holds = _holds(file, change, rewritten=alone and during)
    if holds and untouched and change.change != "deleted" and not change.added:
        holds = None  # there was nothing to look for
    # Otherwise the agent may have meant another folder, or another file system than ours.
    is_ours = Path(name).is_absolute() and file.resolve().is_relative_to(workspace)
    return Reading(call, name, holds if holds or is_ours else None, modified_ns)


def _succeeded(call: Call) -> bool:
    return call.ran and not (call.failed or call.denied or call.cut_off)


def _modified_ns(file: Path) -> int:
    """When a file last changed, or its folder if it is gone."""
    return next(path for path in (file, *file.parents) if path.exists()).stat().st_ctime_ns


def _holds(file: Path, change: FileChange, *, rewritten: bool) -> bool | None:
    """Whether the file is as the edit said, or None if that cannot be told.

    `rewritten`: this edit did write the file, so a formatter may have run as part of it.
    """
    if change.change == "deleted" or not file.exists():
        return (change.change == "deleted") != file.exists()
    if not file.is_file() or file.stat().st_size > MAX_BYTES:
        return None
    text = file.read_text("utf-8")
    bare = _LAYOUT.sub("", text)
    pieces = [piece for passage in change.added or () for piece in _known_pieces(passage)]
    lines = [
        line for piece in pieces if _LAYOUT.sub("", piece) not in bare for line in piece.split("\n")
    ]
    missing = [line for line in lines[:_MAX_LINES] if _LAYOUT.sub("", line) not in bare]
    if not missing:
        return True
    same_words = set(_WORD.findall(" ".join(missing).lower())) <= set(_WORD.findall(text.lower()))
    return None if rewritten and same_words else False


def _known_pieces(passage: str) -> list[str]:
    """The parts of a passage between its redacted secrets."""
    return PLACEHOLDER.sub("\0", passage).split("\0")
