"""Safe text and small phrases, for the terminal, the pages and reports alike."""

from __future__ import annotations

import re
from datetime import UTC, datetime

_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]?"  # colours and the cursor. An excerpt may cut one short
    r"|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)"  # titles and links
    r"|[ -/]{0,2}[0-~])"  # character sets and modes
    r"|[\x07\x08\x0e\x0f]"
)
_RETURN = re.compile(r"\r+\n?")  # what a progress bar wrote over stays, on a line of its own
# Control characters, and those that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
SHORT_ID = 8


def harmless(text: str) -> str:
    """Text that a terminal will show, not obey."""
    if not _UNSAFE.search(text):
        return text
    return _UNSAFE.sub("\ufffd", _RETURN.sub("\n", _TERMINAL_CODE.sub("", text)))


def in_one_line(text: str | None) -> str:
    return harmless(" ".join((text or "")[:1000].split()))


def utc(time_ns: int) -> datetime:
    """The time to the second, for showing."""
    return datetime.fromtimestamp(time_ns // 10**9, UTC)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
