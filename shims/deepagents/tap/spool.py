"""Writes events in the format that `checkrein.shims.taps.spool` describes."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import subprocess
import time
from importlib import import_module
from pathlib import Path
from typing import Any

# A relay takes a moment to write its process id, and events come in bursts.
_RELAY_START_S = 5


class Spool:
    """An installed loader of any release may supply the settings, so their names are a format."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._numbers = itertools.count()
        self._written = itertools.count(os.getpid())  # so that short programs take their turn
        self._relay_due = 0.0

    def is_on(self) -> bool:
        if _variable(self._settings["off_variable"]) or not self._path("package").exists():
            return False
        return self._path("lease").stat().st_mtime > time.time()

    def write(self, event: dict[str, Any]) -> None:
        if (context := self._context()) is None:
            return
        invocation = _variable(self._settings["invocation_variable"])
        header = [self._settings["version"], invocation, _variable("TRACEPARENT") + context]
        self._write_new_file("\n".join([*header, json.dumps(event)]))
        with contextlib.suppress(OSError):
            self._start_relay()
            # Under `checkrein run` the spool is drained.
            if not (next(self._written) % self._settings["measure_every"] or invocation):
                _detach(["/bin/sh", "-c", self._settings["measure"]])

    def _context(self) -> str | None:
        """The checkout and variables, if the loader names any. None in an excluded folder."""
        if "variables" not in self._settings:
            return ""
        module = import_module(".checkout", __package__)
        checkout = module.Checkout.of(str(Path.cwd()))
        if checkout.is_left_out(module.text_of(self._path("excluded")).splitlines()):
            return None
        pairs = checkout._asdict() | {k: os.getenv(k) for k in self._settings["variables"]}
        return "".join(f"\0{name}={value}" for name, value in pairs.items() if value) + "\0"

    def _write_new_file(self, text: str) -> None:
        for number in self._numbers:
            path = self._path("spool") / f"{os.getpid()}.{number}"
            try:
                with open(path, "xb", opener=_private) as file:
                    file.write(text.encode(errors="replace"))
            except FileExistsError:
                continue
            except OSError:
                path.unlink()  # a full disk leaves half a file
                Path(f"{path.parent}.{path.name}.lost").touch(mode=0o600)
                raise
            return

    def _start_relay(self) -> None:
        if time.monotonic() < self._relay_due or not self._path("endpoint").exists():
            return
        self._relay_due = time.monotonic() + _RELAY_START_S
        with contextlib.suppress(OSError, ValueError):
            os.kill(int(self._path("relay_pid").read_text()), 0)
            return
        _detach(self._settings["relay_command"])

    def _path(self, name: str) -> Path:
        return Path(self._settings[name])


def _detach(command: list[str]) -> None:
    # The shell leaves at once, so the program has no child of ours. Its PYTHONPATH and the
    # like are for its own version of Python.
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *command],
        env={name: value for name, value in os.environ.items() if name[:6] != "PYTHON"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=False,
    )


def _variable(name: str) -> str:
    return "".join(os.environ.get(name, "").splitlines())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
