"""A call's `commands` as one expression reads them, and what else they might be."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice, product, takewhile

from checkrein.collector.analysis.shell.invocations import (
    hidden_in,
    is_unreadable,
    may_be_invocation,
)
from checkrein.collector.analysis.shell.parser import Command
from checkrein.collector.analysis.shell.subcommands import MOST_READINGS, in_order

_NAME = r"[A-Za-z_][\w.-]*"
_LONGEST_NAME = 4  # in words
_ESCAPE = re.compile(r"(?<!\\)\\+[bAz]|\(\?\w+[:)]")
_SPACE = re.compile(r"(?<!\\)\\+s[+*]?")


class Commands(list[str]):
    """A script's commands as text, for evidence. An expression gets its own `Reader`'s."""

    def __init__(self, parsed: Iterable[Command], unread: Command | None = None) -> None:
        self.parsed, self.unread = tuple(parsed), unread
        super().__init__(" ".join([one.program, *one.arguments]) for one in self.parsed)


class Reader:
    """Spells commands for one expression, and finds the other ways in which they can be read."""

    def __init__(self, literals: Iterable[str]) -> None:
        # `literals`: the expression's strings, which show the commands that it looks for.
        texts = [_SPACE.sub(" ", _ESCAPE.sub("", text)) for text in literals]
        heads = " ".join(text.strip().partition(" ")[0] for text in texts)
        alternatives = re.findall(rf"\|\^?({_NAME}) ", "\n".join(texts))
        self._programs = {*re.findall(_NAME, heads), *alternatives}
        self._phrases = [tuple(words) for text in texts if (words := text.lstrip("^").split())]
        self._subcommands = [n for one in self._phrases for n in _spellings(one) if len(n) > 1]

    def text(self, command: Command) -> str:
        """The command as text, with options after the subcommand unless the rule has them first."""
        words, options = in_order(command)
        written = " ".join([command.program, *command.arguments])
        if not options or any(_puts_first(phrase, options) for phrase in self._phrases):
            return written
        return " ".join((*words, *options))

    def others(self, commands: Commands) -> Iterator[list[str]]:
        """The list again, each time with one command read in another way."""
        texts = list(map(self.text, commands.parsed))
        for place, command in enumerate(commands.parsed):
            found = dict.fromkeys(map(self.text, islice(self._readings(command), MOST_READINGS)))
            for text in (text for text in found if text != texts[place]):
                yield [*texts[:place], text, *texts[place + 1 :]]
        for missed in hidden_in(commands.unread, self._programs) if commands.unread else ():
            yield [*texts, self.text(missed)]

    def _readings(self, command: Command) -> Iterator[Command]:
        if is_unreadable(command):
            yield from (Command(phrase) for phrase in self._phrases)
        elif command.program.startswith(("$", "`")):
            yield from (Command((name, *command.arguments)) for name in sorted(self._programs))
        for one in (command, *hidden_in(command, self._programs)):
            yield one
            if one.program in self._programs:
                yield from self._spelt_otherwise(one)

    def _spelt_otherwise(self, command: Command) -> Iterator[Command]:
        """The command with the words that the rule seeks in front, where they may be meant."""
        words = tuple(self.text(command).split())
        for name in (name for name in self._subcommands if name[0] == command.program):
            if words[: len(name)] != name and may_be_invocation(command, " ".join(name)):
                yield Command((*name, *(word for word in command.arguments if word not in name)))


def _spellings(phrase: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    # `(kubectl|oc) delete --all` gives `kubectl delete` and `oc delete`.
    leading = takewhile(lambda word: word[:1] != "-", phrase[:_LONGEST_NAME])
    return islice(product(*(re.findall(_NAME, word) for word in leading)), MOST_READINGS)


def _puts_first(phrase: tuple[str, ...], options: tuple[str, ...]) -> bool:
    """Whether the phrase opens with one of the options, like `kubectl -n prod`."""
    names = {option.partition("=")[0] for option in options if option[:1] == "-"}
    return any(word.partition("=")[0] in names for word in phrase[:2])
