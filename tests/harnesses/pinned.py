"""The versions of the harnesses that the tests hold to, installed on first use."""

import fcntl
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from checkrein.collector.probe.drivers import DRIVERS
from checkrein.collector.probe.stage import staged


@dataclass(frozen=True)
class Pin:
    version: str
    npm: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    node: str | None = None  # for a harness that needs a newer one than Debian's


def _npm(package, version, **rest):
    return Pin(version, npm=(f"{package}@{version}",), **rest)


PINS = {
    "claude-code": _npm("@anthropic-ai/claude-code", "2.1.358"),
    "codex": _npm("@openai/codex", "0.177.3"),
    "opencode": _npm("opencode-ai", "1.19.5"),
    "pi": _npm("@earendil-works/pi-coding-agent", "1.10.0", node="24.24.0"),
    "goose": _npm("@aaif/goose-binary-linux-x64", "1.52.0"),
    "dsh": Pin("0.2.1rc2", pip=("deepseek-harness-runtime-bin==0.2.1rc2",)),
    "openclaw": _npm("openclaw", "2026.9.6", node="24.24.0"),
    "deepagents": Pin(
        "0.7.32",
        pip=(
            "deepagents==0.7.32",
            "langchain==1.7.1",
            "langchain-core==1.9.6",
            "langchain-openai==1.8.11",
            "langgraph==1.3.6",
            "langgraph-checkpoint-sqlite==3.1.2",
            "openinference-instrumentation-langchain==0.1.90",
            "opentelemetry-sdk==1.46.1",
            "opentelemetry-exporter-otlp-proto-http==1.46.1",
        ),
    ),
}
# Both are read on import, before a test replaces HOME: npm and pip need the user's own settings.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "checkrein-tests"
_USER_ENVIRONMENT = dict(os.environ)
_PROGRAM_FOLDERS = ("node_modules/.bin", "venv/bin", "node_modules/@*/*/bin")


def installed(harness):
    """The folder that holds it."""
    pin, folder = PINS[harness], CACHE / harness
    folder.mkdir(parents=True, exist_ok=True)
    done = folder / "installed"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists() or done.read_text() != repr(pin):
            _install(pin, folder)
            done.write_text(repr(pin))
    return folder


def _install(pin, folder):
    env = _USER_ENVIRONMENT | {"PATH": f"{folder}/node_modules/.bin:{_USER_ENVIRONMENT['PATH']}"}
    npm = ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock", "--save-exact"]
    commands = []
    if pin.node:  # first, since install scripts may refuse an older one
        commands.append([*npm, "--prefix", folder, f"node@{pin.node}"])
    if pin.npm:
        commands.append([*npm, "--prefix", folder, *pin.npm])
    if pin.pip:
        commands.append([sys.executable, "-m", "venv", "--clear", folder / "venv"])
        commands.append([folder / "venv/bin/pip", "install", "-q", *pin.pip])
    for command in commands:
        subprocess.run(command, env=env, check=True)


def executable(driver):
    folder = installed(driver.harness)
    return next(
        path for place in _PROGRAM_FOLDERS for path in folder.glob(f"{place}/{driver.program}")
    )


def stage_for(driver_name, scenario):
    driver = DRIVERS[driver_name]
    return staged(driver, scenario, executable(driver))
