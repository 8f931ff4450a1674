"""Finds which of a home's databases is corrupt, and says what to do about it."""

from __future__ import annotations

import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from checkrein.collector.base import disk

if TYPE_CHECKING:
    from checkrein.shims.home import Home

_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Damage(NamedTuple):
    detail: str
    remedy: str


def explain(error: BaseException, home: Home) -> str | None:
    """Words for a failure of the machine's. None for a bug, which needs its traceback."""
    if any(map(_is_corruption, _causes(error))) and (found := damage_in(home)):
        return "\n".join(f"{one.detail}.\nTo go on, {one.remedy}" for one in found)
    if any(_code_of(cause) == sqlite3.SQLITE_FULL for cause in _causes(error)):
        return f"the disk that holds {home.root} is full. {disk.REMEDY}"
    cause = getattr(error, "orig", error)  # what a database said, without the statement
    return str(cause) if isinstance(cause, OSError | sqlite3.DatabaseError) else None


def damage_in(home: Home) -> list[Damage]:
    """The damage in the databases. SQLite's errors name no file, so this reads all three."""
    costs = {
        home.store: "only the runs that the journal still has come back",
        home.journal: "what was not yet checked or exported is lost",
        home.relay: "what was not yet relayed or sent to an endpoint is lost",
    }
    return [
        Damage(f"{path} is corrupt ({fault}). Without it, {cost}", _moving(path))
        for path, cost in costs.items()
        if (fault := _fault_of(path))
    ]


def _moving(path: Path) -> str:
    """Advice to move the file aside with its write-ahead log, which fits no other database."""
    file, aside = (shlex.quote(str(one)) for one in (path, path.with_name("corrupt")))
    move = f"mkdir -p {aside} && mv {file}* {aside}"
    return f"stop Checkrein, and restore the file from a backup or move it aside: {move}"


def _fault_of(path: Path) -> str | None:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        return str(error) if _is_corruption(error) else None
    return None if verdict == "ok" else verdict.splitlines()[-1]


def _is_corruption(error: BaseException) -> bool:
    return _code_of(error) in _CORRUPT


def _code_of(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
