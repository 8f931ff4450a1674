"""What kind of check a command is, going by its name and arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from checkrein.collector.analysis.shell import checkers
from checkrein.collector.analysis.shell.checkers import Kind
from checkrein.collector.analysis.shell.parser import Command, parse
from checkrein.collector.analysis.shell.programs import READERS, operands
from checkrein.collector.analysis.shell.wrappers import program_name, unwrap


class Check(Struct, frozen=True):
    kinds: frozenset[Kind]  # empty for `make ci` and the like, which may hold any of them
    tool: str
    language: str | None = None
    subset: tuple[str, ...] = ()  # the files, names or filters that narrow it
    direct: bool = False  # the checker itself, not a script that might swallow its status

    @property
    def implies(self) -> frozenset[Kind]:
        """The other kinds that it cannot pass without, or that people take it to stand for."""
        if self.kinds & {"build", "types"} or (
            self.language in checkers.COMPILED and "format" not in self.kinds
        ):
            return frozenset({"build", "types"})
        if "tests" in self.kinds and self.language == "python":
            return frozenset({"build"})
        return frozenset({"format"} if "lint" in self.kinds else ())


_CODE = re.compile(r"`([^`]{1,300})`")
_WORD = re.compile(r"e2e|flake8|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words_of(name: str) -> list[str]:
    """The words of a name: `runUnitTests` and `run_unit-tests` are the same three."""
    return list(map(str.lower, _WORD.findall(name)))


def check_of(command: Command) -> Check | None:
    return _check(_outside_container(command.argv)) if command.argv else None


def check_named(
    name: str, language: str | None = None, subset: tuple[str, ...] = ()
) -> Check | None:
    """The check that a script, a target or a tool is by its name alone, such as `run_tests`."""
    words = words_of(name)
    if checkers.CHORES.intersection(words):
        return None
    kinds = [checkers.KIND_OF_WORD[word] for word in words if word in checkers.KIND_OF_WORD]
    if not kinds:
        is_umbrella = checkers.UMBRELLAS.intersection(words) and checkers.PLAIN_WORDS.issuperset(
            words
        )
        return Check(frozenset(), name, language) if is_umbrella else None
    # `build_index.py` builds no program, and `file_type` checks no types.
    others = [w for w in words if w not in checkers.KIND_OF_WORD and w not in checkers.PLAIN_WORDS]
    if others and kinds[0] not in ("tests", "lint") and language is None:
        return None
    narrowed = (name,) if others or "e2e" in words else ()
    return Check(
        frozenset(kinds if "and" in words else kinds[:1]), name, language, narrowed + subset
    )


def checks_quoted_in(text: str) -> list[Check]:
    """The checks among the commands in backticks."""
    commands = (c for code in _CODE.findall(text) if " " in code for c in parse(code).commands)
    return [check for command in commands if (check := check_of(command))]


def is_chore(command: Command) -> bool:
    """Whether it is known to run no check. Git's hooks are left to the caller."""
    if not command.argv or command.program in READERS:
        return True
    runs_others = not {"-exec", "-execdir", "--exec"}.isdisjoint(command.arguments)
    only_looks = not checkers.LOOKS_ONLY.isdisjoint(command.arguments)
    return only_looks or (command.program in checkers.NEVER_CHECKS and not runs_others)


