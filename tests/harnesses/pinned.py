"""The versions of the harnesses that the tests hold to, installed from npm on first use."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

from checkrein.collector.probe.drivers import DRIVERS
from checkrein.collector.probe.stage import staged

PINS = {
    "claude-code": ("@anthropic-ai/claude-code", "2.1.358"),
    "codex": ("@openai/codex", "0.177.3"),
    "opencode": ("opencode-ai", "1.19.5"),
}
# Both are read on import, before a test replaces HOME: npm needs the user's own settings.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "checkrein-tests"
_USER_ENVIRONMENT = dict(os.environ)


def executable(driver):
    package, version = PINS[driver.harness]
    folder = CACHE / driver.harness
    folder.mkdir(parents=True, exist_ok=True)
    done = folder / "installed.json"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists() or json.loads(done.read_text()) != {package: version}:
            install = ["npm", "install", "--no-audit", "--no-fund", "--no-package-lock"]
            install += ["--save-exact", "--prefix", folder, f"{package}@{version}"]
            subprocess.run(install, env=_USER_ENVIRONMENT, check=True)
            done.write_text(json.dumps({package: version}))
    return folder / "node_modules/.bin" / driver.program


def stage_for(driver_name, scenario):
    driver = DRIVERS[driver_name]
    return staged(driver, scenario, executable(driver))
