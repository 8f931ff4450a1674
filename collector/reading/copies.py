"""Whether one text is a faithful copy of another, and what it says was left out."""

from __future__ import annotations

import html
import json
import re
from collections import Counter
from functools import lru_cache

_WORD = re.compile(r"[\u3400-\u9fff]|(?<!\w)-(?=\d)|[^\W\u3400-\u9fff]+")
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrtbf\\])")
_PLAIN_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": " ", "f": " ", "\\": "\\"}
_CUT_NOTICE = re.compile(
    r"truncat|omitted|elided|\bsnip|too (?:large|long|big)|\bcut (?:off|short|at|to)|\[cut\b"
    r"|\b(?:was|were|been) (?:cut|shortened|clipped|trimmed)|showing (?:only )?(?:the )?"
    r"(?:first|last|lines|\d)|\b(?:more|remaining|further) (?:lines|char|bytes|results|tokens)"
    r"|(?:lines|characters|chars|bytes) (?:hidden|skipped|removed|not shown|dropped|cut)"
    r"|(?:full|complete|whole) (?:output|result)|(?:saved|written) to|截断|省略",
    re.IGNORECASE,
)
_AMOUNT = r"(?<![\d,])(\d[\d,]{0,14}) (?:more )?(char|byte|line)[a-z]{0,6}"
_STATED_CUT = re.compile(
    rf"{_AMOUNT} (?:\w{{1,5}} )?(?:truncated|omitted|elided|cut|hidden|skipped|removed)"
    rf"|(?:truncated|omitted|elided|skipped):? {_AMOUNT}",
    re.IGNORECASE,
)


def words(text: str) -> list[str]:
    """Without colours, and without what a carriage return overwrote."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in _COLOUR.sub("", text).split("\n"))
    return _WORD.findall("\n".join(lines))


@lru_cache(maxsize=1024)
def holds(copy: str, original: str) -> bool:
    """Every word of the original is in the copy, in order. JSON may have been written anew.

    So wrappers, line numbers, escaping and changes of white space or punctuation do not count.
    """
    if original.strip() in copy:
        return True
    readings = [words(reading) for reading in {copy, unescape(copy), html.unescape(copy)}]
    wanted = words(original)
    if any(_in_order(wanted, reading) for reading in readings):
        return True
    values = _json_words(original)
    return values is not None and any(values <= Counter(map(str.lower, r)) for r in readings)


def is_shortened(copy: str, original: str) -> bool:
    """The copy is mostly the original's own start or end, and much of the rest is missing."""
    kept, whole = words(unescape(copy)), words(original)
    if not 3 <= len(kept) < len(whole):
        return False
    sample = max(2, min(8, len(kept) // 2))
    text = " ".join(kept)
    return any(" ".join(end) in text for end in (whole[:sample], whole[-sample:]))


def unescape(text: str) -> str:
    def plain(found: re.Match[str]) -> str:
        return _PLAIN_ESCAPES.get(found[1]) or chr(int(found[1][1:], 16))

    return _ESCAPE.sub(plain, text)


def added_to(copy: str, original: str) -> str:
    """The lines of the copy that are not the original's: what a harness put around a result."""
    if not original.strip():
        return copy
    if original.strip() in copy:
        return copy.replace(original.strip(), "\n", 1)
    own = set(map(str.strip, original.splitlines()))
    return "\n".join(line for line in unescape(copy).splitlines() if line.strip() not in own)


def admits_cut(text: str) -> bool:
    return bool(_CUT_NOTICE.search(text))


def stated_cut(text: str) -> dict[str, int]:
    """How many `char`s, `byte`s and `line`s the text says were left out."""
    stated: dict[str, int] = {}
    for found in _STATED_CUT.finditer(text):
        unit = (found[2] or found[4]).lower()
        stated[unit] = stated.get(unit, 0) + int((found[1] or found[3]).replace(",", ""))
    return stated


def _in_order(wanted: list[str], available: list[str]) -> bool:
    remaining = iter(available)
    return all(word in remaining for word in wanted)


def _json_words(text: str) -> Counter[str] | None:
    """The words of a JSON document's values. A harness may well drop or rename its keys."""
    try:
        waiting = [json.loads(text)]
    except (ValueError, RecursionError):
        return None
    found: Counter[str] = Counter()
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += [item for key, item in value.items() if key != "type"]
        elif isinstance(value, list):
            waiting += value
        elif value is not None and not isinstance(value, bool):
            whole_number = isinstance(value, float) and value.is_integer()
            found.update(words(str(int(value) if whole_number else value).lower()))
    return found
