"""The counts on the first screen of `scan`, each with the command that lists those runs.

Each is counted in the store with the filters that it prints, so the two cannot differ.
"""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import Any, get_args

from checkrein.collector.base.text import utc
from checkrein.collector.render.failures import DIED_OF
from checkrein.collector.scan.tally import Tally
from checkrein.collector.store import Store, listing
from checkrein.collector.store.listing import Search
from checkrein.semconv.results import Origin


@dataclass(frozen=True)
class Line:
    runs: int
    words: str
    command: str
    is_detail: bool = False


def digest(store: Store, tally: Tally) -> list[Line]:
    if not tally.origins:
        return []
    scope = _scope(store, tally)

    def line(words: str, *, is_detail: bool = False, **filters: Any) -> Line:
        runs = listing.count(store, Search(**scope, **filters))
        return Line(runs, words, _command(scope | filters, runs), is_detail)

    everything = Search(**scope)
    earlier = listing.count(store, everything) - sum(one.runs for one in tally.harnesses.values())
    lines = [
        line(f"read, with {earlier:,} stored before" if earlier > 0 else "read"),
        line("with findings", min_severity="medium"),
        line("died", failure=["any"]),
    ]
    for cause in listing.deaths(store, everything).causes:
        lines.append(line(f"of {DIED_OF[cause]}", is_detail=True, failure=[cause]))
    lines.append(line("ended with the last check failing", last_check_failed=True))
    if dollars := listing.avoidable_usd(store, everything):
        amount = f"${dollars:,.2f}" if dollars >= 0.01 else "under $0.01"
        lines.append(line(f"with avoidable cost: {amount} at list prices", avoidable=True))
    return lines


def _scope(store: Store, tally: Tally) -> dict[str, Any]:
    """The fewest filters that tell the scan's runs from the others in the store."""

    def count(filters: dict[str, Any]) -> int:
        return listing.count(store, Search(**{"origin": get_args(Origin)} | filters))

    scope: dict[str, Any] = {
        "since": f"{utc(tally.first_ns):%Y-%m-%dT%H:%M:%SZ}",
        "harness": sorted(tally.names),
        "origin": sorted(tally.origins),
    }
    runs = count(scope)
    for name in list(scope):
        fewer = {other: value for other, value in scope.items() if other != name}
        if count(fewer) == runs:
            scope = fewer
    return scope


def _command(filters: dict[str, Any], runs: int) -> str:
    words = ["checkrein", "runs"]
    for name, given in filters.items():
        option = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            words += [option] if value is True else [option, value]
    return shlex.join(words + ["--all"] * (runs > listing.LISTED))
