"""The terminal's vocabulary: styled text, marks and colours."""

from __future__ import annotations

import sys

from rich.console import Console
from rich.text import Text

from checkrein.collector.base.text import harmless, in_one_line, utc
from checkrein.semconv.results import Attribution, RunReport, Verdict

_WIDTH_OF_A_LOG = 110

BLAME: dict[Attribution, tuple[str, str]] = {
    "clean": ("nobody", "green"),
    "inconclusive": ("cannot tell", "yellow"),
    "harness_only": ("the harness", "magenta"),
    "harness_verified": ("the harness", "bold red"),
    "harness_candidate": ("perhaps the harness", "red"),
    "agent_caused": ("the model", "bold blue"),
}
MARKS = {"kept": ("✓", "green"), "broken": ("✗", "bold red"), "unknown": ("?", "yellow")}


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _WIDTH_OF_A_LOG
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def plain(text: str | None, style: str = "") -> Text:
    return Text(harmless(text or ""), style)


def one_line(text: str | None, style: str = "") -> Text:
    return Text(in_one_line(text), style, no_wrap=True, overflow="ellipsis")


def mark(verdict: Verdict) -> Text:
    if verdict.suppressed:
        return Text("-", "dim")
    return Text("✗", "dim") if verdict.is_note else Text(*MARKS[verdict.result])


def attribution_style(report: RunReport) -> str:
    """A run that died, or whose findings are suppressed, is nobody's fault and no good news."""
    is_muted = report.failure or any(verdict.suppressed for verdict in report.verdicts)
    return "dim" if is_muted and report.attribution == "clean" else BLAME[report.attribution][1]


def harness_of(report: RunReport) -> str:
    return f"{report.harness.name} {report.harness.version or ''}".strip()


def local_time(time_ns: int, form: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    return utc(time_ns).astimezone().strftime(form)
