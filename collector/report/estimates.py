"""Figures with their 95% intervals."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

from pydantic import BaseModel, Field

Z = 1.959964
# Student's t for 1 to 4 degrees of freedom. Beyond them a short series is good to 0.5%.
_T = (12.706, 4.303, 3.182, 2.776)


class Estimate(BaseModel, defer_build=True):
    value: float | None = Field(None, description="Null if there is nothing to go by.")
    low: float | None = Field(None, description="Of the 95% interval.")
    high: float | None = None
    n: int = Field(0, description="The denominator.")
    unknown: int = Field(0, description="Left out of `n` for missing evidence.")

    def is_above(self, other: Estimate) -> bool:
        return self.low is not None and other.high is not None and self.low > other.high

    def times(self, factor: float) -> Estimate:
        ends = {name: getattr(self, name) for name in ("value", "low", "high")}
        return self.model_copy(update={k: v * factor for k, v in ends.items() if v is not None})


def share(total: float, n: int, unknown: int = 0) -> Estimate:
    """A share, with Wilson's interval, which is on the safe side for any mean from 0 to 1."""
    return _wilson(total / n, n, n, unknown) if n else Estimate(unknown=unknown)


def share_of_amount(part: float, total: float, squares: float, n: int, unknown: int) -> Estimate:
    """A share of the sum of `n` amounts. Uneven ones count as fewer: Kish's effective size."""
    if not (total and squares):
        return Estimate(n=n, unknown=unknown)
    return _wilson(part / total, total**2 / squares, n, unknown)


def _wilson(rate: float, size: float, n: int, unknown: int) -> Estimate:
    p, pull = min(1.0, rate), Z**2 / size
    centre, half = (p + pull / 2) / (1 + pull), sqrt(pull * (p * (1 - p) + pull / 4)) / (1 + pull)
    low, high = max(0.0, min(p, centre - half)), min(1.0, max(p, centre + half))
    return Estimate(value=p, low=low, high=high, n=n, unknown=unknown)


def mean(total: float, squares: float, n: int, unknown: int = 0) -> Estimate:
    """The mean of amounts, which cannot be negative. One amount alone has no interval."""
    if n < 2:
        return Estimate(value=total if n else None, n=n, unknown=unknown)
    value = total / n
    half = _t(n - 1) * sqrt(max(0.0, squares - total * value) / (n - 1) / n)
    return Estimate(
        value=value, low=max(0.0, value - half), high=value + half, n=n, unknown=unknown
    )


def average(parts: Sequence[Estimate]) -> Estimate:
    """The mean of estimates. The ends are averaged too, which takes the parts to err together."""
    ends = [(part.value, part.low, part.high) for part in parts if part.value is not None]
    unknown = sum(part.value is None and part.unknown > 0 for part in parts)
    if not ends:
        return Estimate(unknown=unknown)
    value, low, high = map(fmean, zip(*ends, strict=True))
    return Estimate(value=value, low=low, high=high, n=len(ends), unknown=unknown)


def _t(freedom: int) -> float:
    if freedom <= len(_T):
        return _T[freedom - 1]
    return Z + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
