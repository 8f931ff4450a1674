"""Delivery of the outbox to the endpoint, in which only an acknowledgement lets a record go.

A refusal may be about the endpoint or about the request, and behind a gateway its status does not
say which. So an empty request is sent after it. If that is refused too, everything waits. If not,
the request is halved until the records at fault are found, and those are set aside for later.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence

from checkrein.collector.base.text import counted
from checkrein.exporters.delivery import (
    Delivered,
    Delivery,
    Dropped,
    Outcome,
    PartlyRejected,
    Retry,
    Split,
)
from checkrein.exporters.otlp.destination import Made, OtlpDestination, Request
from checkrein.semconv.otlp.records import halves
from checkrein.semconv.otlp.values import EXPORTS, Signal
from checkrein.shims.relay.outbox import ENDPOINT, Batch, Outbox

log = logging.getLogger(__name__)

READER = ENDPOINT
_REJECTED = f"rejected:{READER}"
_PLAIN_RETRIES = 6  # failures that look passing, after which the request itself is suspected
_REASONS_TOLD = 3
_NOT_LET_IN = ("HTTP 401", "HTTP 403")
_SIGNALS: tuple[Signal, ...] = ("traces", "logs")


class Shipment:
    def __init__(
        self,
        outbox: Outbox,
        destination: OtlpDestination,
        successor: Callable[[], OtlpDestination | None],
    ) -> None:
        # `successor` gives a new destination when the user has changed the endpoint.
        self._outbox = outbox
        self._successor, self._changes = successor, 0
        self._destination = destination
        self._failures = 0
        self._edition = 0  # of the outbox, when the request under way was sent

    def delivery(self) -> Delivery[Batch, Request]:
        return Delivery(READER, self._outbox, self, when_idle=self._send_again, edition=self._renew)

    def _renew(self) -> int:
        """The result changes when what has been encoded may no longer be meant to go."""
        if successor := self._successor():
            self._destination.close()
            self._destination, self._changes = successor, self._changes + 1
        return self._outbox.edition() + self._changes

    def encode(self, entries: Sequence[Batch]) -> list[Request]:
        return self._destination.encode(entries)

    def send(self, request: Request, timeout: float) -> Outcome[Request]:
        self._edition = self._outbox.edition()
        outcome = self._destination.send(request, timeout)
        if isinstance(outcome, Retry | Dropped):
            self._failures += 1
            outcome = self._after_refusal(request, outcome, timeout)
        if isinstance(outcome, PartlyRejected):
            self._note_rejection(outcome)
        if isinstance(outcome, Retry):
            self._outbox.note(READER, outcome.reason)
        else:
            self._failures = 0
            self._outbox.note(READER, "")
        return outcome

    def _after_refusal(
        self, request: Request, refusal: Retry | Dropped, timeout: float
    ) -> Outcome[Request]:
        if isinstance(refusal, Retry) and (refusal.after or self._failures % _PLAIN_RETRIES):
            return refusal
        if self._takes(request.signal, timeout):
            if request.records > 1:
                parts = halves(EXPORTS[request.signal].FromString(request.body))
                batches = (Made(request.signal, part.SerializeToString()) for part in parts)
                return Split([half for one in batches for half in self._destination.encode([one])])
        elif not any(self._takes(other, timeout) for other in _SIGNALS if other != request.signal):
            return Retry(refusal.reason)
        reason = refusal.reason
        if not self._set_aside([request], reason):
            return Retry(reason)
        log.warning("%s: %s set aside: %s", READER, counted(request.records, "record"), reason)
        return Split([])

    def _set_aside(self, requests: Sequence[Request], reason: str) -> bool:
        # False if they may hold a session that has been deleted meanwhile.
        with self._outbox.transaction():
            if self._outbox.edition() != self._edition:
                return False
            for one in requests:
                self._outbox.set_aside(one.signal, one.body, one.records, reason, time.time_ns())
        return True

    def _takes(self, signal: Signal, timeout: float) -> bool:
        return isinstance(self._destination.send(Request(signal, b"", 0), timeout), Delivered)

    def _send_again(self, timeout: float) -> bool:
        """One request that was set aside. False if none is due."""
        self._edition = self._outbox.edition()
        if (aside := self._outbox.due_aside(time.time_ns())) is None:
            return False
        self._renew()
        # Encoded anew, since the endpoint may no longer be meant to get content.
        for request in self._destination.encode([aside]):
            match outcome := self._destination.send(request, timeout):
                case Retry(reason) | Dropped(_, reason):
                    self._outbox.postpone_aside(aside.offset, reason, time.time_ns())
                    return True
                case Split(parts):
                    if not self._set_aside(parts, "too large"):
                        return True
                case PartlyRejected():
                    self._note_rejection(outcome)
        self._outbox.drop_aside(aside.offset)
        return True

    def _note_rejection(self, outcome: PartlyRejected) -> None:
        # OTLP forbids sending these again, and does not say which they were.
        if outcome.rejected:
            self._outbox.count({_REJECTED: outcome.rejected})
            self._outbox.note(_REJECTED, outcome.reason)


def backlog(outbox: Outbox) -> list[str]:
    """What the endpoint has yet to acknowledge, and why, in a sentence for each cause."""
    if not (batches := outbox.unread(READER)):
        return set_aside(outbox)
    why = outbox.noted(READER) or "no answer yet"
    waiting = "1 batch of records is" if batches == 1 else f"{batches:,} batches of records are"
    return [f"{waiting} waiting, and kept for the next try: {why}", *set_aside(outbox)]


def is_token_refused(outbox: Outbox) -> bool:
    """Whether the endpoint's last answer was that this machine may not send."""
    return outbox.noted(READER).startswith(_NOT_LET_IN)


def set_aside(outbox: Outbox) -> list[str]:
    return [
        f"{counted(records, 'record')} set aside, and kept for the next try: {reason}"
        for records, reason in outbox.aside_by_reason()[:_REASONS_TOLD]
    ]


def losses(outbox: Outbox) -> list[str]:
    """What will never reach the endpoint, since it was last set."""
    found = []
    if rejected := outbox.counts().get(_REJECTED):
        found.append(f"it rejected {counted(rejected, 'record')}: {outbox.noted(_REJECTED)}")
    if expired := outbox.expired(READER):
        found.append(f"the outbox was full, and dropped {expired:,} of its batches")
    return found


def lost(outbox: Outbox) -> dict[str, int]:
    """The losses in figures: records that were rejected, and batches that were dropped."""
    return {"rejected": outbox.counts().get(_REJECTED, 0), "outbox_full": outbox.expired(READER)}


def start_afresh(outbox: Outbox) -> None:
    """Retries what the endpoint refused and clears the counts, as the user has set it anew."""
    outbox.hasten_aside()
    outbox.note(READER, "")
    outbox.reset_counts([_REJECTED, f"expired:{READER}"])
