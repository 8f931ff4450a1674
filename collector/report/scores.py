"""Task scores from a CSV file, as spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.files import read_at_most
from checkrein.collector.base.text import SHORT_ID, counted
from checkrein.collector.store.figures import Trials
from checkrein.collector.store.groups import Key
from checkrein.collector.store.run_rows import label

MAX_BYTES = 32 * 2**20
_HEADINGS = {"run": "run", "runid": "run", "score": "score", "task": "task"}
_LINES_ABOVE_HEADINGS = 20
_RUN = re.compile(rf"[0-9a-f]{{{SHORT_ID},64}}")
_NUMBER = re.compile(r"\+?((?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:e[+-]?\d{1,3})?)\s?(%?)")
_WORDS = {"true": 1.0, "pass": 1.0, "yes": 1.0, "false": 0.0, "fail": 0.0, "no": 0.0}


@dataclass(frozen=True)
class Row:
    line: int
    score: float | None
    task: str | None


@dataclass(frozen=True)
class Scores:
    path: Path
    rows: dict[str, Row]  # by a run's id, or the start of one

    def applied(
        self, keyed: Sequence[tuple[Key, Trials]], by: Sequence[str]
    ) -> tuple[list[tuple[Key, Trials]], list[str]]:
        """The runs with these scores in place of their own, and notes on what went unused."""
        lengths, used, scored = set(map(len, self.rows)), Counter[str](), []
        for key, run in keyed:
            for name in {(run.id or "")[:length] for length in lengths} & self.rows.keys():
                row = self.rows[name]
                used[name] += 1
                if used[name] > 1:
                    raise UserError(f"{self.path}:{row.line}: several runs' ids start with {name}")
                if "task" in by and row.task not in (None, run.task):
                    raise UserError(f"{self.path} renames tasks, so runs cannot be grouped by task")
                score = run.score if row.score is None else row.score
                run = run._replace(score=score, task=row.task or run.task)
            scored.append((key, run))
        if not used:
            raise UserError(f"no run in {self.path} is among the ended root runs of this report")
        if unused := [row.line for name, row in self.rows.items() if name not in used]:
            rows = counted(len(unused), "row")
            return scored, [f"Not in this report: {rows} of scores, the first on line {unused[0]}."]
        return scored, []


def read_scores(path: Path) -> Scores:
    rows: dict[str, Row] = {}
    for line, cells in _records(path):
        run, where = cells.get("run", "").lower(), f"{path}:{line}"
        if not run:
            raise UserError(f"{where}: the row names no run")
        if not _RUN.fullmatch(run):
            hint = ". A spreadsheet may have taken it for a number: format the column as text"
            raise UserError(
                f"{where}: `{run[:80]}` is not a run's id, nor its first {SHORT_ID} characters"
                + hint * bool(_NUMBER.fullmatch(run))
            )
        row = Row(line, _score(cells.get("score", ""), where), label(cells.get("task")) or None)
        first = rows.setdefault(run, row)
        if (first.score, first.task) != (row.score, row.task):
            raise UserError(f"{where}: line {first.line} says otherwise of the same run")
    if not rows:
        raise UserError(f"{path} has no scores")
    return Scores(path, rows)


def _score(cell: str, where: str) -> float | None:
    """Reads a cell. No score is over 1, so a comma can only be a decimal mark."""
    if not cell or cell.lower() in _WORDS:
        return _WORDS.get(cell.lower())
    if number := _NUMBER.fullmatch(cell.lower()):
        score = float(number[1].replace(",", ".")) / (100 if number[2] else 1)
        if score <= 1:
            return score
    raise UserError(
        f"{where}: `{cell[:80]}` is not a score from 0 to 1, a percentage, pass or fail"
    )


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    lines = io.StringIO(_text(path), newline="").readlines()
    try:
        above, delimiter, names = _headings(lines, path)
        reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            line, cells = above + reader.line_num, [" ".join(cell.split()) for cell in row]
            if any(cells[len(names) :]):
                raise UserError(f"{path}:{line}: there are more cells than headings")
            if any(cells):
                yield line, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}") from None


def _headings(lines: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """The line of the headings, which a title may precede, shows the delimiter."""
    for number, line in enumerate(lines[:_LINES_ABOVE_HEADINGS], 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter), [])
            spelt = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
            headings = _HEADINGS if {"run", "runid"} & set(spelt) else _HEADINGS | {"id": "run"}
            names = [headings.get(name, "") for name in spelt]
            if "run" in names and "score" in names:
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise UserError(f"{path}:{number}: two columns are headed `{twice[0]}`")
                return number, delimiter, names
    raise UserError(f"{path} has no line with the headings `run` and `score`")


def _text(path: Path) -> str:
    try:
        return read_at_most(path, MAX_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as `CSV UTF-8`") from None
