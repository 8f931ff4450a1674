"""Where Pi keeps its extensions and its sessions."""

from __future__ import annotations

import os
from pathlib import Path

from checkrein.shims.shim import Edit
from checkrein.shims.taps import plugin
from checkrein.shims.taps.command import Tap


def edits(tap: Tap) -> list[Edit]:
    extension = plugin.source(__package__, "extension.js")
    path = _agent_folder() / "extensions" / "checkrein.js"
    return [Edit.own_file(path, plugin.render(tap, "pi", extension))]


def past_sessions() -> list[Path]:
    found = set(_agent_folder().glob("sessions/*/*.jsonl"))
    if chosen := os.environ.get("PI_CODING_AGENT_SESSION_DIR"):
        found.update(Path(chosen).expanduser().absolute().glob("*.jsonl"))
    return sorted(found)


def _agent_folder() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()
