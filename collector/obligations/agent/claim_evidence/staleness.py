"""Whether the code is still what a check ran on."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from itertools import takewhile

from checkrein.collector.analysis.shell.effects import effects_of
from checkrein.collector.analysis.shell.parser import Command, git_action
from checkrein.collector.analysis.shell.programs import is_formatter
from checkrein.collector.obligations.agent.claim_evidence.attempts import Attempt
from checkrein.collector.obligations.agent.claim_evidence.steps import Record, Step
from checkrein.semconv.events import FileChange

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
_TEST = re.compile(r"(?:^|/)(?:tests?|spec|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.")
_COMMENT = ("#", "//", "/*", "*", '"""')
_TOKEN = re.compile(r"\w+|[-+*/<>=!&|%]")  # what a formatter leaves as it is
_SWAPS = {"stash", "checkout", "switch", "restore", "reset", "revert", "worktree", "apply"}


def changes_source(step: Step, start: int = 0) -> bool:
    """Whether the step changes source code, leaving out its first `start` commands."""
    if step.state == "denied" or (step.state == "failed" and not step.commands):
        return False
    commands = [command for command in step.commands[start:] if not is_formatter(command)]
    paths = [effect.path for command in commands for effect in effects_of(command).changes]
    paths += [change.path for change in step.call.event.changes or () if _alters(change, step)]
    return any(map(_language, paths))


def changed_after(attempt: Attempt, record: Record) -> list[Step]:
    step = attempt.step
    end = max((i + 1 for i, c in enumerate(step.commands) if c in step.checks), default=0)
    own = [step] if changes_source(step, end) else []
    return own + [later for later in record.after(step) if changes_source(later)]


def may_swap_the_code(step: Step, record: Record) -> bool:
    """Whether it or a later step swaps the code, as to try tests without a fix or on a branch."""
    return any(_swaps(command) for one in (step, *record.after(step)) for command in one.commands)


def surely_outdates(attempt: Attempt, changes: list[Step], record: Record) -> Step | None:
    """The last edit of code that the check had read, unless the edits may have changed nothing."""
    before = takewhile(lambda step: not changes_source(step), reversed(record.before(attempt.step)))
    # Edits that answer a linter or a compiler seldom change what the code does.
    if any(map(_may_have_complained, (*before, *record.after(attempt.step)))):
        return None
    mixed = len(attempt.step.checks) > 1 and _may_have_complained(attempt.step)
    if mixed or attempt.is_narrowed or may_swap_the_code(attempt.step, record):
        return None
    # A file that was changed twice may have been put back.
    edits = [(step, change) for step in changes for change in step.call.event.changes or ()]
    times = Counter(change.path for _, change in edits)
    if any(step.commands for step in changes):
        return None
    languages = {check.language for check in attempt.checks}
    ended = attempt.step.end_ns or record.moment
    for step, change in reversed(edits):
        path = change.path.removeprefix(f"{record.run.event.directory}/")
        was_read = _language(path) in languages and not (_ASIDE.search(path) or _TEST.search(path))
        applied = step.state == "succeeded" and step.call.event.time_ns > ended
        lasting = change.change == "modified" and times[change.path] == 1
        if was_read and applied and lasting and _alters(change, step):
            return step
    return None


def _may_have_complained(step: Step) -> bool:
    hidden = any(not command.failure_shows for command in step.checks)
    return bool(step.checks) and (step.state != "succeeded" or hidden)


def _language(path: str) -> str:
    return _LANGUAGE_OF.get(posixpath.splitext(path)[1], "")


def _swaps(command: Command) -> bool:
    return git_action(command)[0] in _SWAPS and not effects_of(command).read_only


def _alters(change: FileChange, step: Step) -> bool:
    """Whether it changes more than comments or layout."""
    added = "\n".join(change.added or ())
    if not added.strip():
        return True
    if not (new := _code(added)):
        return False
    given = step.call.event.arguments
    texts = given.values() if isinstance(given, dict) else (given,)
    # An edit's arguments hold the text that it replaces: apart, or as the `-` lines of a patch.
    replaced = [text for text in texts if isinstance(text, str) and text.strip() != added.strip()]
    replaced += ["\n".join(re.findall(r"^-(.*)", text, re.MULTILINE)) for text in replaced]
    return new not in map(_code, replaced)


def _code(text: str) -> list[str]:
    lines = (line for line in text.splitlines() if not line.lstrip().startswith(_COMMENT))
    return sorted(token for line in lines for token in _TOKEN.findall(line))
