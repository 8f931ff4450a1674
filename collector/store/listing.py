"""Pages of runs, newest first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from pydantic import Field
from sqlalchemy import ColumnElement, case, false, func, or_, select

from checkrein.collector.store import groups, incidents, tables
from checkrein.collector.store.blame import Blame
from checkrein.collector.store.database import GROUP, Store
from checkrein.collector.store.denominators import FIGURES
from checkrein.collector.store.feed import Feed
from checkrein.collector.store.outcomes import dimension_mark, mark, unpack_outcomes
from checkrein.collector.store.packing import unpack_reports
from checkrein.collector.store.run_rows import LATEST_NS, label, session_mark
from checkrein.collector.store.selection import STATUS, Selection, any_of, named
from checkrein.semconv.results import (
    DIMENSIONS,
    SEVERITIES,
    Cause,
    Result,
    RunReport,
    Severity,
    Status,
)

LISTED = 30  # by `checkrein runs`, unless it is asked for more
_OF_ANY_RUN = (
    *("obligation", "dimension", "findings", "min_severity", "avoidable", "incident", "figure"),
)
_runs = tables.runs.c


class Search(Selection):
    session: str | None = Field(None, description="Of the session with this id.")
    status: list[Status] = any_of("Any of these statuses.")
    provider: list[str] = any_of("Any of these providers.")
    attribution: list[Blame] = any_of(
        "Any of these, once the run or a finding is final. With `roots`, its sub-agents' count."
    )
    obligation: str | None = Field(None, description="With a final verdict on this obligation.")
    dimension: str | None = Field(
        None,
        pattern=f"^({'|'.join(DIMENSIONS)}|agent)$",
        description="Or on any in this dimension.",
    )
    result: Result = Field("broken", description="The result of that verdict.")
    incident: str | None = Field(
        None, pattern=r"^[0-9a-f]{1,64}$", description="Only the runs of this incident."
    )
    findings: bool = Field(False, description="Only runs with a final finding.")
    min_severity: Severity | None = Field(None, description="With one at least this grave.")
    last_check_failed: bool = Field(False, description="Only runs whose last check failed.")
    avoidable: bool = Field(False, description="Only runs with a cost that was avoidable.")
    roots: bool = Field(False, description="Leave sub-agents' runs out.")
    figure: str | None = Field(
        None,
        pattern=f"^({'|'.join(FIGURES).replace('.', '[.]')})$",
        description="Only the runs in the `n` of this figure of the report.",
    )
    against: bool = Field(False, description="Only those of them that make the figure worse.")
    limit: int = Field(50, ge=1, le=500, description="How many runs a page holds.")
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{1,19}\.[0-9a-f]{1,64}$", description="The last `next_cursor`."
    )

    def conditions(self) -> list[ColumnElement[bool]]:
        found = super().conditions()
        if self.session:
            found.append(_runs.session == session_mark(self.session))
        if self.status:
            found.append(STATUS.in_(self.status))
        if self.provider:
            found.append(named(_runs.provider, self.provider))
        if self.attribution:
            muted = [_runs.blame == "suppressed"] * ("suppressed" in self.attribution)
            found.append(or_(self._blame().in_(self.attribution), *muted))
        if self.figure:
            found += [FIGURES[self.figure].counted, *[self.worse()] * self.against]
        if self.obligation:
            found.append(_runs.outcomes.contains(mark(self.obligation, self.result)))
        if self.dimension:
            found.append(_runs.outcomes.contains(dimension_mark(self.dimension, self.result)))
        if self.incident:
            found.append(_runs.id.in_(incidents.run_ids(self.incident)))
        if self.findings:
            found.append((_runs.found_ns + 0).is_not(None))
        if self.min_severity:
            graver = _runs.gravest >= SEVERITIES.index(self.min_severity)
            found += [(_runs.found_ns + 0).is_not(None), graver]
        if self.last_check_failed:
            found.append(_runs.last_check_failed)
        if self.avoidable:
            found.append(_runs.avoidable_usd > 0)
        return found + [_runs.is_root] * self.roots

    def worse(self) -> ColumnElement[bool]:
        against = FIGURES[self.figure].against if self.figure else None
        return false() if against is None else against

    def _blame(self) -> ColumnElement[Any]:
        own = func.coalesce(_runs.attribution, case((_runs.below == "", _runs.blame)))
        return _runs.blame if self.roots else own


class Browsing(Search):
    """A search on a page, where each run is shown with what its sub-agents broke."""

    by: list[str] = any_of("Count the runs by these.")

    @classmethod
    def read(cls, given: object) -> Self:
        """Reads the filters. Sub-agents are listed only if the count that led here had them."""
        search = super().read(given)
        if "roots" not in search.model_fields_set:
            search.roots = not any(getattr(search, name) for name in _OF_ANY_RUN)
        return search

    def _blame(self) -> ColumnElement[Any]:
        return _runs.blame


class Blamed(NamedTuple):
    blame: Blame | None
    below: list[str]  # the codes of the obligations that its sub-agents broke


class Totals(NamedTuple):
    runs: int
    sub_agents: int  # that match, whether or not they are listed
    against: int


class Deaths(NamedTuple):
    causes: dict[Cause, int]  # how many runs died of each, the commonest first
    clean: int  # how many of them broke nothing


class Breach(NamedTuple):
    """An obligation that runs of one harness broke."""

    code: str
    runs: int
    latest: RunReport


class Page(NamedTuple):
    reports: list[RunReport]
    next_cursor: str | None


def by_start(store: Store, search: Search) -> Page:
    return _page(store, search, _runs.started_ns)


def by_latest_finding(store: Store, search: Search) -> Page:
    return _page(store, search, _runs.found_ns)


def count(store: Store, search: Search) -> int:
    return int(store.rows(select(func.count()).where(*search.conditions()))[0][0])


def totals(store: Store, search: Browsing) -> Totals:
    worse = search.worse() & _runs.is_root if search.roots else search.worse()
    counted = (func.count(case((one, 1))) for one in (~_runs.is_root, worse))
    conditions = search.model_copy(update={"roots": False}).conditions()
    [(runs, sub_agents, against)] = store.rows(select(func.count(), *counted).where(*conditions))
    return Totals(runs - sub_agents * search.roots, sub_agents, against)


def counts(store: Store, search: Search, by: Sequence[str]) -> dict[groups.Key, int]:
    found: Counter[groups.Key] = Counter()
    for key, [runs] in groups.grouped(store, search.conditions(), by, [func.count()]):
        found[key] += runs
    return {key: found[key] for key in groups.in_order(by, found)}


def blames(store: Store, run_ids: Sequence[str]) -> dict[str, Blamed]:
    query = select(*_runs["id", "blame", "below"]).where(_runs.id.in_(GROUP))
    return {
        run_id: Blamed(blame, [code for code, _ in unpack_outcomes(below)])
        for run_id, blame, below in store.rows_for(query, run_ids)
    }


def latest_breaches(store: Store, selection: Selection, limit: int) -> list[Breach]:
    """The latest breach of each obligation by each harness, however many others came since."""
    shared, found_ns = [_runs.harness, _runs.outcomes], _runs.found_ns + 0
    wanted = [found_ns.is_not(None), *selection.conditions()]
    query = select(*shared, func.count(), func.max(found_ns)).where(*wanted).group_by(*shared)
    runs: Counter[tuple[str, str]] = Counter()
    latest = {}
    for harness, outcomes, alike, time_ns in sorted(store.rows(query), key=lambda row: row[3]):
        for code in (code for code, result in unpack_outcomes(outcomes) if result == "broken"):
            runs[harness, code] += alike
            latest[harness, code] = time_ns, outcomes
    found = []
    for harness, code in sorted(latest, key=latest.__getitem__, reverse=True)[:limit]:
        time_ns, outcomes = latest[harness, code]
        its = [_runs.found_ns == time_ns, _runs.harness + "" == harness, _runs.outcomes == outcomes]
        reports = store.reports(*its, *wanted, last=1)
        found += [Breach(code, runs[harness, code], report) for report in reports]
    return found


def deaths(store: Store, search: Search) -> Deaths:
    clean = func.count(case((_runs.blame == "clean", 1)))
    query = select(_runs.failure, func.count(), clean).where(_runs.failure.is_not(None))
    query = query.where(*search.conditions()).group_by(_runs.failure)
    rows = store.rows(query.order_by(func.count().desc(), _runs.failure))
    return Deaths({row[0]: row[1] for row in rows}, sum(row[2] for row in rows))


def avoidable_usd(store: Store, search: Search) -> float:
    return store.rows(select(func.sum(_runs.avoidable_usd)).where(*search.conditions()))[0][0] or 0


def report_of(store: Store, run_id: str) -> RunReport | None:
    return next(store.reports_named([label(run_id) or ""]), None)


def revision(store: Store) -> int:
    """Changes whenever the processor has stored something."""
    positions = store.rows(select(tables.cursors.c.position).order_by(tables.cursors.c.name))
    [read] = store.rows(select(func.sum(tables.partitions.c.position)))
    return hash((Feed(store).head(), read[0] or 0, *(row.position for row in positions)))


def _page(store: Store, search: Search, time: ColumnElement[Any]) -> Page:
    # The page's times come from the narrow index, and only then are its rows fetched.
    wanted, size = search.conditions(), search.limit + 1
    position, _, last_id = (search.cursor or f"{LATEST_NS}.").partition(".")
    last_ns, unindexed = min(int(position), LATEST_NS), time + 0
    latest = select(time).where(*wanted, unindexed < last_ns).order_by(unindexed.desc())
    times = [last_ns, *(row[0] for row in store.rows(latest.limit(size)))]
    unseen = (unindexed < last_ns) | (_runs.id + "" < last_id)
    query = select(time, _runs.id, _runs.report).where(time.in_(times), unseen, *wanted)
    rows = store.rows(query.order_by(time.desc(), _runs.id.desc()).limit(size))
    shown = rows[: search.limit]
    following = f"{shown[-1][0]}.{shown[-1].id}" if len(rows) == size else None
    return Page(list(unpack_reports(row.report for row in shown)), following)
