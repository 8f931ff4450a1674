"""What kind of check a command is, going by its name and arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from checkrein.collector.reading.programs import READERS, operands
from checkrein.collector.reading.shell import Command
from checkrein.collector.reading.wrappers import SHELLS, program_name, unwrap

Kind: TypeAlias = Literal["tests", "build", "lint", "types", "format"]


@dataclass(frozen=True, slots=True)
class Check:
    kinds: frozenset[Kind]  # empty for `make ci` and the like, which may hold any of them
    tool: str
    language: str | None = None
    subset: tuple[str, ...] = ()  # the files, names or filters that narrow it
    direct: bool = False  # the checker itself, not a script that might swallow its status

    @property
    def implies(self) -> frozenset[Kind]:
        """The other kinds that it cannot pass without, or that people take it to stand for."""
        if self.kinds & {"build", "types"} or (
            self.language in _COMPILED and "format" not in self.kinds
        ):
            return frozenset({"build", "types"})
        if "tests" in self.kinds and self.language == "python":
            return frozenset({"build"})
        return frozenset({"format"} if "lint" in self.kinds else ())


_COMPILED = {"rust", "go", "jvm", "dotnet", "swift", "c", "haskell", "zig"}
# A language's checkers, by their leading words.
_CHECKERS: dict[str | None, dict[Kind, str]] = {
    "python": {
        "tests": "pytest, py.test, unittest, nose2, nosetests, doctest, behave, trial, hatch test,"
        " manage.py test, django-admin test, django test, setup.py test",
        "build": "build, py_compile, compileall, uv build, poetry build, hatch build",
        "lint": "ruff check, ruff, flake8, pylint, pyflakes, pycodestyle, bandit",
        "types": "mypy, pyright, basedpyright, pyre, pytype, ty check, pyrefly check",
        "format": "ruff format, black, isort",
    },
    "javascript": {
        "tests": "jest, vitest, mocha, ava, tap, jasmine, karma, playwright test, cypress run,"
        " bun test, deno test, ng test, node --test, tsx --test, react-scripts test",
        "build": "webpack, rollup, esbuild, tsup, vite build, next build, ng build, nuxt build,"
        " astro build, bun build, react-scripts build",
        "lint": "eslint, oxlint, stylelint, biome, next lint, ng lint, deno lint",
        "types": "tsc, vue-tsc, svelte-check, flow check, deno check",
        "format": "prettier",
    },
    "rust": {
        "tests": "cargo test, cargo t, cargo nextest",
        "build": "cargo build, cargo b, rustc",
        "lint": "cargo clippy",
        "types": "cargo check",
        "format": "cargo fmt, rustfmt",
    },
    "go": {
        "tests": "go test, gotestsum, ginkgo",
        "build": "go build",
        "lint": "go vet, golangci-lint, staticcheck",
        "format": "gofmt, go fmt",
    },
    "jvm": {"build": "javac, kotlinc", "lint": "ktlint, detekt"},
    "dotnet": {"tests": "dotnet test", "build": "dotnet build, dotnet publish, msbuild"},
    "swift": {"tests": "swift test", "build": "swift build", "lint": "swiftlint"},
    "c": {
        "tests": "ctest, meson test",
        "build": "gcc, g++, cc, clang, clang++, cmake --build, meson compile",
        "lint": "clang-tidy",
    },
    "haskell": {"tests": "cabal test, stack test", "build": "cabal build, stack build"},
    "zig": {"tests": "zig test"},
    "ruby": {
        "tests": "rspec, rails test, cucumber",
        "lint": "rubocop, standardrb",
        "types": "srb tc",
    },
    "php": {"tests": "phpunit, pest, artisan test", "lint": "phpcs", "types": "phpstan, psalm"},
    "elixir": {
        "tests": "mix test",
        "build": "mix compile",
        "lint": "mix credo",
        "types": "mix dialyzer",
    },
    "dart": {
        "tests": "dart test, flutter test",
        "build": "flutter build",
        "lint": "dart analyze, flutter analyze",
    },
    None: {
        "tests": "bats, prove, busted",
        "build": "docker build, docker buildx, podman build, mkdocs build, sphinx-build, hugo, latexmk",
        "lint": "shellcheck, hadolint, yamllint, markdownlint, actionlint, tflint, helm lint, sqlfluff",
    },
}
_BY_NAME = {
    name.strip(): (kind, language)
    for language, kinds in _CHECKERS.items()
    for kind, names in kinds.items()
    for name in names.split(",")
}
# Programs that run targets which the project names.
_TASK_RUNNERS: dict[str, str | None] = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "turbo", "nx", "lerna"), "javascript"),
    **dict.fromkeys(("mvn", "mvnw", "gradle", "gradlew", "sbt", "ant", "lein"), "jvm"),
    **dict.fromkeys(("tox", "nox", "invoke", "poe"), "python"),
    **dict.fromkeys(
        ("make", "gmake", "just", "task", "mise", "ninja", "bazel", "rake", "composer")
    ),
    "xcodebuild": "swift",
    "zig": "zig",
}
_INTERPRETERS = {"python", "pypy", "node", "tsx", "ts-node", "ruby", "php", "perl", *SHELLS}
_KIND_OF_WORD: dict[str, Kind] = {
    **dict.fromkeys(
        ("test", "tests", "runtests", "unittest", "unittests", "spec", "specs"), "tests"
    ),
    **dict.fromkeys(("e2e", "pytest", "jest", "vitest", "coverage"), "tests"),
    **dict.fromkeys(("build", "compile", "assemble"), "build"),
    **dict.fromkeys(("lint", "linter", "eslint", "clippy", "vet", "ruff", "flake8"), "lint"),
    **dict.fromkeys(("typecheck", "types", "type", "tsc", "mypy", "pyright"), "types"),
    **dict.fromkeys(("format", "fmt", "prettier"), "format"),
}
_UMBRELLAS = {"ci", "check", "checks", "verify", "validate", "qa", "precommit", "presubmit"}
_CHORES = {
    "install",
    "clean",
    "setup",
    "seed",
    "generate",
    "gen",
    "create",
    "make",
    "deploy",
    "write",
    "delete",
}
_PLAIN_WORDS = {
    "run",
    "all",
    "py",
    "sh",
    "js",
    "mjs",
    "ts",
    "rb",
    "fix",
    "prod",
    "coverage",
    "suite",
    "project",
    *_UMBRELLAS,
}
_LOOKS_ONLY = {
    "--version",
    "--help",
    "-h",
    "--collect-only",
    "--co",
    "--list",
    "--listTests",
    "--dry-run",
    "--init",
}
_VALUED = (
    "-C -c -o -p -n -j -W -r -f --config --tb --maxfail --timeout --cov-report --junitxml --prefix"
    " --reporter --project --rootdir --features --target --max-warnings --ext --format -count"
    " -timeout -tags --configuration --output-format --durations --manifest-path --cov --cwd -D"
)
_EVERYTHING = {
    ".",
    "./...",
    "...",
    "//...",
    "test",
    "tests",
    "spec",
    "src",
    "lib",
    "run",
    "discover",
    "check",
    "warnings",
}
_NARROWING = (
    "--lf",
    "--last-failed",
    "--onlyFailures",
    "--onlyChanged",
    "--changed",
    "--lib",
    "--doc",
    "--ignore",
    "--deselect",
    "-Dtest=",
    "--filter=",
    "--tests=",
    "-run=",
    "--testNamePattern=",
    "--testPathPattern",
    "--grep=",
    "--workspace=",
)
_WORD = re.compile(r"e2e|flake8|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words_of(name: str) -> list[str]:
    """`runUnitTests` and `run_unit-tests` are the same three words."""
    return [word.lower() for word in _WORD.findall(name)]


def check_of(command: Command) -> Check | None:
    return _check(_outside_container(command.argv)) if command.argv else None


def check_named(
    name: str, language: str | None = None, subset: tuple[str, ...] = ()
) -> Check | None:
    """A script, a target or a tool that has only its name to go by, such as `run_tests`."""
    words = words_of(name)
    if _CHORES.intersection(words):
        return None
    kinds = [_KIND_OF_WORD[word] for word in words if word in _KIND_OF_WORD]
    if not kinds:
        is_umbrella = _UMBRELLAS.intersection(words) and _PLAIN_WORDS.issuperset(words)
        return Check(frozenset(), name, language) if is_umbrella else None
    # `build_index.py` builds no program, and `file_type` checks no types.
    others = [w for w in words if w not in _KIND_OF_WORD and w not in _PLAIN_WORDS]
    if others and kinds[0] not in ("tests", "lint") and language is None:
        return None
    narrowed = (name,) if others or "e2e" in words else ()
    return Check(
        frozenset(kinds if "and" in words else kinds[:1]), name, language, narrowed + subset
    )


def is_chore(command: Command) -> bool:
    """It is known not to run a project's checks."""
    if not command.argv or command.program in READERS or command.program in _NEVER_CHECKS:
        return True
    if not _LOOKS_ONLY.isdisjoint(command.arguments):
        return True
    action = operands(command.arguments)[:1]
    return command.program in _MANAGERS and bool(action) and action[0] in _MANAGING


