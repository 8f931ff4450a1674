"""Reads text through its JSON escapes, however many times it was encoded.

A run of backslashes and what it escapes count as one character. So a text, its JSON encoding and
the encoding of that all read the same, and an edit to whole characters never splits an escape.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_ESCAPE = re.compile(
    r"\\++(?:u([dD][89abAB][0-9a-fA-F]{2})\\++u([dD][c-fC-F][0-9a-fA-F]{2})"
    r"|u([0-9a-fA-F]{4})|(.?))",
    re.DOTALL,
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


def unescape(text: str) -> str:
    return _ESCAPE.sub(_character, text)


def original_positions(text: str, positions: Iterable[int]) -> Iterator[int]:
    """Where ascending positions in `unescape(text)` lie in `text`."""
    escapes = _ESCAPE.finditer(text)
    escape, shift = next(escapes, None), 0
    for position in positions:
        while escape and escape.start() < position + shift:
            shift += len(escape[0]) - 1
            escape = next(escapes, None)
        yield position + shift


def _character(escape: re.Match[str]) -> str:
    high, low, code, other = escape.groups()
    if high:
        return bytes.fromhex(high + low).decode("utf-16-be")
    if code:
        return chr(int(code, 16))
    return _CONTROLS.get(other, other)
