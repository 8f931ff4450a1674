"""Whether a simple command is the one that some words name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, islice

from msgspec.structs import replace

from checkrein.collector.analysis.shell.parser import Command, git_action, parse
from checkrein.collector.analysis.shell.programs import READERS, behaviour
from checkrein.collector.analysis.shell.subcommands import (
    MOST_READINGS,
    in_order,
    other_orders,
    values_of,
)
from checkrein.collector.analysis.shell.wrappers import SHELLS, program_name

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
# They take their arguments for text, files or patterns, and never for a command.
_RUN_NOTHING = (READERS - {"env", "command"}) | {
    *("gh", "glab", "sed", "sort", "tee", "touch", "rm", "rmdir", "cp", "mv", "ln", "chmod"),
    *("chown", "curl", "wget", "tar", "unzip", "patch", "apply_patch", "yq", "tldr", "help"),
}
_INTERPRETERS = SHELLS | {"python", "node"}
_GIT_RUNS = ("submodule", "bisect", "rebase", "filter-branch")
_WORD = re.compile(r"[^\s'\"`;&|(),\[\]\\]+")
_MOST_WORDS = 64  # of a command that is only suspected


def is_invocation(command: Command, leading: str) -> bool:
    """Whether it begins with these words, behind any wrappers. Options may stand anywhere."""
    for wrapper in command.wrappers:
        if f"{wrapper} ".startswith(f"{leading} "):
            return True
    wanted = _as_command(leading)
    if wanted is None or not set(wanted.wrappers) <= set(command.wrappers):
        return False
    if command.program != wanted.program and command.program in _INTERPRETERS:
        script = tuple(dropwhile(lambda word: word[:1] == "-", command.arguments))
        command = replace(command, argv=script)  # which is named without its interpreter
    if command.program != wanted.program:
        return False
    words, given = _operands(wanted), _operands(command)
    if words[:2] == ("git", "push") and len(words) == 3:  # a remote or a branch
        begins = given[:2] == words[:2] and any(w.split(":")[-1] == words[2] for w in given[2:])
    else:
        begins = given[: len(words)] == words
    has_values = values_of(wanted) <= values_of(command)
    return begins and has_values and options_of(wanted) <= options_of(command)


def may_be_invocation(command: Command, leading: str) -> bool:
    """Whether it is that command, or a variable, an option or a wrapper could make it so."""
    wanted = _as_command(leading)
    if wanted is None:
        return False
    inner = hidden_in(command, {wanted.program, *wanted.wrappers[:1]})
    return any(
        is_invocation(_filled_in(one, wanted), leading)
        for found in (command, *inner)
        if found.wrappers or _may_run(found.program, wanted.program)
        for one in (found, *other_orders(found))
    )


def _may_run(program: str, wanted: str) -> bool:
    """A word that begins with a dash may be an option, with the program after it."""
    return program == wanted or program in _INTERPRETERS or program.startswith(("$", "`", "-"))


def hidden_in(command: Command, programs: Collection[str]) -> Iterator[Command]:
    """What it would run, if it is a wrapper that we do not know, or its text is code."""
    text = " ".join((*command.argv, command.stdin or ""))
    if not any(name in text for name in programs) or _runs_nothing(command):
        return
    words = _WORD.findall(text)
    first = 1 if words[:1] == [*command.argv[:1]] else 0
    starts = (i for i in range(first, len(words)) if program_name(words[i]) in programs)
    for start in islice(starts, MOST_READINGS):
        yield from parse(" ".join(words[start : start + _MOST_WORDS])).commands[:1]


def unread_in(script: str) -> Command | None:
    """A script that was not parsed whole, as text that some program might run."""
    return None if parse(script).understood else Command(("?",), stdin=script)


def is_unreadable(command: Command) -> bool:
    """Whether what it runs comes from a variable or a pipe."""
    if command.program in SHELLS:
        return all(word.startswith("-") and word[:2] != "--" for word in command.arguments)
    return _is_variable(command.program) and all(map(_is_variable, command.arguments))


def _runs_nothing(command: Command) -> bool:
    if command.program == "git":
        return git_action(command)[0] not in _GIT_RUNS
    if command.program == "find":
        return not any(word.startswith(("-exec", "-ok")) for word in command.arguments)
    return command.program in _RUN_NOTHING or any(is_invocation(command, i) for i in INSTALLERS)


def _filled_in(command: Command, wanted: Command) -> Command:
    """The command with the wanted words in place of its variables."""
    if is_unreadable(command):
        return wanted
    words, given = _operands(wanted), _operands(command)
    for place, (word, found) in enumerate(zip(words, given, strict=False)):
        if _is_variable(found):
            # An operand may expand to all the rest. A program's name is one word.
            rest = (*words[place:], *wanted.arguments) if place else given[1:]
            options = (one for one in command.arguments if one[:1] == "-")
            return replace(command, argv=(*words[: place or 1], *rest, *options))
        if word != found:
            break
    return command


def _is_variable(word: str) -> bool:
    return word.startswith(("$", "`"))


def _operands(command: Command) -> tuple[str, ...]:
    return words_of(replace(command, argv=in_order(command)[0]))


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
