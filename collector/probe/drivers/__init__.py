"""Every way to run a harness against the scripted model. A new one is a module, and a name here."""

from importlib import import_module
from importlib.util import find_spec

from checkrein.collector.probe.driver import Driver
from checkrein.collector.probe.drivers.claude_code import ClaudeCode
from checkrein.collector.probe.drivers.codex import Codex
from checkrein.collector.probe.drivers.codex_code_mode import CodexCodeMode
from checkrein.collector.probe.drivers.opencode import OpenCode

_KINDS: tuple[type[Driver], ...] = (ClaudeCode, Codex, CodexCodeMode, OpenCode)
for _name in ("pi", "goose", "dsh", "openclaw", "deepagents"):  # SCAFFOLD
    if find_spec(f"{__name__}.{_name}"):
        _KINDS += (import_module(f"{__name__}.{_name}").DRIVER,)
DRIVERS = {kind.name: kind for kind in _KINDS}
