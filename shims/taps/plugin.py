"""The tap for harnesses whose plugins are JavaScript modules."""

from __future__ import annotations

import json
from importlib.resources import files

from checkrein.shims.identity import variables
from checkrein.shims.identity.checkout import MARKER
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import OFF_VARIABLE, Tap


def source(package: str, *scripts: str) -> str:
    """Those scripts of a package, as one."""
    return "\n".join(files(package).joinpath(name).read_text("utf-8") for name in scripts)


def render(tap: Tap, harness: str, plugin: str) -> str:
    """One ES module: the two shared scripts, which export nothing, and then `plugin`.

    The plugin may call their functions, such as `spool`, `quietly` and `changedEnd`.
    """
    settings = {
        "version": spool.VERSION,
        "offVariable": OFF_VARIABLE,
        "disabledMark": tap.disabled_mark(harness),
        "invocationVariable": spool.INVOCATION_VARIABLE,
        "variables": variables.NAMES,
        "marker": MARKER,
        "excluded": tap.home.excluded,
        "landmark": tap.landmark,
        "spool": tap.home.spool / harness,
        "lost": spool.LOST,
        "lease": spool.lease(tap.home),
        "measureEvery": spool.MEASURE_EVERY,
        "measure": spool.measuring(tap.home),
        "endpoint": tap.home.endpoint,
        "relayPid": tap.relay_pid,
        "relayCommand": tap.relay_command,
    }
    shared = source(__package__, "plugin_tap.js", "plugin_messages.js")
    return shared.replace("__TAP__", json.dumps(settings, indent=2, default=str)) + "\n" + plugin
