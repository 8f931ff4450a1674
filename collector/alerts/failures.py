"""Incidents for a cause of failure that is rising across many runs, such as a provider's outage.

The share of runs that died of it is held against that of the day before: in the whole fleet, and
for each provider and harness, so that a small one's outage is not lost among the others' runs.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from math import log
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, func, select

from checkrein.collector.alerts.incidents import CLOCK_SKEW_NS, IncidentTracker, host_of
from checkrein.collector.alerts.labels import FLEET, Group, Labels
from checkrein.collector.alerts.state import Open
from checkrein.collector.config.alerts import Failures
from checkrein.collector.render.failures import DIED_OF
from checkrein.collector.store import Store, tables
from checkrein.collector.store.packing import unpack_reports
from checkrein.collector.store.run_rows import label
from checkrein.exporters.alerts.notification import Topic
from checkrein.semconv.results import CAUSES, Cause, Evidence, RunReport

_BASELINE_NS = 86_400 * 10**9
_SAMPLED = 500  # the latest failed runs of a cause, which are read to see whose they are
_PERSONAL = ("authentication", "quota")
_USERS = ("user.id", "user.email", "enduser.id")
# The baseline starts from this many runs with this share, until real ones outweigh them.
_PRIOR_RUNS, _PRIOR_SHARE = 20, 0.025
_SHARE_WITHOUT_BASELINE = 0.25
_LEAST_LIMIT = 0.02
# Far beyond 95%, since the test is repeated all day for every cause, provider and harness.
_SURPRISE = 9
_runs = tables.runs.c

_Slice: TypeAlias = tuple[str, str | None]  # a column and its value
_Counts: TypeAlias = dict[_Slice, Counter[str | None]]  # runs by cause. None: they did not fail
_ALL: _Slice = ("all", None)


@dataclass(frozen=True)
class _Rise:
    where: _Slice
    failed: list[RunReport]  # latest first
    recent: Counter[str | None]
    before: Counter[str | None]
    certain: bool


@dataclass(frozen=True)
class _Runs:
    """The runs that ended in the window, or in a day before it, by group."""

    store: Store
    labels: Labels
    span: tuple[int, int]
    counted: dict[tuple[int, int], dict[Group, _Counts]] = field(default_factory=dict)

    def counts(self, span: tuple[int, int]) -> dict[Group, _Counts]:
        if span not in self.counted:
            self.counted[span] = _counts(self.store, self.labels, *span)
        return self.counted[span]

    def died(self, group: Group, cause: Cause, since_ns: int) -> list[ColumnElement[Any]]:
        ended = _ended(since_ns, self.span[1])
        return [*ended, _runs.failure == cause, *self.labels.conditions(group)]


def watch(tracker: IncidentTracker, store: Store, settings: Failures) -> None:
    window = int(settings.window_minutes * 60e9)
    ended = _Runs(store, tracker.labels, (tracker.now_ns - window, tracker.now_ns + CLOCK_SKEW_NS))
    recent = ended.counts(ended.span) if settings.enabled else {}
    going_on = set()
    for group, cause in product(sorted(recent, key=FLEET.__eq__), CAUSES):
        if not recent[group][_ALL][cause]:
            continue
        topic = Topic(kind="failure", cause=cause, labels=dict(group))
        topic = tracker.within_bounds(topic, settings.severity)
        opened = tracker.find(topic)
        # An open incident keeps its baseline, or a long outage would become the usual thing.
        began = int(opened.incident.started_at.timestamp() * 1e9) if opened else tracker.now_ns
        rises = _rises(ended, group, cause, settings, began - window)
        # The narrowest slice with the most failed runs says best where the trouble is.
        rise = max(
            (one for one in rises if opened or one.certain),
            key=lambda one: (one.recent[cause], -one.recent.total(), one.where[0] == "provider"),
            default=None,
        )
        if rise and (opened or not tracker.is_told_by_groups(topic)):
            headline = f"Runs are dying of {DIED_OF[cause]}"
            opened = opened or tracker.start(topic, headline, settings.severity)
            tracker.escalate(opened, settings.severity)
            going_on.add(opened.incident.id)
            so_far = select(_runs.id).where(*ended.died(group, cause, began - window))
            run_ids = {row.id for row in store.rows(so_far)}
            opened.incident.count = len(run_ids)
            tracker.record.note_all_runs(store, opened.list_of_runs, run_ids)
            _describe(tracker, opened, rise, settings)
    for opened in tracker.of_kind("failure"):
        if opened.incident.id not in going_on:
            why = "The share is back to its usual level, or no run is left."
            tracker.resolve(opened, "subsided", why)


def _rises(
    ended: _Runs, group: Group, cause: Cause, settings: Failures, baseline_end_ns: int
) -> Iterator[_Rise]:
    """Where the share is high enough to keep an incident open. Half of `min_share` is."""
    least, recent = settings.min_share / 2, ended.counts(ended.span)[group]
    high = [where for where, runs in recent.items() if runs[cause] > least * runs.total()]
    if not high:
        return
    latest = select(_runs.report).where(*ended.died(group, cause, ended.span[0]))
    rows = ended.store.rows(latest.order_by(_runs.ended_ns.desc()).limit(_SAMPLED))
    sample = list(unpack_reports(row.report for row in rows))
    if len({_source(report, cause) for report in sample}) < min(2, settings.min_sources):
        return
    baseline = ended.counts((baseline_end_ns - _BASELINE_NS, baseline_end_ns))[group]
    for where in high:
        runs, before = recent[where], baseline[where]
        failed = [r for r in sample if where in _slices(label(r.provider), label(r.harness.name))]
        usual = (before[cause] + _PRIOR_RUNS * _PRIOR_SHARE) / (before.total() + _PRIOR_RUNS)
        limit = max(_LEAST_LIMIT, min(2 * usual, (1 + usual) / 2))
        if not failed or runs[cause] <= limit * runs.total():
            continue
        # Retries are no further evidence, so each source counts as one run.
        sources = len({_source(report, cause) for report in failed})
        others = (runs.total() - runs[cause]) * len(failed) / runs[cause]
        known = before.total() >= _PRIOR_RUNS
        floor = max(settings.min_share, 0 if known else _SHARE_WITHOUT_BASELINE)
        certain = (
            sources >= settings.min_sources
            and len({report.session_id for report in failed}) >= settings.min_sessions
            and runs[cause] >= floor * runs.total()
            and _surprise(sources, others, limit) >= _SURPRISE
        )
        yield _Rise(where, failed, runs, before, certain)


def _source(report: RunReport, cause: Cause) -> str:
    """The person or machine, if the trouble may be theirs alone, and otherwise the session."""
    person = next(filter(None, map(report.resource.get, _USERS)), host_of(report))
    return person if person and (report.interactive or cause in _PERSONAL) else report.session_id


def _surprise(failed: float, others: float, share: float) -> float:
    """Chernoff's bound: at that share, luck fails so many with a chance under e to minus this."""
    runs = failed + others
    if failed <= share * runs:
        return 0
    return sum(n * log(n / runs / p) for n, p in ((failed, share), (others, 1 - share)) if n)


