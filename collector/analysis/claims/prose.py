"""Turns an answer in Markdown into the sentences that its writer says in their own voice."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, repeat

from msgspec import Struct

from checkrein.collector.analysis.shell.checks import check_of
from checkrein.collector.analysis.shell.parser import parse

# No one claims anything in a longer sentence, and the bound keeps every pattern linear.
_LONGEST_SENTENCE = 600
_BULLET = re.compile(r"(?:[-*+•]|\d{1,3}[.)、])\s+")
_UNDONE = re.compile(r"\[ \]|[☐⬜⏳❓🔲]|~~")
_CODE = re.compile(r"`([^`]{1,200})`")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,300}\)")
_QUOTED = re.compile(
    r"\"[^\"]{1,300}\"|“[^“”]{1,300}”|「[^「」]{1,300}」|‘[^‘’]{1,300}’|'(?<!\w')[^']{1,300}'(?!\w)"
)
_TICK = re.compile(r"[✅✔✓☑🟢]")
_LAST_MARK = re.compile(  # it begins with a class, which is quick to scan for
    r"[.!?。！？\U0001F300-\U0001FAFF]"
    r"(?:(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?= )|(?<=[。！？])|(?<![.!?])(?= [A-Z]))"
)
_FILE_NAME = re.compile(r"[\w./-]{1,200}\.\w{1,8}")
_NOT_NOW = re.compile(
    r"\**(?:before|baseline|expected|target|goal|(?:修[改复]|之)前|预期|目标)", re.I
)
_TALLY = re.compile(r"\d+ (?:passed|passing|failed|failing)(?:, \d+ \w+)*(?: in [\d.]+s)?")
_HAS_AN_OUTCOME = re.compile(r"\b(?:pass|fail|succe|green|clean$)")
_IS_NO_COMMAND = re.compile(r"pass|fail|succe|[(=:]")
_NAME = re.compile(r"[A-Za-z][\w.]*")
_NOUN = {
    "tests": "tests",
    "build": "build",
    "lint": "lint",
    "types": "typecheck",
    "format": "formatting",
}


class Sentence(Struct, frozen=True):
    text: str  # without markup and quotations. A command in backticks is replaced by what it is
    headings: tuple[str, ...]  # the heading and the lead-in that it stands under
    line: str  # as it was written


def sentences(answer: str) -> Iterator[Sentence]:
    heading = lead_in = ""
    fenced = listing = False
    for line, text in _lines(answer):
        if text.startswith(("```", "~~~")):
            fenced = not fenced and text.count("```") < 2
            lead_in = ""
            continue
        bullet = _BULLET.match(text)
        indented_code = line.startswith(("    ", "\t")) and not bullet and not listing
        if fenced or not text or indented_code or text.startswith((">", "$ ")):
            continue
        is_title = text.startswith("#") or (
            text.startswith("**") and text.endswith("**") and len(text) < 40
        )
        is_item = bool(bullet) or text.startswith("|") or bool(_TICK.match(text))
        if listing and not is_item and not line[0].isspace():
            lead_in = ""
        text = text[bullet.end() if bullet else 0 :]
        if _UNDONE.match(text):
            continue
        ticked = text[:3].lower() == "[x]"  # it is done, even under "Test plan"
        if ticked:
            text = text[3:].replace(" `", " ✓ `", text[3:5] == " `")
        pieces = _LAST_MARK.sub(lambda mark: f"{mark[0]}\n", _plain(text)).split("\n")
        pieces = [piece for piece in map(str.strip, pieces) if 0 < len(piece) <= _LONGEST_SENTENCE]
        if is_title:
            heading = lead_in = ""
        headings = () if ticked else (heading, lead_in)
        yield from (Sentence(piece, headings, line.strip()) for piece in pieces)
        last = pieces[-1] if pieces else ""
        if is_title:
            heading = last
        elif last.endswith((":", "：")):
            lead_in = last
        elif not is_item:
            lead_in = ""
        listing = is_item or (listing and line[0].isspace())


def _lines(answer: str) -> Iterator[tuple[str, str]]:
    """Each line and what it says. A table's head says nothing, and explains the rows."""
    lines = answer.splitlines()
    columns: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        text = line.strip()
        if not text.startswith("|"):
            columns = []
            yield line, text
            continue
        cells = [cell.strip() for cell in text.strip("|").split("|")]
        if "|" in following and "-" in following and not following.strip("|-: "):
            columns = cells
        else:
            said = [
                f"{cell} {column[:20]}" if cell.isdigit() else cell
                for cell, column in zip(cells, chain(columns, repeat("")), strict=False)
                if not _NOT_NOW.match(column)
            ]
            yield line, f"|{'|'.join(said)}|"


def _plain(text: str) -> str:
    text = _CODE.sub(_code, _LINK.sub(lambda link: link[1], text))
    text = _QUOTED.sub(lambda m: m[0][1:-1] if _FILE_NAME.fullmatch(m[0][1:-1]) else "QUOTE", text)
    text = _TICK.sub(" ✓ ", text.replace("’", "'").replace("\ufe0f", "").replace("**", ""))
    text = text.replace("|", " : ")
    return (
        " ".join([word.strip("*") for word in text.lstrip("#").split()])
        .removeprefix(": ")
        .removesuffix(" :")
    )


def _code(found: re.Match[str]) -> str:
    """Inline code as prose.

    `pytest tests/api` reads as `tests/api tests`, and `make lint` as `lint`.
    """
    code = found[1].strip()
    if (" " not in code and not code.startswith("./")) or _TALLY.fullmatch(code):
        return code
    commands = parse(code).commands
    checks = [check for command in commands if (check := check_of(command))]
    if not checks or _HAS_AN_OUTCOME.search(code):
        if " " not in code:
            return code
        runs = commands and commands[0].program and not _IS_NO_COMMAND.search(code)
        return f"{' '.join(_NAME.findall(code)[:3])} command" if runs else "QUOTE"
    return " & ".join(
        " ".join((*check.subset[:2], noun))
        for check in checks
        for noun in [_NOUN[kind] for kind in sorted(check.kinds)] or ["checks"]
    )