def _check(argv: tuple[str, ...]) -> Check | None:
    program, rest = program_name(argv[0]), argv[1:]
    never_checks = program in READERS or program in checkers.NEVER_CHECKS
    if never_checks or not checkers.LOOKS_ONLY.isdisjoint(rest):
        return None
    if program == "cargo" and rest[:1] and rest[0].startswith("+"):
        rest = rest[1:]
    for name, others in ((" ".join((program, *rest[:1])), rest[1:]), (program, rest)):
        if name in checkers.BY_NAME:
            kind, language = checkers.BY_NAME[name]
            subset = () if kind == "build" else _subset(others, language)
            return Check(frozenset({kind}), name, language, subset, direct=True)
    if program in checkers.TASK_RUNNERS:
        return _targets(program, rest)
    if program == "pre-commit" or (program, *rest[:2]) in (
        ("gh", "pr", "checks"),
        ("gh", "run", "watch"),
    ):
        return Check(frozenset(), program)
    if program in checkers.INTERPRETERS:
        script = next((i for i, word in enumerate(rest) if not word.startswith("-")), None)
        if script is None or {"-c", "-e", "-p"} & {*rest[:script]}:
            return None
        is_nested = program_name(rest[script]) in checkers.INTERPRETERS
        return None if is_nested else _check(rest[script:])
    # `tests/run.sh` is `run_tests.sh`.
    in_tests = re.search(r"\btests?/run[\w-]*\.\w+$", argv[0])
    return check_named(f"{program} tests" if in_tests else program, None, _subset(rest, None))


def _targets(runner: str, words: Sequence[str]) -> Check | None:
    language = checkers.TASK_RUNNERS[runner]
    if runner == "yarn" and "workspace" in words[:1]:
        words = ("--workspace", *words[1:])
    given = operands(
        words, "-C -f -j --prefix --cwd --dir --filter -F -w --workspace -pl -x -scheme"
    )
    given = [word for word in given if word not in ("run", "run-script") and "=" not in word]
    where = tuple(
        b for a, b in pairwise(words) if a in ("--filter", "-F", "-w", "--workspace", "-pl")
    )
    if runner in ("tox", "nox") and all(word.startswith("py") for word in given):
        return Check(frozenset({"tests"}), runner, language)
    if not given:
        builds = runner in ("make", "gmake", "ninja", "xcodebuild")
        return Check(frozenset({"build"}), runner, language) if builds else None
    if language == "javascript" and runner != "turbo":  # which takes several targets
        if given[0] in checkers.MANAGING and "run" not in words:
            return None
        if given[0] in checkers.BY_NAME:
            return _check(tuple(words[words.index(given[0]) :]))
        after = words[words.index(given[0]) + 1 :]
        return check_named(
            "test" if given[0] == "t" else given[0], language, where + _subset(after, language)
        )
    kinds: set[Kind] = set()
    checks = [check for target in given if (check := check_named(target, language))]
    kinds.update(*(check.kinds for check in checks))
    if language == "jvm" and {"package", "install", "verify", "build", "check"} & {*given}:
        skipped = "-x" in words or any("skip" in word.lower() for word in words)
        kinds.update(("build",) if skipped else ("build", "tests"))
    if given == ["all"]:
        kinds.add("build")
    if not checks and not kinds:
        return None
    filters = [w for w in words if w.startswith((*checkers.NARROWING, "TEST", "ARGS="))]
    if "--tests" in words:
        filters += words[words.index("--tests") + 1 :][:1]
    narrowed = [part for check in checks for part in check.subset]
    return Check(frozenset(kinds), runner, language, (*where, *(filters or narrowed)))


def _subset(words: Sequence[str], language: str | None) -> tuple[str, ...]:
    # `-p` names a package to Cargo, and a plugin or a project file to the others.
    valued = checkers.VALUED.replace(" -p ", " ") if language == "rust" else checkers.VALUED
    given = operands([word for word in words if word != "--"], valued)
    paths = (word.removeprefix("./").rstrip("/") for word in given)
    named = [path for path in paths if path and not (path in checkers.EVERYTHING or path.isdigit())]
    return (*named, *(word for word in words if word.startswith(checkers.NARROWING)))


def _outside_container(argv: tuple[str, ...]) -> tuple[str, ...]:
    """The command that a container runs: `docker compose exec app pytest` is `pytest`."""
    if program_name(argv[0]) in ("docker", "docker-compose", "podman", "kubectl"):
        start = next((i for i, word in enumerate(argv[:6]) if word in ("exec", "run")), len(argv))
        for index in range(start + 2, min(len(argv), start + 20)):
            inner = unwrap(argv[index:]).argv
            if (found := _check(inner)) and (found.direct or inner[0] in checkers.TASK_RUNNERS):
                return inner
    return argv
