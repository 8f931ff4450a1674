"""Asks Claude Code for its plugins, which also shows whether it applies a file of settings."""

from __future__ import annotations

import json
import tempfile
from contextlib import suppress
from pathlib import Path

from checkrein.shims.install.asking import ask, signed_out
from checkrein.shims.install.settings import Layer
from checkrein.shims.translation.translator import Json

_NAME = "checkrein-trial"
_PLUGIN = f"{_NAME}@skills-dir"


def listed_plugins(executable: str, scratch: str, folder: Path) -> dict[str, Json]:
    """By id. Even a listing writes in Claude Code's folder, so it gets the throwaway `scratch`."""
    own = {"CLAUDE_CONFIG_DIR": scratch, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    said = ask([executable, "plugin", "list", "--json"], signed_out() | own, folder)
    return {one["id"]: one for one in json.loads(said)}


def is_ignored(layer: Layer, executable: str) -> bool:
    """Whether Claude Code ignores a file of settings, as it does if any value is invalid.

    Only it knows its schema. So it gets a copy that also disables a plugin, and lists that. The
    copy is a project's, in a folder that it does not trust. False if it gives no answer.
    """
    with (
        suppress(OSError, ValueError, TypeError, LookupError),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        plugins = {**(layer.get("enabledPlugins") or {}), _PLUGIN: False}
        for name, values in {
            f"skills/{_NAME}/.claude-plugin/plugin.json": {"name": _NAME},
            "project/.claude/settings.json": layer.values | {"enabledPlugins": plugins},
        }.items():
            Path(scratch, name).parent.mkdir(parents=True)
            Path(scratch, name).write_text(json.dumps(values))
        listed = listed_plugins(executable, scratch, Path(scratch, "project"))
        return listed[_PLUGIN]["enabled"] is True
    return False
