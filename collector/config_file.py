"""Reads the configuration file, and says where it is wrong."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from fnmatch import filter as matching
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from checkrein.collector.config import Config
from checkrein.collector.errors import UserError
from checkrein.shims.home import Home

MAX_BYTES = 2**20
Location = Sequence[str | int]


def load_config(home: Home, path: Path | None = None) -> Config:
    """From `path`, else $CHECKREIN_CONFIG, else the home's config.yaml if there is one.

    Never from the working folder, which the agent under test can write to.
    """
    named = path or os.environ.get("CHECKREIN_CONFIG")
    path = Path(named) if named else home.root / "config.yaml"
    if not (named or path.is_file()):
        return Config()
    document = read_yaml(path)
    try:
        config = Config.model_validate({} if document is None else document)
        problems = list(_unknown_obligations(config))
    except ValidationError as error:
        problems = [(problem["loc"], _explain(problem)) for problem in error.errors()]
    if problems:
        lines = (f"{path}:{line_of(document, where)}: {what}" for where, what in problems)
        raise UserError("\n".join(lines))
    return config


def read_yaml(path: Path) -> Any:
    from ruamel.yaml import YAML  # slow to import, and most homes have no file
    from ruamel.yaml.error import YAMLError

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_BYTES:,} bytes")
        return YAML().load(data)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply") from None
    except (YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        where = f"{path}:{mark.line + 1}" if mark else path
        raise UserError(f"{where}: not valid YAML: {problem}") from None


def line_of(document: Any, location: Location) -> int:
    """The line of the deepest part of `location` that the file has."""
    line, node = 0, document
    for step in location:
        places = getattr(getattr(node, "lc", None), "data", None) or {}
        if step not in places:
            break
        line, node = places[step][0], node[step]
    return line + 1


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a wrong word."""
    choices = list(choices)
    close = get_close_matches(word, choices, 1, 0.5)
    return f"did you mean `{close[0]}`?" if close else f"the choices are {', '.join(choices)}"


def _explain(problem: ErrorDetails) -> str:
    location = problem["loc"]
    name = ".".join(map(str, location)) or "the file"
    if problem["type"] == "extra_forbidden":
        return f"unknown key `{location[-1]}`; {nearest(str(location[-1]), _keys(location[:-1]))}"
    if problem["type"] in ("model_type", "dict_type"):
        return f"{name} should be a mapping of keys to values"
    if problem["type"] in ("tuple_type", "list_type"):
        return f"{name} should be a list"
    return f"{name}: {problem['msg'].removeprefix('Value error, ')}"


def _keys(location: Location) -> list[str]:
    """The keys that the section at `location` takes."""
    model: type[BaseModel] = Config
    for step in location:
        if field := model.model_fields.get(str(step)):
            model = next(_models_in(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_origin(annotation) is None and isinstance(annotation, type):
        yield from [annotation] if issubclass(annotation, BaseModel) else []
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _unknown_obligations(config: Config) -> Iterator[tuple[Location, str]]:
    from checkrein.collector import catalogue

    known = [obligation.id for obligation in catalogue.known(config)]
    for name in config.obligations:
        if name not in known:
            yield ("obligations", name), f"unknown obligation `{name}`; {nearest(name, known)}"
    for index, suppression in enumerate(config.suppressions):
        if not matching(known, name := suppression.obligation):
            where = ("suppressions", index, "obligation")
            yield where, f"unknown obligation `{name}`; {nearest(name, known)}"
