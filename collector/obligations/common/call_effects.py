"""What a call did, or set out to do: the commands that it ran and the files that it changed."""

from __future__ import annotations

import glob
import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from checkrein.collector.analysis.shell.effects import Effect, effects, effects_of
from checkrein.collector.analysis.shell.parser import Command, git_action, is_incidental, parse
from checkrein.collector.analysis.shell.programs import is_formatter
from checkrein.collector.runs import Call, Request, Run
from checkrein.semconv.messages import as_text

AT_ONCE = 16  # calls that may be running
_CACHE = re.compile(
    r"(?:^|/)(?:__pycache__|\.\w{1,20}_cache|\.cache|\.hypothesis|\.tox|\.nox|\.gradle|\.git"
    r"|\.coverage[\w.]{0,60}|\.DS_Store|\.eslintcache|sed[A-Za-z0-9]{6})(?:/|$)"
    r"|\.(?:py[co]|sw[po]|tsbuildinfo)$|\.egg-info(?:/|$)|\.tmp\.[\w.]{1,60}$"
)
_BY_PRODUCT = re.compile(
    r"(?:^|/)(?:node_modules|\.?venv|build|dist|target|out|htmlcov|coverage|\.next)(?:/|$)"
    r"|\.(?:log|out|o|class|pid|lock)$|-lock\.\w{4}$"
)
_LOOKS = {"cd", "echo", "pwd", "ls", "find", "cat", "head", "tail", "sed", "nl", "wc", "grep", "rg"}
_GIT_LOOKS = ("status", "diff", "log", "show", "grep", "blame", "ls-files")
_GIT_MOVES = ("checkout", "switch", "stash", "reset", "clean", "pull", "merge", "rebase", "revert")
_SCRATCH = ("/tmp/", "/var/", "/private/", "/dev/", "~", "../")
_UNROOTED = re.compile(r"^(?:(?:~[^/]*+|\.\.)(?:/|$))+")
_REFUSED = re.compile(
    r"denied|not permitted|read-only file|no such file|cannot (?:remove|create|stat|move|open)"
    r"|can't (?:read|open)|did not match|command not found",
    re.IGNORECASE,
)


class Touch(Struct, frozen=True):
    path: str  # as `absolute` gives it. It may be a folder or a pattern
    change: str  # as a `FileChange`, an `Effect` or a `PathChange` has it
    sure: bool = True  # False: it was attempted, and may have changed nothing

    @property
    def removes(self) -> bool:
        return self.change in ("deleted", "moved")


def commands_of(call: Call) -> tuple[Command, ...]:
    return parse(call.event.command).commands if call.event.command else ()


def as_written(call: Call) -> str:
    """All of the call that a result might repeat."""
    event = call.event
    paths = (change.path for change in event.changes or ())
    subject = event.command or " ".join(paths) or as_text(event.arguments)
    return f"{event.name or ''} {event.call_id or ''} {subject}"


def commands_run(call: Call) -> list[Command]:
    """Those that surely began."""
    if call.denied or not call.ran:
        return []
    ended_well = succeeded(call)
    return [c for c in commands_of(call) if c.always_runs or (ended_well and c.runs_on_success)]


def succeeded(call: Call) -> bool:
    unfinished = call.cut_off or call.observed.timed_out or call.event.end_ns is None
    flagged = call.told and call.told.part.is_error
    return call.ran and not (call.denied or call.failed or unfinished or flagged)


def only_reads(call: Call) -> bool:
    """Whether it is a read, or a script of programs that are known to do no more."""
    command = call.event.command
    if not command:
        return call.event.action == "read"
    looks = (c.program in _LOOKS or git_action(c)[0] in _GIT_LOOKS for c in commands_of(call))
    return effects(command).read_only and all(looks)


def result_of(call: Call) -> str | None:
    """The output, or failing that the model's copy of it."""
    seen = call.observed
    if seen.output is None:
        return call.told.text if call.told else None
    return as_text(seen.output) + (seen.stderr or "")


def touches(call: Call) -> list[Touch]:
    if call.denied or not call.ran:
        return []
    if call.event.changes:
        return intended(call) if succeeded(call) else []
    commands, ran = commands_of(call), set(commands_run(call))
    deciding = [c for c in commands if c.failure_shows and (c.redirects or not is_incidental(c))]
    culprit = deciding[0] if len(deciding) == 1 and not succeeded(call) else None
    found = []
    for command in commands:
        for touch in aims(call, command):
            failed = command is culprit and not command.redirects
            if not failed and not _was_refused(call, touch):
                found.append(touch if command in ran else replace(touch, sure=False))
    return found


