"""The hooks in Codex's system folder, which it takes as managed: trusted, and always allowed."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from checkrein.shims.codex import obstacles
from checkrein.shims.codex.hooks_file import HooksFile
from checkrein.shims.identity.checkout import text_of
from checkrein.shims.install.managed import SHIP_AGAIN
from checkrein.shims.shim import Managed, Obstacle, Start
from checkrein.shims.taps.managed import SCRIPT, ManagedTap

_FILE = "hooks.json"  # which leaves requirements.toml to the administrator


def _files(tap: ManagedTap) -> dict[Path, str]:
    hooks = HooksFile(obstacles.MANAGED / _FILE, tap.hook_command("codex"))
    return {hooks.path: hooks.apply(None)}


def _obstacles(start: Start) -> Iterator[Obstacle]:
    files = (obstacles.MANAGED / name for name in (_FILE, *obstacles.MANAGED_FILES))
    if not any(str(SCRIPT) in text_of(file) for file in files):
        yield Obstacle("Codex's managed configuration lacks the hooks", SHIP_AGAIN)
    yield from obstacles.in_features(obstacles.layers_of(start))


MANAGED = Managed(_files, _obstacles)
