"""`--verify`: an outside command that judges the agent's work by its exit status."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.signals import handling, not_ignored

_SHELL = "/bin/sh"
_READ_BYTES = 2**18
_KEPT_CHARACTERS = 2_000
# As shells, `timeout` and `docker run` use them.
_NO_JUDGEMENT = {124: "timed_out"} | dict.fromkeys((125, 126, 127), "cannot_start")
_NO_JUDGEMENT |= {128 + number: "crashed" for number in range(1, 32)}


@dataclass(frozen=True)
class Judgement:
    explanation: str
    passed: bool | None = None
    error_type: str | None = None  # why there is no judgement
    signal: int | None = None  # that we were sent meanwhile


@dataclass(frozen=True)
class Checker:
    command: str
    seconds: float

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise UserError("--verify needs a command")
        if not self.seconds > 0:
            raise UserError("--verify-timeout must be above 0")
        # The shell's status for bad syntax could not be told from a failed check.
        parsed = subprocess.run([_SHELL, "-nc", self.command], capture_output=True)
        if parsed.returncode:
            raise UserError(f"--verify: {parsed.stderr.decode(errors='replace').strip()}")

    def judge(self, redact: Callable[[str], str]) -> Judgement:
        """Runs the checker.

        The output is redacted before it is shortened, so that no secret is cut in two.
        """
        signals: list[int] = []  # only noted, so the run is stored if the user stops its checker
        noting = handling(not_ignored(signal.SIGINT, signal.SIGTERM, signal.SIGHUP), signals.append)
        try:
            # A file, since a process that the checker leaves behind would hold a pipe open.
            with tempfile.TemporaryFile() as output, noting:
                status = self._run(output, signals)
                output.seek(max(0, output.seek(0, os.SEEK_END) - _READ_BYTES))
                said = redact(output.read(_READ_BYTES).decode(errors="replace"))
        except OSError as error:
            return Judgement(f"It could not start: {error.strerror}.", error_type="cannot_start")
        if signals:
            return Judgement("It was interrupted.", error_type="interrupted", signal=signals[0])
        if status is None:
            return Judgement(f"It was stopped after {self.seconds:g} s.", error_type="timed_out")
        ending = f"exit status {status}" if status >= 0 else f"killed by signal {-status}"
        explanation = f"$ {self.command}\n{said[-_KEPT_CHARACTERS:].strip()}\n→ {ending}"
        error_type = "crashed" if status < 0 else _NO_JUDGEMENT.get(status)
        return Judgement(explanation, None if error_type else status == 0, error_type)

    def _run(self, output: IO[bytes], signals: list[int]) -> int | None:
        """Runs it in a session of its own, so that all of it can be stopped and nothing else is."""
        process = subprocess.Popen(
            [_SHELL, "-c", self.command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        deadline = time.monotonic() + self.seconds
        while not signals and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(0.05)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return None
