"""Which entries of config.toml's `hooks.state` an install adds, and an uninstall drops or moves.

Codex skips a hook, without a word, unless the entry for its position holds its hash.
"""

from __future__ import annotations

import copy
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from checkrein.shims.codex.config_file import ConfigFile
from checkrein.shims.codex.hooks_file import EVENTS, HooksFile, Slot, is_tap, slots
from checkrein.shims.translation.translator import Json


@dataclass(frozen=True)
class Trust:
    """The installer works out every edit before it writes any, so `hooks` is still unchanged."""

    path: Path
    hooks: HooksFile

    def holds_the_hooks(self) -> bool:
        """Whether our hooks belong in this file.

        Codex reports an error at each start if both files have hooks, so ours join the user's. If
        the user has hooks in both, or in neither, ours stay where they are.
        """
        text = self.path.read_text("utf-8-sig", "replace") if self.path.exists() else ""
        here = [is_tap(slot.handler) for slot in slots(ConfigFile(self.path, text).settings)]
        there = [is_tap(slot.handler) for slot in slots(self.hooks.read())]
        return any(here) if all(here) == all(there) else all(there)

    def apply(self, text: str | None) -> str:
        return self._with_tap_in(self.path if self.holds_the_hooks() else self.hooks.path, text)

    def revert(self, text: str | None) -> str | None:
        changed = self._with_tap_in(None, text)
        return None if text and not changed else changed

    def _with_tap_in(self, place: Path | None, text: str | None) -> str:
        """When a tap goes, the user's hooks after it move up, and their trust has to move too."""
        config = ConfigFile(self.path, text or "")
        # Found by hash, since the user may have moved or deleted the hooks.
        hashes = {_hash(event, self.hooks.handler) for event in EVENTS}
        wanted: dict[str, str] = {}
        moves: list[tuple[str, str]] = []
        for path, before in ((self.hooks.path, self.hooks.read()), (self.path, config.settings)):
            change = self.hooks.with_tap if path == place else self.hooks.without_tap
            after = change(copy.deepcopy(before))
            hashes |= set(_taps(path, before).values())
            wanted |= _taps(path, after)
            moves += zip(_others(path, before), _others(path, after), strict=True)
        own = {key for key, digest in config.hashes.items() if digest in hashes}
        move = {old: new for old, new in moves if old != new and old in config.hashes.keys() - own}
        right = {key for key, digest in wanted.items() if config.hashes.get(key) == digest}
        overwritten = ({*move.values(), *wanted} & config.hashes.keys()) - move.keys()
        listed = config.with_tap(self.hooks) if place == self.path else config.without_tap()
        return ConfigFile(self.path, listed).changed(
            drop=(own | overwritten) - right,
            move=move,
            add={key: digest for key, digest in wanted.items() if key not in right},
        )


def _taps(path: Path, settings: Json) -> dict[str, str]:
    """The key and the hash of each."""
    return {_key(path, s): _hash(s.event, s.handler) for s in slots(settings) if is_tap(s.handler)}


def _others(path: Path, settings: Json) -> list[str]:
    return [_key(path, slot) for slot in slots(settings) if not is_tap(slot.handler)]


def _key(path: Path, slot: Slot) -> str:
    return f"{path}:{_snake_case(slot.event)}:{slot.group}:{slot.position}"


def _hash(event: str, handler: Json) -> str:
    identity = {"event_name": _snake_case(event), "hooks": [handler]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _snake_case(event: str) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", event).lower()
