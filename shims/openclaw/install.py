"""Puts the plugin among OpenClaw's extensions, and enables it in openclaw.json."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path

from checkrein.shims.install import json_edits
from checkrein.shims.shim import Edit, SettingsError
from checkrein.shims.taps.command import Tap
from checkrein.shims.taps.plugin import render, source

_ID = "checkrein"
_ENTRY_PATH = ("plugins", "entries", _ID)
_ENTRY = {"enabled": True, "hooks": {"allowConversationAccess": True}}
_MANIFESTS = {
    "package.json": {"name": _ID, "type": "module", "openclaw": {"extensions": ["./index.mjs"]}},
    "openclaw.plugin.json": {
        "id": _ID,
        "activation": {"onStartup": True},
        "configSchema": {"type": "object"},
    },
}


def edits(tap: Tap) -> list[Edit]:
    own = {"index.mjs": render(tap, "openclaw", source(__package__, "plugin.js"))}
    own |= {name: json.dumps(body, indent=2) + "\n" for name, body in _MANIFESTS.items()}
    folder = state_folder() / "extensions" / _ID
    settings = Settings(_settings_path())
    return [
        *(Edit.own_file(folder / name, text) for name, text in own.items()),
        Edit(settings.path, settings.apply, settings.revert),
    ]


def state_folder() -> Path:
    home = _path_in("OPENCLAW_HOME") or Path.home()
    return _path_in("OPENCLAW_STATE_DIR") or _in_use(home / ".openclaw", home / ".clawdbot")


def _settings_path() -> Path:
    names = (state_folder() / "openclaw.json", state_folder() / "clawdbot.json")
    return _path_in("OPENCLAW_CONFIG_PATH") or _in_use(*names)


def _in_use(current: Path, former: Path) -> Path:
    # Creating the current name would hide what OpenClaw still reads under its former one.
    return former if former.exists() and not current.exists() else current


def _path_in(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip()
    return Path(value).expanduser().absolute() if value else None


@dataclass(frozen=True)
class Settings:
    path: Path

    def apply(self, text: str | None) -> str:
        text = text if text and text.strip() else "{}\n"
        found = self._along(text)
        if any(node.member("$include") for node in found[: len(_ENTRY_PATH)]):
            raise SettingsError(
                f'{self.path}: "plugins" may come from an $include, which Checkrein does not '
                "edit. Move that section into this file."
            )
        if missing := _ENTRY_PATH[len(found) - 1 :]:
            value: object = _ENTRY
            for key in reversed(missing):
                value = {key: value}
            text = json_edits.prepend(text, found[-1], json.dumps(value)[1:-1])
        # A list that names nobody allows everybody, and naming us would shut the others out.
        allowed = self._allowed(text)
        if allowed and allowed.children and not allowed.element(_ID):
            text = json_edits.prepend(text, allowed, json.dumps(_ID))
        return text

    def revert(self, text: str | None) -> str | None:
        if not text or not text.strip():
            return text
        allowed = self._allowed(text)
        # As the last name in the list, ours is what keeps other plugins out.
        if allowed and len(allowed.children) > 1 and (ours := allowed.element(_ID)):
            text = json_edits.remove(text, allowed, ours)
        found = self._along(text)
        if len(found) <= len(_ENTRY_PATH):
            return text
        while len(found) > 2 and len(found[-2].children) == 1:
            found.pop()  # its parent holds nothing else, so that goes too
        return json_edits.remove(text, found[-2], found[-1])

    def _allowed(self, text: str) -> json_edits.Node | None:
        found = self._along(text)
        allowed = found[1].member("allow") if found[1:] else None
        if allowed and allowed.token != "[":
            raise SettingsError(f"{self.path}: plugins.allow is not a list")
        return allowed

    def _along(self, text: str) -> list[json_edits.Node]:
        """The root and the objects on the way to our entry, as far as they exist."""
        try:
            found = [json_edits.parse(text)]
        except json_edits.MalformedError as error:
            raise SettingsError(f"{self.path}, {error}") from error
        for key in _ENTRY_PATH:
            if not (member := found[-1].member(key)):
                break
            found.append(member)
        for node in found:
            if node.token != "{":
                raise SettingsError(f"{self.path}: {node.key or 'the top level'} is not an object")
        return found
