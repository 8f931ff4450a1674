"""Every harness that has a shim. A new one is a folder that exports `SHIM`, and a line here."""

from __future__ import annotations

from importlib import import_module

from checkrein.shims.shim import Shim

NAMES = (
    "claude-code",
    "codex",
    "opencode",
    "pi",
    "goose",
    "dsh",
    "openclaw",
    "deepagents",
    "collie",
)


def shim(name: str) -> Shim:
    found: Shim = import_module(f"checkrein.shims.{name.replace('-', '_')}").SHIM
    return found


def shims() -> list[Shim]:
    return [shim(name) for name in NAMES]
