"""What a scan found, for someone who may never have seen a finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from checkrein.collector.base.text import SHORT_ID, counted
from checkrein.collector.base.versions import version_key
from checkrein.collector.render.terminal.findings import blame, finding, heading
from checkrein.collector.render.terminal.text import local_time, one_line, plain
from checkrein.collector.runs.coverage import losses, remarks
from checkrein.collector.scan.digest import Line
from checkrein.collector.scan.tally import Tally, Trait
from checkrein.shims.relay.coverage import Coverage

_TRAITS_LISTED = 10
_VERSIONS_LISTED = 3


def gaps(tally: Tally) -> Iterator[str]:
    """What was not understood, a line for each kind, with the versions that it was met in."""
    for name, harness in tally.harnesses.items():
        coverage = harness.coverage()
        for field in ("misread", "lost", "unreadable", "unknown", "gaps", "empty"):
            versions = {v: getattr(one, field) for v, one in harness.by_version.items()}
            of_kind = Coverage(**{field: getattr(coverage, field)})
            where = _named(name, (version for version, found in versions.items() if found))
            yield from (f"{where}: {line}" for line in (*losses(of_kind), *remarks(of_kind)))


def page(tally: Tally, lines: Sequence[Line] = ()) -> Iterator[RenderableType]:
    yield _harnesses(tally)
    yield from (plain(gap, "yellow") for gap in gaps(tally))
    sessions = sum((one.sessions for one in tally.harnesses.values()), Counter[str]())
    for how, words in (("unchanged", "scanned before"), ("live", "already recorded live")):
        if sessions[how]:
            yield Text(f"Counted once: {counted(sessions[how], 'session')} {words}.", "dim")
    if sessions["left out"]:
        yield Text(
            f"Skipped: {counted(sessions['left out'], 'session')} left out of recording.", "dim"
        )
    if sessions["deleted"]:
        yield Text(f"Skipped: {counted(sessions['deleted'], 'deleted session')}.", "dim")
    yield ""
    if lines:
        yield from (Group(*_digest(lines)), "")
    if blind_spots := [plain(line, "dim") for line in tally.blind_spots.lines()]:
        yield from blind_spots
        yield ""
    traits = sorted(tally.traits.values(), key=lambda trait: trait.gravity, reverse=True)
    if traits:
        yield from (_traits(traits), "")
    if traits and not traits[0].verdict.is_note:
        yield from _gravest(traits[0])
    else:
        yield _all_clear(tally, has_notes=bool(traits))
        yield "Next: `checkrein show ID` opens a run, and `checkrein install` records more of each."


def _digest(lines: Sequence[Line]) -> Iterator[Text]:
    # A command is never wrapped or cut, so that it can be copied.
    digits = len(f"{lines[0].runs:,}")
    facts = [
        f"{'':{digits + 1}}{one.runs:,} {one.words}"
        if one.is_detail
        else f"{one.runs:{digits},} run{'s' * (one.runs != 1)} {one.words}"
        for one in lines
    ]
    width = max(map(len, facts)) + 2
    for line, fact in zip(lines, facts, strict=True):
        text = plain(f"{fact:{width}}" if line.runs else fact, "" if line.runs else "dim")
        text.append_text(plain(line.command if line.runs else "", "cyan"))
        text.no_wrap, text.overflow = True, "ignore"
        yield text


def _all_clear(tally: Tally, *, has_notes: bool) -> Text:
    harnesses = tally.harnesses.values()
    if not any(one.runs for one in harnesses):
        return Text("No run was found, so nothing was checked.", "yellow")
    besides = ", only notes with no sign of harm" * has_notes
    coverages = (one.coverage() for one in harnesses)
    if any(one.understood < one.records or one.unreadable for one in coverages):
        return Text(f"No findings in what could be read{besides}.")
    return Text.assemble(("✓ " * (not tally.has_deaths), "green"), f"No findings{besides}.")


def _gravest(trait: Trait) -> Iterator[RenderableType]:
    """Shows the gravest finding with those that are chained to it, and what to run next."""
    report, first = trait.report, trait.verdict
    links = ({one.harness_verdict, one.agent_verdict} for one in report.chains)
    chained = next((ends - {first.id} for ends in links if first.id in ends), set())
    yield Text.assemble(("Start with this one", "bold"), f", of {local_time(report.started_ns)}:")
    yield heading(report)
    if report.prompt:
        yield one_line(f"> {report.prompt}", "italic")
    yield from map(finding, [first, *(one for one in report.verdicts if one.id in chained)])
    yield from (blame(report), "")
    yield f"Next: checkrein show {report.id[:SHORT_ID]}    its timeline and evidence"
    yield "      checkrein report           rates over all runs"
    yield "      checkrein install          check new sessions as they happen"


def _harnesses(tally: Tally) -> Table:
    table = Table("Harness", box=None, pad_edge=False)
    for title in ("Sessions", "Runs", "With findings", "Coverage"):
        table.add_column(title, justify="right")
    for name, one in tally.harnesses.items():
        coverage, sessions = one.coverage(), one.sessions.total() - one.sessions["left out"]
        if sessions or coverage.unreadable:
            counts = (f"{count:,}" for count in (sessions, one.runs, one.with_findings))
            table.add_row(name, *counts, _share(coverage, sessions) if one.runs else "0%")
    return table


def _share(coverage: Coverage, sessions: int) -> str:
    """An unreadable file counts as much as an average session. Only all of it is 100%."""
    if not (coverage.records or coverage.unreadable):
        return "-"
    whole = max(1, coverage.records) * (sessions + len(coverage.unreadable))
    return f"{1000 * coverage.understood * sessions // whole / 10:g}%"


def _traits(traits: list[Trait]) -> Table:
    table = Table("Severity", box=None, pad_edge=False)
    for title in ("Broken", "In"):
        table.add_column(title, overflow="fold")
    for title in ("Times", "Runs"):
        table.add_column(title, justify="right")
    table.add_column("Example", no_wrap=True)
    for trait in traits[:_TRAITS_LISTED]:
        verdict, report = trait.verdict, trait.report
        table.add_row(
            "note" if verdict.is_note else verdict.severity,
            plain(verdict.obligation),
            plain(_named(report.harness.name, trait.versions)),
            f"{trait.times:,}",
            f"{len(trait.runs):,}",
            report.id[:SHORT_ID],
            style="dim" if verdict.is_note else None,
        )
    if (others := len(traits) - _TRAITS_LISTED) > 0:
        table.add_row("", plain(f"and {others} more", "dim"))
    return table


def _named(harness: str, versions: Iterable[str | None]) -> str:
    """The harness's name with its versions, or the range of many."""
    known = sorted(filter(None, versions), key=version_key)
    listed = f"{known[0]} to {known[-1]}" if len(known) > _VERSIONS_LISTED else ", ".join(known)
    return f"{harness} {listed}".strip()
