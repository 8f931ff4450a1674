"""Adds the tap to hooks.json, after the user's own hooks, and takes it out again."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from checkrein.shims.install.settings import json_object
from checkrein.shims.shim import SettingsError
from checkrein.shims.translation.translator import Json

EVENTS = (
    "SessionStart",
    "SubagentStart",
    "PreModelRequest",
    "PostModelRequest",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Interrupt",
    "SessionEnd",
)
# The tap of any Checkrein home, so that an install from another home replaces it.
_TAP_COMMAND = re.compile(r"/bin/sh .*/tap\.sh'? codex (?:\$PPID )?>/dev/null ", re.DOTALL)


class Slot(NamedTuple):
    """A handler and its position, by which Codex remembers that it is trusted."""

    event: str
    group: int
    position: int
    handler: Json


def is_tap(handler: Json) -> bool:
    return bool(_TAP_COMMAND.match(str(handler.get("command"))))


def slots(settings: Json) -> Iterator[Slot]:
    for event, groups in settings.get("hooks", {}).items():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):  # not `state`
            for position, handler in enumerate(group.get("hooks", [])):
                yield Slot(event, number, position, handler)


@dataclass(frozen=True)
class HooksFile:
    path: Path
    command: str

    @property
    def handler(self) -> Json:
        # Seconds. Not async, because Codex drops those hooks when it exits.
        return {"type": "command", "command": self.command, "timeout": 3, "async": False}

    def apply(self, text: str | None) -> str:
        settings = self.with_tap(self._parse(text))
        return text if text and settings == self._parse(text) else _styled_like(text, settings)

    def revert(self, text: str | None) -> str | None:
        settings = self.without_tap(self._parse(text))
        if settings == self._parse(text):
            return text
        return None if settings == {"hooks": {}} else _styled_like(text, settings)

    def read(self) -> Json:
        try:
            return self._parse(self.path.read_text("utf-8-sig", "replace"))
        except FileNotFoundError:
            return {}

    def with_tap(self, settings: Json) -> Json:
        """The settings with the tap, in an earlier tap's place so that no other hook moves."""
        hooks = settings.setdefault("hooks", {})
        earlier = [slot for slot in slots(settings) if is_tap(slot.handler)]
        for slot in earlier:
            hooks[slot.event][slot.group]["hooks"][slot.position] = self.handler
        for event in EVENTS:
            if all(slot.event != event for slot in earlier):
                hooks.setdefault(event, []).append({"hooks": [self.handler]})
        return settings

    @staticmethod
    def without_tap(settings: Json) -> Json:
        for slot in reversed(list(slots(settings))):
            if is_tap(slot.handler):
                groups = settings["hooks"][slot.event]
                del groups[slot.group]["hooks"][slot.position]
                if not groups[slot.group]["hooks"]:
                    del groups[slot.group]
                if not groups:
                    del settings["hooks"][slot.event]
        return settings

    def _parse(self, text: str | None) -> Json:
        settings = json_object(self.path, text) if text and text.strip() else {}
        if not isinstance(hooks := settings.get("hooks", {}), dict):
            raise SettingsError(f'{self.path}: expected an object under "hooks"')
        for event, groups in hooks.items():
            if not are_groups(groups):
                raise SettingsError(f'{self.path}: "{event}" is not a list of hook groups')
        return settings


def are_groups(value: Any) -> bool:
    return _are_objects(value) and all(_are_objects(group.get("hooks", [])) for group in value)


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _styled_like(model: str | None, settings: Json) -> str:
    indent = re.search(r"^[ \t]+", model or "", re.MULTILINE)
    text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n") if "\r\n" in (model or "") else text
