"""Installs the tap as a folder on PYTHONPATH: Deep Agents is a library with no settings."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path
from pprint import pformat

from checkrein.shims.identity import checkout, variables
from checkrein.shims.install.installer import write_file
from checkrein.shims.shim import Edit, SettingsError
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import OFF_VARIABLE, Tap

NAME = "deepagents"


def edits(tap: Tap) -> list[Edit]:
    return [Edit.own_file(*file) for file in _files(tap, tap.home.root / NAME).items()]


def attach(tap: Tap) -> dict[str, str]:
    """Writes the tap in a folder that no uninstall removes, and returns variables that load it."""
    folder = tap.home.root / "python"
    if os.environ.get(OFF_VARIABLE) or os.pathsep in str(folder):
        return {}
    try:
        (tap.home.spool / NAME).mkdir(mode=0o700, exist_ok=True)
        for path, text in reversed(_files(tap, folder).items()):
            write_file(path, text)
    except (OSError, SettingsError):  # the command may well be another harness
        return {}
    # An empty entry would put the working folder on the path.
    entries = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(entries)}


def _files(tap: Tap, folder: Path) -> dict[Path, str]:
    """The loader, and a copy of the tap, since site-packages moves when Python is changed."""
    code = folder / "_checkrein_tap"
    modules = [*sorted(Path(__file__).with_name("tap").glob("*.py")), Path(checkout.__file__)]
    copies = {code / module.name: module.read_text("utf-8") for module in modules}
    return {folder / "sitecustomize.py": _loader(tap, code)} | copies


def _loader(tap: Tap, code: Path) -> str:
    settings = {
        "code": str(code / "__init__.py"),
        "version": spool.VERSION,
        "off_variable": OFF_VARIABLE,
        "invocation_variable": spool.INVOCATION_VARIABLE,
        "variables": variables.NAMES,
        "excluded": str(tap.home.excluded),
        "package": str(tap.landmark),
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
