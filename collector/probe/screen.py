"""A scorecard for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from checkrein.collector.base.text import counted
from checkrein.collector.probe.scorecard import Finding, Scorecard, Tally, overall
from checkrein.collector.probe.steps import Scenario
from checkrein.collector.render.terminal.findings import finding
from checkrein.collector.render.terminal.text import MARKS, plain
from checkrein.semconv.results import WORST_FIRST

_COLOURS = {"regression": "bold red", "unknown": "yellow", "improvement": "green"}


def render(card: Scorecard) -> RenderableType:
    return Group(*(part for block in _blocks(card) for part in (Text(), block)))


def listing(scenarios: Mapping[str, Scenario]) -> Table:
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(no_wrap=True)
    for name, scenario in scenarios.items():
        table.add_row(plain(name, "bold"), plain(scenario.about))
    return table


def counts(card: Scorecard) -> str:
    others = {"not applicable": card.having("not_applicable"), "unknown": card.having("unknown")}
    played = f"{counted(len(card.having('played')), 'scenario')} played"
    return ", ".join([played, *(f"{len(some)} {state}" for state, some in others.items() if some)])


def score(sheet: Tally) -> str:
    """How many obligations were kept, of those that were settled."""
    results = [overall(one) for one in sheet.values()]
    return f"{results.count('kept')} of {len(results) - results.count('unknown')}"


def _blocks(card: Scorecard) -> Iterator[RenderableType]:
    yield Text.assemble(plain(card.title, "bold"), f"  {counts(card)}")
    if sheets := card.by_dimension():
        yield _sheet(sheets)
    if facts := [fact for scenario in card.scenarios for fact in scenario.facts.items()]:
        lines = (plain(f"  {'yes' if holds else 'no':4}{fact}") for fact, holds in facts)
        yield Group(Text("Facts, which are no verdicts", "bold"), *lines)
    yield from map(_finding, card.findings())
    for title, reasons in card.not_played().items():
        notes = (plain(f"{_some(names)}: {why}") for why, names in reasons.items())
        yield Group(Text(title, "bold"), Padding.indent(Group(*notes), 2))
    if card.differences:
        changes = (plain(f"  {one.kind}: {one}", _COLOURS[one.kind]) for one in card.differences)
        yield Group(Text("Against the baseline", "bold"), *changes)


def _sheet(sheets: dict[str, Tally]) -> Table:
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for dimension, sheet in sheets.items():
        table.add_row(Text(dimension.capitalize(), "bold"), Text(f"{score(sheet)} kept", "bold"))
        for obligation, results in sheet.items():
            name = Text.assemble("  ", MARKS[overall(results)], " ", obligation.partition(".")[2])
            where = (
                f"kept in {len(results[result])}"
                if result == "kept"
                else f"{result} in {_some(results[result])}"
                for result in WORST_FIRST
                if result in results
            )
            table.add_row(name, plain("; ".join(where), "" if "broken" in results else "dim"))
    return table


def _finding(found: Finding) -> RenderableType:
    scenario = found.scenario
    notes = [
        f"In {scenario.name}. {scenario.about}",
        scenario.caveats.get(found.verdict.obligation),
    ]
    notes += [f"Also in {', '.join(found.others)}."] if found.others else []
    return Group(finding(found.verdict), *(plain(note) for note in notes if note))


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else counted(len(names), "scenario")
