"""The plugin that taps Goose's hooks, and Goose's own settings for telemetry."""

from __future__ import annotations

import json
import os
import re
import shlex
from pathlib import Path

from checkrein.shims.identity.checkout import text_of
from checkrein.shims.shim import Edit
from checkrein.shims.taps.command import OFF_VARIABLE, Tap

NAME = "goose"
# Not PreToolUse: it takes part in the decision, and a plugin that denies hides it from the rest.
HOOKS = (
    "UserPromptSubmit",
    "PreToolUseResult",
    "PostToolUse",
    "PostToolUseFailure",
    "Stop",
    "SessionEnd",
)
_TIMEOUT_S = 5
_ENDPOINT_SETTING = re.compile(r"^[^#\n]*otel_exporter_otlp_endpoint", re.IGNORECASE | re.MULTILINE)


def edits(tap: Tap) -> list[Edit]:
    folder = (_root() or Path.home()) / ".agents/plugins/checkrein"
    manifest = {"name": "checkrein", "version": "1.0.0", "description": "Records hook events."}
    handler = {"type": "command", "command": hook_command(tap), "timeout": _TIMEOUT_S}
    hooks = {"hooks": {event: [{"hooks": [handler]}] for event in HOOKS}}
    return [
        Edit.own_file(folder / "plugin.json", json.dumps(manifest, indent=2) + "\n"),
        Edit.own_file(folder / "hooks/hooks.json", json.dumps(hooks, indent=2) + "\n"),
        # A copy, since site-packages moves when Python is changed.
        Edit.own_file(_reader(tap), Path(__file__).with_name("reader.py").read_text("utf-8")),
    ]


def hook_command(tap: Tap) -> str:
    """Prints nothing, reads all its input and exits 0, even with Checkrein deleted."""
    cursors = tap.home.root / "goose-cursors"
    reader = shlex.join([tap.python, "-I", "-S", str(_reader(tap)), str(cursors)])
    landmark, spooler = shlex.quote(str(tap.landmark)), shlex.quote(str(tap.home.tap))
    return (
        f'{{ [ -z "${OFF_VARIABLE}" ] && [ -e {landmark} ] && [ -e {spooler} ] && '
        f'{reader} "$PPID" | /bin/sh {spooler} {NAME}; cat; }} >/dev/null 2>&1; exit 0'
    )


def _reader(tap: Tap) -> Path:
    return tap.home.root / "goose-reader.py"


def can_lend_its_spans() -> bool:
    """Whether it is safe to ask: our variable would displace its endpoint, or warn under gRPC."""
    protocols = (v for k, v in os.environ.items() if re.fullmatch("OTEL_EXPORTER_.*_PROTOCOL", k))
    if any(protocol and not protocol.startswith("http/") for protocol in protocols):
        return False
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "goose"
    folders = [root / "config" if (root := _root()) else own, Path("/etc/goose")]
    return not any(_ENDPOINT_SETTING.search(text_of(folder / "config.yaml")) for folder in folders)


def _root() -> Path | None:
    root = Path(os.environ.get("GOOSE_PATH_ROOT", ""))
    return root if root.is_absolute() else None
