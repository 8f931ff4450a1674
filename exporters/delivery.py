"""The delivery loop that all destinations share: cursor, retries and counters."""

from __future__ import annotations

import logging
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeAlias, TypeVar

from checkrein.exporters.pulse import Pulse

logger = logging.getLogger(__name__)


class Positioned(Protocol):
    @property
    def offset(self) -> int: ...

    @property
    def time_ns(self) -> int:
        """When it joined its log."""


def waited_ns(since_ns: int | None) -> int:
    """How long something has waited since then, if anything has."""
    return max(0, time.time_ns() - since_ns) if since_ns else 0


_Entry = TypeVar("_Entry", bound=Positioned)
_Read = TypeVar("_Read", bound=Positioned, covariant=True)
_Encoded = TypeVar("_Encoded", contravariant=True)
_Payload = TypeVar("_Payload")


@dataclass(frozen=True, slots=True)
class Delivered:
    records: int


@dataclass(frozen=True, slots=True)
class PartlyRejected:
    """The destination kept some records and rejected others. It is never retried."""

    records: int
    rejected: int
    reason: str


@dataclass(frozen=True, slots=True)
class Retry:
    reason: str
    after: float = 0.0  # seconds that the destination asked us to wait


@dataclass(frozen=True, slots=True)
class Dropped:
    records: int
    reason: str


@dataclass(frozen=True, slots=True)
class Split(Generic[_Payload]):
    """The payload cannot go as it is; these go in its place."""

    parts: Sequence[_Payload]


Outcome: TypeAlias = Delivered | PartlyRejected | Retry | Dropped | Split[_Payload]


class Source(Protocol[_Read]):
    """An ordered log with named cursors. Raises `OSError` while it is unavailable."""

    def cursor(self, name: str, /) -> int | None: ...

    def read(self, after: int, /) -> Sequence[_Read]:
        """A bounded page of the entries after an offset."""

    def advance(self, name: str, offset: int, /) -> None: ...


class Destination(Protocol[_Encoded, _Payload]):
    def encode(self, entries: Sequence[_Encoded], /) -> Sequence[_Payload]: ...

    def send(self, payload: _Payload, timeout: float, /) -> Outcome[_Payload]: ...


@dataclass(frozen=True, slots=True)
class Backoff:
    """The waits between retries, in seconds."""

    first: float = 0.25
    longest: float = 30.0
    longest_requested: float = 3600.0

    def delay(self, failures: int, requested: float) -> float:
        ceiling = min(self.first * 2.0 ** min(failures - 1, 32), self.longest)
        return max(random.uniform(ceiling / 2, ceiling), min(requested, self.longest_requested))


@dataclass(slots=True)
class Counters:
    delivered: int = 0  # records
    rejected: int = 0  # records named in a partial success
    dropped: int = 0  # records refused for good
    unreadable: int = 0  # entries that could not be encoded
    retries: int = 0
    last_error: str = ""


