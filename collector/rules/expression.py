"""One CEL expression: checked when it is loaded, and never raising on an event."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import cel  # slow, so only a configuration that has rules imports this module

from checkrein.collector.config.yaml_file import models_in, nearest
from checkrein.collector.rules.commands import Commands, Reader
from checkrein.collector.rules.views import fields_of
from checkrein.semconv.events import KINDS

_TYPES = ("int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type")
_FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches", "type"),
    *("int", "uint", "double", "string", "bytes", "timestamp", "duration"),
)
# The library shows no syntax tree, so names are read off the text, which has already parsed.
_STRING = r"""[rR](?:"[^"]*"|'[^']*')|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_NOT_CODE = re.compile(rf"{_STRING}|//.*")
_PATTERN = re.compile(rf"\.matches\(\s*({_STRING})\s*\)")
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s*(\w+)")
_READ = re.compile(r"(?<![\w.])(event|other)\b(?:\s*\.\s*(\w+)\b(?:\.(\w+)\b(?!\s*\())?)?")
# Asks after a field of the record, not of the arguments or the result, which come whole.
_ASKS_IF_RECORDED = re.compile(
    r"has\(\s*(?:event|other)(?:\.observed|\.usage)?\.\w+\s*\)"
    r"|\bin\s+(?:event|other)(?:\.observed|\.usage)?(?![\w.])"
)
_MOST_READINGS = 256


@dataclass(frozen=True)
class Doubt:
    """Why an expression has no value. The reason never holds an event's content."""

    reason: str


class Expression:
    def __init__(self, name: str, source: str, kinds: Mapping[str, str]) -> None:
        # `kinds` gives the kind of event in each variable. A fault is a `ValueError`.
        self._name, self._source = name, source
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            cause = str(error).partition("<input>:")[2].partition("\n")[0]
            raise ValueError(f"not valid CEL, at {cause.partition(' expecting {')[0]}") from None
        code = _NOT_CODE.sub('""', source)
        self._check_names(code, kinds)
        self._check_patterns()
        literals = (text.lstrip("rR")[1:-1] for text in re.findall(_STRING, source))
        self._reader = Reader(literals)
        self.asks_if_recorded = bool(_ASKS_IF_RECORDED.search(code))
        self.reads: dict[str, set[str]] = {"event": set(), "other": set()}
        for variable, field, inner in _READ.findall(code):
            if variable in kinds:
                _check_field(kinds[variable], field, inner)
                self.reads[variable].update([field] if field else fields_of(kinds[variable]))

    def value(self, **variables: Any) -> Any:
        """Evaluates it. There is a value only if every way to read the commands gives the same."""
        scripts = {
            name: found
            for name, view in variables.items()
            if isinstance(found := view.get("commands"), Commands)
            and "commands" in self.reads[name]
        }
        for name, commands in scripts.items():
            texts = list(map(self._reader.text, commands.parsed))
            variables[name] = variables[name] | {"commands": texts}
        value = self._run(variables)
        for name, commands in scripts.items() if isinstance(value, bool) else ():
            for texts in islice(self._reader.others(commands), _MOST_READINGS):
                if self._run(variables | {name: variables[name] | {"commands": texts}}) != value:
                    return Doubt(
                        f"The rule's `{self._name}` turns on a command whose words leave a doubt: "
                        "an unknown wrapper or option, or a variable."
                    )
        return value

    def _run(self, variables: dict[str, Any]) -> Any:
        try:
            return self._program.execute(cel.Context(variables))
        except KeyError as error:
            key = str(error.args[0])
            field = f"`{key}`" if key in self._source else "a field"
            return Doubt(f"The rule's `{self._name}` reads {field}, which is not on record.")
        except Exception as error:  # noqa: BLE001, since each fault of CEL's has its own class
            return Doubt(f"The rule's `{self._name}` failed on an event ({type(error).__name__}).")

    def holds(self, **variables: Any) -> bool | Doubt:
        value = self.value(**variables)
        if isinstance(value, bool | Doubt):
            return value
        return Doubt(f"The rule's `{self._name}` gave neither true nor false.")

    def _check_names(self, code: str, kinds: Mapping[str, str]) -> None:
        for name in self._program.variables():
            if name not in (*kinds, *_TYPES, *_BOUND.findall(code)):
                seen = " and ".join(f"`{variable}`" for variable in kinds)
                raise ValueError(f"unknown name `{name}`; this expression sees {seen}")
        for name in self._program.functions():
            if name[0].isalpha() and name not in _FUNCTIONS:
                raise ValueError(f"unknown function `{name}`; {nearest(name, _FUNCTIONS)}")

    def _check_patterns(self) -> None:
        for pattern in _PATTERN.findall(self._source):
            try:
                cel.evaluate(f'"".matches({pattern})')
            except RuntimeError:
                raise ValueError(f"{pattern} is not a valid RE2 regular expression") from None


def _check_field(kind: str, field: str, inner: str) -> None:
    if field and field not in fields_of(kind):
        raise ValueError(f"a {kind} has no field `{field}`; {_suggest(kind, field)}")
    if inner and (inside := _fields_inside(kind, field)) and inner not in inside:
        raise ValueError(f"`{field}` has no field `{inner}`; {nearest(inner, inside)}")


def _suggest(kind: str, field: str) -> str:
    fields = fields_of(kind)
    holder = next((one for one in fields if field in _fields_inside(kind, one)), None)
    return f"did you mean `{holder}.{field}`?" if holder else nearest(field, fields)


def _fields_inside(kind: str, field: str) -> list[str]:
    if field == "told":
        return ["text", "is_error"]
    declared = KINDS[kind].model_fields.get(field)
    return [n for model in models_in(declared and declared.annotation) for n in model.model_fields]
