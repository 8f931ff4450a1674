"""Addresses, relative to the page that holds them, so that a proxy may put the pages anywhere."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from urllib.parse import quote, urlencode

from aiohttp import web

from checkrein.collector.base.text import utc
from checkrein.collector.store.groups import FIELDS, PERIODS
from checkrein.collector.store.listing import Search
from checkrein.collector.store.selection import NOT_SET, Selection, instant_ns
from checkrein.collector.web.access import caller_of
from checkrein.collector.web.handling import TRACKING, UNKNOWN

Pairs = list[tuple[str, str]]


class Links:
    def __init__(self, request: web.Request) -> None:
        path = request.rel_url.raw_path
        self.root = "../" * (path.count("/") - 1) or "./"
        self.here = self.root + path[1:]
        self.held_to = caller_of(request).attributes
        # A browser that has sent no token yet will be asked for one.
        self.may_triage = caller_of(request).may("triage") or "Authorization" not in request.headers
        unknown = request.get(UNKNOWN, [])
        self.ignored = [name for name in unknown if not TRACKING.match(name)]
        left_out = {"cursor", *unknown}
        self.asked: Pairs = [(k, v) for k, v in request.query.items() if v and k not in left_out]
        kept = Search if path.startswith(("/runs", "/sessions")) else Selection
        self._filters = [(k, v) for k, v in self.asked if k in kept.model_fields and k != "limit"]

    def run(self, run_id: str, verdict_id: str | None = None) -> str:
        return self.back(f"runs/{run_id}") + (f"#v-{verdict_id}" if verdict_id else "")

    def session(self, session_id: str, **changes: str) -> str:
        return self.back(f"sessions/{quote(session_id, safe='')}", **changes)

    def back(self, page: str, **changes: str) -> str:
        """An address with the filters of the list of runs, which a run's page keeps."""
        return _address(self.root + page, self._filters, changes)

    def step(self, step_id: str) -> str:
        """This run's page, from wherever that step is, with the step whole."""
        return f"{self.again(step=step_id)}#t-{step_id}"

    def steps(self, skipped: int) -> str:
        others = [pair for pair in self.asked if pair[0] != "step"]
        return _address(self.here, others, {"cursor": str(skipped)}) + "#timeline"

    def obligation(self, name: str, **changes: str) -> str:
        return self.to(f"obligations/{quote(name, safe='')}", **changes)

    def to(self, page: str, **changes: str) -> str:
        """The address of another page, about the same runs."""
        selected = [pair for pair in self.asked if pair[0] in Selection.model_fields]
        return _address(self.root + page, selected, changes)

    def again(self, page: str | None = None, **changes: str) -> str:
        """All that was asked of this page."""
        return _address(self.root + page if page else self.here, self.asked, changes)

    def group(self, key: Mapping[str, str | None], within: bool = False) -> Callable[..., str]:
        """Makes addresses of a group's runs. `within` keeps all of the list's own filters."""
        pairs = [
            p for p in self.asked if p[0] in Selection.model_fields or (within and p[0] != "by")
        ]
        for name, value in key.items():
            pairs = _narrowed(pairs, name, value)
        return lambda **changes: _address(self.root + "runs", pairs, changes)

    def corrected(self, typed: str, pair: str) -> str:
        others = [p for p in self.asked if p[0] != "where" or _name(p[1]) != _name(typed)]
        return _address(self.here, [*others, ("where", pair)], {})

    def without(self, pair: tuple[str, str]) -> str:
        return _address(self.here, [other for other in self.asked if other != pair], {})

    def first(self, name: str) -> str | None:
        return next((value for key, value in self.asked if key == name), None)

    def beyond(self, fields: Collection[str]) -> Pairs:
        """The parameters that a form with one value for each of these fields cannot show."""
        return [(k, v) for k, v in self.asked if k not in fields or v != self.first(k)]


def _narrowed(pairs: Pairs, name: str, value: str | None) -> Pairs:
    if name in PERIODS and value:
        start = instant_ns(value)
        ends = {"since": (start, max), "until": (start + PERIODS[name], min)}
        for end, (time_ns, narrower) in ends.items():
            own = f"{utc(time_ns):%Y-%m-%dT%H:%MZ}"
            chosen = narrower(dict(pairs).get(end, own), own, key=instant_ns)
            pairs = [*(pair for pair in pairs if pair[0] != end), (end, chosen)]
        return pairs
    if name in FIELDS:
        unset = "none" if name == "failure" else NOT_SET
        return [*(pair for pair in pairs if pair[0] != name), (name, value or unset)]
    others = (pair for pair in pairs if pair[0] != "where" or _name(pair[1]) != name)
    return [*others, ("where", f"{name}={value or NOT_SET}")]


def _name(attribute: str) -> str:
    return attribute.partition("=")[0].strip()


@lru_cache(256)
def _encoded(pair: tuple[str, str]) -> str:
    """A report's thousands of links repeat a few."""
    return urlencode([pair])


def _address(path: str, pairs: Pairs, changes: dict[str, str]) -> str:
    # An empty value removes its parameter.
    kept = [*(pair for pair in pairs if pair[0] not in changes), *changes.items()]
    query = "&".join(_encoded(pair) for pair in kept if pair[1])
    return f"{path}?{query}" if query else path
