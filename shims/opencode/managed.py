"""The plugin in OpenCode's system folder. Version 2 finds it there, and version 1 must be told."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from checkrein.shims.identity.checkout import text_of
from checkrein.shims.install.managed import SHIP_AGAIN
from checkrein.shims.opencode import install, obstacles
from checkrein.shims.shim import Managed, Obstacle, Start
from checkrein.shims.taps.managed import ManagedTap

FOLDER = Path(
    "/Library/Application Support/opencode" if sys.platform == "darwin" else "/etc/opencode"
)
_SETTINGS = ("opencode.jsonc", "opencode.json")  # it reads both. The second is left free


def _files(tap: ManagedTap) -> dict[Path, str]:
    plugin = FOLDER / install.PLUGIN
    settings = {"$schema": "https://opencode.ai/config.json", "plugin": [plugin.as_uri()]}
    return {
        plugin: tap.plugin("opencode", install.plugin_source()),
        FOLDER / _SETTINGS[0]: json.dumps(settings, indent=2) + "\n",
    }


def _obstacles(start: Start) -> Iterator[Obstacle]:
    is_listed = any(install.PLUGIN in text_of(FOLDER / name) for name in _SETTINGS)
    if not (FOLDER / install.PLUGIN).is_file():
        yield Obstacle(f"{FOLDER / install.PLUGIN} is missing", SHIP_AGAIN)
    elif (start.version or "").startswith("1.") and not is_listed:
        yield Obstacle("OpenCode's managed settings do not list the plugin", SHIP_AGAIN)
    yield from obstacles.of_any_install(start)


MANAGED = Managed(_files, _obstacles, lambda _: install.npm_edits())
