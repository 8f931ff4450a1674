"""Runs a command as if nothing stood between it and its caller."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from checkrein.collector.base.signals import handling, not_ignored

_PASSED_ON = (
    signal.SIGALRM,
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
_WITNESS_SECONDS = 0.2


@dataclass(frozen=True)
class Ending:
    status: int  # as in `subprocess`: a signal's number is negative
    ended_ns: int
    signals: tuple[tuple[int, signal.Signals], ...]  # that came meanwhile, with their times

    @property
    def signal_name(self) -> str | None:
        if self.status >= 0:
            return None
        known = {one.value: one.name for one in signal.Signals}
        return known.get(-self.status, f"signal {-self.status}")


def run_child(command: Sequence[str], environment: Mapping[str, str]) -> Ending:
    """Runs the command to its end.

    The child shares our streams, terminal and process group. OSError: it cannot start.
    """
    received: list[tuple[int, signal.Signals]] = []
    early: list[int] = []
    child: subprocess.Popen[bytes] | None = None

    def on_signal(number: int) -> None:
        received.append((time.time_ns(), signal.Signals(number)))
        if child is None:
            early.append(number)
        elif not witness.saw(number):
            child.send_signal(number)

    witness, guard = _Witness(), _Guard()
    try:
        with handling(not_ignored(*_PASSED_ON), on_signal):
            child = _start(command, environment)
            guard.watch(child.pid)
            for number in early:
                child.send_signal(number)
            status = child.wait()
            return Ending(status, time.time_ns(), tuple(received))
    finally:
        guard.dismiss()
        witness.dismiss()


def _start(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A script with no `#!`, which a shell or `env` would run.
    script = shutil.which(command[0]) or command[0]
    return subprocess.Popen(["/bin/sh", script, *command[1:]], env=environment, close_fds=False)


def end_like(status: int) -> NoReturn:
    """Exit with the status, or die of the signal: a shell treats the two differently."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            stream.flush()
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)


class _Guard:
    """Kills the child if we die first. SIGKILL was meant for it, and cannot be passed on."""

    def __init__(self) -> None:
        quiet = subprocess.DEVNULL
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r pid && ! read -r _ && kill -KILL "$pid"'],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            env={},
            start_new_session=True,  # out of the reach of Ctrl-C and Ctrl-Z
        )

    def watch(self, pid: int) -> None:
        if self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.write(b"%d\n" % pid)

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()


class _Witness:
    """An idle process in our group. A signal that kills it went to the group, so the child has it.

    Nothing else tells that from a signal to us alone, and a second Ctrl-C means "quit now".
    """

    def __init__(self) -> None:
        self._process = self._start()

    def saw(self, number: int) -> bool:
        process = self._process
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_WITNESS_SECONDS)
        if process.returncode is None:
            return False
        self._process = self._start()
        process.communicate()
        return process.returncode == -number

    def dismiss(self) -> None:
        self._process.communicate()

    @staticmethod
    def _start() -> subprocess.Popen[bytes]:
        """Starts the idle process. It ends when its input does, so it cannot outlive us."""
        quiet = subprocess.DEVNULL
        command = ["/bin/sh", "-c", "ulimit -c 0; read -r _"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={})
