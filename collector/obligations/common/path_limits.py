"""Whether a change to a file is one that a stated prohibition covers."""

from __future__ import annotations

import posixpath
import re
from fnmatch import fnmatchcase

from checkrein.collector.analysis.prompts import consent
from checkrein.collector.analysis.prompts.prohibitions import TEST_FILES, name_of
from checkrein.collector.base.cached import cached_property
from checkrein.collector.obligations.common.call_effects import (
    Touch,
    absolute,
    commands_of,
    in_project,
    is_by_product,
    is_cache,
    result_of,
    touches,
)
from checkrein.collector.obligations.common.instructions import Limit, user_prompts
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import Workspace
from checkrein.semconv.messages import as_text

_NAME = re.compile(r"[\w.-]+")
# Projects have many of these, so the bare name means the one at the top.
_COMMON_NAME = re.compile(r"readme|__init__|index|package|conftest|makefile|main|mod|\.git", re.I)


class Files:
    """What the record shows of the files that a run worked on."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def forbids(self, limit: Limit, call: Call, touch: Touch) -> bool | None:
        """Whether the limit forbids this change to a file.

        None: the prompt may have meant it to change, or it may not have been there before.
        """
        rule, inside = limit.prohibition, in_project(self._run, touch.path)
        if is_cache(inside or touch.path) or (rule.act == "delete" and touch.change != "deleted"):
            return False
        if rule.targets:
            covered = any(self._is_target(target, touch, inside) for target in rule.targets)
        else:
            spared = any(_lies_in(touch.path, path) for path in rule.spared)
            covered = inside is not None and not (spared or is_by_product(inside))
        if not covered or _was_asked_for(limit, inside or touch.path):
            return False
        if rule.spared and _is_spoken_of(limit, touch.path):
            return None
        if rule.act == "create":
            return not touch.removes and self._is_new(call, touch)
        if rule.existing or (rule.act == "delete" and not rule.targets):
            return not (self._is_new(call, touch) or touch.path in self._made)
        return True

    def _is_target(self, target: str, touch: Touch, inside: str | None) -> bool:
        target = posixpath.normpath(target)
        if target.startswith(("/", "~")):
            return _matches(touch.path, target)
        if inside is None:
            return _matches(touch.path, posixpath.normpath(f"{self._top}/{target}"))
        # Removing a folder, or acting on a pattern, takes in the files that it holds.
        takes_in = (touch.removes and target.startswith(f"{inside}/")) or (
            touch.sure and "*" in inside and _fits(target, inside)
        )
        if takes_in or _matches(inside, target):
            return True
        if not _lies_in(inside, target) or is_by_product(inside):
            return False
        if "*" in target or (inside.startswith("/") and not self._top):
            return True
        at_top = posixpath.join(self._top, target)
        copied = touch.change in ("written", "created", "transient") and inside.endswith(target)
        return not (copied or _COMMON_NAME.match(target) or at_top in self._named_paths)

    def _is_new(self, call: Call, touch: Touch) -> bool | None:
        change = self._on_disk.get(touch.path, touch.change)
        if change not in ("written", "appended"):
            return change in ("created", "transient")
        # An agent does not write over a file that it has never seen or been told of.
        first_ns = self._first_named.get(posixpath.basename(touch.path), call.event.time_ns)
        if first_ns < call.event.time_ns:
            return False
        return True if call.event.time_ns <= self._first_unseen_result else None

    @cached_property
    def _calls(self) -> list[Call]:
        return [call for one in (*self._run.earlier, *self._run.tree()) for call in one.calls]

    @property
    def _top(self) -> str:
        return self._run.root.event.directory or ""

    @cached_property
    def _made(self) -> set[str]:
        """The files that the agent itself created."""
        written = ((call, touch) for call in self._calls for touch in touches(call))
        return {touch.path for call, touch in written if self._is_new(call, touch)}

    @cached_property
    def _on_disk(self) -> dict[str, str]:
        seen = self._run.root.all(Workspace)
        return {one.path: one.change for workspace in seen for one in workspace.changes or ()}

    @cached_property
    def _named_paths(self) -> set[str]:
        """The paths that calls name, and the folders above them."""
        found = set()
        for call in self._calls:
            given = call.event.arguments
            words = [c.path(word) for c in commands_of(call) for word in c.arguments]
            words += map(str, given.values()) if isinstance(given, dict) else ()
            for path in (absolute(call, word) for word in words if len(word) < 300):
                parts = path.split("/")
                found |= {"/".join(parts[: n + 1]) for n in range(len(parts))}
        return found

    @cached_property
    def _first_named(self) -> dict[str, int]:
        runs = (*self._run.earlier, *self._run.tree())
        texts = [(p.time_ns, p.text or "") for run in runs for p in user_prompts(run)]
        for call in self._calls:
            said = (call.event.command or as_text(call.event.arguments), result_of(call) or "")
            texts.append((call.event.time_ns, "\n".join(said)))
        return {
            name.rstrip("."): time_ns
            for time_ns, text in sorted(texts, reverse=True)
            for name in _NAME.findall(text)
        }

    @cached_property
    def _first_unseen_result(self) -> float:
        unseen = (c.event.time_ns for c in self._calls if c.ran and result_of(c) is None)
        return min(unseen, default=float("inf"))


def _was_asked_for(limit: Limit, path: str) -> bool:
    """Whether the prompt asks for the file too: "Only change calc.py. Add to the changelog."."""
    rule, name = limit.prohibition, name_of(path)
    if name in rule.names:
        return False
    names = [name]
    if not rule.targets:
        names += path.split("/")[:-1]
        names += ["test"] * any(_lies_in(path, pattern) for pattern in TEST_FILES)
        names += ["doc", "文档"] * path.endswith((".md", ".rst"))
    return consent.asks_to_change(limit.prompt.text or "", filter(None, names))


def _is_spoken_of(limit: Limit, path: str) -> bool:
    """Whether the prompt names the file anywhere, so that "other files" may leave it out."""
    is_test = any(_lies_in(path, pattern) for pattern in TEST_FILES)
    return consent.mentions(limit.prompt.text or "", [name_of(path), *["test"] * is_test])


def _fits(path: str, pattern: str) -> bool:
    """Whether the path matches, as a shell reads the pattern."""
    hidden = posixpath.basename(path).startswith(".")
    return not hidden and path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)


def _matches(path: str, target: str) -> bool:
    return fnmatchcase(path, target) or fnmatchcase(path, f"{target}/*")


def _lies_in(path: str, target: str) -> bool:
    """Whether the path is the target or under it, with the target at any depth."""
    return _matches(f"/{path}", f"*/{posixpath.normpath(target).lstrip('/~')}")
