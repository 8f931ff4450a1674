"""Puts the plugin where OpenCode finds it, without making OpenCode wait for npm."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from checkrein.shims.shim import Edit
from checkrein.shims.taps.command import Tap
from checkrein.shims.taps.plugin import render, source

PLUGIN = "plugins/checkrein.js"
# They make one module, since either version loads every file in the folder.
_SOURCES = ("plugin.js", "v2/clients.js", "v2/plugin.js")
_LINK = """\
// Checkrein: OpenCode 2 reads this folder instead of the usual one. Version 1 reads both.
import tap from URL;
export default { ...tap, server: async () => ({}) };
"""
# OpenCode 1 installs this package into each of its folders, in the background. With any plugin
# present it waits for that, and npm retries a registry that it cannot reach for over a minute.
# Faking the package would break plugins that import it, so the install is left to succeed where
# it can, and made to fail at once where it cannot.
_PACKAGE = "node_modules/@opencode-ai/plugin"
_FAIL_FAST = """\
# Checkrein: do not hold up OpenCode's start when the registry is out of reach.
fetch-retries=0
fetch-timeout=15000
"""


def plugin_source() -> str:
    return source(__package__, *_SOURCES)


def npm_edits() -> list[Edit]:
    return [edit for folder in _package_folders() for edit in _npm_edits(folder)]


def edits(tap: Tap) -> list[Edit]:
    path, found = config_folder() / PLUGIN, npm_edits()
    if (chosen := chosen_folder()) and chosen != config_folder() and os.access(chosen, os.W_OK):
        found.append(
            Edit.own_file(chosen / PLUGIN, _LINK.replace("URL", json.dumps(path.as_uri())))
        )
    return [*found, Edit.own_file(path, render(tap, "opencode", plugin_source()))]


def chosen_folder() -> Path | None:
    chosen = os.environ.get("OPENCODE_CONFIG_DIR")
    return Path(chosen).absolute() if chosen else None


def config_folder() -> Path:
    return (
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute() / "opencode"
    )


def _package_folders() -> list[Path]:
    optional = filter(None, [Path.home() / ".opencode", chosen_folder()])
    # OpenCode installs nothing into a folder that it cannot write to.
    writable = [folder for folder in optional if os.access(folder, os.W_OK)]
    return list(dict.fromkeys([config_folder(), *writable]))


def _npm_edits(folder: Path) -> Iterator[Edit]:
    npmrc = folder / ".npmrc"
    edited = npmrc.is_file() and _FAIL_FAST.encode() in npmrc.read_bytes()
    if (folder / _PACKAGE).exists() and not edited:
        return
    yield Edit(npmrc, _with_fail_fast, _without_fail_fast)
    # npm reads the .npmrc of the nearest folder that has a package.json, which could be the home.
    # Once OpenCode has filled the file in, it is OpenCode's.
    yield Edit(folder / "package.json", lambda text: "{}\n" if text is None else text, lambda t: t)


def _with_fail_fast(text: str | None) -> str:
    # Ours go first, so that the user's own values win.
    return text if text and _FAIL_FAST in text else _FAIL_FAST + (text or "")


def _without_fail_fast(text: str | None) -> str | None:
    if text is None or _FAIL_FAST not in text:
        return text
    return text.replace(_FAIL_FAST, "") or None
