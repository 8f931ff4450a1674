"""Adds to a JSON or JSON5 text and removes from it, leaving the rest as the user wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<skipped>\s+|//[^\r\n]*|/\*.*?\*/)
    | "(?:[^"\\\r\n]|\\\r\n|\\.)*+" | '(?:[^'\\\r\n]|\\\r\n|\\.)*+'
    | [{}\[\]:,] | [\w$+.-]+""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"{": "}", "[": "]"}
_MAX_DEPTH = 100


class MalformedError(ValueError):
    def __init__(self, text: str, position: int, problem: str) -> None:
        line = text.count("\n", 0, position) + 1
        super().__init__(f"line {line}: {problem}")


@dataclass
class Node:
    """A value. `start` and `end` take in its key and its comma too."""

    token: str  # its opening bracket, or all of it
    start: int
    end: int
    inside: int  # just after `token`
    key: str | None = None
    children: list[Node] = field(default_factory=list)

    def member(self, key: str) -> Node | None:
        return next((child for child in reversed(self.children) if child.key == key), None)

    def element(self, string: str) -> Node | None:
        return next((child for child in self.children if _unquoted(child.token) == string), None)


def parse(text: str) -> Node:
    reader = _Reader(text)
    root = reader.value(depth=0)
    if reader.token:
        raise reader.expected("the end of the file")
    return root


def prepend(text: str, container: Node, item: str) -> str:
    """Put `item` first in an object or an array, on a line of its own if the others are."""
    rest = text[container.inside :]
    indent = re.match(r"\r?\n[ \t]*", rest)
    comma = "," if container.children else ""
    return f"{text[: container.inside]}{indent[0] if indent else ''}{item}{comma}{rest}"


def remove(text: str, container: Node, child: Node) -> str:
    """Removes a child. Plain JSON stays plain JSON: no comma is left trailing."""
    before, after = text[: child.start], text[child.end :]
    if text[child.end - 1] != "," and len(container.children) > 1:
        comma = container.children[-2].end - 1
        before = before[:comma] + before[comma + 1 :]
    shorter = before.rstrip(" \t")
    if shorter.endswith("\n") and after.startswith(("\n", "\r\n")):
        before = shorter[:-1].removesuffix("\r")
    return before + after


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, _tokens(text)
        self.token, self._start, self._end = "", 0, 0
        self._advance()

    def expected(self, what: str) -> MalformedError:
        return MalformedError(self._text, self._start, f"expected {what}")

    def value(self, depth: int) -> Node:
        if depth > _MAX_DEPTH:
            raise self.expected(f"at most {_MAX_DEPTH} levels")
        if self.token in ("", "}", "]", ":", ","):
            raise self.expected("a value")
        node = Node(self.token, self._start, self._end, self._end)
        self._advance()
        if closer := _CLOSERS.get(node.token):
            while self.token != closer:
                child = self._member(depth + 1) if closer == "}" else self.value(depth + 1)
                node.children.append(child)
                if self.token == ",":
                    child.end = self._advance()
                elif self.token != closer:
                    raise self.expected(f"a comma or {closer}")
            node.end = self._advance()
        return node

    def _member(self, depth: int) -> Node:
        key = self.value(depth)
        if self.token != ":" or key.token in _CLOSERS:
            raise self.expected("a key and a colon")
        self._advance()
        node = self.value(depth)
        node.key, node.start = _unquoted(key.token), key.start
        return node

    def _advance(self) -> int:
        """Move on, and give the end of the token that is left behind."""
        end, size = self._end, len(self._text)
        self.token, self._start, self._end = next(self._tokens, ("", size, size))
        return end


def _tokens(text: str) -> Iterator[tuple[str, int, int]]:
    position = 0
    while position < len(text):
        if not (found := _TOKEN.match(text, position)):
            raise MalformedError(text, position, f"cannot read on from {text[position]!r}")
        if not found["skipped"]:
            yield found[0], position, found.end()
        position = found.end()


def _unquoted(token: str) -> str:
    return token[1:-1] if token[0] in "\"'" else token
