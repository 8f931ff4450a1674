"""Adds the tap to Collie's hooks.json, and keeps that file as trusted as it was."""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from checkrein.shims.install import json_edits
from checkrein.shims.install.settings import json_object
from checkrein.shims.shim import Edit, SettingsError
from checkrein.shims.taps.command import Tap
from checkrein.shims.translation.translator import Json

OBSERVERS = ("SessionStart", "PostToolUse", "PostToolUseFailure", "SessionEnd")
# These fail closed, and are the only source of the prompt and the answer. So do PreToolUse and
# TaskCompleted, which the tap does without.
GATES = ("UserPromptSubmit", "Stop")

# A payload names its run only by a row number, so the tap adds the machine and the process.
_READ = (
    "exec >/dev/null 2>&1; event=$(cat); "
    'origin="$(uname -n) $(cat /proc/sys/kernel/random/boot_id) $PPID"; '
)
_SPOOL = """printf '{"origin":"%s","event":%s}' "$origin" "$event" | """
# The tap of any Checkrein home, so that an install from another home replaces it.
_OURS = re.compile(r"tap\.sh'? collie (?:\$PPID )?>/dev/null ")
_NO_HOOKS = '{\n  "hooks": {\n  }\n}\n'


def command(tap: Tap, event: str) -> str:
    """The hook's command. A gate writes in the background, so no stalled disk can time it out."""
    write = f"{_SPOOL}({tap.hook_command('collie')})"
    return f"{_READ}{write}{' &' if event in GATES else ';'} exit 0"


def edits(tap: Tap) -> list[Edit]:
    chosen = Path(os.environ.get("COLLIE_STATE_DIR") or Path.home() / ".collie")
    folder = Path(os.path.normpath(chosen.absolute()))  # as in Collie's trust keys: links stay
    hooks = Hooks(folder / "hooks.json", tap)
    trust = Trust(folder / "hook_trust.json", hooks)
    return [
        Edit(hooks.path, hooks.apply, hooks.revert),
        Edit(trust.path, trust.apply, trust.revert),
    ]


@dataclass(frozen=True)
class Hooks:
    """Edits hooks.json. `revert` undoes `apply` to the byte: Collie trusts a file by its hash."""

    path: Path
    tap: Tap

    def apply(self, text: str | None) -> str:
        events = (*OBSERVERS, *GATES)
        if text and all(self._group(event) in text for event in events):
            return text
        text = self.revert(text) or _NO_HOOKS
        for event in reversed(events):
            hooks, group = self._hooks(text), self._group(event)
            if groups := hooks.member(event):
                text = json_edits.prepend(text, groups, group)
            else:
                text = json_edits.prepend(text, hooks, f'"{event}": [ {group} ]')
        return text

    def revert(self, text: str | None) -> str | None:
        if text is None or not _OURS.search(text):
            return text
        while found := self._first_of_ours(text):
            text = json_edits.remove(text, *found)
        return None if text == _NO_HOOKS else text

    def read(self) -> str | None:
        return self.path.read_bytes().decode(errors="replace") if self.path.exists() else None

    def _group(self, event: str) -> str:
        # Seconds. A gate gets Collie's longest limit, so that a busy machine cannot trip it.
        limit = 600 if event in GATES else 10
        handler = {"type": "command", "command": command(self.tap, event), "timeout": limit}
        return json.dumps({"hooks": [handler]})

    def _first_of_ours(self, text: str) -> tuple[json_edits.Node, json_edits.Node] | None:
        """The largest thing that holds nothing but a handler of ours, after its container."""
        hooks = self._hooks(text)
        for groups in hooks.children:
            for group in groups.children:
                handlers = group.member("hooks") or group
                for handler in handlers.children:
                    if not _OURS.search(text, handler.start, handler.end):
                        continue
                    if len(handlers.children) > 1:
                        return handlers, handler
                    # Only a list that `apply` made has a space after its bracket.
                    ours_too = len(groups.children) == 1 and text[groups.inside] == " "
                    return (hooks, groups) if ours_too else (groups, group)
        return None

    def _hooks(self, text: str) -> json_edits.Node:
        events = json_object(self.path, text).get("hooks")
        if not isinstance(events, dict) or not all(isinstance(g, list) for g in events.values()):
            raise SettingsError(f'{self.path}: expected a list for each event under "hooks"')
        return next(node for node in json_edits.parse(text).children[::-1] if node.key == "hooks")


@dataclass(frozen=True)
class Trust:
    """Has Collie trust our hooks, but never a hook of the user's that it did not trust already."""

    path: Path
    hooks: Hooks

    def apply(self, text: str | None) -> str:
        before, trusted = self.hooks.read(), self._trusted(text)
        if before and before.startswith("\ufeff"):
            raise SettingsError(f"{self.hooks.path} has a byte order mark, so Collie ignores it")
        if self.hooks.revert(before) and trusted.get(self._key) != _digest(before):
            raise SettingsError(
                f"{self.hooks.path} is waiting for your review, and installing would switch its "
                f"hooks on. Read it, run `collie hooks trust {self.hooks.path}`, and install again."
            )
        after = trusted | {self._key: _digest(self.hooks.apply(before))}
        return text if text and after == trusted else _store(after)

    def revert(self, text: str | None) -> str | None:
        before, trusted = self.hooks.read(), self._trusted(text)
        after = self.hooks.revert(before)
        if after == before or trusted.pop(self._key, None) != _digest(before):
            return text
        trusted |= {self._key: _digest(after)} if after else {}
        return _store(trusted) if trusted else None

    @property
    def _key(self) -> str:
        return str(self.hooks.path)

    def _trusted(self, text: str | None) -> Json:
        trusted = json_object(self.path, text or "{}").get("trusted", {})
        if not isinstance(trusted, dict):
            raise SettingsError(f'{self.path}: expected an object under "trusted"')
        return trusted


def _digest(text: str | None) -> str:
    return hashlib.sha256((text or "").encode()).hexdigest()


def _store(trusted: Json) -> str:
    return json.dumps({"trusted": trusted}, indent=2, sort_keys=True) + "\n"
