"""An HTTP listener that keeps a bounded number of connections, and makes room for a new one.

asyncio's own accepts until the process has no file left.
"""

from __future__ import annotations

import asyncio
import logging
import socket
import ssl
import time
from asyncio import sslproto
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from checkrein.collector.receivers import listening, open_files

_GRACE_SECONDS = 1.0  # to begin a request, and again to finish it, however full the listener is
_PAUSE_SECONDS = 0.05
_WARNING_SECONDS = 600
_QUEUE = 4096  # connections that wait in the kernel, where they take no file
_TLS_BUFFER_BYTES = 32 << 10

logger = logging.getLogger(__name__)


@asynccontextmanager
async def serve_app(
    name: str,
    app: web.Application,
    address: tuple[str, int],
    tls: listening.Tls | None,
    room: int,
    **options: Any,
) -> AsyncIterator[int]:
    """Serves an application, and yields the bound port. `options` are those of aiohttp's runner."""
    # asyncio fills 256 KiB for each connection, which for 5,000 is over a gigabyte.
    sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    connections = _Connections(name, room, tls.context() if tls else None)
    app.middlewares.insert(0, connections.track)
    runner = web.AppRunner(app, access_log=None, **options)
    await runner.setup()
    assert runner.server is not None
    async with AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        try:
            listeners = [stack.enter_context(one) for one in await _listen(*address)]
        except OSError as error:
            raise listening.cannot_listen(name, *address, error) from error
        stack.push_async_callback(connections.stop_accepting)
        for listener in listeners:
            connections.accept_from(listener, runner.server)
        yield listeners[0].getsockname()[1]


async def _listen(host: str, port: int) -> list[socket.socket]:
    """A socket for each of the host's addresses."""
    loop = asyncio.get_running_loop()
    async with await loop.create_server(asyncio.Protocol, host, port, start_serving=False) as bound:
        listeners = [one.dup() for one in bound.sockets]
    for listener in listeners:
        listener.setblocking(False)
        listener.listen(_QUEUE)
    return listeners


class _Socket(socket.socket):
    """A socket that tells of its end, which no protocol hears of if a TLS handshake fails."""

    on_close: Callable[[], None]

    def close(self) -> None:
        super().close()
        self.on_close()


class _Connections:
    def __init__(self, name: str, room: int, tls: ssl.SSLContext | None) -> None:
        self._name, self._room, self._tls = name, room, tls
        self._sockets: dict[web.RequestHandler, _Socket] = {}
        # Since when, the longest first.
        self._idle: dict[web.RequestHandler, float] = {}
        self._busy: dict[web.RequestHandler, tuple[float, web.Request]] = {}
        self._closed_one = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._warned = float("-inf")

    def accept_from(self, listener: socket.socket, server: web.Server) -> None:
        self._keep(asyncio.create_task(self._accept(listener, server)))

    async def stop_accepting(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = request.protocol
        if self._idle.pop(connection, None) is not None:
            self._busy[connection] = time.monotonic(), request
        try:
            response = await handler(request)
        finally:
            if self._busy.pop(connection, None):
                self._idle[connection] = time.monotonic()
        if len(self._sockets) > self._room - open_files.PASSING:
            self._warn()
            response.force_close()  # the sender is told, so its next request is not cut off
        return response

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listener: socket.socket, server: web.Server) -> None:
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # the caller has left, or the whole machine is out of files
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            with accepted:
                await self._make_room()
                own = _Socket(accepted.family, accepted.type, socket.IPPROTO_TCP, accepted.detach())
            connection = server()
            own.on_close = partial(self._forget, connection)
            self._sockets[connection], self._idle[connection] = own, time.monotonic()
            self._keep(asyncio.create_task(self._connect(connection, own)))

    async def _connect(self, connection: web.RequestHandler, own: _Socket) -> None:
        with suppress(OSError):  # a failed handshake, after which asyncio closes the socket
            loop = asyncio.get_running_loop()
            await loop.connect_accepted_socket(lambda: connection, own, ssl=self._tls)

    def _forget(self, connection: web.RequestHandler) -> None:
        for known in (self._sockets, self._idle, self._busy):
            known.pop(connection, None)
        self._closed_one.set()

    async def _make_room(self) -> None:
        while len(self._sockets) >= self._room:
            self._warn()
            if connection := self._least_needed():
                self._idle.pop(connection, None)
                self._busy.pop(connection, None)
                with suppress(OSError):
                    self._sockets[connection].shutdown(socket.SHUT_RDWR)
            self._closed_one.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_PAUSE_SECONDS):
                    await self._closed_one.wait()

    def _least_needed(self) -> web.RequestHandler | None:
        """The connection to close for a new one.

        The longest idle, or else the longest upload. Never one that waits for its answer.
        """
        uploads = (
            (connection, since)
            for connection, (since, request) in self._busy.items()
            if not request.content.is_eof()
        )
        oldest = chain(islice(self._idle.items(), 1), islice(uploads, 1))
        due = time.monotonic() - _GRACE_SECONDS
        return next((connection for connection, since in oldest if since <= due), None)

    def _warn(self) -> None:
        if time.monotonic() - self._warned > _WARNING_SECONDS:
            self._warned = time.monotonic()
            logger.warning(
                "The listener for %s is near its limit of %d connections, and closes idle ones",
                *(self._name, self._room),
            )
