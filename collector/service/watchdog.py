"""Tells which workers fail or stall, and ends the process if one stays stalled."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable

from checkrein.collector.base.worker import Worker
from checkrein.collector.evaluation.gate import Status

log = logging.getLogger(__name__)

LOOK_SECONDS = 1.0
# In looks, not by the clock: a process that was asleep or suspended has missed nothing.
STALLED, HOPELESS = 60, 300


class Watchdog:
    def __init__(self, workers: Callable[[], Iterable[Worker]]) -> None:
        self._workers = workers
        self._late: dict[tuple[Worker, float], int] = {}  # the looks at which each step was late

    def problem_of(self, worker: Worker) -> str | None:
        if self._late.get((worker, worker.pulse.expected_by), 0) >= STALLED:
            return "has stalled"
        return (failure := worker.pulse.failure) and f"failed: {failure}"

    def look(self) -> Worker | None:
        """Returns a worker that is past hope."""
        now = time.monotonic()
        steps = [(worker, worker.pulse.expected_by) for worker in self._workers()]
        self._late = {step: self._late.get(step, 0) + 1 for step in steps if step[1] < now}
        for (worker, _), looks in self._late.items():
            if looks == STALLED:
                log.error("%s has stalled, at:\n%s", worker.name, _stack_of(worker))
            if looks >= HOPELESS:
                return worker
        return None

    async def watch(self) -> None:
        """Ends the process when a worker stays stalled.

        A thread cannot be stopped. What the process acknowledged is safe in the journal.
        """
        while (hopeless := self.look()) is None:
            await asyncio.sleep(LOOK_SECONDS)
        log.error("exiting, because %s is still stalled", hopeless.name)
        await asyncio.sleep(LOOK_SECONDS)  # for that line to be written
        os._exit(Status.OWN_FAILURE)


async def end_if_frozen() -> None:
    """Has the kernel end this process if it freezes.

    Code that spins with the interpreter's lock stops the watchdog too, so the kernel watches. Its
    timer counts CPU time, which stands still in sleep, and its signal ends the process.
    """
    try:
        while True:
            signal.setitimer(signal.ITIMER_VIRTUAL, HOPELESS * LOOK_SECONDS)
            await asyncio.sleep(LOOK_SECONDS)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _stack_of(worker: Worker) -> str:
    own = {thread.ident for thread in threading.enumerate() if thread.name == worker.name}
    frames = sys._current_frames()
    stacks = (traceback.format_stack(frame) for ident, frame in frames.items() if ident in own)
    return "".join(line for stack in stacks for line in stack).rstrip()
