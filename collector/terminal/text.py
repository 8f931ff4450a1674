"""The terminal's vocabulary: safe text, marks and colours."""

from __future__ import annotations

import re
import sys
from datetime import UTC, datetime

from rich.console import Console
from rich.text import Text

from checkrein.semconv.results import Attribution, RunReport, Verdict

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,40}m")
# Control characters, and those that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDTH_OF_A_LOG = 110
SHORT_ID = 8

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
    """Text that the terminal will show, not obey."""
    shown = _COLOUR_CODE.sub("", text or "").replace("\r\n", "\n")
    return Text(_UNSAFE.sub("\ufffd", shown), style)


def one_line(text: str | None, style: str = "") -> Text:
    line = plain(" ".join((text or "")[:1000].split()), style)
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def mark(verdict: Verdict) -> Text:
    return Text("-", "dim") if verdict.suppressed else Text(*MARKS[verdict.result])


def harness_of(report: RunReport) -> str:
    return f"{report.harness.name} {report.harness.version or ''}".strip()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(time_ns: int) -> str:
    return f"{datetime.fromtimestamp(time_ns / 1e9, UTC).astimezone():%Y-%m-%d %H:%M:%S}"
