"""Every harness that has a shim. A new one is a folder that exports `SHIM`, and a line here."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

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
NAMES = tuple(
    n for n in NAMES if (Path(__file__).parent / n.replace("-", "_") / "__init__.py").exists()
)  # type: ignore[assignment]  # SCAFFOLD


def shim(name: str) -> Shim:
    found: Shim = import_module(f"checkrein.shims.{name.replace('-', '_')}").SHIM
    return found


def shims() -> list[Shim]:
    return [shim(name) for name in NAMES]
