"""What a running Claude Code says that it is doing."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path


def is_busy(pid: int, transcripts: Sequence[str]) -> bool:
    """Whether its status file says so. Esc before a reply leaves no row and runs no hook."""
    try:
        config_folder = Path(transcripts[0]).parents[2]
        said = json.loads((config_folder / "sessions" / f"{pid}.json").read_bytes())
        return bool(said["status"] == "busy")
    except (OSError, ValueError, LookupError, TypeError):
        return False
