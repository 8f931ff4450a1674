"""What test runners, compilers and linters print about their own results."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from msgspec import Struct

from checkrein.collector.analysis.prefilter import Prefilter
from checkrein.collector.analysis.shell.checkers import Kind

_READ = 30_000  # characters from each end of an output
_LINE = 300
_SOME = r"[1-9]\d*"
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
# What mise and Turborepo put before each line of a task's output.
_TASK = re.compile(r"^(?:\[[a-z][\w:-]{0,40}\]|[@\w/-]{1,40}:[a-z][\w:-]{0,30}:) ")


def _lines(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_FAILED: dict[Kind, re.Pattern[str]] = {
    "tests": _lines(
        rf"^[=\s]*(?:\d+ \w+, )*{_SOME} (?:failed|errors?)(?:, \d+ \w+)*(?: in [\d.]+ ?s|[=\s]*$)"
        r"(?<!error)(?<!errors)",
        rf"^\s*(?:Tests?|Test Suites|Test Files):?\s.*\b{_SOME} failed",
        rf"^[=\s]*\d+ passed[;,] {_SOME} failed",
        rf"^\s*{_SOME} (?:failing|fail)\b|^[#ℹ] fail {_SOME}|^not ok \d",
        r"^FAILED (?:\(\w+=\d|\S+::)|^\s*--- FAIL: |^\s*FAIL(?:\t|\s+\S+[/.]|$)"
        r"|^test result: FAILED",
        rf"^\(fail\) |^\s*{_SOME} tests? failed\.?$",
        rf"\b\d+ (?:examples?|tests?|runs?|specs?),.* {_SOME} (?:failures?|errors?)\b",
        rf"Tests(?: run)?: \d+,.* (?:Failures|Errors): {_SOME}|^FAILURES!|^Failed! +- ",
        rf"\d+ tests completed, {_SOME} failed|tests passed, {_SOME} tests? failed",
        r"Interrupted: \d+ errors? during collection|Some tests failed"
        r"|Executed \d+ tests?, with [1-9]|\*\* TEST FAILED",
    ),
    "build": _lines(
        r"BUILD FAIL(?:ED|URE)|^\W*Build (?:FAILED|failed)|Failed to compile|COMPILATION ERROR",
        r"^error: could not compile|^error\[E\d+\]|error during build|\[build failed\]",
        rf"compiled with {_SOME} error|\berror (?:TS|CS)\d+|^ERROR: failed to (?:solve|build)",
        r"^\S+\.(?:c|cc|cpp|h|swift):\d+:\d+: (?:fatal )?error:|^\S+\.go:\d+:\d+: (?:undefined"
        r"|cannot|syntax)",
        r"^ninja: build stopped|^make(?:\[\d+\])?: \*\*\* \[(?:\S+ )?(?:all|build|\S+\.o)\] Error",
    ),
    "lint": _lines(
        rf"\d+ problems? \({_SOME} errors?|^Found {_SOME} errors?(?:\.$| \(\d+ fixed, [1-9])",
        rf"{_SOME} offenses? detected$|^\S+\.py:\d+:\d+: [EF]\d+ |^error: could not compile",
    ),
    "types": _lines(
        rf"^Found {_SOME} errors? in |\berror TS\d+|^{_SOME} errors?, \d+ warnings?, \d+ inform",
        r"^\S+\.pyi?:\d+: error: |^error\[E\d+\]|^Type error: ",
    ),
    "format": _lines(r"[Ww]ould (?:be )?reformat|Code style issues found"),
}
# Printed once everything has run.
_ENDED_WELL: dict[Kind, re.Pattern[str]] = {
    "tests": _lines(
        rf"^[=\s]*{_SOME} passed\b|^\s*Tests?:?\s.*\b{_SOME} passed|^\s*{_SOME} (?:passing|pass)\b",
        rf"^OK(?: \(.*\))?$|^[#ℹ] fail 0|\b{_SOME} (?:examples?|tests?|runs?|specs?),.* 0 failures",
        r"^Passed! +- |100% tests passed|\*\* TEST SUCCEEDED|(?i:^\W*all (?:\d+ )?tests passed)",
    ),
    "build": _lines(
        r"BUILD SUCCE|^\W*Build (?:succeeded|complete)|[Cc]ompiled successfully|\bbuilt in \d",
        r"^\s*Finished .*target\(s\)|^Successfully built ",
    ),
    "lint": _lines(r"^All checks passed!|no offenses detected|No ESLint warnings|^0 issues"),
    "types": _lines(r"^Success: no issues found|^0 errors, \d+ warnings?|Found 0 errors\."),
    "format": _lines(r"already formatted|would be left unchanged|use Prettier code style"),
}
# Printed for each package, with more perhaps to come.
_PART_PASSED = _lines(
    r"^ok\s+\S+\s+(?:[\d.]+s|\(cached\))|^PASS$|^test result: ok\. [1-9]",
    rf"Tests run: {_SOME}, Failures: 0, Errors: 0",
)
_NO_TESTS = _lines(
    r"no tests ran in |^Ran 0 tests|^No tests? (?:files )?found|^running 0 tests"
    r"|\[no tests? (?:files|to run)\]|^\s*0 passing"
)
_NOT_STARTED = re.compile(
    r"command not found|: not found$|^\S*python[\d.]*: No module named|Missing script"
    r"|No rule to make"
    r"|unrecognized arguments|file or directory not found|can't open file|cd:.*[Nn]o such file",
    re.MULTILINE,
)


@cache
def _telling() -> Prefilter:
    of_kinds = (one for kind in _FAILED for one in (_FAILED[kind], _ENDED_WELL[kind]))
    return Prefilter(_PART_PASSED, _NO_TESTS, _NOT_STARTED, *of_kinds)


class Summary(Struct, frozen=True):
    failed: frozenset[Kind]
    passed: frozenset[Kind]  # something of the kind passed, and nothing failed
    complete: frozenset[Kind]  # those of them that ran to their end
    found_no_tests: bool
    never_started: bool  # the checker is missing, or was called wrongly


@lru_cache(maxsize=512)
def summarise(output: str) -> Summary:
    if len(output) > 2 * _READ:
        output = f"{output[:_READ]}\n{output[-_READ:]}"
    lines = [_TASK.sub("", line[:_LINE]).rstrip() for line in _COLOUR.sub("", output).splitlines()]
    part_passed, no_tests, not_started, *of_kinds = _telling().last_lines(lines)
    failed: set[Kind] = set()
    complete: set[Kind] = set()
    for kind, bad, good in zip(_FAILED, of_kinds[::2], of_kinds[1::2], strict=True):
        # A later clean summary is a rerun's, unless it is the rest of the failing one.
        if bad and good <= bad + 3:
            failed.add(kind)
        elif good:
            complete.add(kind)
    passed = set(complete)
    if "tests" not in failed and part_passed:
        passed.add("tests")
    ran_tests = "tests" in passed | failed
    return Summary(
        frozenset(failed),
        frozenset(passed),
        frozenset(complete),
        found_no_tests=not ran_tests and bool(no_tests),
        never_started=not failed and bool(not_started),
    )
