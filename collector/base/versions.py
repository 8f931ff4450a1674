"""The order of harnesses' versions, which follow no one scheme."""

from __future__ import annotations

import operator
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

_RELEASE = re.compile(r"v?([0-9]{1,18}(?:\.[0-9]{1,18}){0,8})")
_PART = re.compile(r"([0-9]{1,18})|([a-z]+)")
_BOUND = re.compile(r"(<=|>=|==|!=|<|>|=) ?(v?[0-9][\w.+-]{0,60})[, ]{0,9}")
_SPAN = re.compile(r"(v?[0-9][\w.+-]{0,60}?)(?: ?\.\. ?| - | to )(v?[0-9][\w.+-]{0,60})")
_SEVERAL = re.compile(r"[^\w.+*?!\[\]-]|\.[xX]\b|\.[0-9]{1,18}-v?[0-9]{1,18}\.|\+$")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


class VersionKey(NamedTuple):
    release: tuple[int, ...]
    """Empty for what is no number, such as `local`."""
    is_final: bool
    pre_release: tuple[tuple[str, int], ...]


def version_key(version: str | None) -> VersionKey:
    """Orders `local`, 1.8.0, 1.10.0-rc.2, 1.10.0-rc.10, 1.10.0 like that.

    1.10, v1.10.0 and 1.10.0+build are equal, as is `1.10.0 (Some Harness)`.
    """
    text = (version or "").strip().lower().partition("+")[0]
    release: list[int] = []
    if numbered := _RELEASE.match(text):
        release = [*map(int, numbered[1].split("."))]
        text = text[numbered.end() :].partition(" ")[0]
    while len(release) > 1 and release[-1] == 0:
        release.pop()
    rest = tuple((word, int(number or 0)) for number, word in _PART.findall(text))
    return VersionKey(tuple(release), not rest, rest)


@lru_cache(1024)
def range_of(versions: str) -> list[tuple[str, VersionKey]]:
    """The bounds of `>=1.8, <1.10`, or of `1.8..1.9.2` with both ends. A pattern has none."""
    text = versions.strip()
    if span := _SPAN.fullmatch(text):
        text = f">={span[1]} <={span[2]}"
    if not text.startswith(tuple("<>=!~^")) and ".." not in text:
        return []
    if _BOUND.sub("", text):
        raise ValueError(f"`{versions}` is not a range of versions such as `>=1.8, <1.10`")
    bounds = [(sign, version_key(version)) for sign, version in _BOUND.findall(text)]
    lowest = max((key for sign, key in bounds if sign[0] == ">"), default=None)
    if lowest and any(key < lowest for sign, key in bounds if sign[0] == "<"):
        raise ValueError(f"no version is in the range `{versions}`")
    return bounds


def looks_mistaken(versions: str) -> bool:
    """Whether it means several versions but reads as one: `1.8.x`, `1.8, 1.9`, `1.8-1.10`."""
    return not range_of(versions) and bool(_SEVERAL.search(versions))


def is_among(version: str | None, versions: str) -> bool:
    """Whether it fits a range, a pattern or one version. What is no number is in no range."""
    if _RELEASE.fullmatch(versions):
        return version_key(version) == version_key(versions)
    if not (bounds := range_of(versions)):
        return fnmatchcase(version or "", versions)
    key = version_key(version)
    return bool(key.release) and all(_COMPARISONS[sign](key, bound) for sign, bound in bounds)
