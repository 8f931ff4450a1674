"""All of one run: its timeline, both score sheets and its findings."""

from __future__ import annotations

from collections.abc import Iterator

from rich.console import Group, RenderableType, group
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from checkrein.collector.base.text import SHORT_ID
from checkrein.collector.render.grouping import by_obligation, gravest_first
from checkrein.collector.render.terminal.findings import (
    blame,
    ending,
    finding,
    folded_notes,
    heading,
)
from checkrein.collector.render.terminal.text import local_time, mark, one_line, plain
from checkrein.collector.render.timeline import timeline
from checkrein.collector.runs import Run
from checkrein.collector.store.family import Family
from checkrein.semconv.results import RunReport, Verdict


@group()
def run_page(family: Family, *, notes: bool = False) -> Iterator[RenderableType]:
    """A run's page. With `notes`, its notes are shown in full."""
    report = family.report
    yield heading(report)
    facts = [local_time(report.started_ns), f"session {report.session_id}"]
    facts += [f"parent {report.parent_id}"] * bool(report.parent_id)
    yield plain(" · ".join(facts), "dim")
    yield from ending(report)
    if report.where_to_look:
        yield plain(report.where_to_look, "bold")
    if family.run:
        yield from _titled("Timeline", _timeline(family.run, report))
    told = gravest_first(verdict for verdict in report.verdicts if not verdict.blind_spot)
    for layer, title in (("harness", "Harness score sheet"), ("agent", "Agent score sheet")):
        yield from _titled(title, _score_sheet([v for v in told if v.layer == layer]))
    if broken := [v for v in told if v.result == "broken" and (notes or not v.is_note)]:
        yield from _titled("Findings", Group(*map(finding, broken)))
    if not notes and (lines := list(folded_notes(told))):
        more = Text(f"In full: checkrein show {report.id[:SHORT_ID]} --notes", "dim")
        yield from _titled("Notes", Group(*lines, more))
    yield Text()
    below = [(one, names) for one in family.sub_agents if (names := _broken_by(one))]
    if report.attribution != "clean" or not below:
        yield blame(report)
    for one, names in below:
        yield plain(f"A sub-agent broke {names}: checkrein show {one.id[:SHORT_ID]}", "bold")
        yield blame(one)


def _broken_by(report: RunReport) -> str:
    broken = (v for v in report.verdicts if v.result == "broken" and not v.false_alarm)
    return ", ".join(dict.fromkeys(verdict.obligation for verdict in broken))


def _titled(title: str, body: RenderableType) -> Iterator[RenderableType]:
    yield Text()
    yield Rule(Text(title, "bold"), align="left", style="dim")
    yield body


def _timeline(run: Run, report: RunReport) -> Table:
    faulty = {verdict.subject for verdict in report.verdicts if verdict.is_finding}
    table = Table.grid(padding=(0, 1), expand=True)
    table.add_column(justify="right", style="dim", no_wrap=True)
    table.add_column(width=1)
    table.add_column(style="bold", no_wrap=True, max_width=16)
    table.add_column(ratio=1, no_wrap=True)
    table.add_column(style="dim", no_wrap=True, max_width=48, justify="right")
    for moment in timeline(run):
        table.add_row(
            f"{(moment.time_ns - run.event.time_ns) / 1e9:+.1f}s",
            Text("✗", "bold red") if moment.subject and moment.subject in faulty else "",
            one_line(moment.actor),
            one_line(moment.text),
            one_line(moment.outcome),
        )
    return table


def _score_sheet(verdicts: list[Verdict]) -> RenderableType:
    if not verdicts:
        return Text("No obligation was triggered.", "dim")
    table = Table.grid(padding=(0, 1))
    table.add_column(width=1)
    table.add_column(no_wrap=True)
    table.add_column(style="dim")
    for name, (first, *others) in by_obligation(verdicts).items():
        explanation = first.explanation + (f" ({len(others)} more)" if others else "")
        table.add_row(mark(first), plain(name), plain(explanation))
    return table
