"""Incidents for sources that have gone silent in mid-run."""

from __future__ import annotations

from collections import defaultdict

from checkrein.collector.alerts.incidents import IncidentTracker, host_of, topic_of
from checkrein.collector.config.alerts import Silence
from checkrein.collector.store import Store
from checkrein.semconv.results import RunReport


def watch(
    tracker: IncidentTracker, store: Store, settings: Silence, listening_since_ns: int
) -> None:
    """Opens, updates and resolves the incidents of silent runs.

    A silence during which we could not hear opens nothing, but keeps an incident open.
    """
    since = tracker.now_ns - int(settings.minutes * 60e9)
    going_on: dict[str, list[RunReport]] = defaultdict(list)
    for report, _ in store.silent_runs(since) if settings.enabled else ():
        if not _should_be_heard(report, settings):
            continue
        topic = topic_of("silence", report, tracker.labels)
        topic = tracker.within_bounds(topic, settings.severity)
        opened = tracker.find(topic)
        if opened is None and listening_since_ns <= since:
            summary = f"Nothing has come from a run for {settings.minutes:g} minutes, and no end."
            opened = tracker.start(topic, "gone silent in mid-run", settings.severity, summary)
        if opened:
            tracker.escalate(opened, settings.severity)
            going_on[opened.incident.id].append(report)
    for opened in tracker.of_kind("silence"):
        if reports := going_on.get(opened.incident.id, []):
            opened.incident.count = len(reports)
            opened.incident.machines = len(set(filter(None, map(host_of, reports)))) or None
            tracker.record.note_all_runs(store, opened.list_of_runs, {one.id for one in reports})
            tracker.cite(opened, min(reports, key=lambda report: report.started_ns).id)
        else:
            why = "The runs have gone on, ended, been given up as abandoned, or been deleted."
            tracker.resolve(opened, "subsided", why)


def _should_be_heard(report: RunReport, settings: Silence) -> bool:
    # A lone model call under a span that we were never sent need not be an agent's.
    is_an_agent = bool((report.resource and not report.resource_inferred) or report.tool_calls)
    return (
        is_an_agent
        and report.parent_id is None
        and report.origin == "live"
        and (settings.interactive or not report.interactive)
        and (settings.waiting or not report.waiting)
    )
