"""Whether Claude Code applies a settings file. It ignores a whole one that has an invalid value."""

from __future__ import annotations

import json
import tempfile
from contextlib import suppress
from pathlib import Path

from checkrein.shims.install.asking import ask, signed_out
from checkrein.shims.install.settings import Layer

_NAME = "checkrein-trial"
_PLUGIN = f"{_NAME}@skills-dir"


def is_ignored(layer: Layer, executable: str) -> bool:
    """Whether Claude Code ignores a file of settings.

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
        own = {"CLAUDE_CONFIG_DIR": scratch, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        command = [executable, "plugin", "list", "--json"]
        listed = json.loads(ask(command, signed_out() | own, Path(scratch, "project")))
        return {one["id"]: one["enabled"] for one in listed}[_PLUGIN] is True
    return False
