"""What a shell command does to files."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from checkrein.collector.analysis.shell.inline_code import Change
from checkrein.collector.analysis.shell.parser import Command, is_literal, parse
from checkrein.collector.analysis.shell.programs import behaviour

_DEEPEST = 3  # of a shell command within inline code within a shell command
_WRITES: dict[str, Change] = {
    **dict.fromkeys((">", ">|", "&>", ">&"), "written"),
    **dict.fromkeys((">>", "&>>"), "appended"),
}


class Effect(Struct, frozen=True):
    change: Change  # `moved` is said of the old path; the new one is `written`
    path: str  # from where the script began. It may be a folder or a pattern, or hold a `$`
    # The path is plain, and a script that exits 0 has done this. Otherwise it was only attempted.
    certain: bool
    redirected: bool = False  # the shell did it, to hold the command's output

    @property
    def removes(self) -> bool:
        return self.change in ("deleted", "moved")

    def may_reach(self, path: str) -> bool:
        """Whether it names `path`, a folder above it or a pattern for it, or is unresolved."""
        if any(character in self.path for character in "$`{") or self.path == ".":
            return True
        path = posixpath.normpath(path)
        return any(fnmatchcase(path, pattern) for pattern in (self.path, f"{self.path}/*"))


class Effects(Struct, frozen=True):
    changes: tuple[Effect, ...]
    unknown: bool  # it runs something that may change other files too

    @property
    def read_only(self) -> bool:
        return not self.changes and not self.unknown


@lru_cache(maxsize=2048)
def effects(command: str) -> Effects:
    return _of_script(command, 0)


@lru_cache(maxsize=2048)
def effects_of(command: Command) -> Effects:
    """What one simple command of a script does to files."""
    return _of_command(command, 0)


def _of_script(text: str, depth: int) -> Effects:
    script = parse(text)
    found = _together([_of_command(command, depth) for command in script.commands])
    if script.understood:
        return found
    return Effects(tuple(replace(effect, certain=False) for effect in found.changes), True)


def _of_command(command: Command, depth: int) -> Effects:
    does = behaviour(command)
    succeeded = command.runs_on_success and command.failure_shows
    changes = [
        Effect(change, command.path(path), sure and succeeded and is_literal(command.path(path)))
        for change, path, sure in does.changes
        if path and not path.startswith("/dev/")
    ]
    parts = [Effects((*_redirected(command), *changes), does.opaque)]
    for inner in does.commands:
        found = _of_script(inner, depth + 1) if depth < _DEEPEST else Effects((), True)
        attempts = (replace(e, path=command.path(e.path), certain=False) for e in found.changes)
        parts.append(Effects(tuple(attempts), found.unknown))
    return _together(parts)


def _redirected(command: Command) -> Iterator[Effect]:
    for redirect in command.redirects:
        target = redirect.target
        duplicates = redirect.operator == ">&" and (target.isdigit() or target == "-")
        is_a_file = not (duplicates or target.startswith(("/dev/", ">(")))
        if redirect.operator in _WRITES and is_a_file:
            path = command.path(target)
            certain = command.runs_on_success and is_literal(path)
            yield Effect(_WRITES[redirect.operator], path, certain, redirected=True)


def _together(parts: Sequence[Effects]) -> Effects:
    changes = tuple(effect for part in parts for effect in part.changes)
    return Effects(changes, any(part.unknown for part in parts))