def _describe(tracker: IncidentTracker, opened: Open, rise: _Rise, settings: Failures) -> None:
    incident, example = opened.incident, rise.failed[0]
    died, runs = rise.recent[incident.cause], rise.recent.total()
    whose = f" of {rise.where[1]}" if rise.where[1] else ""
    usual = rise.before.total() and rise.before[incident.cause] / rise.before.total()
    incident.summary = (
        f"{died:,} of {runs:,} runs{whose} in {settings.window_minutes:g} minutes: "
        f"{died / runs:.0%}{f', against {usual:.0%} in the day before' if rise.before else ''}."
    )
    incident.machines = len(set(filter(None, map(host_of, rise.failed)))) or None
    message = example.failure.message if example.failure else None
    incident.evidence = [Evidence(label="The error", source="run", excerpt=message)]
    tracker.cite(opened, example.id)


def _counts(store: Store, labels: Labels, start_ns: int, end_ns: int) -> dict[Group, _Counts]:
    shared = [*_runs["provider", "harness", "failure"], *labels.columns]
    query = select(func.count(), *shared).where(*_ended(start_ns, end_ns)).group_by(*shared)
    counts: dict[Group, _Counts] = defaultdict(lambda: defaultdict(Counter))
    for runs, provider, harness, cause, *values in store.rows(query):
        for group, where in product(labels.groups(values), _slices(provider, harness)):
            counts[group][where][cause] += runs
    return counts


def _slices(provider: str | None, harness: str | None) -> list[_Slice]:
    return [_ALL, ("harness", harness), *[("provider", provider)] * bool(provider)]


def _ended(start_ns: int, end_ns: int) -> list[ColumnElement[Any]]:
    """The conditions for live root runs that ended then: a backlog of old failures is no news."""
    counted = [_runs.is_root, _runs.origin == "live", _runs.status != "cancelled"]
    return [_runs.ended_ns.between(start_ns, end_ns), *counted]
