"""How many values a JSON text has, told without building them.

Its length is no bound on memory: the three bytes of `{},` take 72 once parsed.
"""

from __future__ import annotations

import re
from itertools import islice

MAX_VALUES = 2_000_000
START_OF_CONTAINER = re.compile(r"\s*+[{\[]")

_SPARSE = 16  # characters to a value. Conversations have more, and rows of numbers fewer
_SHORT = 256
# Up to and including the next mark, outside any string, that begins a value.
_VALUE = re.compile(r'(?:[^"{\[,]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:[{\[,]|\Z)', re.DOTALL)


def has_more_values(text: str, limit: int) -> bool:
    return len(text) > limit and _marks(text) > limit and _count(text, limit) > limit


def weight(text: str, limit: int) -> int:
    """Its values, counted until they pass `limit`. None count if its length bounds them."""
    marks, free = _marks(text), len(text) // _SPARSE
    values = marks if marks <= max(free, _SHORT) else _count(text, max(free, limit))
    return values if values > free else 0


def is_too_dense(text: str) -> bool:
    """Whether it begins as an array or an object, and weighs more than may be parsed."""
    is_long = len(text) > MAX_VALUES and START_OF_CONTAINER.match(text) is not None
    return is_long and weight(text, MAX_VALUES) > MAX_VALUES


def _marks(text: str) -> int:
    """A quick upper bound on the count of its values."""
    return text.count("{") + text.count("[") + text.count(",")


def _count(text: str, limit: int) -> int:
    return sum(1 for _ in islice(_VALUE.finditer(text), limit + 1))
