"""The two files that attach the tap: either lists the hooks, and config.toml trusts them."""

from __future__ import annotations

import os
from pathlib import Path

from checkrein.shims.codex.hooks_file import HooksFile
from checkrein.shims.codex.trust import Trust
from checkrein.shims.shim import Edit
from checkrein.shims.taps.command import Tap


def codex_home() -> Path:
    """The folder as trust keys spell it: links are resolved in $CODEX_HOME, not in ~/.codex."""
    chosen = os.environ.get("CODEX_HOME")
    return Path(chosen).resolve() if chosen else Path.home() / ".codex"


def edits(tap: Tap) -> list[Edit]:
    hooks = HooksFile(codex_home() / "hooks.json", tap.hook_command("codex"))
    trust = Trust(codex_home() / "config.toml", hooks)

    def list_hooks(text: str | None) -> str | None:
        return hooks.revert(text) if trust.holds_the_hooks() else hooks.apply(text)

    return [
        Edit(hooks.path, list_hooks, hooks.revert),
        Edit(trust.path, trust.apply, trust.revert),
    ]
