"""Runs, one a line."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rich.table import Table
from rich.text import Text

from checkrein.collector.base.text import SHORT_ID
from checkrein.collector.render.failures import status_of
from checkrein.collector.render.terminal.text import BLAME, attribution_style, local_time, one_line
from checkrein.collector.store.listing import Blamed
from checkrein.semconv.results import RunReport


def run_list(
    reports: Sequence[RunReport], blames: Mapping[str, Blamed], *, avoidable: bool = False
) -> Table:
    table = Table(box=None, pad_edge=False, expand=True, padding=(0, 1, 0, 0))
    zones = dict.fromkeys(local_time(report.started_ns, "%Z") for report in reports)
    table.add_column("Run", no_wrap=True)
    table.add_column(f"Started {'/'.join(zones)}", no_wrap=True)
    table.add_column("Harness", no_wrap=True, max_width=16)
    table.add_column("Status", no_wrap=True)
    table.add_column("Broken", justify="right")
    table.add_column("Attribution", no_wrap=True)
    if avoidable:
        table.add_column("Avoidable", justify="right", no_wrap=True)
    table.add_column("Prompt", ratio=1, no_wrap=True)
    for report in reports:
        findings = sum(verdict.is_finding for verdict in report.verdicts)
        table.add_row(
            Text(report.id[:SHORT_ID], "bold"),
            local_time(report.started_ns, "%m-%d %H:%M"),
            one_line(report.harness.name),
            _status(report),
            Text(str(findings), "red" if findings else "dim"),
            _attribution(report, blames.get(report.id)),
            *[f"${report.avoidable_usd or 0:,.2f}"] * avoidable,
            one_line(("└ " if report.parent_id else "") + (report.prompt or ""), "dim"),
        )
    return table


def _attribution(report: RunReport, blamed: Blamed | None) -> Text:
    """The run's blame. As on the pages, it takes in the run's sub-agents."""
    blame, below = blamed or (None, [])
    if blame == "suppressed":
        return Text(blame, "dim")
    if blame and below:
        return Text(blame, BLAME[blame][1])
    return Text(report.attribution, attribution_style(report))


def _status(report: RunReport) -> Text:
    if report.failure:
        return Text(status_of(report), "yellow")
    return Text("check failing", "yellow") if report.last_check_failed else Text(report.status)
