"""Incidents for broken obligations.

Findings are tallied by severity, and an incident shows only its gravest tally. So lesser findings
neither swell its count nor keep it open.
"""

from __future__ import annotations

from checkrein.collector.alerts.incidents import IncidentTracker, ending_by, host_of, topic_of
from checkrein.collector.alerts.state import OVERTURNED, Open, Tally
from checkrein.collector.config.alerts import Findings
from checkrein.collector.evaluation.suppression import sender_of
from checkrein.collector.obligations import EXPERIMENTAL
from checkrein.collector.store import Store, listing
from checkrein.exporters.alerts.notification import Ending, Topic
from checkrein.semconv import ids
from checkrein.semconv.results import SEVERITIES, Change, Layer, RunReport, Severity, Verdict

# Findings beyond these can no longer be withdrawn from the count, nor hosts added to it.
_FINDINGS_KEPT = 500
_HOSTS_KEPT = 5000
_EVIDENCE_SHOWN = 4
# Some work fails its outside check with every version. Only a rate can say that one is worse.
_OUTSIDE_CHECK = "agent.task-verified"


def take(tracker: IncidentTracker, change: Change, time_ns: int, settings: Findings) -> None:
    report = change.report
    # A finding that is no longer suppressed is as old as its run, and may have come from `scan`.
    origins = ("live", "imported") if settings.imported and not change.received_ns else ("live",)
    fresh = tracker.now_ns - (change.received_ns or time_ns) < settings.resolve_minutes * 60e9
    if settings.enabled and fresh and report.origin in origins and not change.rechecked:
        for verdict in report.verdicts:
            if _may_alert(verdict, settings) and (
                verdict.id in change.found
                or _uncount(tracker, report, verdict, (verdict.severity, report.id))
            ):
                _count(tracker, report, verdict)
    for verdict in change.withdrawn:
        _uncount(tracker, report, verdict)


def review(tracker: IncidentTracker, store: Store, settings: Findings) -> None:
    """Bring each incident up to date with its tallies."""
    since = tracker.now_ns - int(settings.resolve_minutes * 60e9)
    for opened in tracker.of_kind("obligation"):
        incident, shown = opened.incident, opened.tallies[opened.incident.severity]
        for severity, tally in opened.tallies.items():
            _start_list(tracker, opened, severity, tally)
        if ending := tracker.suppressed(incident):  # at once, however many runs it has
            tracker.resolve(opened, *ending)
            continue
        recent = {s: one for s, one in opened.tallies.items() if one.count and one.seen_ns > since}
        gravest = max(recent, key=SEVERITIES.index, default=None)
        if gravest:
            tracker.escalate(opened, gravest)
        if gravest == incident.severity:
            _show(tracker, store, opened, recent)
            continue
        incident.count = shown.count
        tracker.resolve(opened, *_resolution(shown, settings, lesser_remain=bool(gravest)))
        if gravest:
            topic = Topic(**incident.model_dump(include=set(Topic.model_fields)))
            _show(tracker, store, _start(tracker, topic, gravest, incident.layer), recent)


def _may_alert(verdict: Verdict, settings: Findings) -> bool:
    wanted = verdict.obligation != _OUTSIDE_CHECK and (settings.heuristic or not verdict.heuristic)
    trusted = settings.experimental or verdict.obligation not in EXPERIMENTAL
    return verdict.final and verdict.is_finding and wanted and trusted


def _start(tracker: IncidentTracker, topic: Topic, severity: Severity, layer: Layer | None) -> Open:
    opened = tracker.start(topic, f"{topic.obligation} is broken", severity)
    opened.incident.layer = layer
    return opened