class Delivery(Generic[_Entry, _Payload]):
    """Carries one source to one destination, in order and at least once.

    One thread calls `drain` or `run`; any thread may call the rest. The cursor moves once every
    payload of a page is settled. Without a cursor, delivery starts at the oldest entry.
    `when_idle` takes a timeout, does some lesser work, and says whether there was any.
    `edition` changes when something has been deleted from the source. The page is then read again.
    """

    def __init__(
        self,
        name: str,
        source: Source[_Entry],
        destination: Destination[_Entry, _Payload],
        *,
        timeout: float = 10.0,
        backoff: Backoff | None = None,
        when_idle: Callable[[float], bool] = lambda _: False,
        edition: Callable[[], int] = lambda: 0,
    ) -> None:
        self.name = name
        self.counters = Counters()
        self.pulse = Pulse()
        self.source = source
        self._destination = destination
        self._timeout = timeout
        self._backoff = backoff or Backoff()
        self._when_idle = when_idle
        self._edition, self._edition_read = edition, 0
        self._unsent: deque[_Payload] = deque()
        self._page_end: int | None = None
        self._failures = 0
        self._told_of_drops: deque[str] = deque(maxlen=8)
        self._not_before = 0.0
        self._finishing = False
        self._woken = threading.Event()
        self._stopped = threading.Event()

    def drain(self, seconds: float, *, again_soon: bool = False) -> bool:
        """Delivers what is there. False if some of it is left when time runs out, or on `stop`.

        With `again_soon`, what comes meanwhile waits, or a steady trickle would go entry by entry.
        """
        deadline, until_ns = time.monotonic() + seconds, time.time_ns() if again_soon else math.inf
        while self._not_before < deadline:
            if self._stopped.wait(max(0.0, self._not_before - time.monotonic())):
                break
            left = deadline - time.monotonic()
            if left <= 0:
                break
            try:
                with self.pulse.step(self._timeout):
                    if not self._step(min(left, self._timeout), until_ns):
                        return True
            except OSError as error:
                self._retry(Retry(str(error)))
            except Exception as error:
                # A bug must neither end the thread nor lose the page.
                logger.exception("%s: delivery failed", self.name)
                self._retry(Retry(repr(error)))
        return False

    def run(self, poll: float = 1.0) -> None:
        """Delivers until `stop`. Looks for new entries on `wake`, and every `poll` seconds."""
        while not self._stopped.is_set():
            self._woken.clear()
            last_round = self._finishing
            if self.drain(math.inf, again_soon=not last_round) and not self._stopped.is_set():
                if last_round:
                    return
                self._woken.wait(poll)

    def waiting(self) -> Sequence[_Entry]:
        """The first page that is not yet settled."""
        return self.source.read(self.source.cursor(self.name) or 0)

    def lag_ns(self) -> int:
        """How long the oldest entry that is not yet settled has waited."""
        return waited_ns(page[0].time_ns if (page := self.waiting()) else None)

    def wake(self) -> None:
        self._woken.set()

    def finish(self, seconds: float) -> None:
        """Ends `run` when all has gone, or after `seconds`; at once if it is failing."""
        self._finishing = True
        self.wake()
        timer = threading.Timer(0 if self._failures else seconds, self.stop)
        timer.daemon = True
        timer.start()

    def stop(self) -> None:
        """Ends `run` or `drain`, for good, after the request under way."""
        self._stopped.set()
        self._woken.set()

    def _step(self, timeout: float, until_ns: float = math.inf) -> bool:
        """Sends one payload, reading a page first if need be. False when nothing is left."""
        if self._page_end is None:
            entries = self.waiting()
            if not entries:
                return self._when_idle(timeout)
            if until_ns < entries[0].time_ns <= time.time_ns():  # another's clock may be ahead
                return False
            self._unsent.extend(self._encode(entries))
            self._page_end = entries[-1].offset
        if (edition := self._edition()) != self._edition_read:
            self._unsent.clear()
            self._edition_read, self._page_end = edition, None
            return True
        if self._unsent:
            self._settle(self._destination.send(self._unsent[0], timeout))
        if not self._unsent:
            self.source.advance(self.name, self._page_end)
            self._page_end = None
        return True

    def _encode(self, entries: Sequence[_Entry]) -> Sequence[_Payload]:
        try:
            return self._destination.encode(entries)
        except Exception as error:  # noqa: BLE001 - a bad entry must cost only itself
            if len(entries) > 1:
                return [payload for entry in entries for payload in self._encode([entry])]
            self.counters.unreadable += 1
            self._report(f"skipped entry {entries[0].offset}: {error!r}")
            return []

    def _settle(self, outcome: Outcome[_Payload]) -> None:
        if isinstance(outcome, Retry):
            self._retry(outcome)
            return
        self._unsent.popleft()
        self._failures = 0
        match outcome:
            case Delivered(records):
                self.counters.delivered += records
            case PartlyRejected(records, rejected, reason):
                self.counters.delivered += records - rejected
                self.counters.rejected += rejected
                self._report(f"{rejected} of {records} records rejected: {reason}")
            case Dropped(records, reason):
                self.counters.dropped += records
                self._report_drop(f"{records} records dropped: {reason}", reason)
            case Split(parts):
                self._unsent.extendleft(reversed(parts))

    def _retry(self, retry: Retry) -> None:
        self._failures += 1
        self.counters.retries += 1
        self._not_before = time.monotonic() + self._backoff.delay(self._failures, retry.after)
        self._report(f"will retry: {retry.reason}")

    def _report_drop(self, problem: str, reason: str) -> None:
        """Logs a refusal.

        A backend that takes no logs refuses every batch of them, which is worth one line.
        """
        if reason not in self._told_of_drops:
            self._told_of_drops.append(reason)
            logger.warning("%s: %s", self.name, problem)
        self.counters.last_error = problem

    def _report(self, problem: str) -> None:
        if problem != self.counters.last_error or self._failures == 1:  # an outage is one line
            logger.warning("%s: %s", self.name, problem)
        self.counters.last_error = problem
