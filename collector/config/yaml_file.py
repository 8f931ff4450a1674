"""Reads a user's YAML file into a model, and says on which line it is wrong."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from os.path import expanduser
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.files import read_at_most
from checkrein.semconv.model import Model

MAX_BYTES = 2**18
MAX_DEPTH = 40
_MAX_EXPANDED = 4 * MAX_BYTES  # characters, with every alias written out
_MOST_PROBLEMS = 20
_SHAPES = {
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
    "list_type": "should be a list",
    "string_type": "should be text: put it in quotes",
    "missing": "is missing",
}

Location: TypeAlias = Sequence[str | int]
Problem: TypeAlias = tuple[Location, str]
M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class YamlFile:
    path: Path
    document: Any

    @classmethod
    def read(cls, path: Path) -> YamlFile:
        return cls(path, _parse(path, read_at_most(path, MAX_BYTES)))

    def as_model(self, model: type[M]) -> M:
        try:
            return model.model_validate({} if self.document is None else self.document)
        except ValidationError as error:
            errors = error.errors()
            # A list is not too short merely because its items are wrong.
            within = {one["loc"][:-1] for one in errors}
            real = (
                one for one in errors if not (one["type"] == "too_short" and one["loc"] in within)
            )
            problems = [(one["loc"], _explain(model, one)) for one in real]
            raise self._error(problems) from None

    def refuse(self, problems: Iterable[Problem]) -> None:
        """Raises a `UserError` that lists the problems, if there are any."""
        if problems := list(problems):
            raise self._error(problems)

    def beside(self, name: str) -> Path:
        """A path that the file names."""
        return self.path.parent / expanduser(name)  # noqa: PTH111, as that raises on `~nobody`

    def line_of(self, location: Location) -> int:
        """The line of the deepest part of `location` that the file has."""
        line, node = 0, self.document
        for step in location:
            places = getattr(getattr(node, "lc", None), "data", None) or {}
            if step in places:
                line, node = places[step][0], node[step]
        return line + 1

    def _error(self, problems: Iterable[Problem]) -> UserError:
        found = sorted((self.line_of(where), what) for where, what in problems)
        lines = [f"{self.path}:{line}: {what}" for line, what in found[:_MOST_PROBLEMS]]
        if len(found) > _MOST_PROBLEMS:
            lines.append(f"and {len(found) - _MOST_PROBLEMS} more")
        return UserError("\n".join(lines))


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint at the right word, for the end of a message about a wrong one."""
    choices = list(choices)
    close = get_close_matches(word.lower(), choices, 1, 0.5)
    return f"did you mean `{close[0]}`?" if close else f"the choices are {', '.join(choices)}"


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_origin(annotation) is None and isinstance(annotation, type):
        declared = annotation.declaration if issubclass(annotation, Model) else annotation
        yield from [declared] if issubclass(declared, BaseModel) else []
    for argument in get_args(annotation):
        yield from models_in(argument)


def _parse(path: Path, data: bytes) -> Any:
    from ruamel.yaml import YAML, constructor, error  # slow, and most homes have no file

    class WithoutDates(constructor.RoundTripConstructor):
        """Reads `2026-01-31` as text, as JSON does."""

        yaml_constructors = constructor.RoundTripConstructor.yaml_constructors | {
            "tag:yaml.org,2002:timestamp": lambda _, node: node.value
        }

    reader = YAML()
    reader.Constructor = WithoutDates
    try:
        _vet(path, YAML().parse(data))
        return reader.load(data)
    except error.MarkedYAMLError as fault:
        cause = str(fault.problem).partition(" with value ")[0]  # a value may be a credential
        if fault.context and fault.context_mark:
            cause += f" ({fault.context} on line {fault.context_mark.line + 1})"
        if "\N{NO-BREAK SPACE}".encode() in data:
            cause += "; the file has no-break spaces, which YAML does not take for spaces"
        raise UserError(f"{path}:{fault.problem_mark.line + 1}: not valid YAML: {cause}") from None
    except error.YAMLError as fault:
        cause = str(fault).partition("\n")[0]
        raise UserError(f"{path} is not UTF-8 text: {cause}") from None
    except (ValueError, TypeError, AssertionError) as fault:
        raise UserError(f"{path}: not valid YAML: {fault}") from None


def _vet(path: Path, events: Iterable[Any]) -> None:
    """Refuse, before anything is built, what would be misread or would grow without bound."""
    from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent

    size = 0
    sizes: dict[str | None, int] = {}  # of what each anchor names
    opened: list[tuple[str | None, int]] = []
    for event in events:
        where = f"{path}:{event.start_mark.line + 1}"
        if getattr(event, "tag", None):
            raise UserError(f"{where}: YAML takes a leading `!` for a tag: put the value in quotes")
        if isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = _MAX_EXPANDED  # an alias within its own anchor never ends
            size += 1
        elif isinstance(event, CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        elif isinstance(event, ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, AliasEvent):
            if event.anchor not in sizes:
                raise UserError(f"{where}: YAML takes a leading `*` for an alias: put it in quotes")
            size += sizes[event.anchor]
        if size > _MAX_EXPANDED:
            raise UserError(f"{where}: aliases expand the file to over {_MAX_EXPANDED >> 20} MiB")
        if len(opened) > MAX_DEPTH:
            raise UserError(f"{where}: nested more than {MAX_DEPTH} deep")


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    location = problem["loc"]
    name = ".".join(map(str, location)) or "the file"
    if problem["type"] == "extra_forbidden":
        key, keys = str(location[-1]), _keys(model, location[:-1])
        if home := next((one for one in keys if key in _keys(keys[one], ())), None):
            return f"unknown key `{key}`; it belongs under `{home}`"
        return f"unknown key `{key}`; {nearest(key, keys)}"
    if problem["input"] is None:
        return f"{name} is empty"
    if problem["type"] == "literal_error":
        return f"{name} should be {problem['ctx']['expected']}, not {problem['input']!r:.40}"
    if shape := _SHAPES.get(problem["type"]):
        return f"{name} {shape}"
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}"


def _keys(annotation: Any, location: Location) -> dict[str, Any]:
    """The keys that the section at `location` takes, with their types."""
    keys = {
        field.alias or name: field.annotation
        for model in models_in(annotation)
        for name, field in model.model_fields.items()
    }
    for index, step in enumerate(location):
        if step in keys:
            return _keys(keys[str(step)], location[index + 1 :])
    return keys
