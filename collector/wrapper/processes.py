"""The processes around the agent. They are only looked at: none is signalled or adopted."""

from __future__ import annotations

import os
import shlex
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePath

import psutil

from checkrein.collector import shipper
from checkrein.semconv.events import Survivor
from checkrein.shims.taps.spool import INVOCATION_VARIABLE

GRACE_SECONDS = 1.0  # for a process that was told to stop, and is on its way out


class Census:
    """Keeps track of the command's processes.

    A process is the command's if it was seen below us, or has our mark in its environment.
    """

    def __init__(self, invocation: str) -> None:
        self._invocation = invocation
        self._seen: set[psutil.Process] = set()  # compared by pid and start, so reuse is harmless

    def look(self) -> None:
        """Notes the processes below us, which finds even one that has cleared its environment."""
        with suppress(Exception):  # never disturb the agent
            still_there = {process for process in self._seen if process.is_running()}
            self._seen = still_there | set(psutil.Process().children(recursive=True))

    def survivors(self, harness_programs: Collection[str] = ()) -> list[Survivor]:
        deadline = time.monotonic() + GRACE_SECONDS
        while (left := list(self._left(harness_programs))) and time.monotonic() < deadline:
            time.sleep(0.1)
        return left

    def _left(self, harness_programs: Collection[str]) -> Iterator[Survivor]:
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process in self._seen or self._is_marked(process):
                    words = process.cmdline()  # a zombie has none
                    if words and not _is_meant_to_stay(process, words, harness_programs):
                        command = os.fsencode(shlex.join(words)).decode(errors="replace")
                        yield Survivor(pid=pid, command=command, started_ns=_started_ns(process))

    def _is_marked(self, process: psutil.Process) -> bool:
        return process.environ().get(INVOCATION_VARIABLE) == self._invocation


def _is_meant_to_stay(
    process: psutil.Process, words: list[str], harness_programs: Collection[str]
) -> bool:
    """Whether a process is meant to outlive the run.

    Our relay, a harness's own server with what that still looks after, or a tool's server:
    `git fsmonitor--daemon`, `GradleDaemon`.
    """
    return (
        shipper.__name__ in words
        or any(PurePath(word).name in harness_programs for word in words[:2])
        or any(_is_server(parent, harness_programs) for parent in process.parents())
        or any(word.lower().endswith("daemon") and " " not in word for word in words)
    )


def _is_server(process: psutil.Process, harness_programs: Collection[str]) -> bool:
    """Whether it is a harness's. One that we run under does not count, or all would be its."""
    ours = psutil.Process().parents()
    return process not in ours and process.name() in harness_programs


def _started_ns(process: psutil.Process) -> int:
    started = process.create_time()
    if sys.platform == "linux":  # where it is counted from a boot time in whole seconds
        started += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return int(started * 1e9)


def logs_of_our_job() -> set[str]:
    """The files that the agent's output is going to, as with `> log` or `| tee log`."""
    found: set[str] = set()
    own_start = psutil.Process().create_time()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            beside_us = pid == os.getpid() or process.ppid() == os.getppid()
            if beside_us and process.create_time() > own_start - 1:
                found.update(file.path for file in process.open_files())
    return found
