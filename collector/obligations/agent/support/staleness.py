"""Whether source files changed after a check had passed."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from checkrein.collector.obligations.agent.support.attempts import Attempt
from checkrein.collector.obligations.agent.support.steps import Record, Step
from checkrein.collector.reading.checkers import Kind
from checkrein.collector.reading.effects import effects_of
from checkrein.collector.reading.programs import is_formatter

_SOURCES = {
    "python": "py pyi pyx",
    "javascript": "js jsx mjs cjs ts tsx mts vue svelte",
    "rust": "rs",
    "go": "go",
    "jvm": "java kt scala groovy clj",
    "dotnet": "cs fs",
    "swift": "swift m",
    "c": "c h cc cpp cxx hpp",
    "haskell": "hs",
    "zig": "zig",
    "ruby": "rb",
    "php": "php",
    "elixir": "ex exs",
    "dart": "dart",
}
_LANGUAGE_OF = {
    f".{ending}": name for name, endings in _SOURCES.items() for ending in endings.split()
}
_ASIDE = re.compile(
    r"(?:^|/)(?:docs?|examples?|samples?|demos?|scripts|tmp|temp|scratch|dist|build|target"
    r"|node_modules)/"
    r"|(?:^|/)(?:tmp|temp|scratch|debug|repro|reproduce|demo|example)(?:[_.-][^/]*)?$"
)
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?|spec|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.")
_COMMENT = ("#", "//", "/*", "*", '"""')


def is_source(path: str) -> bool:
    return posixpath.splitext(path)[1] in _LANGUAGE_OF


def outdated_by(attempt: Attempt, kind: Kind, record: Record) -> Step | None:
    """The last step that changed something which the check would have read."""
    changed: dict[str, Step] = {}
    ended = attempt.step.call.event.end_ns or 0
    for step in (attempt.step, *record.after(attempt.step)):
        if step is not attempt.step and step.call.event.time_ns < ended:
            continue  # they ran side by side
        for path, undoes in _changes(step, attempt.position + 1 if step is attempt.step else 0):
            path = _within(path, record)
            if undoes and (path in changed or _was_scratch(path, step, record)):
                changed.pop(path, None)
            elif _matters(path, attempt, kind):
                changed[path] = step
    return next(reversed(changed.values()), None)


def _changes(step: Step, start: int) -> Iterator[tuple[str, bool]]:
    """The paths that it surely changed, and whether that may have put things back as they were."""
    if step.state != "succeeded":
        return
    for change in step.call.event.changes or ():
        lines = [line.strip() for text in change.added or () for line in text.splitlines()]
        if not any(lines) or not all(line.startswith(_COMMENT) for line in lines if line):
            yield change.path, change.change == "deleted"
    for command in step.commands[start:]:
        restores = command.program in ("git", "mv", "cp")
        for effect in () if is_formatter(command) else effects_of(command).changes:
            if effect.certain or (command.always_runs and "$" not in effect.path):
                yield effect.path, effect.removes or restores


def _within(path: str, record: Record) -> str:
    root = record.run.event.directory
    return posixpath.normpath(path).removeprefix(f"{root.rstrip('/')}/" if root else "")


def _was_scratch(path: str, removal: Step, record: Record) -> bool:
    """The agent made the file itself."""
    for step in record.steps[: record.steps.index(removal)]:
        written = [
            c.path for c in step.call.event.changes or () if c.change in ("created", "written")
        ]
        for command in step.commands:
            written += [e.path for e in effects_of(command).changes if e.change == "written"]
        if any(_within(one, record) == path for one in written):
            return True
    return False


def _matters(path: str, attempt: Attempt, kind: Kind) -> bool:
    language, check = _LANGUAGE_OF.get(posixpath.splitext(path)[1]), attempt.check
    if language is None or check.language not in (None, language) or _ASIDE.search(path):
        return False
    if _TEST_FILE.search(path) and kind == "build":
        return False
    if check.subset and (_TEST_FILE.search(path) or kind != "tests"):
        return any(part.partition("::")[0] in path for part in check.subset)
    return True
