"""Jobs that run in a thread of their own, such as a server's `Delivery`."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from checkrein.exporters.pulse import Pulse

log = logging.getLogger(__name__)

_RESTART_SECONDS = 2
_LAST_ROUND_SECONDS = 10


class Worker(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def pulse(self) -> Pulse: ...

    def run(self) -> None:
        """Works until `finish`."""

    def wake(self) -> None:
        """Tells the worker that there may be something new in the journal or in a feed."""

    def finish(self, seconds: float, /) -> None:
        """Has `run` return once its work is done, or after `seconds`. Does not wait for that."""


class WorkerThread(threading.Thread):
    """Starts its worker again if it dies."""

    def __init__(self, worker: Worker) -> None:
        super().__init__(name=worker.name)
        self._worker = worker
        self._finishing = threading.Event()

    def run(self) -> None:
        while True:
            try:
                return self._worker.run()
            except BaseException as error:  # a library may raise `SystemExit`, or a Rust panic
                log.exception("%s died, and will be started again", self.name)
                self._worker.pulse.failure = type(error).__name__
            if self._finishing.wait(_RESTART_SECONDS):
                return None

    def finish(self, seconds: float) -> None:
        self._finishing.set()
        self._worker.finish(seconds)
        self.join()


@contextmanager
def repeating(work: Callable[[], None], seconds: float) -> Iterator[None]:
    """Does the work in a thread, after each pause of `seconds`, for as long as the block lasts."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            work()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join(_LAST_ROUND_SECONDS)


def with_their_jobs(workers: Iterable[Worker]) -> list[Worker]:
    """The workers, and those that they run while this process leads a cluster."""
    return [job for worker in workers for job in (worker, *getattr(worker, "jobs", ()))]
