"""Deep Agents is a library with no settings, so the tap gets in by a folder on PYTHONPATH."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path
from pprint import pformat

from checkrein.shims import spool
from checkrein.shims.installer import write_file
from checkrein.shims.shim import Edit, SettingsError
from checkrein.shims.tap import OFF_VARIABLE, Tap

NAME = "deepagents"


def edits(tap: Tap) -> list[Edit]:
    return [Edit.own_file(tap.home.root / NAME / "sitecustomize.py", _loader(tap))]


def attach(tap: Tap) -> dict[str, str]:
    """`run` has a folder of its own, which an uninstall does not take from under it."""
    folder = tap.home.root / "python"
    if os.environ.get(OFF_VARIABLE) or os.pathsep in str(folder):
        return {}
    try:
        (tap.home.spool / NAME).mkdir(mode=0o700, exist_ok=True)
        write_file(folder / "sitecustomize.py", _loader(tap))
    except (OSError, SettingsError):  # the command may well be another harness
        return {}
    # An empty entry would put the working folder on the path.
    entries = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(entries)}


def _loader(tap: Tap) -> str:
    settings = {
        "code": str(Path(__file__).parent / "tap" / "__init__.py"),
        "version": spool.VERSION,
        "off_variable": OFF_VARIABLE,
        "invocation_variable": spool.INVOCATION_VARIABLE,
        "package": str(tap.package),
        "spool": str(tap.home.spool / NAME),
        "lease": str(spool.lease(tap.home)),
        "measure_every": spool.MEASURE_EVERY,
        "measure": spool.measuring(tap.home),
        "endpoint": str(tap.home.endpoint),
        "relay_pid": str(tap.relay_pid),
        "relay_command": tap.relay_command,
    }
    literal = pformat(settings).encode("ascii", "backslashreplace").decode()
    template = files(__package__).joinpath("sitecustomize.py.in").read_text("utf-8")
    return template.replace("__TAP__", literal)