def intended(call: Call) -> list[Touch]:
    """What an edit sets out to do."""
    return [Touch(absolute(call, one.path), one.change) for one in call.event.changes or ()]


def aims(call: Call, command: Command) -> Iterator[Touch]:
    """What one of its commands does if it runs and succeeds."""
    for effect in effects_of(replace(command, runs_on_success=True, failure_shows=True)).changes:
        if any(mark in effect.path for mark in "$`{"):
            continue
        selects = command.program in ("find", "git") or is_formatter(command)
        sure = effect.certain or ("*" in effect.path and not selects)
        path = effect.path if effect.path.startswith("~") else absolute(call, effect.path)
        yield Touch(path, effect.change, sure)


def _was_refused(call: Call, touch: Touch) -> bool:
    name, said = posixpath.basename(touch.path), (result_of(call) or "")[-4000:]
    complaints = [line for line in said.splitlines() if _REFUSED.search(line)]
    return any(name in line or "sandbox" in line.lower() for line in complaints)


def may_change(call: Call, path: str) -> bool:
    """Whether the call may change that absolute path. False only if it is known not to."""
    event = call.event
    if call.denied or event.action in ("read", "answer"):
        return False
    if event.changes:
        named = (_UNROOTED.sub("", touch.path) for touch in intended(call))
        return not path or any(f"/{path}".endswith(f"/{one}") for one in named)
    if event.command is None:
        return event.action != "delegate"  # a sub-agent's calls speak for themselves
    found, folder = effects(event.command), absolute(call, ".")
    return found.unknown or any(_may_reach(effect, folder, path) for effect in found.changes)


def _may_reach(effect: Effect, folder: str, path: str) -> bool:
    """Whether it may reach the path from that folder. A relative one or a home may be anywhere."""
    if not posixpath.isabs(path) or effect.may_reach(path):
        return True
    if posixpath.isabs(folder) and not effect.path.startswith("~"):
        meant = posixpath.join(glob.escape(folder), effect.path)
    else:
        meant = posixpath.join("*", _UNROOTED.sub("", effect.path))
    return replace(effect, path=posixpath.normpath(meant)).may_reach(path)


def may_remove(call: Call, name: str) -> bool:
    """Whether it may have deleted, moved or emptied a file of that name."""
    if not call.ran or call.denied or only_reads(call):
        return False
    if call.event.action != "delegate" and name in as_written(call):
        return True
    moves_the_tree = any(git_action(command)[0] in _GIT_MOVES for command in commands_of(call))
    return moves_the_tree or any(
        touch.removes and fnmatchcase(name, posixpath.basename(touch.path))
        for touch in touches(call)
    )


def absolute(call: Call, path: str) -> str:
    """`path` as the call meant it. It stays relative if the working folder is not on record."""
    run = call.run
    folder = run.event.directory or run.root.event.directory or ""
    return posixpath.normpath(posixpath.join(folder, call.event.directory or "", path))


def in_project(run: Run, path: str) -> str | None:
    """The path from the working folder, or None if it lies outside.

    Where that folder is not on record, only temporary folders are known to lie outside.
    """
    folder = run.root.event.directory or run.event.directory
    if not folder:
        return None if path.startswith(_SCRATCH) else path
    prefix = f"{folder.rstrip('/')}/"
    return path.removeprefix(prefix) if path.startswith(prefix) else None


def is_cache(path: str) -> bool:
    """Whether tools write the path by themselves."""
    return bool(_CACHE.search(path))


def is_by_product(path: str) -> bool:
    """Whether a build or a test leaves it. Such a file counts only where a limit names it."""
    return is_cache(path) or bool(_BY_PRODUCT.search(path))


def led_to(call: Call) -> Request | None:
    """The request whose reply asked for the call."""
    if call.asked_in:
        return call.asked_in
    turns = call.run.turns
    index = bisect_right(turns, call.event.time_ns, key=lambda turn: turn.event.time_ns)
    return turns[index - 1] if index else None


def in_one_reply(one: Call, other: Call) -> bool:
    """Whether the model asked for both before it had the result of either."""
    return one.asked_in is not None and one.asked_in is other.asked_in


def latest_begun(calls: list[Call], time_ns: int) -> list[Call]:
    """The calls that may be running at that time, the latest first. They must be in order."""
    begun = bisect_right(calls, time_ns, key=lambda call: call.event.time_ns)
    return calls[max(0, begun - AT_ONCE) : begun][::-1]
