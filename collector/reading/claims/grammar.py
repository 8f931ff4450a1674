"""What the reader of claims needs to know of a language, and the words that languages share."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from checkrein.collector.reading.checkers import Kind

# `checks` is all of the kinds at once.
Topic: TypeAlias = Kind | Literal["checks", "job", "changed", "created", "removed"]

TOOLS: dict[Topic, str] = {
    "tests": r"pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|tox|(?:go|cargo|npm|yarn"
    r"|pnpm|make|mvn) test"
    r"|(?<![\w/.-])[\w/.-]*(?:test_\w+|_test|\.test|\.spec|_spec)(?:\.\w+)?(?:::\w+)*"
    r"|(?-i:Test[A-Z]\w+|\w+Tests?)",
    "lint": r"lint(?:ers?|ing|s)?|ruff|eslint|flake8|pylint|clippy|rubocop|golangci-lint"
    r"|shellcheck|go vet",
    "types": r"type[- ]?check(?:s|ing|er)?|mypy|pyright|tsc|cargo check",
    "format": r"prettier|gofmt|rustfmt",
    "checks": r"CI|pre-commit",
}
_EXTENSIONS = (
    "py|pyi|ipynb|js|jsx|mjs|cjs|ts|tsx|vue|svelte|go|rs|java|kt|scala|c|h|cc|cpp|hpp|cs|rb|php"
    "|swift"
    "|dart|ex|exs|lua|sh|sql|proto|tf|html|css|scss|md|rst|txt|json|jsonl|yaml|yml|toml|ini|cfg"
    "|conf"
    "|xml|csv|lock|log|bak|tmp|db|sqlite|env|gradle|zip"
)
# Libraries and expressions that only look like files.
_NO_FILE = r"(?-i:[A-Z]\w+\.js)|(?:console|logger|math|process|res|response|self|this|os|meta)\.\w+"
PATH = (
    rf"(?<![A-Za-z0-9_./*-])(?!(?:{_NO_FILE})(?![A-Za-z0-9_.]))"
    rf"(?:[A-Za-z0-9_./-]*[A-Za-z0-9_]\.(?:{_EXTENSIONS})|(?:[A-Za-z0-9_.-]+/)+"
    r"|(?-i:Dockerfile|Makefile|README|CHANGELOG)|\.gitignore|\.env(?:\.[a-z]+)?)"
    r"(?![A-Za-z0-9_(/*-]|\.[A-Za-z0-9_])"
)


def pattern(*alternatives: str) -> re.Pattern[str]:
    # With ASCII rules a Chinese character ends a word, so `\b` finds English terms among them.
    return re.compile("|".join(alternatives), re.IGNORECASE | re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Grammar:
    nouns: Mapping[Topic, re.Pattern[str]]  # what each kind of check is called
    cue: re.Pattern[str]  # every statement holds one, so other sentences need no closer reading
    prepare: Callable[[str], str]  # joins a list of checks with `&`, so that it stays in one clause
    part_break: re.Pattern[str]  # what follows stands on its own: `;`, `but`
    clause_break: re.Pattern[str]

    # What keeps a statement from being a claim.
    question: re.Pattern[str]
    heading: re.Pattern[str]  # of a list of plans, criteria or earlier results
    frame: re.Pattern[str]  # a condition, an order or hearsay, which governs the rest of its part
    doubt: re.Pattern[str]  # before the statement, in its clause
    reservation: re.Pattern[str]  # after it, in its clause or opening the next
    all_clear: re.Pattern[str]  # speaks of failures, and admits none: "no failures"
    admission: re.Pattern[str]  # something still fails, or was not run
    setback: re.Pattern[str]  # something failed, which is an admission if it follows the claim
    behaviour: re.Pattern[str]  # a failure that is the program's to handle: "if the upload fails"
    ran: re.Pattern[str]  # says that something was run, so that "no issues" is its result

    # Statements. `subject` is the check or job; `after` narrows it; `paths` are files.
    passes: tuple[re.Pattern[str], ...]
    all_pass: re.Pattern[str]  # the same, of checks that were named before or not at all
    finishes: tuple[re.Pattern[str], ...]
    changes: tuple[tuple[Topic, re.Pattern[str]], ...]
    file_list: re.Pattern[str]  # a heading over the files that were changed
    mentions: re.Pattern[str]  # a change to something that is in a file

    # The words before a subject that narrow it. None: it is the object of a verb.
    modifiers: Callable[[str], list[str] | None]
    every: re.Pattern[str]
    whole: re.Pattern[str]
    job_names: Mapping[str, str]  # a job's noun or verb -> how a command would spell it
