"""Reads text through its JSON escapes, however many times it was encoded.

A run of backslashes and what it escapes count as one character. So a text, its JSON encoding and
the encoding of that all read the same, and an edit to whole characters never splits an escape.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator

_HEX = "[0-9a-fA-F]"
_HIGH, _LOW = f"u[dD][89abAB]{_HEX}{{2}}", f"u[dD][c-fC-F]{_HEX}{{2}}"
_ESCAPE = re.compile(rf"\\++(?:{_HIGH}\\++{_LOW}|u{_HEX}{{4}}|.?)", re.DOTALL)
# The first backslash of a run, unless it is in the middle of a surrogate pair.
_START_OF_ESCAPE = re.compile(rf"\\(?<!\\\\)(?:(?<!{_HIGH}\\)|\\*+(?!{_LOW}))")
# A run of backslashes, but for its last if that stands for something other than what follows it.
_IDLE_BACKSLASHES = re.compile(rf"\\\\*(?![bfnrt]|u{_HEX}{{4}})")
_DECODER = json.JSONDecoder(strict=False)
_PIECE = 2**16  # characters, so that a text of nothing but escapes takes little more than its size


def unescape(text: str) -> str:
    return "".join(map(_unescape_piece, _pieces(text))) if "\\" in text else text


def original_positions(text: str, positions: Iterable[int]) -> Iterator[int]:
    """Where ascending positions in `unescape(text)` lie in `text`."""
    waiting = iter(positions)
    position, before, shift = next(waiting, None), 0, 0
    for piece in _pieces(text):
        shift_after = shift + len(piece) - len(_unescape_piece(piece))
        escapes = _ESCAPE.finditer(piece)
        escape = next(escapes, None)
        while position is not None and position + shift_after <= before + len(piece):
            while escape and before + escape.start() < position + shift:
                shift += len(escape[0]) - 1
                escape = next(escapes, None)
            yield position + shift
            position = next(waiting, None)
        before, shift = before + len(piece), shift_after


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while cut := _START_OF_ESCAPE.search(text, start + _PIECE):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]


def _unescape_piece(piece: str) -> str:
    """Unescapes by way of a JSON string: a call for each escape takes ten times as long."""
    valid = _IDLE_BACKSLASHES.sub("", piece).replace('"', '\\"')
    return str(_DECODER.decode(f'"{valid}"'))
