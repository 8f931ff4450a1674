"""The one way into the journal: validate, redact, commit, and only then acknowledge."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from checkrein.collector.journal import Appendable, JournalUnavailable
from checkrein.collector.receivers import limits
from checkrein.collector.receivers.backpressure import Backpressure
from checkrein.collector.receivers.validation import clear_invalid_log_ids, drop_invalid_spans
from checkrein.semconv.attributes import TOKEN_NAME
from checkrein.semconv.otlp.json_codec import OtlpJsonError, from_json, parse_json
from checkrein.semconv.otlp.records import (
    contents,
    count_records,
    drop_empty_envelopes,
    halves,
    keep_only,
)
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal, signal_of, write_attributes
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.semconv.reported import drop_invalid_reports, why_too_new

_Batch: TypeAlias = tuple[Signal, bytes, int]  # and how many records it has
_CAUSES_NAMED = 5
_TOKEN_NAME = TOKEN_NAME.encode()
_REQUEST_OVERHEAD = 4096  # what a waiting request holds besides its body
# A commit costs as much as several small requests. While they crowd, the next one waits for more.
_LINGER_SECONDS, _SMALL_BYTES = 0.025, 2**16


class BadRequest(ValueError):
    """The body cannot be decoded, so sending it again would not help."""


class TryLater(Exception):
    """Nothing of the request was stored. The sender should send it again."""


@dataclass(frozen=True, slots=True)
class Receipt:
    rejected: int = 0
    message: str = ""  # with nothing rejected, a warning


@dataclass(slots=True)
class _Request:
    signal: Signal
    body: bytes  # until it is decoded
    size: int
    stamps: Mapping[str, str]
    json: bool
    answer: asyncio.Future[Receipt]


class Ingester:
    """Validates and redacts requests, and commits them to the journal.

    `on_append` is called after each commit, on the thread that made it.
    `resource` attributes are set on every resource, in place of any with the same key.
    `unprocessed` holds back what is submitted while the processor is far behind.
    """

    def __init__(
        self,
        journal: Appendable,
        redactor: Redactor,
        *,
        on_append: Callable[[], object] | None = None,
        resource: Mapping[str, Any] | None = None,
        max_backlog_bytes: int = 64 << 20,
        unprocessed: Backpressure | None = None,
    ) -> None:
        self.accepted: Counter[Signal] = Counter()  # records, once they are committed
        self.rejected: Counter[Signal] = Counter()  # invalid records in accepted requests
        self.refused: Counter[str] = Counter()  # whole requests, by why
        self._journal = journal
        self._redactor = redactor
        self._on_append = on_append
        self._stamps = resource or {}
        self._max_backlog_bytes = max_backlog_bytes
        self._unprocessed = unprocessed
        self._backlog_bytes = 0
        self._waiting: list[_Request] = []
        self._committer: asyncio.Task[None] | None = None

    def accept(self, export: Export, rejected: Sequence[str] = ()) -> Receipt:
        """Stores the export's valid records, changing it in place. Raises `JournalUnavailable`.

        `rejected` names records already lost in decoding, to be counted in the receipt.
        """
        batches: list[_Batch] = []
        receipt = self._prepare(export, rejected, self._stamps, batches)
        self._append(batches)
        return receipt

    async def submit(
        self,
        signal: Signal,
        body: bytes,
        stamps: Mapping[str, str] | None = None,
        *,
        json: bool = False,
    ) -> Receipt:
        """Decodes and stores a request off the event loop, with `stamps` on every resource.

        Raises `BadRequest`, `TooLarge` or `TryLater`.
        """
        # An empty backlog takes any request, or a large one could never get in.
        if self._backlog_bytes and self._backlog_bytes + len(body) > self._max_backlog_bytes:
            raise TryLater("the collector's backlog is full")
        stamps = {**self._stamps, **(stamps or {})}
        answer: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._backlog_bytes += len(body) + _REQUEST_OVERHEAD
        self._waiting.append(_Request(signal, body, len(body), stamps, json, answer))
        del body  # which may be large
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_waiting())
        return await answer

    async def _commit_waiting(self) -> None:
        """Commits the waiting requests. Requests that arrive during one commit share the next."""
        while group := self._waiting:
            self._waiting = []
            try:
                results = await asyncio.to_thread(self._commit, group)
            except OSError as error:
                results = [TryLater(str(error)) for _ in group]
            except Exception as error:  # noqa: BLE001 - raised again in every waiting request
                results = [error] * len(group)
            for request, result in zip(group, results, strict=True):
                self._backlog_bytes -= request.size + _REQUEST_OVERHEAD
                if request.answer.cancelled():
                    continue
                if isinstance(result, Receipt):
                    request.answer.set_result(result)
                else:
                    request.answer.set_exception(result)
            is_crowded = len(group) + len(self._waiting) > 1
            if is_crowded and sum(request.size for request in group) < _SMALL_BYTES:
                await asyncio.sleep(_LINGER_SECONDS)

    def _commit(self, group: list[_Request]) -> list[Receipt | Exception]:
        if self._unprocessed and not self._unprocessed.admits(sum(r.size for r in group)):
            return [TryLater("the collector is too far behind with its checks") for _ in group]
        batches: list[_Batch] = []
        results: list[Receipt | Exception] = []
        for request in group:
            try:
                results.append(self._prepare(*_decode(request), request.stamps, batches))
            except Exception as error:  # noqa: BLE001 - raised again in this request alone
                # A traceback would keep all that was decoded alive.
                if isinstance(error, BadRequest | limits.TooLarge):
                    error.__traceback__ = error.__context__ = None
                results.append(error)
        try:
            self._append(batches)
        except JournalUnavailable as error:
            return [TryLater(str(error)) if isinstance(r, Receipt) else r for r in results]
        return results

    def _prepare(
        self,
        export: Export,
        rejected: Sequence[str],
        stamps: Mapping[str, Any],
        batches: list[_Batch],
    ) -> Receipt:
        warnings = []
        if isinstance(export, ExportTraceServiceRequest):
            redact, invalid = self._redactor.text, drop_invalid_spans(export)
            rejected = [*rejected, *(f"span {redact(name)[:80]!r}: {why}" for name, why in invalid)]
        elif isinstance(export, ExportLogsServiceRequest):
            rejected = [*rejected, *drop_invalid_reports(export)]
            warnings = clear_invalid_log_ids(export)
        drop_empty_envelopes(export)
        if contents(export):
            rejected = [*rejected, *self._fit(export, self._sealed(export, stamps), batches)]
        self.rejected[signal_of(export)] += len(rejected)
        return Receipt(len(rejected), _summary([*rejected, *warnings]))

    def _fit(self, export: Export, body: bytes, batches: list[_Batch]) -> list[str]:
        """Adds it in parts that the journal takes. Names the records that are too large alone."""
        records, limit = count_records(export), self._journal.largest_batch
        if limit is None or len(body) <= limit:
            batches.append((signal_of(export), body, records))
            return []
        if records == 1:
            return [f"a record has {len(body)} bytes, and the journal takes {limit} at most"]
        causes = (self._fit(half, half.SerializeToString(), batches) for half in halves(export))
        return list(chain.from_iterable(causes))

    def _sealed(self, export: Export, stamps: Mapping[str, Any]) -> bytes:
        """Redacted and then stamped, so that a stamp stays as it is. No sender names its token."""
        body = self._redactor.serialized(export)
        if not stamps and _TOKEN_NAME not in body:
            return body
        del body  # which may be large
        written, taken = write_attributes(stamps), {*stamps, TOKEN_NAME}
        for group in contents(export):
            attributes = group.resource.attributes
            keep_only(attributes, [item for item in attributes if item.key not in taken])
            attributes.extend(written)
        return export.SerializeToString()

    def _append(self, batches: list[_Batch]) -> None:
        if batches:
            self._journal.append([(signal, body) for signal, body, _ in batches])
            for signal, _, records in batches:
                self.accepted[signal] += records
            if self._on_append:
                self._on_append()


def _decode(request: _Request) -> tuple[Export, list[str]]:
    export, rejected = _parse(request)
    if count_records(export) + len(rejected) > limits.MAX_RECORDS:
        raise limits.TooLarge(limits.MAX_RECORDS, "records")
    if reason := why_too_new(export):
        raise BadRequest(reason)
    if request.size > limits.MAX_RECORD_BYTES:
        rejected += limits.drop_large_records(export)
    return export, rejected


def _parse(request: _Request) -> tuple[Export, list[str]]:
    body, request.body = request.body, b""
    try:
        if request.json and body:
            text = body.decode("utf-8-sig", "surrogatepass")
            limits.check_json(text)
            return from_json(request.signal, parse_json(text))
        limits.check_protobuf(request.signal, body)
        return EXPORTS[request.signal].FromString(body), []
    except UnicodeDecodeError:
        raise BadRequest("invalid JSON: it is not UTF-8") from None
    except OtlpJsonError as error:
        raise BadRequest(str(error)) from None
    except DecodeError as error:
        raise BadRequest(f"the body is not OTLP {request.signal} in protobuf: {error}") from None


def _summary(causes: list[str]) -> str:
    named = causes[:_CAUSES_NAMED]
    if others := len(causes) - len(named):
        named.append(f"and {others} more")
    return "; ".join(named)
