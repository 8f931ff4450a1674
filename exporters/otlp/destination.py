"""Packs stored batches into OTLP requests, and reads what the receiver made of them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from google.protobuf.message import DecodeError

from checkrein.exporters.delivery import Delivered, Dropped, Outcome, PartlyRejected, Retry, Split
from checkrein.exporters.otlp.transport import MAX_REQUEST_BYTES, OtlpConfig, Refused, Transport
from checkrein.semconv.otlp.records import count_records, drop_empty_envelopes, halves
from checkrein.semconv.otlp.services import SERVICES
from checkrein.semconv.otlp.shallow import parse_shallow
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal, signal_of
from checkrein.semconv.redaction.content import ContentFilter

_BATCH_BYTES = 4_000_000  # within the 4 MiB that gRPC servers take by default


class Batch(Protocol):
    @property
    def signal(self) -> Signal: ...

    @property
    def body(self) -> bytes:
        """A serialized export request."""


@dataclass(frozen=True, slots=True)
class Made:
    """A batch of the collector's own making."""

    signal: Signal
    body: bytes


@dataclass(frozen=True, slots=True)
class Request:
    signal: Signal
    body: bytes
    records: int


class OtlpDestination:
    """A `Destination` that takes OTLP.

    `prepare` may change an export in place before it leaves.
    It sees only those whose bytes `concerns` picks, once any content has been removed. `content`
    says whether content may leave, or is the filter that removes it.
    """

    def __init__(
        self,
        config: OtlpConfig,
        *,
        signals: Collection[Signal] = tuple(EXPORTS),
        content: bool | ContentFilter = True,
        prepare: Callable[[Export], None] | None = None,
        concerns: Callable[[bytes], bool] = lambda _: True,
    ) -> None:
        self._signals = [signal for signal in EXPORTS if signal in signals]
        self._filter = None if content is True else content or ContentFilter()
        self._prepare = prepare
        self._concerns = concerns
        self._transport = _open(config)

    def encode(self, entries: Sequence[Batch]) -> list[Request]:
        requests: list[Request] = []
        for signal in self._signals:
            wanted = (entry for entry in entries if entry.signal == signal)
            requests += self._joined(part for entry in wanted for part in self._parts(entry))
        return requests

    def send(self, request: Request, timeout: float) -> Outcome[Request]:
        if len(request.body) > MAX_REQUEST_BYTES:
            return Dropped(request.records, f"a record is over {MAX_REQUEST_BYTES} bytes")
        match self._transport.export(request.signal, request.body, timeout):
            case Retry() as retry:
                return retry
            case Refused(too_large=True) if request.records > 1:
                parts = halves(EXPORTS[request.signal].FromString(request.body))
                return Split([smaller for part in parts for smaller in self._requests(part)])
            case Refused(reason, unknown_signal=True):
                return Dropped(request.records, f"the endpoint takes no {request.signal}: {reason}")
            case Refused(reason):
                return Dropped(request.records, reason)
            case reply:
                return _acknowledged(request, reply)

    def close(self) -> None:
        self._transport.close()

    def _parts(self, entry: Batch) -> Iterable[Request]:
        signal = entry.signal
        body = self._filter(signal, entry.body) if self._filter else entry.body
        prepare = self._prepare if self._concerns(body) else None
        if not prepare and len(body) <= _BATCH_BYTES:
            records = count_records(parse_shallow(signal, body))
            return [Request(signal, body, records)] if records else []
        export = EXPORTS[signal].FromString(body)
        if prepare:
            prepare(export)
        drop_empty_envelopes(export)
        return self._requests(export)

    def _joined(self, parts: Iterable[Request]) -> Iterator[Request]:
        """Joins small requests up to the batch's size.

        In protobuf, messages put end to end are one message.
        """
        groups: list[list[Request]] = []
        room = 0
        for part in parts:
            if len(part.body) > room:
                groups.append([])
                room = _BATCH_BYTES
            groups[-1].append(part)
            room -= len(part.body)
        for group in groups:
            body = b"".join(part.body for part in group)
            yield Request(group[0].signal, body, sum(part.records for part in group))

    def _requests(self, export: Export) -> Iterator[Request]:
        body, records = export.SerializeToString(), count_records(export)
        if len(body) > _BATCH_BYTES and records > 1:
            for half in halves(export):
                yield from self._requests(half)
        elif records:
            yield Request(signal_of(export), body, records)


def _open(config: OtlpConfig) -> Transport:
    # Each library is slow to import, and a process seldom needs both.
    if config.protocol == "grpc":
        from checkrein.exporters.otlp.grpc import GrpcTransport

        return GrpcTransport(config)
    from checkrein.exporters.otlp.http import HttpTransport

    return HttpTransport(config)


def _acknowledged(request: Request, reply: bytes) -> Delivered | PartlyRejected:
    service = SERVICES[request.signal]
    try:
        partial = service.response.FromString(reply).partial_success
    except DecodeError:  # some backends acknowledge with "OK" or "{}"
        return Delivered(request.records)
    rejected = max(0, min(getattr(partial, service.rejected), request.records))
    if rejected or partial.error_message:
        return PartlyRejected(request.records, rejected, partial.error_message[:300])
    return Delivered(request.records)
