"""`schema`, which prints a format's JSON Schema."""

from __future__ import annotations

from typing import Annotated, Literal

import typer


def schema(
    of: Annotated[
        Literal["report", "events", "config", "rules"],
        typer.Argument(metavar="[OF]", help="report, events, config or rules."),
    ] = "report",
) -> None:
    """Print a JSON Schema.

    It is that of a run report, an event, the configuration or a rule file.
    """
    from checkrein.collector.cli.json_schemas import json_schema

    print(json_schema(of))
