"""Incidents for rates that have crossed a limit.

One opens when the rate's whole 95% interval is past the limit, so that bad luck pages nobody. It
resolves when the rate itself is back, so that it does not flap.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, case, func, select, true

from checkrein.collector.alerts.incidents import CLOCK_SKEW_NS, IncidentTracker
from checkrein.collector.alerts.labels import FLEET, Group, Labels
from checkrein.collector.base.versions import version_key
from checkrein.collector.config.alerts import Rate
from checkrein.collector.render.failures import DIED_OF
from checkrein.collector.report.estimates import Estimate, share
from checkrein.collector.store import Store, tables
from checkrein.collector.store.outcomes import mark
from checkrein.exporters.alerts.notification import Ending, Topic

_BASELINE_NS = 7 * 86_400 * 10**9  # how far back the previous version's runs are taken from
# An outage strikes the version that is in use, and spared the one before.
_NOT_OF_A_VERSION = ("rate_limit", "quota", "authentication", "provider_outage", "network")
_SUBSIDED: tuple[Ending, str] = (
    "subsided",
    "The rate is back within its limit, or too few runs are left.",
)
_Release: TypeAlias = tuple[str, str | None, Group]  # a harness, its version, and whose runs


@dataclass(frozen=True)
class _Tally:
    rate: Estimate
    counted: int
    example: str | None  # a run on the bad side


@dataclass(frozen=True)
class _Crossing:
    release: _Release
    tally: _Tally
    limit: str  # in words
    certain: bool


def watch(tracker: IncidentTracker, store: Store, rules: Sequence[Rate]) -> None:
    going_on = set()
    for rule in rules:
        crossings = _crossings(store, rule, tracker.labels, tracker.now_ns)
        for crossing in sorted(crossings, key=lambda one: one.release[2] == FLEET):
            (harness, version, group), tally = crossing.release, crossing.tally
            names: dict[str, Any] = {
                "rule": rule.name,
                "obligation": rule.obligation,
                "cause": rule.cause,
                "labels": dict(group),
            }
            topic = Topic(kind="rate", harness=harness, harness_version=version, **names)
            topic = tracker.within_bounds(topic, rule.severity)
            opened = tracker.find(topic)
            if rule.of == "broken" and tracker.suppressed(topic):
                continue
            if opened is None and crossing.certain and not tracker.is_told_by_groups(topic):
                headline = f"{_subject(rule)} is too {'low' if _should_be_high(rule) else 'high'}"
                opened = tracker.start(topic, headline, rule.severity)
            if opened:
                tracker.escalate(opened, rule.severity)
                going_on.add(opened.incident.id)
                total, counted = tally.rate.n, tally.counted
                opened.incident.count = total - counted if _should_be_high(rule) else counted
                opened.incident.summary = (
                    f"{counted:,} of {total:,} runs in {rule.window_minutes:g} minutes: "
                    f"{tally.rate.value:.0%} ({tally.rate.low:.0%} to {tally.rate.high:.0%}), "
                    f"against {crossing.limit}."
                )
                run_ids = _bad_runs(store, rule, tracker.labels, crossing.release, tracker.now_ns)
                tracker.record.note_all_runs(store, opened.list_of_runs, run_ids)
                if tally.example:
                    tracker.cite(opened, tally.example)
    of_findings = {rule.name for rule in rules if rule.of == "broken"}
    for opened in tracker.of_kind("rate"):
        if opened.incident.id not in going_on:
            suppressed = opened.incident.rule in of_findings and tracker.suppressed(opened.incident)
            tracker.resolve(opened, *suppressed or _SUBSIDED)


def _crossings(store: Store, rule: Rate, labels: Labels, now_ns: int) -> Iterator[_Crossing]:
    window = int(rule.window_minutes * 60e9)
    recent, sign = _tallies(store, rule, labels, now_ns, window), 1 if _should_be_high(rule) else -1
    margin = rule.worse_than_previous_version
    compared = recent and margin is not None
    older = _tallies(store, rule, labels, now_ns, window + _BASELINE_NS) if compared else {}
    for release, tally in recent.items():
        if margin is None:
            value = rule.below if rule.below is not None else rule.above
            limit, words = Estimate(value=value, low=value, high=value), f"a limit of {value:.0%}"
        elif previous := _version_before(release, list(older)):
            limit = older[previous].rate
            words = f"{limit.value:.0%} of {limit.n:,} runs with version {previous[1]}"
        else:
            continue
        shortfall = sign * ((limit.value or 0) - (tally.rate.value or 0))
        if shortfall > 0 and shortfall >= (margin or 0):
            certain = limit.is_above(tally.rate) if sign > 0 else tally.rate.is_above(limit)
            yield _Crossing(release, tally, words, certain)


def _tallies(
    store: Store, rule: Rate, labels: Labels, now_ns: int, span_ns: int
) -> dict[_Release, _Tally]:
    runs, counts = tables.runs.c, _conditions(rule)[1]
    query = (
        select(runs.harness, runs.version, func.count(), func.count(case((counts, 1))))
        .add_columns(func.max(case((_is_bad(rule), runs.id))), *labels.columns)
        .where(*_in_window(rule, now_ns, span_ns))
        .group_by(runs.harness, runs.version, *labels.columns)
    )
    totals: Counter[_Release] = Counter()
    counted: Counter[_Release] = Counter()
    examples: dict[_Release, str] = {}
    for harness, version, total, some, example, *values in store.rows(query):
        for release in ((harness, version, group) for group in labels.groups(values)):
            totals[release] += total
            counted[release] += some
            examples[release] = example or examples.get(release, "")
    return {
        release: _Tally(share(counted[release], total), counted[release], examples[release])
        for release, total in totals.items()
        if total >= rule.min_runs and fnmatchcase(release[0].lower(), rule.harness.lower())
    }


def _bad_runs(store: Store, rule: Rate, labels: Labels, release: _Release, now_ns: int) -> set[str]:
    runs, (harness, version, group) = tables.runs.c, release
    query = select(runs.id).where(*_in_window(rule, now_ns, int(rule.window_minutes * 60e9)))
    its = [runs.harness == harness, runs.version == version, *labels.conditions(group)]
    return {row.id for row in store.rows(query.where(_is_bad(rule), *its))}


def _in_window(rule: Rate, now_ns: int, span_ns: int) -> list[ColumnElement[Any]]:
    runs, eligible = tables.runs.c, _conditions(rule)[0]
    if rule.worse_than_previous_version is not None and rule.of != "failed":
        eligible &= func.coalesce(runs.failure, "").not_in(_NOT_OF_A_VERSION)
    begun = runs.started_ns.between(now_ns - span_ns, now_ns + CLOCK_SKEW_NS)
    decided = [runs.attribution.is_not(None), runs.status != "cancelled"]
    return [begun, runs.is_root, runs.origin == "live", eligible, *decided]


def _is_bad(rule: Rate) -> ColumnElement[Any]:
    counts = _conditions(rule)[1]
    return ~counts if _should_be_high(rule) else counts


def _conditions(rule: Rate) -> tuple[ColumnElement[Any], ColumnElement[Any]]:
    """Which runs are in the denominator, and which of those count."""
    runs = tables.runs.c
    if rule.of == "valid_completion":
        return true(), runs.valid
    if rule.of == "failed":
        cause = func.coalesce(runs.failure, "")
        return true(), cause == rule.cause if rule.cause else cause != ""
    if rule.of == "clean":
        return runs.attribution != "inconclusive", runs.attribution == "clean"
    kept, broken, unknown = (
        runs.outcomes.contains(mark(rule.obligation or "", result), autoescape=True)
        for result in ("kept", "broken", "unknown")
    )
    if rule.of == "broken":
        return kept | broken, broken
    return kept | broken | unknown, unknown


def _version_before(release: _Release, known: Sequence[_Release]) -> _Release | None:
    harness, version, group = release
    versions = (one for one in known if (one[0], one[2]) == (harness, group) and one[1] and version)
    earlier = (one for one in versions if version_key(one[1]) < version_key(version))
    return max(earlier, key=lambda one: version_key(one[1]), default=None)


def _should_be_high(rule: Rate) -> bool:
    if rule.worse_than_previous_version is not None:
        return rule.of in ("valid_completion", "clean")
    return rule.below is not None


def _subject(rule: Rate) -> str:
    if rule.obligation:
        return f"the share of runs with {rule.obligation} {rule.of}"
    if rule.of == "failed":
        return f"the share of runs that died{f' of {DIED_OF[rule.cause]}' if rule.cause else ''}"
    return "the share of clean runs" if rule.of == "clean" else "the valid completion rate"
