"""Whether a simple command is the one that some words name."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from checkrein.collector.reading.programs import behaviour
from checkrein.collector.reading.shell import Command, git_action, parse
from checkrein.collector.reading.wrappers import SHELLS

TEST_RUNNERS = (
    *("pytest", "unittest", "tox", "nox", "jest", "vitest", "mocha", "rspec", "ctest"),
    *(f"{tool} test" for tool in ("npm", "npm run", "yarn", "pnpm", "cargo", "go", "make", "mvn")),
)
INSTALLERS = (
    *(f"{tool} install" for tool in ("pip", "uv pip", "npm", "apt", "apt-get", "brew", "conda")),
    *(f"{tool} add" for tool in ("uv", "poetry", "yarn", "pnpm", "cargo")),
    "npm i",
)
_LONG_FORMS = {"--force": "-f", "--recursive": "-r", "-R": "-r"}


def is_invocation(command: Command, leading: str) -> bool:
    """It begins with these words, behind any wrappers. Options may stand anywhere."""
    if leading in command.wrappers:
        return True
    wanted = _as_command(leading)
    if wanted is None or not set(wanted.wrappers) <= set(command.wrappers):
        return False
    words, given = words_of(wanted), words_of(command)
    if given[:1] != words[:1] and command.program in (*SHELLS, "python", "node"):
        given = words_of(Command(given[1:]))  # a script, named without its interpreter
    if words[:2] == ("git", "push") and len(words) == 3:  # a remote or a branch
        begins = given[:2] == words[:2] and any(w.split(":")[-1] == words[2] for w in given[2:])
    else:
        begins = given[: len(words)] == words
    return begins and options_of(wanted) <= options_of(command)


def only_pretends(command: Command) -> bool:
    return not {"--dry-run", "--help", "--version", "--collect-only"}.isdisjoint(command.arguments)


def words_of(command: Command) -> tuple[str, ...]:
    """The program and its operands."""
    rest: Sequence[str] = command.arguments
    if command.program == "git":
        action, after = git_action(command)
        rest = (action, *after)
    return (command.program, *(word.removeprefix("./") for word in rest if word[:1] != "-"))


def options_of(command: Command) -> set[str]:
    given = (_LONG_FORMS.get(word, word) for word in command.arguments if word[:1] == "-")
    return {
        option
        for word in given
        for option in ([word.partition("=")[0]] if word[:2] == "--" else word[1:])
    }


def handed_on(command: Command) -> list[Command]:
    """The commands that its inline code gives to a shell."""
    return [inner for script in behaviour(command).commands for inner in parse(script).commands]


@lru_cache(maxsize=512)
def _as_command(leading: str) -> Command | None:
    return next((command for command in parse(leading).commands if command.argv), None)
