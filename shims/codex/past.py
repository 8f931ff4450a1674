"""The rollouts on this machine."""

from __future__ import annotations

from pathlib import Path

from checkrein.shims.codex.install import codex_home
from checkrein.shims.codex.translator import ROWS

ROW_TYPES = frozenset({*ROWS, "world_state", "inter_agent_communication_metadata"})


def past_sessions() -> list[Path]:
    folders = (codex_home() / name for name in ("sessions", "archived_sessions"))
    return [path for folder in folders for path in folder.rglob("rollout-*")]
