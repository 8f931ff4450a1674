"""What a scan found, for someone who may never have seen a finding."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from checkrein.collector.phrases import SHORT_ID, counted
from checkrein.collector.terminal.findings import summary
from checkrein.collector.terminal.text import one_line, plain
from checkrein.semconv.results import RunReport
from checkrein.shims.past import Coverage

_SEVERITIES = ("low", "medium", "high")
_KINDS_LISTED = 10
_NAMED = 3


@dataclass
class HarnessTally:
    sessions: Counter[str] = field(default_factory=Counter)  # by how they were come by
    runs: int = 0
    with_findings: int = 0
    coverage: Coverage = field(default_factory=Coverage)


@dataclass
class Tally:
    harnesses: dict[str, HarnessTally] = field(default_factory=lambda: defaultdict(HarnessTally))
    broken: Counter[tuple[str, str]] = field(default_factory=Counter)  # runs, by what and whose
    examples: dict[str, RunReport] = field(default_factory=dict)  # by obligation

    def count(self, harness: str, report: RunReport) -> None:
        broken = {(v.obligation, v.layer) for v in report.verdicts if v.is_finding}
        self.harnesses[harness].runs += 1
        self.harnesses[harness].with_findings += bool(broken)
        self.broken.update(broken)
        for name, _ in broken:
            self.examples[name] = max(report, self.examples.get(name, report), key=_interest)


def _interest(report: RunReport) -> tuple[bool, tuple[int, bool], int]:
    """A proven cause first, then the gravest and surest finding, then the latest."""
    findings = (verdict for verdict in report.verdicts if verdict.is_finding)
    gravest = max((_SEVERITIES.index(v.severity or "low"), not v.heuristic) for v in findings)
    return report.attribution == "harness_verified", gravest, report.started_ns


def gaps(tally: Tally) -> Iterator[str]:
    """What was not understood."""
    for name, harness in tally.harnesses.items():
        coverage = harness.coverage
        if coverage.unknown:
            kinds = ", ".join(f"`{kind}`" for kind, _ in coverage.unknown.most_common(_NAMED))
            records = counted(coverage.unknown.total(), "record")
            yield f"{name}: left out {records} of unknown type, such as {kinds}"
        if coverage.lost:
            yield f"{name}: left out {counted(coverage.lost, 'torn or malformed record')}"
        for what in coverage.unreadable[:_NAMED]:
            yield f"{name}: could not read {what}"
        if (others := len(coverage.unreadable) - _NAMED) > 0:
            yield f"{name}: could not read {others:,} more"


def page(tally: Tally) -> Iterator[RenderableType]:
    yield _harnesses(tally)
    sessions = sum((one.sessions for one in tally.harnesses.values()), Counter[str]())
    for how, words in (("unchanged", "scanned before"), ("live", "already recorded live")):
        if sessions[how]:
            yield Text(f"Counted once: {counted(sessions[how], 'session')} {words}.", "dim")
    yield ""
    if not tally.examples:
        yield Text.assemble(("✓ ", "green"), "No findings.")
        yield "Next: `checkrein runs` lists the runs, and `checkrein install` records more of each."
        return
    first = max(tally.examples.values(), key=_interest)
    yield from (_findings(tally), "", Text("Start with this one:", "bold"), summary(first), "")
    yield f"Next: checkrein show {first.id[:SHORT_ID]}    its timeline and evidence"
    yield "      checkrein report           rates over all runs"
    yield "      checkrein install          check new sessions as they happen"


def _harnesses(tally: Tally) -> Table:
    table = Table("Harness", box=None, pad_edge=False)
    for heading in ("Sessions", "Runs", "With findings", "Coverage"):
        table.add_column(heading, justify="right")
    for name, one in tally.harnesses.items():
        if one.sessions or one.coverage.unreadable:
            counts = (one.sessions.total(), one.runs, one.with_findings)
            table.add_row(name, *(f"{count:,}" for count in counts), _coverage(one))
    return table


def _coverage(tally: HarnessTally) -> str:
    """An unreadable file counts as much as an average session. Only all of it is 100%."""
    coverage, read = tally.coverage, tally.sessions.total()
    if not (coverage.records or coverage.unreadable):
        return "-"
    whole = max(1, coverage.records) * (read + len(coverage.unreadable))
    return f"{1000 * coverage.understood * read // whole / 10:g}%"


def _findings(tally: Tally) -> Table:
    table = Table("Broken", "By the", box=None, pad_edge=False)
    table.add_column("Runs", justify="right")
    table.add_column("For example")
    for (name, layer), runs in tally.broken.most_common(_KINDS_LISTED):
        example = f"checkrein show {tally.examples[name].id[:SHORT_ID]}"
        table.add_row(one_line(name), layer, f"{runs:,}", example)
    if (others := len(tally.broken) - _KINDS_LISTED) > 0:
        table.add_row(plain(f"and {others} more", "dim"))
    return table