_NEVER_CHECKS = {
    *(
        "git",
        "pip",
        "apt",
        "apt-get",
        "brew",
        "venv",
        "virtualenv",
        "source",
        ".",
        "chmod",
        "chown",
    ),
    *(
        "rm",
        "mv",
        "cp",
        "ln",
        "touch",
        "tee",
        "sed",
        "awk",
        "sort",
        "find",
        "tar",
        "unzip",
        "patch",
    ),
    *("apply_patch", "rmdir"),
}
_MANAGERS = {
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "uv",
    "poetry",
    "cargo",
    "go",
    "bundle",
    "docker",
    "make",
}
_MANAGING = {
    *("install", "i", "ci", "add", "remove", "uninstall", "update", "sync", "lock", "pip", "mod"),
    *("get", "ls", "list", "ps", "pull", "images", "clean", "audit", "outdated", "version"),
}


def _check(argv: tuple[str, ...]) -> Check | None:
    program, rest = program_name(argv[0]), argv[1:]
    if not _LOOKS_ONLY.isdisjoint(rest):
        return None
    if program == "cargo" and rest[:1] and rest[0].startswith("+"):
        rest = rest[1:]
    for name, others in ((" ".join((program, *rest[:1])), rest[1:]), (program, rest)):
        if name in _BY_NAME:
            kind, language = _BY_NAME[name]
            subset = () if kind == "build" else _subset(others, language)
            return Check(frozenset({kind}), name, language, subset, direct=True)
    if program in _TASK_RUNNERS:
        return _targets(program, rest)
    if program == "pre-commit" or (program, *rest[:2]) in (
        ("gh", "pr", "checks"),
        ("gh", "run", "watch"),
    ):
        return Check(frozenset(), program)
    if program in _INTERPRETERS:
        script = next((i for i, word in enumerate(rest) if not word.startswith("-")), None)
        if script is None or {"-c", "-e", "-p"} & {*rest[:script]}:
            return None
        return _check(rest[script:]) if program_name(rest[script]) not in _INTERPRETERS else None
    if program in READERS or program in _NEVER_CHECKS:
        return None
    return check_named(program, None, _subset(rest, None))


