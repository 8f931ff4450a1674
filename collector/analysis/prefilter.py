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
_NOT_ASCII = re.compile(r"[^\0-\x7f]|\\u(?!00[0-7])[0-9a-fA-F]{4}|\\x[89a-fA-F].")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]")
_USUAL = b"\t\n" + bytes(range(0x20, 0x7F))
_DISPUTED = re.compile(r"[\w\s\0-\x7f]")
_LOOKS_AROUND = ("(?=", "(?!", "(?<=", "(?<!")
_MOST_BYTES = 2**23


class Prefilter:
    """A quick test of which of some patterns could match a text, or one of its lines.

    `at_words`: their matches neither begin nor end between two letters.
    """

    def __init__(self, *patterns: re.Pattern[str], at_words: bool = False) -> None:
        self._patterns = patterns
        options = re2.Options()
        options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
        options.max_mem = _MOST_BYTES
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
        if _is_disputed(text):
            return self._patterns
        return [self._patterns[place] for place in self._loose.Match(_encoded(text)) or ()]

    def last_lines(self, lines: list[str]) -> list[int]:
        """For each pattern, the number of the last line that it does match, from 1. 0 if none.

        RE2 is asked once, since each call lets another thread have a turn.
        """
        text, latest_first = "\n".join(lines), range(len(lines), 0, -1)
        candidates = self._loose.Match(_encoded(text)) or ()
        disputed = _is_disputed(text) and [n for n in latest_first if _is_disputed(lines[n - 1])]
        found = [0] * len(self._patterns)
        for place in range(len(found)) if disputed else candidates:
            search = self._patterns[place].search
            tried = disputed if disputed and place not in candidates else latest_first
            found[place] = next((number for number in tried if search(lines[number - 1])), 0)
        return found


def _is_disputed(text: str) -> bool:
    """The two engines disagree on control characters, and on letters and spaces beyond ASCII."""
    unusual = text.encode(errors="replace").translate(None, _USUAL)
    return bool(unusual and _DISPUTED.search(unusual.decode()))


def _encoded(text: str) -> bytes:
    """One byte stands for all that is not ASCII, here as in the patterns."""
    return (text if text.isascii() else _BEYOND_ASCII.sub("\xff", text)).encode("latin-1")


def _loosened(pattern: str) -> str:
    kept, skipped_depth = [], 0
    for token in _TOKEN.findall(_NOT_ASCII.sub(r"\\xff", pattern)):
        if token.startswith("(?P="):
            kept += [] if skipped_depth else [".*"]
        elif skipped_depth or token in _LOOKS_AROUND:
            skipped_depth += token.startswith("(") - (token == ")")
        elif token in ("$", r"\Z"):  # a search may end before the text does
            kept.append("(?:)")
        elif token.startswith("[^") and r"\xff" in token:  # which excludes only some of them
            kept.append(".")
        elif token.startswith("{"):  # to count, RE2 would need far more memory
            kept.append("*" if token.startswith(("{0", "{,")) else "+")
        else:
            kept.append("(?:" if token.startswith("(?") else token)
    return "".join(kept)
