"""A first look at a text, which spares most texts the patterns that would find nothing in them.

Python tries every alternative of a pattern at every word. RE2 tries them all at once, but cannot
look around. Without its lookarounds a pattern matches at least what it did, so a no is certain.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import re2

# An escape, a class, a count, a backreference, the start of a group, or any other character.
_TOKEN = re.compile(
    r"\\.|\[(?:\\.|[^\]\\])*+\]?|\{[\d,]+\}|\(\?P=\w+\)|\(\?(?:<?[=!]|P<\w+>|>)|.", re.DOTALL
)
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})")
_USUAL = b"\t\n" + bytes(range(0x20, 0x7F))
# The two engines disagree on control characters. To RE2, no letter or space lies beyond ASCII.
_CONTROL = re.compile(r"[\0-\x7f]")
_CONTROL_OR_FOREIGN = re.compile(r"[\0-\x7f\w\s]")
_LOOKS_AROUND = ("(?=", "(?!", "(?<=", "(?<!")
_MOST_BYTES = 2**22


class Prefilter:
    """A quick test of which of some patterns could match a text, or one of its lines.

    `at_words`: their matches neither begin nor end between two letters.
    """

    def __init__(self, *patterns: re.Pattern[str], at_words: bool = False) -> None:
        self._patterns = patterns
        by_ascii = all(one.flags & re.ASCII for one in patterns)
        self._disputed = _CONTROL if by_ascii else _CONTROL_OR_FOREIGN
        options = re2.Options()
        options.case_sensitive, options.max_mem = False, _MOST_BYTES
        self._loose = re2.Set.SearchSet(options)
        start, end = (r"(?:^|\b|\W)", r"(?:$|\b|[^a-z])") if at_words else ("", "")
        for one in patterns:
            self._loose.Add(f"(?m){start}(?:{_loosened(one.pattern)}){end}".encode())
        self._loose.Compile()

    def may_match(self, text: str) -> bool:
        """Whether a pattern may match. False only if none can."""
        return bool(self.candidates(text))

    def candidates(self, text: str) -> Sequence[re.Pattern[str]]:
        """The patterns that may match."""
        encoded = text.encode(errors="replace")
        if self._is_disputed(encoded):
            return self._patterns
        places = self._loose.Match(encoded)
        return [self._patterns[place] for place in places] if places else ()

    def last_lines(self, lines: list[str]) -> list[int]:
        """For each pattern, the number of the last line that it does match, from 1. 0 if none.

        RE2 is asked once, since each call lets another thread have a turn.
        """
        text, numbers = "\n".join(lines).encode(errors="replace"), range(len(lines), 0, -1)
        candidates, disputed = self._loose.Match(text) or (), []
        if self._is_disputed(text):
            each = zip(numbers, reversed(text.split(b"\n")), strict=True)
            disputed = [number for number, line in each if self._is_disputed(line)]
        found = [0] * len(self._patterns)
        for place in range(len(found)) if disputed else candidates:
            search = self._patterns[place].search
            tried = numbers if place in candidates else disputed
            found[place] = next((number for number in tried if search(lines[number - 1])), 0)
        return found

    def _is_disputed(self, text: bytes) -> bool:
        unusual = text.translate(None, _USUAL)
        return bool(unusual and self._disputed.search(unusual.decode()))


def _loosened(pattern: str) -> str:
    kept, skipped_depth = [], 0
    for token in _TOKEN.findall(_CODE_POINT.sub(lambda point: chr(int(point[1], 16)), pattern)):
        if token.startswith("(?P="):
            kept += [] if skipped_depth else [".*"]
        elif skipped_depth or token in _LOOKS_AROUND:
            skipped_depth += token.startswith("(") - (token == ")")
        elif token == "$":  # a search may end before the text does
            kept.append("(?:)")
        elif token.startswith("{"):  # to count, RE2 would need far more memory
            kept.append("*" if token.startswith(("{0", "{,")) else "+")
        else:
            kept.append("(?:" if token.startswith("(?") else token)
    return "".join(kept)