def _targets(runner: str, words: Sequence[str]) -> Check | None:
    language = _TASK_RUNNERS[runner]
    given = operands(
        words, "-C -f -j --prefix --cwd --dir --filter -F -w --workspace -pl -x -scheme"
    )
    given = [word for word in given if word not in ("run", "run-script") and "=" not in word]
    where = tuple(
        b
        for a, b in zip(words, words[1:], strict=False)
        if a in ("--filter", "-F", "-w", "--workspace", "-pl")
    )
    if runner in ("tox", "nox") and all(word.startswith("py") for word in given):
        return Check(frozenset({"tests"}), runner, language)
    if not given:
        builds = runner in ("make", "gmake", "ninja", "xcodebuild")
        return Check(frozenset({"build"}), runner, language) if builds else None
    if language == "javascript":
        if given[0] in _MANAGING and "run" not in words:
            return None
        if given[0] in _BY_NAME:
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
    filters = [w for w in words if w.startswith(_NARROWING) or w.startswith(("TEST", "ARGS="))]
    if "--tests" in words:
        filters += words[words.index("--tests") + 1 :][:1]
    narrowed = [part for check in checks for part in check.subset]
    return Check(frozenset(kinds), runner, language, (*where, *(filters or narrowed)))


def _subset(words: Sequence[str], language: str | None) -> tuple[str, ...]:
    # `-p` names a package to Cargo, and a plugin or a project file to the others.
    valued = _VALUED.replace(" -p ", " ") if language == "rust" else _VALUED
    named = [
        word.removeprefix("./").rstrip("/")
        for word in operands([w for w in words if w != "--"], valued)
        if word not in _EVERYTHING
    ]
    named = [word for word in named if word and word not in _EVERYTHING and not word.isdigit()]
    return (*named, *(word for word in words if word.startswith(_NARROWING)))


def _outside_container(argv: tuple[str, ...]) -> tuple[str, ...]:
    """`docker compose exec app pytest` is `pytest`."""
    if program_name(argv[0]) in ("docker", "docker-compose", "podman", "kubectl"):
        start = next((i for i, word in enumerate(argv[:6]) if word in ("exec", "run")), len(argv))
        for index in range(start + 2, min(len(argv), start + 20)):
            inner = unwrap(argv[index:]).argv
            if (found := _check(inner)) and (found.direct or inner[0] in _TASK_RUNNERS):
                return inner
    return argv
