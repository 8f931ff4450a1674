"""Which entries of config.toml's `hooks.state` an install adds, and an uninstall drops or moves.

Codex skips a hook, without a word, unless the entry for its position holds its hash.
"""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from checkrein.shims.codex.config_file import ConfigFile
from checkrein.shims.codex.hooks_file import EVENTS, HooksFile, Slot, is_tap, slots
from checkrein.shims.translator import Json


@dataclass(frozen=True)
class Trust:
    """The installer works out every edit before it writes any, so `hooks` is still unchanged."""

    path: Path
    hooks: HooksFile

    def apply(self, text: str | None) -> str:
        config = ConfigFile(self.path, text or "")
        wanted = {
            self._key(slot): _hash(slot.event, slot.handler)
            for slot in slots(self.hooks.with_tap(self.hooks.read()))
            if is_tap(slot.handler)
        }
        right = {key for key, digest in wanted.items() if config.hashes.get(key) == digest}
        return config.changed(
            drop=(self._own_keys(config) | (wanted.keys() & config.hashes.keys())) - right,
            move={},
            add={key: digest for key, digest in wanted.items() if key not in right},
        )

    def revert(self, text: str | None) -> str | None:
        """Hooks that the user put after the tap move up, and their trust has to move with them."""
        config = ConfigFile(self.path, text or "")
        own = self._own_keys(config)
        before = (slot for slot in slots(self.hooks.read()) if not is_tap(slot.handler))
        after = slots(self.hooks.without_tap(self.hooks.read()))
        move = {
            old: new
            for old, new in zip(map(self._key, before), map(self._key, after), strict=True)
            if old != new and old in config.hashes and old not in own
        }
        overwritten = (set(move.values()) & config.hashes.keys()) - move.keys()
        changed = config.changed(drop=own | overwritten, move=move, add={})
        return None if own and not changed else changed

    def _own_keys(self, config: ConfigFile) -> set[str]:
        """Found by hash, since the user may have moved or deleted the hooks."""
        hashes = {_hash(event, self.hooks.handler) for event in EVENTS}
        hashes |= {_hash(s.event, s.handler) for s in slots(self.hooks.read()) if is_tap(s.handler)}
        return {key for key, digest in config.hashes.items() if digest in hashes}

    def _key(self, slot: Slot) -> str:
        return f"{self.hooks.path}:{_snake_case(slot.event)}:{slot.group}:{slot.position}"


def _hash(event: str, handler: Json) -> str:
    identity = {"event_name": _snake_case(event), "hooks": [handler]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _snake_case(event: str) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", event).lower()
