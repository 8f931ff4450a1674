"""What Checkrein adds to Typer: groups of options, and help that shows nothing of Python."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

from typer import BadParameter
from typer.core import TyperArgument, TyperCommand


def with_option_groups(function: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take several options as one dataclass, which has a field for each."""
    groups: dict[str, Any] = {}
    parameters: list[Parameter] = []
    for one in signature(function, eval_str=True).parameters.values():
        if isinstance(one.annotation, type) and is_dataclass(one.annotation):
            groups[one.name] = one.annotation
            parameters += signature(one.annotation, eval_str=True).parameters.values()
        else:
            parameters.append(one)

    @wraps(function)
    def command(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        function(**given)

    by_keyword = [one.replace(kind=Parameter.KEYWORD_ONLY) for one in parameters]
    command.__signature__ = Signature(by_keyword)  # type: ignore[attr-defined]
    command.__annotations__ = {}  # so that Typer goes by the signature alone
    return command


class Command(TyperCommand):
    """Shows an argument as its `metavar` alone, and a bad value without pydantic's prefix."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except BadParameter as error:
            error.message = error.message.removeprefix("Value error, ")
            raise

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(one.metavar or "" for one in self.params if _is_argument(one))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, options = [], []
        for one in self.get_params(ctx):
            if record := one.get_help_record(ctx):
                if _is_argument(one):
                    arguments.append((one.metavar, record[1]))
                else:
                    options.append(record)
        for title, rows in (("Arguments", arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _is_argument(parameter: object) -> bool:
    return isinstance(parameter, TyperArgument)
