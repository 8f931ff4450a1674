"""Which attribute carries which field of an event, read off the schema."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, get_args

import msgspec

from checkrein.semconv.events import Observed, Usage
from checkrein.semconv.model import Model


class Carrier(NamedTuple):
    attribute: str
    field: str
    group: str | None  # the event's field that holds `field`, if that is nested
    content: bool
    description: str
    annotation: Any


@cache
def carriers(model: type[Model]) -> dict[str, Carrier]:
    return {carrier.attribute: carrier for carrier in _carriers(model, None)}


def _carriers(model: type[Model], group: str | None) -> Iterator[Carrier]:
    for name, field in model.model_fields.items():
        extra = field.json_schema_extra
        if isinstance(extra, dict):
            attribute, content = str(extra["x-attribute"]), bool(extra["x-content"])
            yield Carrier(
                attribute, name, group, content, field.description or "", field.annotation
            )
        for nested in (Observed, Usage):
            if nested in get_args(field.annotation):
                yield from _carriers(nested, name)


def flatten(event: Model) -> dict[str, Any]:
    """The attributes that carry the event."""
    found = {}
    for attribute, carrier in carriers(type(event)).items():
        holder = getattr(event, carrier.group) if carrier.group else event
        if holder and (value := getattr(holder, carrier.field)) is not None:
            found[attribute] = value
    plain: dict[str, Any] = msgspec.to_builtins(found, builtin_types=[bytes], enc_hook=str)
    return plain


def gather(model: type[Model], attributes: dict[str, Any]) -> dict[str, Any]:
    """The fields of `model` that the attributes carry."""
    own, nested = _routes(model)
    fields: dict[str, Any] = {}
    for attribute, value in attributes.items():
        if attribute in own:
            fields[own[attribute]] = value
        elif attribute in nested:
            group, field = nested[attribute]
            fields.setdefault(group, {})[field] = value
    return fields


@cache
def _routes(model: type[Model]) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
    known = carriers(model).values()
    own = {one.attribute: one.field for one in known if not one.group}
    return own, {one.attribute: (one.group, one.field) for one in known if one.group}
