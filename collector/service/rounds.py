"""A server's processor: rounds of relaying, evaluating and retention."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence

from checkrein.collector.evaluation.lifecycle import Update
from checkrein.collector.service.backend import Backend
from checkrein.collector.service.damage import explain
from checkrein.exporters.pulse import Pulse

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2  # the spool and other processes' appends wake nobody
# Rounds begin this many times their length apart, so that a run is not evaluated again for every
# batch, but no further than an alert can afford.
_SPACING, _ROUND_SECONDS = 20, 0.25
_RETENTION_SECONDS = 60


class Rounds:
    name = "processor"

    def __init__(
        self,
        backend: Backend,
        observers: Sequence[Callable[[Update], None]],
        wake_workers: Callable[[], None],
    ) -> None:
        self.pulse = Pulse()
        self._backend, self._observers, self._wake_workers = backend, observers, wake_workers
        self._woken, self._finishing = threading.Event(), threading.Event()

    def run(self) -> None:
        retained_at = float("-inf")
        while True:
            last_round, began = self._finishing.is_set(), time.monotonic()
            if self._woken.is_set():
                self._woken.clear()
                self._wake_workers()
            if with_retention := last_round or began - retained_at > _RETENTION_SECONDS:
                retained_at = began
            earlier = self.pulse.failure
            try:
                with self.pulse.step():
                    self._round(with_retention=with_retention, last=last_round)
            except Exception as error:  # noqa: BLE001 - nothing is lost, so try again
                if self.pulse.failure != earlier:
                    self._tell(error)
                self._finishing.wait(1)
            if last_round:
                return
            took = time.monotonic() - began
            self._finishing.wait(min(took * _SPACING, _ROUND_SECONDS) - took)
            self._woken.wait(began + POLL_SECONDS - time.monotonic())

    def wake(self) -> None:
        """The next round wakes the other workers, so that many small batches cost them one turn."""
        self._woken.set()

    def finish(self, _: float, /) -> None:
        self._finishing.set()
        self._woken.set()

    def _round(self, *, with_retention: bool, last: bool) -> None:
        for updates in self._backend.work(with_retention=with_retention, last=last):
            self.pulse.beat()
            if any(update.is_for_the_feed for update in updates):
                self._wake_workers()
            for update in updates:
                for observe in self._observers:
                    observe(update)

    def _tell(self, error: Exception) -> None:
        cause = explain(error, self._backend.home)
        words = f"processing failed, and will be tried again{f': {cause}' if cause else ''}"
        log.error("%s", words, exc_info=None if cause else error)