def _count(tracker: IncidentTracker, report: RunReport, verdict: Verdict) -> None:
    severity = verdict.severity or "low"
    topic = topic_of("obligation", report, tracker.labels, verdict.obligation)
    topic = tracker.within_bounds(topic, severity)
    opened = tracker.find(topic) or _start(tracker, topic, severity, verdict.layer)
    tally = opened.tallies.setdefault(severity, Tally())
    _start_list(tracker, opened, severity, tally)
    tracker.record.note_runs(tally.list_of_runs, [report.id])
    tally.seen_ns = tracker.now_ns
    tally.count += report.id not in tally.findings.values()
    tally.findings[_key(report, verdict)] = report.id
    if len(tally.findings) > _FINDINGS_KEPT:
        del tally.findings[next(iter(tally.findings))]
    if (host := host_of(report)) and host not in tally.hosts and len(tally.hosts) < _HOSTS_KEPT:
        tally.hosts.append(host)
    if tally.run_id is None:
        _set_example(tally, report, verdict)


def _start_list(tracker: IncidentTracker, opened: Open, severity: Severity, tally: Tally) -> None:
    """A tally that was stored without a list gets the runs that it remembers."""
    if not tally.list_of_runs:
        tally.list_of_runs = ids.digest(8, opened.incident.id, severity, str(tracker.now_ns))
        tracker.record.note_runs(tally.list_of_runs, tally.findings.values())


def _key(report: RunReport, verdict: Verdict) -> str:
    # A sender can choose a verdict's id, and must not withdraw another's with it.
    return f"{verdict.id}:{sender}" if (sender := sender_of(report)) else verdict.id


def _uncount(
    tracker: IncidentTracker, report: RunReport, verdict: Verdict, unless: object = None
) -> bool:
    """Takes a verdict out of its tally, `unless` it is there at that severity and under that run.

    Returns whether it did. A finding may begin under a placeholder for its run.
    """
    own = _key(report, verdict)
    for opened in tracker.of_kind("obligation"):
        for severity, tally in opened.tallies.items():
            # The run's token may have got its name since.
            key = verdict.id if tally.findings.get(verdict.id) == report.id else own
            if (run_id := tally.findings.get(key)) and (severity, run_id) != unless:
                del tally.findings[key]
                if run_id not in tally.findings.values():
                    tally.count -= 1
                    tracker.record.note_runs(tally.list_of_runs, [run_id], count=False)
                tally.withdrawal = _withdrawal_of(verdict)
                if tally.run_id == run_id:
                    tally.run_id, tally.evidence, tally.where_to_look = None, [], None
                return True
    return False


def _withdrawal_of(verdict: Verdict) -> tuple[Ending, str]:
    if verdict.suppressed is None:
        return OVERTURNED
    return ending_by(verdict.suppressed, false_alarm=verdict.false_alarm)


def _set_example(tally: Tally, report: RunReport, verdict: Verdict) -> None:
    tally.run_id, tally.summary = report.id, verdict.explanation
    tally.where_to_look = report.where_to_look
    tally.evidence = verdict.evidence[:_EVIDENCE_SHOWN]


def _show(
    tracker: IncidentTracker, store: Store, opened: Open, tallies: dict[Severity, Tally]
) -> None:
    opened.tallies, incident = tallies, opened.incident
    tally = tallies[incident.severity]
    if tally.run_id is None and tally.findings:  # the example was withdrawn
        key, run_id = next(reversed(tally.findings.items()))
        tally.run_id = run_id
        if report := listing.report_of(store, run_id):
            for verdict in report.verdicts:
                if verdict.id == key.partition(":")[0]:
                    _set_example(tally, report, verdict)
    incident.count, incident.machines = tally.count, min(len(tally.hosts), tally.count) or None
    incident.summary, incident.evidence = tally.summary, tally.evidence
    incident.where_to_look = tally.where_to_look
    tracker.cite(opened, tally.run_id)


def _resolution(tally: Tally, settings: Findings, *, lesser_remain: bool) -> tuple[Ending, str]:
    ending, cause = tally.withdrawal
    if tally.count:
        ending, cause = "subsided", f"It has not recurred for {settings.resolve_minutes:g} minutes."
    if lesser_remain:
        cause = f"{cause.removesuffix('.')}. Lesser findings remain, as a new incident."
    return ending, cause
