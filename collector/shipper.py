"""The relay that a tap starts when an endpoint is set: detached, alone, and gone when idle."""

from __future__ import annotations

import logging
import os
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from checkrein.collector.base.locks import endpoint_lock
from checkrein.shims.home import Home
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import Tap

if TYPE_CHECKING:
    from checkrein.collector.config import Config

_POLL_SECONDS = 0.25
_IDLE_SECONDS = 30
_TRIM_SECONDS = 60
_UNDELIVERED_SECONDS = 120  # after which the next event's relay tries again
# A bare interpreter, which takes a twentieth of a relay's memory. It goes by the clock, since a
# machine may sleep, and ends once a later relay has taken its file away.
_TIMER = """
import os, sys, time
due, own_file, endpoint, *relay = sys.argv[1:]
while os.path.exists(own_file) and os.path.exists(endpoint):
    if time.time_ns() > int(due):
        os.execv(relay[0], relay)
    time.sleep(2)
"""


def flush(home: Home, seconds: float, config: Config | None = None) -> list[str]:
    """Deliver now, or wait for the process that does. Returns what is left, and why."""
    from checkrein.collector.service import shipment
    from checkrein.collector.service.endpoint import Endpoint, token_warnings
    from checkrein.shims.relay.outbox import Outbox

    if (endpoint := Endpoint.load(home)) is None:
        return []
    alone, deadline = endpoint_lock(home), time.monotonic() + seconds
    with closing(Outbox(home.relay)) as outbox:
        while not alone.acquire():
            if not outbox.unread(shipment.READER) or time.monotonic() > deadline:
                break
            time.sleep(0.05)
        else:
            try:
                endpoint.delivery(home, config).drain(deadline - time.monotonic())
            finally:
                alone.release()
        return [*shipment.backlog(outbox), *shipment.losses(outbox), *token_warnings(home, outbox)]


def ship(home: Home) -> int | None:
    """Relay and deliver until nothing has happened for a while, or the endpoint is changed.

    Returns when a relay is next needed even if no event comes, as when time changes a verdict.
    """
    # Imported under the lock: of the relays that a burst of hooks starts, only one gets this far.
    from checkrein.collector.service.endpoint import Endpoint
    from checkrein.collector.service.relaying import Judging, Relaying

    if (endpoint := Endpoint.load(home)) is None:
        return None
    with closing((Judging if endpoint.verdicts else Relaying)(home)) as work:
        delivery = endpoint.delivery(home)
        active = trimmed = time.monotonic()
        idle_limit = _IDLE_SECONDS
        while Endpoint.load(home) == endpoint:
            idle = time.monotonic() - active > idle_limit
            if trim := idle or time.monotonic() - trimmed > _TRIM_SECONDS:
                trimmed = time.monotonic()
            try:
                is_busy = work.step(trim=trim, last=idle)
            finally:  # what was judged earlier goes, even if the store has failed
                idle_limit = _IDLE_SECONDS if delivery.drain(5) else _UNDELIVERED_SECONDS
            if is_busy:
                active = time.monotonic()
            elif idle and time.monotonic() - active > idle_limit:
                return work.due_ns()
            time.sleep(_POLL_SECONDS)
    return 0 if home.endpoint.exists() else None  # a new token may let a backlog through


def _has_events(home: Home) -> bool:
    """Whether recent events wait. An old file that no relay takes must not keep this one going."""
    since_ns = time.time_ns() - _IDLE_SECONDS * 10**9
    return any(since_ns < file.time_ns <= time.time_ns() for file in spool.waiting(home))


def _come_back_at(home: Home, due_ns: int) -> None:
    """Becomes a timer that starts a relay then. No hook does for a run whose harness has died."""
    tap, own_file = Tap(home), home.root / f"relay.{os.getpid()}.timer"
    own_file.touch()
    arguments = [str(due_ns), str(own_file), str(home.endpoint), *tap.relay_command]
    os.execv(tap.python, [tap.python, "-I", "-S", "-c", _TIMER, *arguments])


def main(home: Home) -> None:
    """Runs the relay, away from the harness's session, folder and pipes, so that it never waits."""
    if os.fork():
        return
    os.setsid()
    os.chdir("/")
    os.closerange(3, 1024)
    os.umask(0o077)
    alone = endpoint_lock(home)
    if not alone.acquire():
        return
    logging.basicConfig(filename=home.root / "relay.log", filemode="w", level=logging.WARNING)
    pid_file = Tap(home).relay_pid
    due_ns = None
    try:
        from checkrein.collector.fleet.heartbeat import beating  # under the lock, as in `ship`

        for timer in home.root.glob("relay.*.timer"):
            timer.unlink()
        while True:
            pid_file.write_text(f"{os.getpid()}\n")
            with beating(home):
                due_ns = ship(home)
            pid_file.unlink(missing_ok=True)
            # A tap that saw this process still running has started no other for its event.
            if not (home.endpoint.exists() and _has_events(home)):
                break
    except Exception:
        logging.exception("the relay failed")
        time.sleep(_POLL_SECONDS * 40)  # or every hook would start another, to fail in its turn
    finally:
        pid_file.unlink(missing_ok=True)
        alone.release()
    if due_ns is not None:
        _come_back_at(home, due_ns)


if __name__ == "__main__":
    main(Home(Path(sys.argv[1])))
