"""OTLP/HTTP, in protobuf and JSON."""

from __future__ import annotations

import asyncio
import gzip
import io
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import status_pb2

from checkrein.collector.receivers import listening, open_files
from checkrein.collector.receivers.auth import Access, Tokens
from checkrein.collector.receivers.connections import serve_app
from checkrein.collector.receivers.ingest import BadRequest, Ingester, TryLater
from checkrein.collector.receivers.limits import TooLarge
from checkrein.collector.receivers.listening import MAX_BYTES, Refusal
from checkrein.semconv.otlp.services import SERVICES
from checkrein.semconv.otlp.values import Signal

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
_SIGNALS = {service.http_path: signal for signal, service in SERVICES.items()}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    503: {"Retry-After": str(listening.RETRY_SECONDS)},
}
_ARRIVING_REQUESTS = 2  # room for so many of the largest at once
_CROWDED = "too many large requests are arriving at once"


@asynccontextmanager
async def serve_http(
    ingester: Ingester, host: str, port: int, access: Access, max_bytes: int = MAX_BYTES
) -> AsyncIterator[int]:
    """Serves OTLP/HTTP, and yields the bound port."""
    access.check(host)
    local_names_only = listening.is_loopback(host) and "send" not in access.tokens.rights
    receiver = _Receiver(ingester, max_bytes, access.tokens, local_names_only)
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", receiver.handle)
    async with serve_app(
        "OTLP/HTTP",
        app,
        (host, port),
        access.tls,
        open_files.for_senders(),
        # aiohttp's own answers its errors in plain text, and accepts a cut-off stream.
        auto_decompress=False,
        shutdown_timeout=listening.SHUTDOWN_SECONDS,
    ) as bound:
        yield bound


@dataclass(eq=False, slots=True)
class _Upload:
    deadline: asyncio.Timeout
    received: bytearray
    began: float = field(default_factory=time.monotonic)


@dataclass(slots=True)
class _Receiver:
    ingester: Ingester
    max_bytes: int
    tokens: Tokens
    local_names_only: bool
    arriving_bytes: int = 0  # of the bodies that the ingester has not been given yet
    uploads: set[_Upload] = field(default_factory=set)  # those that are not complete
    unzipping: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def handle(self, request: web.Request) -> web.Response:
        try:
            stamps = self.tokens.sender_of(request.headers).stamps
            if self.local_names_only and not listening.names_loopback(request.host):
                raise Refusal(403, listening.NOT_LOOPBACK)
            signal = _signal(request)
            receipt = await self.ingester.submit(  # the body has no name here, so that it can go
                signal, await self._body(request), stamps, json=request.content_type == _JSON
            )
            return _answer(request, 200, listening.response(signal, receipt))
        except Exception as error:  # noqa: BLE001 - every failure has its answer
            code, words = listening.refuse(self.ingester, "OTLP/HTTP", error)
        status = listening.bad_request(words) if code == 400 else status_pb2.Status(message=words)
        return _answer(request, code, status)

    async def _body(self, request: web.Request) -> bytes:
        encoding = request.headers.get("Content-Encoding", "").lower()
        if encoding not in ("", "identity", "gzip"):
            raise Refusal(415, f"Content-Encoding must be gzip or absent, not {encoding!r}")
        if (request.content_length or 0) > self.max_bytes:
            raise TooLarge(self.max_bytes, "bytes")
        received = bytearray()
        try:
            await self._receive(request, received)
            if encoding != "gzip":
                return bytes(received)
            async with self.unzipping:  # a few kilobytes can swell to the limit
                return await asyncio.to_thread(_gunzip, received, self.max_bytes)
        finally:
            self.arriving_bytes -= len(received)
            received.clear()

    async def _receive(self, request: web.Request, received: bytearray) -> None:
        upload = _Upload(asyncio.timeout(listening.STALLED_SECONDS), received)
        self.uploads.add(upload)
        try:
            async with upload.deadline:
                async for chunk in request.content.iter_any():
                    if upload not in self.uploads:
                        break
                    upload.deadline.reschedule(
                        asyncio.get_running_loop().time() + listening.STALLED_SECONDS
                    )
                    received += chunk
                    self.arriving_bytes += len(chunk)
                    if len(received) > self.max_bytes:
                        raise TooLarge(self.max_bytes, "bytes")
                    self._make_room()
            if upload not in self.uploads:
                raise TryLater(_CROWDED)
        except TimeoutError:
            stalled = upload in self.uploads
            raise TryLater("the body stopped arriving" if stalled else _CROWDED) from None
        except (web.RequestPayloadError, ConnectionError):
            raise BadRequest("the body is cut off, or its chunks are malformed") from None
        finally:
            self.uploads.discard(upload)

    def _make_room(self) -> None:
        """Gives up the uploads that have held the most for the longest."""
        while self.uploads and self.arriving_bytes > _ARRIVING_REQUESTS * self.max_bytes:
            now = time.monotonic()
            upload = max(self.uploads, key=lambda one: len(one.received) * (now - one.began))
            self.uploads.remove(upload)
            self.arriving_bytes -= len(upload.received)
            upload.received.clear()
            if not upload.deadline.expired():
                upload.deadline.reschedule(0)


def _signal(request: web.Request) -> Signal:
    if request.path not in _SIGNALS:
        raise Refusal(404, f"no such path: use {', '.join(_SIGNALS)}")
    if request.method != "POST":
        raise Refusal(405, f"the method must be POST, not {request.method}")
    if request.content_type not in (_PROTOBUF, _JSON):
        raise Refusal(415, f"Content-Type must be {_PROTOBUF} or {_JSON}")
    return _SIGNALS[request.path]


def _gunzip(packed: bytearray, max_bytes: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            body = file.read(max_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadRequest(f"the body is not valid gzip: {error}") from None
    if len(body) > max_bytes:
        del body  # or the traceback would hold it until the next collection of garbage
        raise TooLarge(max_bytes, "bytes once decompressed")
    return body


def _answer(request: web.Request, status: int, message: Message) -> web.Response:
    if request.content_type == _JSON:
        body, content_type = MessageToJson(message, indent=None).encode(), _JSON
    else:
        body, content_type = message.SerializeToString(), _PROTOBUF
    return web.Response(
        status=status, body=body, content_type=content_type, headers=_HEADERS.get(status)
    )
