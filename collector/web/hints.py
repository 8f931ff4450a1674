"""What to try when no run matches the filters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from checkrein.collector.store import Store, listing
from checkrein.collector.store.listing import Search

_NO_FILTERS = {"limit", "cursor", "by", "roots", "result", "against"}
_MOST = 6  # each takes a pass over the runs


class Hints(NamedTuple):
    without: dict[str, int]  # how many runs there are without each filter
    instead: dict[str, str]  # for an attribute's pair that was typed, one that runs have


def hints(store: Store, search: Search, attributes: Mapping[str, Sequence[str]]) -> Hints:
    names = [name for name in search.model_dump(exclude_defaults=True) if name not in _NO_FILTERS]
    asked = search.model_dump(exclude_unset=True)
    without = {
        name: listing.count(store, search.read({k: v for k, v in asked.items() if k != name}))
        for name in names[:_MOST]
    }
    instead = dict(_corrections(search.where[:_MOST], attributes))
    return Hints({name: runs for name, runs in without.items() if runs}, instead)


def _corrections(
    pairs: Sequence[str], attributes: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        typed_name, _, typed_value = pair.partition("=")
        name = _nearest(typed_name, list(attributes))
        value = name and _nearest(typed_value, attributes[name])
        if value and f"{name}={value}" != pair:
            yield pair, f"{name}={value}"


def _nearest(typed: str, known: Sequence[str]) -> str | None:
    """The nearest known name: `vcs.repository.url.full` to `repository`, or `team` to `Team`."""
    holding = [one for one in known if typed.lower() in one.lower()]
    return min(holding or get_close_matches(typed[:120], known, 1), key=len, default=None)
