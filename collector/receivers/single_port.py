"""OTLP/HTTP and OTLP/gRPC on one loopback port.

An agent is given one OTEL_EXPORTER_OTLP_ENDPOINT, and its SDK picks the protocol. Each connection
is passed to the receiver that its first bytes ask for. A receiver is imported and started on first
use, so an agent that sends nothing costs nothing.
"""

from __future__ import annotations

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    closing,
    suppress,
)

from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.ingest import Ingester

HOST = "127.0.0.1"

_HTTP2_PREFACE = b"PRI "
_CHUNK = 256 << 10


@asynccontextmanager
async def serve_single_port(
    ingester: Ingester, listener: socket.socket | None = None
) -> AsyncIterator[int]:
    """Serves both transports, and yields the port: `listener`'s, or a free one on `HOST`."""
    switch = _Switch(ingester)
    listener = listener or socket.create_server((HOST, 0))
    server = await asyncio.start_server(switch.connected, sock=listener, limit=_CHUNK)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        await switch.close()


class _Switch:
    def __init__(self, ingester: Ingester) -> None:
        self._ingester = ingester
        self._receivers = AsyncExitStack()
        self._ports: dict[bool, int] = {}
        self._starting = asyncio.Lock()
        self._connections: set[asyncio.Task[None]] = set()
        self._closed = False

    def connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._closed:  # accepted just before the listener closed
            writer.close()
            return
        task = asyncio.create_task(self._pass_on(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def close(self) -> None:
        self._closed = True
        async with self._starting:
            await self._receivers.aclose()  # answers the requests under way
            if self._connections:  # lets those answers through
                await asyncio.wait(self._connections, timeout=0.1)
            for task in self._connections:
                task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _pass_on(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            start = await reader.readexactly(len(_HTTP2_PREFACE))
            port = await self._port(http2=start == _HTTP2_PREFACE)
            answers, requests = await asyncio.open_connection(HOST, port, limit=_CHUNK)
            with closing(requests):
                requests.write(start)
                upstream = asyncio.create_task(_copy(reader, requests))
                try:
                    await _copy(answers, writer)
                finally:
                    upstream.cancel()

    async def _port(self, *, http2: bool) -> int:
        async with self._starting:
            if http2 not in self._ports:
                self._ports[http2] = await self._receivers.enter_async_context(self._serve(http2))
            return self._ports[http2]

    def _serve(self, http2: bool) -> AbstractAsyncContextManager[int]:
        if http2:
            from checkrein.collector.receivers.grpc import serve_grpc

            return serve_grpc(self._ingester, HOST, 0, Access(), many_senders=False)
        from checkrein.collector.receivers.http import serve_http

        return serve_http(self._ingester, HOST, 0, Access())


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        try:
            while chunk := await reader.read(_CHUNK):
                writer.write(chunk)
                await writer.drain()
        finally:
            writer.write_eof()
