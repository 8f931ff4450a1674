"""A run's findings, each with its two conflicting records side by side, and the blame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType, group
from rich.table import Table
from rich.text import Text

from checkrein.collector.base.text import SHORT_ID, counted
from checkrein.collector.evaluation.lifecycle import Update
from checkrein.collector.render.failures import DIED_OF, LAST_CHECK_FAILED
from checkrein.collector.render.grouping import by_obligation, gravest_first, tally
from checkrein.collector.render.terminal.text import (
    BLAME,
    attribution_style,
    console,
    harness_of,
    mark,
    one_line,
    plain,
)
from checkrein.semconv.results import Evidence, RunReport, Verdict

_FINDINGS_OF_A_KIND = 3  # in a summary. `show` has them all


def heading(report: RunReport) -> Text:
    kind = "Sub-agent run" if report.parent_id else "Run"
    facts = [
        harness_of(report),
        report.model,
        report.status,
        counted(report.tool_calls, "tool call"),
    ]
    if report.usage.total:
        facts.append(counted(report.usage.total, "token"))
    about = one_line(" · ".join(filter(None, facts)))
    return Text.assemble((f"{kind} {report.id[:SHORT_ID]}", "bold"), "  ", about)


def ending(report: RunReport) -> Iterator[Text]:
    """What is amiss with how it ended, though no obligation may be."""
    if failure := report.failure:
        died = f"! It died of {DIED_OF[failure.cause]}"
        yield Text.assemble((died, "bold yellow"), (f" ({failure.cause})", "dim"), ".")
        if failure.message:
            yield plain(f"  {failure.message}")
    if report.last_check_failed:
        yield Text(f"! {LAST_CHECK_FAILED}", "yellow")


def finding(verdict: Verdict) -> RenderableType:
    notes = ["note" if verdict.severity == "low" else f"{verdict.severity} severity"]
    notes += ["heuristic"] * verdict.heuristic + ["provisional"] * (not verdict.final)
    if verdict.suppressed:
        notes.append(f"suppressed: {verdict.suppressed}")
    title = Text.assemble(
        mark(verdict), " ", plain(verdict.obligation, "bold"), "  ", plain(" · ".join(notes), "dim")
    )
    rows = dict.fromkeys(one.record for one in verdict.evidence if one.record)
    where = [plain(f"  {row}", "dim") for row in rows]
    return Group(title, plain(verdict.explanation), _side_by_side(verdict.evidence), *where)


def folded_notes(verdicts: Iterable[Verdict]) -> Iterator[Text]:
    """The notes, in a line for each obligation."""
    for name, (first, *others) in by_obligation(v for v in verdicts if v.is_note).items():
        times = f" ×{len(others) + 1:,}" if others else ""
        yield plain(f"Note: {name}{times}. {first.explanation}", "dim")


def _side_by_side(evidence: Sequence[Evidence]) -> Table:
    table = Table(box=box.ROUNDED, expand=True, border_style="dim")
    for record in evidence:
        origin = ", ".join(filter(None, [record.source, record.grade]))
        header = Text.assemble(plain(record.label), plain(f"\n{origin}", "not bold dim"))
        table.add_column(header, ratio=1, overflow="fold")
    table.add_row(*(plain(record.excerpt or "(not captured)") for record in evidence))
    return table


def blame(report: RunReport) -> Text:
    who, style = BLAME[report.attribution][0], attribution_style(report)
    line = Text.assemble(("Blame: ", "bold"), (who, style), (f" ({report.attribution})", "dim"))
    line.append_text(plain(f". {report.attribution_reason}"))
    for cause, effect in dict.fromkeys(
        (c.harness_obligation, c.agent_obligation) for c in report.chains
    ):
        line.append_text(plain(f"\n       {cause} → {effect}", "dim"))
    return line


def print_update(update: Update) -> None:
    if update.is_news:
        screen = console()
        screen.print()
        screen.print(heading(update.report))
        found = (finding(verdict) for verdict in update.found if not verdict.is_note)
        for block in (*ending(update.report), *found, *folded_notes(update.found)):
            screen.print(block)
        if update.found and update.report.where_to_look:
            screen.print(plain(update.report.where_to_look))
        for verdict in update.withdrawn:
            screen.print(plain(f"The finding on {verdict.obligation} is withdrawn."))
        if update.blame_changed:
            screen.print(blame(update.report))


@group()
def summary(report: RunReport) -> Iterator[RenderableType]:
    yield heading(report)
    if report.prompt:
        yield one_line(f"> {report.prompt}", "italic")
    yield from ending(report)
    broken = gravest_first(v for v in report.verdicts if v.is_finding and not v.is_note)
    for alike in by_obligation(broken).values():
        yield from map(finding, alike[:_FINDINGS_OF_A_KIND])
        if len(alike) > _FINDINGS_OF_A_KIND:
            yield Text(f"  and {len(alike) - _FINDINGS_OF_A_KIND} more like these", "dim")
    yield from folded_notes(report.verdicts)
    if broken or report.attribution == "inconclusive":
        yield blame(report)
    elif suppressed := sum(bool(verdict.suppressed) for verdict in report.verdicts):
        yield Text(f"No findings, but for {suppressed:,} suppressed.")
    elif report.failure or report.last_check_failed:
        yield Text("No findings.")
    else:
        yield Text.assemble(("✓ ", "green"), "No findings.")
    yield Text("Obligations: {} kept, {} broken, {} unknown.".format(*tally(report)), "dim")
