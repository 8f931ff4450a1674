"""Orders, groups and counts verdicts, so that thirty like findings are shown as one."""

from __future__ import annotations

from collections.abc import Iterable

from checkrein.semconv.results import RunReport, Verdict


def gravest_first(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return sorted(verdicts, key=lambda verdict: -verdict.rank)


def by_obligation(verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
    groups: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        groups.setdefault(verdict.obligation, []).append(verdict)
    return groups


def tally(report: RunReport) -> list[int]:
    """How many obligations were kept, broken and unknown, leaving out blind spots."""
    return [
        len({v.obligation for v in report.verdicts if v.result == result and not v.blind_spot})
        for result in ("kept", "broken", "unknown")
    ]


def alike(verdicts: Iterable[Verdict]) -> list[list[Verdict]]:
    """The broken verdicts by obligation, the gravest first, and the harness's before the model's.

    Notes stay apart from graver findings, and suppressed ones are grouped by their reason.
    """
    groups: dict[tuple[str, bool, str | None], list[Verdict]] = {}
    for one in sorted(verdicts, key=lambda v: (-v.rank, v.layer != "harness", v.time_ns)):
        if one.result == "broken":
            groups.setdefault((one.obligation, one.is_note, one.suppressed), []).append(one)
    return list(groups.values())


def command_of(verdict: Verdict) -> str | None:
    """The first line of the shell command that its evidence quotes, if it quotes one."""
    excerpts = (record.excerpt or "" for record in verdict.evidence)
    return next((text[2:].partition("\n")[0] for text in excerpts if text.startswith("$ ")), None)
