"""The options that choose runs. Each has the name of its field in `Selection` or `Search`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import typer

Names = list[str] | None


def _only(what: str, metavar: str = "NAME") -> Any:
    return typer.Option(metavar=metavar, help=f"Only runs {what}.")


@dataclass
class Filters:
    """The filters of `report` and `export`."""

    since: Annotated[str | None, _only("begun since then: 2026-12-01, 24h, 7d", "TIME")] = None
    until: Annotated[str | None, _only("begun before then", "TIME")] = None
    harness: Annotated[Names, _only("of this harness. Each filter may be repeated")] = None
    version: Annotated[Names, _only("of this version of a harness", "VERSION")] = None
    model: Annotated[Names, _only("of this model")] = None
    task: Annotated[Names, _only("of this task")] = None
    origin: Annotated[Names, _only("that are live, imported or probe. Default: not probe")] = None
    failure: Annotated[
        Names, _only("that died of this, such as quota, or of `any` cause", "CAUSE")
    ] = None
    where: Annotated[Names, _only("with this resource attribute", "NAME=VALUE")] = None

    @property
    def given(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value}


@dataclass
class SearchFilters(Filters):
    """The filters of `runs` and `delete`."""

    session: Annotated[str | None, _only("of this session, as `show` names it", "ID")] = None
    min_severity: Annotated[
        str | None, _only("with a finding at least this grave: low, medium or high", "LEVEL")
    ] = None
    last_check_failed: Annotated[
        bool, typer.Option("--last-check-failed", help="Only runs whose last check failed.")
    ] = False
    avoidable: Annotated[
        bool, typer.Option("--avoidable", help="Only runs with a cost that was avoidable.")
    ] = False
