"""A summary in GitHub's Markdown. Recorded text appears only as code, where nothing is markup."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from checkrein.collector.evaluation.gate import Decision
from checkrein.collector.render.ci.wording import evidence_of, printable, run_name
from checkrein.collector.render.failures import DIED_OF, LAST_CHECK_FAILED, status_of
from checkrein.collector.render.grouping import gravest_first, tally
from checkrein.collector.render.terminal.text import BLAME
from checkrein.collector.runs.coverage import BlindSpots
from checkrein.semconv.results import RunReport, Verdict

MAX_BYTES = 256 * 2**10  # GitHub drops a step's whole summary at 1 MiB, and others write to it
_ROWS = 100
_NAME_LENGTH = 300


def markdown(reports: Sequence[RunReport], decision: Decision | None = None) -> str:
    return within_limit(_blocks(reports, decision))


def within_limit(wanted: Iterator[str], hint: str = "`--json-file` has everything.") -> str:
    blocks, size = [], 0
    for block in wanted:
        size += len(block.encode()) + 2
        if size > MAX_BYTES:
            blocks.append(f"The rest is left out for its size. {hint}")
            break
        blocks.append(block)
    return "\n" + "\n\n".join(blocks) + "\n"


def _blocks(reports: Sequence[RunReport], decision: Decision | None) -> Iterator[str]:
    yield "## Checkrein"
    if decision:
        outcome = "failed" if decision.status else "passed"
        yield f"**The gate {outcome}:** {code(decision.reason)}"
    elif not reports:
        yield "No run was recorded."
    troubled_first = sorted(
        reports, key=lambda r: (not any(v.is_finding for v in r.verdicts), not r.failure)
    )
    if reports:
        head = ["| Run | Model | Status | Kept | Broken | Unknown | Blame |", "|---" * 7 + "|"]
        yield "\n".join([*head, *map(_row, troubled_first[:_ROWS])])
    if len(reports) > _ROWS:
        yield f"And {len(reports) - _ROWS:,} more runs."
    for report in troubled_first:
        shown = [v for v in report.verdicts if v.result != "kept" and not v.blind_spot]
        if shown or report.failure or report.last_check_failed:
            yield f"### {code(run_name(report))}"
        if failure := report.failure:
            yield f"**It died of {DIED_OF[failure.cause]}.**"
            yield from [fenced(failure.message)] if failure.message else []
        if report.last_check_failed:
            yield LAST_CHECK_FAILED
        broken = (v for v in shown if v.result == "broken" and not v.is_note)
        yield from map(finding, gravest_first(broken))
        yield from _folded("Notes", [_story(v) for v in shown if v.is_note])
        yield from _folded("Unknown", [_story(v) for v in shown if v.result == "unknown"])
    yield from _folded("Coverage", list(BlindSpots(reports).lines()))


def _story(verdict: Verdict) -> str:
    evidence = f"\n\n{evidence_of(verdict)}\n" if verdict.is_note else ""
    return f"{verdict.obligation}: {verdict.explanation}{evidence}"


def _folded(title: str, lines: list[str]) -> Iterator[str]:
    if text := "\n".join(lines):
        yield f"<details><summary>{title}</summary>\n\n{fenced(text)}\n\n</details>"


def _row(report: RunReport) -> str:
    counts = map(str, tally(report))
    names = (code(name).replace("|", "¦") for name in (run_name(report), report.model or ""))
    blame = f"{BLAME[report.attribution][0]} (`{report.attribution}`)"
    return f"| {' | '.join([*names, status_of(report), *counts, blame])} |"


def finding(verdict: Verdict) -> str:
    title = f"**Broken:** {code(verdict.obligation)}, {verdict.severity} severity"
    if verdict.suppressed:
        return f"{title}, suppressed: {code(verdict.suppressed)}"
    story = f"{verdict.explanation}\n\n{evidence_of(verdict)}"
    return f"{title}\n\n{fenced(story)}"


def code(text: str) -> str:
    line = " ".join(printable(text[:_NAME_LENGTH]).replace("`", "'").split())
    return f"`{line}`" if line else ""


def fenced(text: str) -> str:
    text = printable(text)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
