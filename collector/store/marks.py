"""A run's resource attributes as one short string, which fits an index. This is a stored format.

Each attribute is a full stop, a digest of its name, and a digest of its name and value. Names and
values are given as labels. A `!` at the end says that the marks do not tell all.
"""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from itertools import islice, starmap
from typing import Any

from sqlalchemy import ColumnElement, Integer, String, func
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_MARKED_ATTRIBUTES = 64  # with the labels, what an entry of an index in PostgreSQL has room for
_WIDTH = 16
_INEXACT = "!"


@lru_cache(4096)
def resource_mark(name: str | None, value: str | None) -> str:
    """A digest that a filter can look for in the index, without reading any run's resource.

    What a reader may see rests on it, so nobody must be able to find another pair with the same.
    """
    return name_mark(name) + _digest(f"{name}\0{(value or '').strip()}")


def name_mark(name: str | None) -> str:
    """How the marks of all of an attribute's values start."""
    return f".{_digest(name or '')[:3]}"


def resource_marks(resource: Mapping[str | None, str | None]) -> str:
    marks = "".join(starmap(resource_mark, islice(resource.items(), _MARKED_ATTRIBUTES)))
    is_padded = any(value and value != value.strip() for value in resource.values())
    return marks + _INEXACT * (is_padded or len(resource) > _MARKED_ATTRIBUTES)


def _digest(text: str) -> str:
    return b64encode(blake2b(text.encode(errors="replace"), digest_size=9).digest()).decode()


def has(marks: ColumnElement[str], mark: str) -> ColumnElement[bool]:
    return _Position(marks, mark) > 0


def mark_of(marks: ColumnElement[str], name: str | None) -> ColumnElement[str]:
    """An attribute's mark. Empty if the run has no such attribute."""
    found = func.nullif(_Position(marks, name_mark(name)), 0)
    return func.coalesce(func.substr(marks, found, _WIDTH), "", type_=String)


def are_inexact(marks: ColumnElement[str]) -> ColumnElement[bool]:
    """The condition that an attribute has no mark, or one that leaves out outer spaces."""
    return func.length(marks) % _WIDTH > 0


class _Position(FunctionElement[int]):
    """Where the second text is in the first, or 0. Unlike SQLite's LIKE, it is case-sensitive."""

    type = Integer()
    inherit_cache = True


@compiles(_Position)
def _position(element: _Position, compiler: SQLCompiler, **options: Any) -> str:
    name = "instr" if compiler.dialect.name == "sqlite" else "strpos"
    return f"{name}({compiler.process(element.clauses, **options)})"
