"""Adds the plugin's row to the user's patch list, and leaves every other byte of it alone."""

from __future__ import annotations

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from checkrein.shims.shim import Edit, SettingsError
from checkrein.shims.taps.command import Tap
from checkrein.shims.taps.plugin import render, source

_ID = "checkrein"


def dsh_home() -> Path:
    chosen = os.environ.get("DSH_HOME", "")
    return Path(chosen if chosen.strip() else "~/.dsh").expanduser().absolute()


def edits(tap: Tap) -> list[Edit]:
    plugin, patches = dsh_home() / "checkrein.mjs", dsh_home() / "cordis.patch.yml"
    # JSON is YAML that fits a list of either style.
    row = json.dumps({"insert": [{"id": _ID, "name": str(plugin)}]}, ensure_ascii=False)
    return [
        Edit.own_file(plugin, render(tap, "dsh", source(__package__, "plugin.js"))),
        Edit(patches, partial(_with_row, patches, row), partial(_without_row, patches)),
    ]


def _with_row(path: Path, row: str, text: str | None) -> str:
    text = text or ""
    patches = _patch_list(path, text)
    if ours := _our_row(patches):
        if json.loads(row)["insert"][0]["name"] == _field(_only_entry(ours), "name").value:
            return text
        return _with_row(path, row, _without_row(path, text))  # the folder has moved
    newline = "\r\n" if "\r\n" in text else "\n"
    if patches is None:
        separator = newline if text and not text.endswith("\n") else ""
        return f"{text}{separator}- {row}{newline}"
    if patches.flow_style:
        at, added = patches.start_mark.index + 1, row + ", " * bool(patches.value)
    else:
        at, added = patches.start_mark.index, f"- {row}{newline}{' ' * patches.start_mark.column}"
    changed = text[:at] + added + text[at:]
    if not _our_row(_patch_list(path, changed)):
        raise SettingsError(f"{path} has no place for the row {row}")
    return changed


def _without_row(path: Path, text: str | None) -> str | None:
    patches = _patch_list(path, text or "")
    if text is None or (ours := _our_row(patches)) is None:
        return text
    start, end = ours.start_mark.index, ours.end_mark.index
    if patches.flow_style:
        before, after = text[:start], text[end:]
        if after.lstrip().startswith(","):
            return before + after.lstrip()[1:].removeprefix(" ")
        return before.rstrip().removesuffix(",") + after
    start = text.rfind("\n", 0, text.rfind("-", 0, start)) + 1
    end = text.find("\n", _last_leaf(ours).end_mark.index) + 1 or len(text)
    if len(patches.value) > 1:
        return text[:start] + text[end:]
    # dsh refuses to start on a file that holds no list.
    return f"{text[:start]}[]\n{text[end:]}" if (text[:start] + text[end:]).strip() else None


def _patch_list(path: Path, text: str) -> Any:
    """The list's YAML nodes, with their places. Nothing is built, so `!!js` tags stay text."""
    from ruamel.yaml import YAML, SequenceNode
    from ruamel.yaml.error import YAMLError

    try:
        patches = YAML(typ="safe", pure=True).compose(text)
    except YAMLError as error:
        raise SettingsError(f"{path} is not valid YAML: {error}") from error
    if patches is not None and not isinstance(patches, SequenceNode):
        raise SettingsError(f"{path} must hold a YAML list")
    return patches


def _our_row(patches: Any) -> Any:
    for row in patches.value if patches else ():
        name = _field(_only_entry(row), "id")
        if name and name.value == _ID:
            return row
    return None


def _only_entry(row: Any) -> Any:
    entries = _field(row, "insert")
    single = entries and entries.id == "sequence" and len(entries.value) == 1
    return entries.value[0] if single else None


def _field(node: Any, name: str) -> Any:
    pairs = node.value if node and node.id == "mapping" else ()
    return next((value for key, value in pairs if key.value == name), None)


def _last_leaf(node: Any) -> Any:
    # The end of a block takes in the comments after it, which are the user's.
    if node.id == "scalar" or node.flow_style:
        return node
    return _last_leaf(node.value[-1][1] if node.id == "mapping" else node.value[-1])
