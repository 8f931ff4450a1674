"""A run's final verdicts as one short string, which SQL can group by and search.

Each obligation takes six characters: its result, its dimension, and a digest of its id. A digest
needs no table of ids, so it serves for users' own rules too. This is a stored format.
"""

from __future__ import annotations

from base64 import b32encode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b

from checkrein.semconv.results import Result, Verdict

OTHER = "other"  # a user's dimension
_SIGNS: dict[Result, str] = {"kept": "+", "unknown": "?", "broken": "!"}  # the last one prevails
KEPT, BROKEN = _SIGNS["kept"], _SIGNS["broken"]
_LETTERS = {
    "context": "c",
    "execution": "e",
    "tools": "t",
    "governance": "g",
    "lifecycle": "l",
    "observability": "o",
    "verification": "v",
    "agent": "a",
    OTHER: "x",
}
_RESULTS = {sign: result for result, sign in _SIGNS.items()}
_DIMENSIONS = {letter: dimension for dimension, letter in _LETTERS.items()}
_WIDTH = 6


@lru_cache(1024)
def code_of(obligation: str) -> str:
    letter = _LETTERS.get(obligation.partition(".")[0], _LETTERS[OTHER])
    digest = blake2b(obligation.encode(), digest_size=5).digest()
    return letter + b32encode(digest).decode().lower()[: _WIDTH - 2]


def mark(obligation: str, result: Result) -> str:
    return _SIGNS[result] + code_of(obligation)


def dimension_mark(dimension: str, result: Result) -> str:
    """How every mark in that dimension starts."""
    return _SIGNS[result] + _LETTERS[dimension]


def dimension_of(code: str) -> str:
    return _DIMENSIONS[code[0]]


def pack_outcomes(verdicts: Iterable[Verdict]) -> str:
    counted = [verdict for verdict in verdicts if verdict.final and verdict.suppressed is None]
    signs = {
        code_of(verdict.obligation): sign
        for result, sign in _SIGNS.items()
        for verdict in counted
        if verdict.result == result
    }
    return "".join(signs[code] + code for code in sorted(signs))


def broken_marks(packed: str) -> str:
    """A mark for each obligation that is broken in these outcomes, which may be several runs'."""
    broken = {code for code, result in unpack_outcomes(packed) if result == "broken"}
    return "".join(BROKEN + code for code in sorted(broken))


def unpack_outcomes(packed: str) -> Iterator[tuple[str, Result]]:
    """Each obligation's code, with its result."""
    for start in range(0, len(packed), _WIDTH):
        yield packed[start + 1 : start + _WIDTH], _RESULTS[packed[start]]
