"""What the reader of claims needs to know of a language, and the words that languages share."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from checkrein.collector.analysis.prefilter import Prefilter
from checkrein.collector.analysis.shell.checkers import Kind, word_set

# `checks` is all of the kinds at once.
Topic: TypeAlias = Kind | Literal["checks", "job", "changed", "created", "removed"]

TOOLS: dict[Topic, str] = {
    "tests": r"pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest|nextest|tox"
    r"|(?:go|cargo|npm|yarn"
    r"|pnpm|make|mvn) test"
    r"|(?<![\w/.-])[\w/.-]*(?:test_\w+|_test|\.test|\.spec|_spec)(?:\.\w+)?(?:::\w+)*"
    r"|(?-i:Test[A-Z]\w+|\w+Tests?)",
    "lint": r"lint(?:ers?|ing|s)?|ruff|eslint|flake8|pylint|clippy|rubocop|golangci-lint"
    r"|shellcheck|go vet|(?:swift|style|kt|hado|yaml|ox)lint|staticcheck|phpcs|detekt|credo"
    r"|biome|checkstyle",
    "types": r"type[- ]?check(?:s|ing|er)?|mypy|pyright|(?:vue-)?tsc|cargo check|phpstan|psalm",
    "format": r"prettier|gofmt|rustfmt",
    "checks": r"CI|pre-commit",
}
# Before "tests" or "build", these name the whole and not a part.
TOOLCHAINS = word_set("""
    npm yarn pnpm bun cargo go make cmake gradle maven dotnet .net jest vitest pytest rspec mocha
    karma jasmine rake bazel android
    foundry sbt mix deno node angular laravel spring elixir scala dart
    junit phpunit xunit typescript python rust java kotlin swift ruby php django rails flutter react
    next.js vite webpack xcode release debug
""")
_EXTENSIONS = (
    "py|pyi|ipynb|js|jsx|mjs|cjs|ts|tsx|vue|svelte|go|rs|java|kt|scala|c|h|cc|cpp|hpp|cs|rb|php"
    "|swift"
    "|dart|ex|exs|lua|sh|sql|proto|tf|html|css|scss|md|rst|txt|json|jsonl|yaml|yml|toml|ini|cfg"
    r"|conf|xml|csv|lock|log|bak|tmp|db|sqlite|env|gradle|zip|svg|png|jpg|pdf|pem|mod|properties"
)
# Libraries and expressions that only look like files.
_NO_FILE = (
    r"(?-i:(?:Node|Next|Nuxt|Nest|Vue|React|Express|Ember|Three|Chart|Moment|Day|D3|Alpine)\.js)"
    r"|(?:console|logger|math|process|res|response|self|this|os|meta)\.\w+"
)
PATH = (
    rf"(?<![A-Za-z0-9_./*-])(?!(?:{_NO_FILE})(?![A-Za-z0-9_.]))"
    r"(?>"  # a path can fit several of these, which a list of paths would otherwise all try
    rf"(?:[A-Za-z0-9_./-]*[A-Za-z0-9_]\.(?:{_EXTENSIONS})|(?:[A-Za-z0-9_.-]+/)+"
    r"|/?(?:[A-Za-z0-9_-]+/)+[A-Za-z0-9_-]+\.[a-z]{2,5}"
    r"|(?:[A-Za-z0-9_.-]+/)+[A-Za-z0-9_-]+(?= ?(?:directory|folder|目录|文件夹))"
    r"|(?-i:Dockerfile|Makefile|README|CHANGELOG)|\.env(?:\.[a-z]+)?"
    r"|\.[a-z]+(?:ignore|rc|config|attributes)|[a-z/]*\.gitkeep)"
    r"(?![A-Za-z0-9_(/*-]|\.[A-Za-z0-9_]))"
)


def pattern(*alternatives: str) -> re.Pattern[str]:
    # With ASCII rules a Chinese character ends a word, so `\b` finds English terms among them.
    return re.compile("|".join(alternatives), re.IGNORECASE | re.ASCII)


def one_of(nouns: Mapping[Topic, str]) -> str:
    """A pattern for any of the nouns, whose match has its topic as `lastgroup`."""
    return "|".join(f"(?P<{topic}>{noun})" for topic, noun in nouns.items())


@dataclass(frozen=True, slots=True)
class Claim:
    topic: Topic
    text: str = field(compare=False)  # the line that makes it
    # Of a check, the words that narrow it. Of a job, the words that its command may hold, as
    # patterns. Of a file, its path.
    names: tuple[str, ...] = ()
    tool: str = ""  # what the check was called, which may be a program's name
    every: bool = False  # "all tests"
    count: int | None = None  # "42 tests"
    loose: bool = False  # it may be meant in another sense: "the types are fine", "all green"


@dataclass(frozen=True, kw_only=True)
class Guards:
    """What keeps a statement from being a claim."""

    question: re.Pattern[str]
    heading: re.Pattern[str]  # of a list of plans, criteria or earlier results
    frame: re.Pattern[str]  # a condition, an order or hearsay, which governs the rest of its part
    doubt: re.Pattern[str]  # before the outcome, in its clause
    reservation: re.Pattern[str]  # after it, in its clause or opening the next
    all_clear: re.Pattern[str]  # speaks of failures, and admits none: "no failures"
    admission: re.Pattern[str]  # something still fails, or was not run
    setback: re.Pattern[str]  # something failed, which is an admission unless it is `behaviour`
    behaviour: re.Pattern[str]  # a failure of the program, or why the bug came about


@dataclass(frozen=True, kw_only=True)
class Grammar:
    guards: Guards
    prepare: Callable[[str], str]  # joins a list with `&`, so that it stays in one clause
    part_break: re.Pattern[str]  # what follows stands on its own: `;`, `but`
    clause_break: re.Pattern[str]

    # A claim about a check or a job is a subject and an outcome.
    subjects: re.Pattern[str]  # a group for each topic
    # The groups are `passed`, `well` (which may also praise code: "clean") and `ended`.
    outcomes: re.Pattern[str]
    leading: re.Pattern[str]  # an outcome that ends where its subject begins: "passes all the"
    problems: re.Pattern[str]  # in "no lint, type errors", an outcome only once it is prepared
    links: re.Pattern[str]  # words that add nothing between the two: "are now all"
    # What else may stand between them. `scope` narrows the subject; `stray` is not understood.
    gap: re.Pattern[str]
    pronoun: re.Pattern[str]  # stands for a subject that was named before
    ran: re.Pattern[str]  # says that something was run, so that "no issues" is its result
    authored: re.Pattern[str]  # says that it was written or read, so that "clean" is no result
    # The words before a subject that narrow it. None: it is part of some other statement.
    modifiers: Callable[[str], list[str] | None]
    every: re.Pattern[str]

    job_names: Mapping[str, str]  # a job's noun -> how a command would spell it

    changes: tuple[tuple[Topic, re.Pattern[str]], ...]  # `paths` are the files
    change_verbs: re.Pattern[str]  # each of `changes` has one

    @cached_property
    def prefilter(self) -> Prefilter:
        """A quick test for the words of which every claim has one."""
        words = self.leading, self.outcomes, self.problems, self.change_verbs
        return Prefilter(*words, at_words=True)
