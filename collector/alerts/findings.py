"""Incidents for broken obligations."""

from __future__ import annotations

from checkrein.collector.alerts.board import Board, Open, host_of, topic_of
from checkrein.collector.alerts.settings import Findings
from checkrein.semconv.results import Change, RunReport, Verdict

# Findings beyond these can no longer be withdrawn from the count, nor hosts added to it.
_FINDINGS_KEPT = 500
_HOSTS_KEPT = 5000
_EVIDENCE_SHOWN = 4


def take(board: Board, change: Change, time_ns: int, settings: Findings) -> None:
    report = change.report
    origins = ("live", "imported") if settings.imported else ("live",)
    fresh = board.now_ns - time_ns < settings.resolve_minutes * 60e9
    if settings.enabled and fresh and report.origin in origins and not change.rechecked:
        for verdict in report.verdicts:
            if verdict.id in change.found and (settings.heuristic or not verdict.heuristic):
                _count(board, report, verdict)
    for verdict in change.withdrawn:
        for opened in board.of_kind("obligation"):
            if verdict.id in opened.findings:
                _withdraw(board, opened, verdict)


def expire(board: Board, settings: Findings) -> None:
    for opened in board.of_kind("obligation"):
        if board.now_ns - opened.seen_ns >= settings.resolve_minutes * 60e9:
            board.resolve(opened, f"It has not recurred for {settings.resolve_minutes:g} minutes.")


def _count(board: Board, report: RunReport, verdict: Verdict) -> None:
    topic = topic_of("obligation", report, verdict.obligation)
    opened = board.find(topic) or board.start(
        topic,
        f"{verdict.obligation} is broken",
        severity=verdict.severity,
        layer=verdict.layer,
        summary=verdict.explanation,
        count=0,
    )
    incident, opened.seen_ns = opened.incident, board.now_ns
    incident.count += report.id not in opened.findings.values()
    opened.findings[verdict.id] = report.id
    if len(opened.findings) > _FINDINGS_KEPT:
        del opened.findings[next(iter(opened.findings))]
    if (host := host_of(report)) and host not in opened.hosts and len(opened.hosts) < _HOSTS_KEPT:
        opened.hosts.append(host)
        incident.machines = len(opened.hosts)
    if incident.run_id is None:
        board.cite(opened, report.id)
        incident.evidence = verdict.evidence[:_EVIDENCE_SHOWN]


def _withdraw(board: Board, opened: Open, verdict: Verdict) -> None:
    incident, run_id = opened.incident, opened.findings.pop(verdict.id)
    if run_id in opened.findings.values():
        return
    incident.count -= 1
    if not incident.count:
        board.resolve(opened, "Later evidence has overturned the finding.")
    elif incident.run_id == run_id and opened.findings:
        board.cite(opened, next(iter(opened.findings.values())))
        incident.evidence = []
