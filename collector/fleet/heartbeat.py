"""Sends heartbeats. A dead shim starts no relay, so a relay is only one of those that do.

A heartbeat goes straight to the endpoint. In the outbox it would wait behind the backlog that it
tells of.
"""

from __future__ import annotations

import logging
import os
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from checkrein.collector.base.worker import repeating
from checkrein.collector.fleet import enrolment, examination
from checkrein.collector.service.endpoint import Endpoint
from checkrein.exporters.delivery import Dropped, Retry
from checkrein.exporters.otlp.destination import Request
from checkrein.semconv import attributes
from checkrein.semconv.heartbeat import Fault, Heartbeat
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.identity.choices import Choices
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import Tap

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 5
_LOOK_SECONDS = 2
# A heartbeat goes at two early looks, for a short session, and then one in five minutes.
_FIRST_BEAT, _SECOND_BEAT, _LOOKS_BETWEEN = 1, 6, 150
_STALLED_SECONDS = 30


class UndeliveredError(OSError):
    """The endpoint did not take a heartbeat."""


def send(home: Home, *faults: Fault) -> Heartbeat | None:
    """Sends a heartbeat, and returns it. None if this home has no endpoint."""
    if (endpoint := Endpoint.load(home)) is None:
        return None
    heartbeat = examination.examine(home, *faults)
    resource = {
        attributes.SERVICE_NAME: "checkrein",
        attributes.HOST_NAME: socket.gethostname(),
        **Choices.load(home).attributes,
        attributes.MACHINE_ID: home.machine_id,
    }
    body = heartbeat.as_export(resource, time.time_ns()).SerializeToString()
    with closing(endpoint.destination()) as destination:
        outcome = destination.send(Request("logs", body, 1), _ANSWER_SECONDS)
    if isinstance(outcome, Retry | Dropped):
        raise UndeliveredError(f"the endpoint did not take the heartbeat: {outcome.reason}")
    return heartbeat


def look_and_send(home: Home) -> Heartbeat | None:
    """Asks the harnesses, tries the relay, and sends a heartbeat. Only a timer has the time."""
    if not home.endpoint.exists():
        return None
    examination.note_versions(home)
    return send(home, *_revive_relay(home))


@contextmanager
def beating(home: Home) -> Iterator[None]:
    """Sends heartbeats for as long as a relay works, and once more as it ends or fails."""
    try:
        enrolment.enrol(home)
    except (OSError, ValueError) as error:
        if not home.endpoint.exists():
            raise
        log.warning("going on with the earlier settings: %s", error)
    mark = examination.failure_mark(home)
    try:
        mark.unlink(missing_ok=True)
        with at_intervals(home):
            yield
    except Exception as error:
        with suppress(OSError):
            mark.write_text(type(error).__name__)  # its message may quote anything
        raise
    finally:
        try_to_send(home)


def at_intervals(home: Home) -> AbstractContextManager[None]:
    """Sends heartbeats from a thread, which also looks out for a new token."""
    looks = count(1)

    def look() -> None:
        with suppress(OSError, ValueError, sqlite3.Error):  # the next relay logs it
            enrolment.enrol(home)
        if (number := next(looks)) == _FIRST_BEAT or number % _LOOKS_BETWEEN == _SECOND_BEAT:
            try_to_send(home)

    return repeating(look, _LOOK_SECONDS)


def _revive_relay(home: Home) -> list[Fault]:
    """Has a relay take on what an earlier one left, and says so if none does."""
    left = [one for one in spool.waiting(home) if one.harness in registry.NAMES][:1]
    found = examination.examine(home)
    if (
        left
        or found.backlog.batches
        or any(one.cause in ("spool", "relay") for one in found.faults)
    ):
        null = subprocess.DEVNULL
        subprocess.run(Tap(home).relay_command, stdin=null, stdout=null, stderr=null, check=False)
    deadline = time.monotonic() + _STALLED_SECONDS
    while left and left[0].path.exists():
        if time.monotonic() > deadline:
            if examination.failure_mark(home).exists():  # which says more
                break
            detail = "events wait in the spool, and the relay does not take them"
            return [Fault(cause="relay", harness=None, detail=detail, fix=examination.SEE_LOG)]
        time.sleep(0.1)
    return []


def try_to_send(home: Home) -> None:
    try:
        send(home)
    except UndeliveredError as error:
        log.info("%s", error)
    except Exception:  # recording goes on without it
        log.exception("no heartbeat was sent")


if __name__ == "__main__":  # as a command starts it
    os.nice(10)
    if "--ask-versions" in sys.argv[2:]:
        examination.note_versions(Home(Path(sys.argv[1])))
    send(Home(Path(sys.argv[1])))
