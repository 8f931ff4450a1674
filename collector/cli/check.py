"""`check`, which judges files and stores nothing."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from checkrein.collector.cli.common import (
    ConfigOption,
    JsonOption,
    as_json,
    configuration,
    print_summaries,
    warn,
)


def check(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="What to check.")],
    json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Check OTLP/JSON files (one document, or one a line) and harnesses' transcripts."""
    from checkrein.collector.files import check_files

    reports = check_files(files, configuration(config), warn)
    if json:
        print(as_json(reports))
    elif reports:
        print_summaries(reports)
    if not reports:
        warn("no agent run was found. A run is an `invoke_agent` span, or a prompt in a transcript")
