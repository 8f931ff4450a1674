"""Opens a harness's SQLite database without leaving a trace."""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path


def read_only(path: Path) -> closing[sqlite3.Connection]:
    """Opens it untouched: `mode=ro` alone would write the two files beside a WAL database."""
    in_use = path.with_name(f"{path.name}-wal").exists()
    manner = "mode=ro&readonly_shm=1" if in_use else "mode=ro&immutable=1"
    database = sqlite3.connect(f"{path.absolute().as_uri()}?{manner}", uri=True)
    database.row_factory = sqlite3.Row
    return closing(database)
