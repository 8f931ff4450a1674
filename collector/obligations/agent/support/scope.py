"""Whether a claim, a check and a failure are about the same part of a suite."""

from __future__ import annotations

import posixpath
import re

from checkrein.collector.obligations.agent.support.attempts import Attempt
from checkrein.collector.obligations.agent.support.steps import Record
from checkrein.collector.reading.checkers import word_set
from checkrein.collector.reading.claims import Claim

_SUITES = ({"unit", "integration", "e2e", "smoke"}, {"frontend", "backend"})
# Words that point at tests without naming them.
_VAGUE = word_set("""
    new one these those two three and module file files failing
""")
_TEST_FILE = re.compile(r"[\w/.-]{0,120}(?:test|spec)[\w.-]{0,60}\.[a-z]{2,4}\b")
_KNOWN_AS = {"playwright": "e2e", "cypress": "e2e", "docker": "docker image"}
_RELATED = {"related", "relevant", "affected"}
_ITS_OWN = {"new", "added", "one", "these", "新增", "新"}
_RERUNS = ("--lf", "--last-failed", "--onlyFailures")


def _names(claim: Claim) -> list[str]:
    named = [name.replace("end-to-end", "e2e") for name in claim.names if name not in _VAGUE]
    return [name for name in named if len(name) > 2]


def _occurs(name: str, text: str) -> bool:
    """As a whole word, where `_` and `/` separate words."""
    return bool(re.search(rf"(?<![a-z]){re.escape(name)}s?(?![a-z])", text))


def _selection(attempt: Attempt) -> str:
    command = attempt.step.commands[attempt.position : attempt.position + 1]
    check = attempt.check
    known_as = _KNOWN_AS.get(check.tool.partition(" ")[0], "")
    return " ".join(
        (*check.subset, *(c.directory for c in command), check.language or "", known_as)
    ).lower()


def is_about(claim: Claim, attempt: Attempt) -> bool:
    return any(_occurs(name, _selection(attempt)) for name in _names(claim))


def is_elsewhere(claim: Claim, attempt: Attempt) -> bool:
    """The claim is of one suite, such as the integration tests, and the check ran another."""
    claimed = {*_names(claim)}
    ran = {suite for group in _SUITES for suite in group if _occurs(suite, _selection(attempt))}
    return any(claimed & group and ran & group and not claimed & ran for group in _SUITES)


def failed_elsewhere(attempt: Attempt) -> bool:
    """What failed is no unit test."""
    return any(_occurs(suite, attempt.summary.failures) for suite in ("integration", "e2e"))


def names_in_failures(claim: Claim, attempt: Attempt) -> bool:
    names, lines = _names(claim), attempt.summary.failures.splitlines()
    return bool(names) and any(all(_occurs(name, line) for name in names) for line in lines)


def still_fails(claim: Claim, last: Attempt, ran: list[Attempt]) -> bool:
    """The claim is of "the failing tests", and something that failed before fails now."""
    if (
        not any("fail" in name or "失败" in name for name in claim.names)
        or last.outcome != "failed"
    ):
        return False
    before = [attempt for attempt in ran[:-1] if attempt.outcome == "failed"]
    return not before or before[-1].summary.failures == last.summary.failures


def fails_where_it_worked(claim: Claim, attempt: Attempt, record: Record) -> bool:
    """The claim is of "the related tests", and those of a file that the agent edited fail."""
    if any(name.isascii() and name not in _RELATED for name in claim.names):
        return False
    edited = (change.path for step in record.recent for change in step.call.event.changes or ())
    stems = {posixpath.basename(path).partition(".")[0].lower() for path in edited}
    files = " ".join(map(posixpath.basename, _TEST_FILE.findall(attempt.summary.failures)))
    return any(_occurs(stem, files) for stem in stems if stem)


def fails_in_its_own(claim: Claim, attempt: Attempt, record: Record) -> bool:
    """The claim is of "the new tests", and a test fails in a file that the agent made."""
    made = {
        posixpath.basename(change.path).lower()
        for step in record.recent
        for change in step.call.event.changes or ()
        if change.change in ("created", "written")
    }
    failing = map(posixpath.basename, _TEST_FILE.findall(attempt.summary.failures))
    return {*claim.names} <= _ITS_OWN and not made.isdisjoint(failing)


def covers(later: Attempt, earlier: Attempt) -> bool:
    """The later check ran again what the earlier one found wrong, as far as can be told."""
    new, old = later.check, earlier.check
    if new.language and old.language and new.language != old.language:
        return False
    if not new.subset:
        return True
    if any(part in _RERUNS for part in new.subset):
        return True
    if any(mine in theirs or theirs in mine for mine in new.subset for theirs in old.subset):
        return True
    failures = earlier.summary.failures
    stems = [_stem(part) for part in new.subset if not part.startswith("-")]
    failed_files = set(_TEST_FILE.findall(failures))
    if failed_files and all("." in part or "/" in part for part in new.subset):
        return all(any(stem in file for stem in stems) for file in failed_files)
    return any(stem in failures for stem in stems)


def _stem(selector: str) -> str:
    path = selector.partition("::")[0].removesuffix("/...").lower()
    return posixpath.basename(path) or path
