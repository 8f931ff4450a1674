"""Which runs a report or a list is about. The command, the API and the pages all say it so."""

from __future__ import annotations

import re
import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from sqlalchemy import ColumnElement, func, or_

from checkrein.collector.base.errors import UserError
from checkrein.collector.store import tables
from checkrein.collector.store.marks import has, name_mark, resource_mark
from checkrein.collector.store.run_rows import LATEST_NS, label
from checkrein.semconv import attributes
from checkrein.semconv.results import Cause, Origin

NOT_SET = "(not set)"  # as a name, it selects the runs that have none
# Resource attributes whose value is in a column, and not always in the run's resource.
ATTRIBUTE_COLUMNS = {
    attributes.SERVICE_NAME: "harness",
    attributes.SERVICE_VERSION: "version",
    attributes.INVOCATION_ID: "invocation",
    attributes.TASK: "task",
    attributes.ORIGIN: "origin",
}
_AGO = re.compile(r"(\d{1,6}) ?([mhdw])")
_SECONDS = {"m": 60, "h": 3600, "d": 24 * 3600, "w": 7 * 24 * 3600}
_ATTRIBUTE = re.compile(r'[^"\\\x00-\x1f]{1,120}')
_runs = tables.runs.c

# An expression keeps the planner off the index of that column alone, which would have it fetch
# each wide row. One pass over a covering index is far quicker.
STARTED = _runs.started_ns + 0
STATUS = _runs.status + ""


def instant_ns(text: str) -> int:
    if ago := _AGO.fullmatch(text.strip()):
        return max(0, time.time_ns() - int(ago[1]) * _SECONDS[ago[2]] * 10**9)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(
            f"`{text}` is not a time such as 2026-12-01, 2026-12-01T09:30+01:00, 24h or 7d"
        ) from None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return min(max(0, round(seconds * 1e6) * 1000), LATEST_NS)


def attribute(name: str, resource: ColumnElement[Any] = _runs.resource) -> ColumnElement[Any]:
    if not _ATTRIBUTE.fullmatch(name):
        raise UserError(f"`{name}` cannot be the name of a resource attribute")
    value: ColumnElement[Any] = resource[name].as_string()
    return value


def named(column: ColumnElement[Any], wanted: list[str]) -> ColumnElement[bool]:
    found = column.in_(list(map(label, wanted)))
    return found | (func.coalesce(column, "") == "") if NOT_SET in wanted else found


def _holds(name: str, value: str) -> ColumnElement[bool]:
    if name in ATTRIBUTE_COLUMNS:
        return named(_runs[ATTRIBUTE_COLUMNS[name]], [value])
    marks = _runs.resource_marks
    found = has(marks, resource_mark(label(name), label(value)))
    if value != NOT_SET:
        return found
    return found | _holds(name, "") | ~has(marks, name_mark(label(name)))


def _time(text: str) -> str:
    instant_ns(text)
    return text


def _pair(text: str) -> str:
    name, equals, value = map(str.strip, text.partition("="))
    if not name or not equals:
        raise ValueError(f"`{text}` is not NAME=VALUE")
    return f"{name}={value}"


Time = Annotated[str, AfterValidator(_time)]
Pair = Annotated[str, AfterValidator(_pair)]


def any_of(description: str) -> Any:
    return Field([], max_length=100, description=description)


class Input(BaseModel):
    """What a user typed."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    @classmethod
    def read(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                cause = f"not one of {', '.join(cls.model_fields)}"
            elif first["type"] == "literal_error":
                allowed = first["ctx"]["expected"].replace("'", "")
                cause = f"`{first['input']}` is not {allowed}"
            raise UserError(": ".join([*map(str, first["loc"][:1]), cause])) from None


class Selection(Input):
    since: Time | None = Field(
        None, description="Begun at or after this ISO 8601 time (UTC by default), or `24h`, `7d`."
    )
    until: Time | None = Field(None, description="Begun before this time.")
    harness: list[str] = any_of("Any of these harnesses.")
    version: list[str] = any_of("Any of these versions of a harness.")
    model: list[str] = any_of("Any of these models.")
    task: list[str] = any_of("Any of these tasks.")
    origin: list[Origin] = any_of("Any of these origins. By default, all but `probe`.")
    failure: list[Literal["any", "none", Cause]] = any_of("Died of any of these causes.")
    where: list[Pair] = any_of(
        "Resource attributes, each as NAME=VALUE. Of several values for one name, any will do."
    )

    def conditions(self) -> list[ColumnElement[bool]]:
        found: list[ColumnElement[bool]] = [_runs.origin.in_(self.origin)] if self.origin else []
        if not self.origin and f"{attributes.ORIGIN}=probe" not in self.where:
            found.append(_runs.origin != "probe")
        if self.since:
            found.append(instant_ns(self.since) <= STARTED)
        if self.until:
            found.append(instant_ns(self.until) > STARTED)
        for name in ("harness", "version", "model", "task"):
            if wanted := getattr(self, name):
                found.append(named(_runs[name], wanted))
        if self.failure:
            broad = {"any": _runs.failure.is_not(None), "none": _runs.failure.is_(None)}
            found.append(or_(*(broad.get(one, _runs.failure == one) for one in self.failure)))
        holding: dict[str, list[ColumnElement[bool]]] = {}
        for pair in self.where:
            name, _, value = pair.partition("=")
            holding.setdefault(name, []).append(_holds(name, value))
        return found + [or_(*either) for either in holding.values()]
