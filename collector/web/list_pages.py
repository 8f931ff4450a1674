"""The pages about many runs: the overview, the list, the report and the obligations."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, get_args

from aiohttp import web

from checkrein.collector.render.grouping import alike
from checkrein.collector.store import figures, listing
from checkrein.collector.store.denominators import FIGURES
from checkrein.collector.store.groups import PERIODS, Key, in_order, names_in
from checkrein.collector.store.listing import Browsing, Search
from checkrein.collector.store.offered import offered
from checkrein.collector.store.outcomes import code_of, unpack_outcomes
from checkrein.collector.store.selection import Selection
from checkrein.collector.web import incidents
from checkrein.collector.web.handling import Values, query_of
from checkrein.collector.web.hints import hints
from checkrein.collector.web.pages import Page
from checkrein.collector.web.queries import Queries
from checkrein.collector.web.resources import Grouping, TrendQuery
from checkrein.collector.web.triage import Triage
from checkrein.semconv.results import CAUSES, RunReport, Status, Verdict

# Set it on the application. It gives the OTLP/HTTP port, or 0 if this process takes no OTLP.
OTLP_PORT: web.AppKey[Callable[[], int]] = web.AppKey("otlp_port")
_FINDINGS = 12


class Latest(NamedTuple):
    """A finding that stands for others like it."""

    run: RunReport
    verdict: Verdict
    times: int  # in that run
    runs: int


class ListPages:
    def __init__(self, queries: Queries, triage: Triage) -> None:
        self._queries, self._store, self._triage = queries, queries.store, triage
        self._names = queries.names

    def by_path(self) -> dict[str, Page]:
        return {
            "/": self._overview,
            "/runs": self._runs,
            "/report": self._report,
            "/obligations": self._obligations,
            "/obligations/{id}": self._obligation,
        }

    def _overview(self, request: web.Request) -> tuple[str, Values]:
        grouping = query_of(request, Grouping)
        asked = vars(grouping.selection())
        values = self._gathered(
            grouping,
            report=lambda: self._queries.report(grouping, brief=True),
            trend=lambda: self._queries.trend(TrendQuery(**asked)),
            firing=lambda: incidents.gravest(self._store),
            findings=lambda: self._latest(grouping),
            deaths=lambda: listing.deaths(self._store, Search(**asked, roots=True)),
        )
        values["period_ns"] = PERIODS[values["trend"].period]
        if not values["report"].groups:
            values |= self._nothing(request, grouping, values)
        return "overview.html", values

    def _runs(self, request: web.Request) -> tuple[str, Values]:
        search = query_of(request, Browsing)
        by = names_in(search.by)
        values = self._gathered(
            search,
            page=lambda: self._queries.runs(search),
            totals=lambda: listing.totals(self._store, search),
            groups=lambda: listing.counts(self._store, search, by) if by else {},
        )
        if not values["page"].items:
            values |= self._nothing(request, search, values)
        return "runs.html", values | {
            "search": search,
            "by": by,
            "blames": listing.blames(self._store, [run.id for run in values["page"].items]),
            "names": self._names,
            "has_worse": search.figure and FIGURES[search.figure].against is not None,
            "causes": {"any": "Died", "none": "Did not die"} | {c: f"Died: {c}" for c in CAUSES},
            "statuses": get_args(Status),
        }

    def _report(self, request: web.Request) -> tuple[str, Values]:
        grouping = query_of(request, Grouping)
        values = self._gathered(grouping, report=lambda: self._queries.report(grouping))
        if not values["report"].groups:
            values |= self._nothing(request, grouping, values)
        return "report.html", values

    def _obligations(self, request: web.Request) -> tuple[str, Values]:
        grouping = query_of(request, Grouping)
        by = names_in(grouping.by)
        return "obligations.html", {"by": by} | self._gathered(
            grouping,
            obligations=lambda: self._queries.obligations(grouping),
            breakers=lambda: self._breakers(grouping, by) if by else {},
        )

    def _obligation(self, request: web.Request) -> tuple[str, Values]:
        name, grouping = request.match_info["id"], query_of(request, Grouping)
        search = Search(**vars(grouping.selection()), obligation=name, limit=_FINDINGS)
        values = self._gathered(
            grouping,
            obligation=lambda: self._queries.obligation(name, grouping),
            findings=lambda: listing.by_latest_finding(self._store, search).reports,
        )
        values["findings"] = [one for run in values["findings"] for one in _of(run, code_of(name))]
        return "obligation.html", values | {"suppressions": self._triage.of_obligation(name)}

    def _gathered(self, selection: Selection, **work: Callable[[], Any]) -> Values:
        # Each is a pass of the database over every run, so they are done side by side.
        work["offered"] = lambda: offered(self._store, selection)
        with ThreadPoolExecutor(2) as pool:
            pending = {name: pool.submit(one) for name, one in work.items()}
        return {name: one.result() for name, one in pending.items()}

    def _nothing(self, request: web.Request, asked: Selection, values: Values) -> Values:
        if not isinstance(asked, Search):
            asked = Browsing.read(asked.model_dump(exclude_defaults=True))
        port = request.app.get(OTLP_PORT, int)()
        return {
            "hints": hints(self._store, asked, values["offered"].attributes),
            "otlp_url": port and request.url.origin().with_port(port),
        }

    def _latest(self, selection: Selection) -> list[Latest]:
        breaches = listing.latest_breaches(self._store, selection, _FINDINGS)
        found = [one for its in breaches for one in _of(its.latest, its.code, its.runs)]
        return sorted(found, key=lambda one: -one.verdict.time_ns)

    def _breakers(self, selection: Selection, by: list[str]) -> dict[str, Counter[Key]]:
        """For each obligation, how many runs of each group broke it."""
        found: dict[str, Counter[Key]] = defaultdict(Counter)
        for key, outcomes, runs in figures.breaches(self._store, selection, by):
            for code, result in unpack_outcomes(outcomes):
                if result == "broken" and code in self._names:
                    found[self._names[code]][key] += runs
        return {
            name: Counter({k: own[k] for k in in_order(by, own)}) for name, own in found.items()
        }


def _of(run: RunReport, code: str, runs: int = 1) -> list[Latest]:
    """The gravest of the run's findings on that obligation."""
    found = [v for v in run.verdicts if v.final and v.is_finding and code_of(v.obligation) == code]
    return [Latest(run, group[0], len(found), runs) for group in alike(found)[:1]]
