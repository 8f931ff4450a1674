"""`checkrein serve`: the receivers, the processor and the exporters in one process."""

from __future__ import annotations

import asyncio
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import NamedTuple

from aiohttp import web

from checkrein.collector.base.worker import Worker, WorkerThread, with_their_jobs
from checkrein.collector.config.cluster import Role
from checkrein.collector.evaluation.lifecycle import Update
from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.backpressure import Backpressure
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.collector.receivers.http import serve_http
from checkrein.collector.receivers.ingest import Ingester
from checkrein.collector.service import runtime
from checkrein.collector.service.backend import Backend
from checkrein.collector.service.clock import ClockWatch
from checkrein.collector.service.rounds import Rounds
from checkrein.collector.service.watchdog import Watchdog, end_if_frozen
from checkrein.collector.web import site
from checkrein.collector.web.list_pages import OTLP_PORT
from checkrein.collector.web.listener import serve_web
from checkrein.exporters.delivery import Delivery

_DRAIN_SECONDS = 5


class Ports(NamedTuple):
    """The ports that a server listens on. The first two are 0 if it is no receiver."""

    grpc: int
    http: int
    web: int


class Server:
    """The collector. Add to `workers`, `observers` and the routes of `app` before it runs."""

    def __init__(self, backend: Backend, access: Access) -> None:
        self.backend = backend
        self.workers: list[Worker] = []  # at the end they finish in this order
        self.observers: list[Callable[[Update], None]] = []
        self.rounds = Rounds(backend, self.observers, self._wake_workers)
        room = Backpressure(backend.unprocessed_bytes, backend.config.listen.max_backlog_mb * 2**20)
        self.ingester = Ingester(
            backend.journal, backend.redactor, on_append=self.rounds.wake, unprocessed=room
        )
        self.clock = ClockWatch()
        self.watchdog = Watchdog(self.watched)
        self.on_listening: list[Callable[[Ports], None]] = []  # may raise, to stop the start
        if Role.WEB in backend.roles:
            self.app = site.application(
                backend.store, backend.config, self.ingester.submit, self._look_now
            )
        else:
            self.app = web.Application()
        self.app.router.add_get("/healthz", self._health)
        self._ports = Ports(0, 0, 0)
        self.app[OTLP_PORT] = lambda: self._ports.http
        self.pages_url = ""  # for links, with no slash at the end. Set before the workers start
        self._access = access

    async def run(self, on_ready: Callable[[Ports], None]) -> None:
        """Serve until SIGINT or SIGTERM, then finish what was accepted."""
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        runtime.share_one_heap()
        async with self.serving() as ports:
            runtime.collect_less_often()
            on_ready(ports)
            with _in_the_background(end_if_frozen()):
                await stop.wait()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Ports]:
        backend, listen, access = self.backend, self.backend.config.listen, self._access
        receives, works = Role.RECEIVER in backend.roles, Role.WORKER in backend.roles
        if receives:
            access.check(listen.host)
        if works:
            backend.processor.invalidate()  # opens the store, so that a bad one stops us here
        async with AsyncExitStack() as stack:
            self.workers += stack.enter_context(backend.serving(self.ingester))
            threads = [WorkerThread(one) for one in self._own_workers()]
            stack.enter_context(_in_the_background(self.watchdog.watch()))
            stack.enter_context(_in_the_background(self.clock.watch()))
            stack.push_async_callback(asyncio.to_thread, _finish, threads)
            enter = stack.enter_async_context
            host, size = listen.host, listen.max_request_mb * 2**20
            grpc = http = 0
            if receives:
                grpc = await enter(serve_grpc(self.ingester, host, listen.grpc_port, access, size))
                http = await enter(serve_http(self.ingester, host, listen.http_port, access, size))
            pages = await enter(serve_web(self.app, host, listen.web_port, access))
            self._ports = ports = Ports(grpc, http, pages)
            self.pages_url = (listen.public_url or self._own_url(ports.web)).rstrip("/")
            for tell in self.on_listening:
                tell(ports)
            for thread in threads:
                thread.start()
            yield ports

    def _own_url(self, port: int) -> str:
        host = self.backend.config.listen.host
        name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
        scheme = "https" if self._access.tls else "http"
        return f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}"

    def _look_now(self) -> None:
        self.backend.look_now()
        self.rounds.wake()

    def watched(self) -> list[Worker]:
        return with_their_jobs(self._own_workers())

    def _own_workers(self) -> list[Worker]:
        return [self.rounds, *self.workers] if Role.WORKER in self.backend.roles else self.workers

    def _wake_workers(self) -> None:
        for worker in self.workers:
            worker.wake()

    async def _health(self, _: web.Request) -> web.Response:
        # Anyone may ask, so it names no destination.
        problems = [
            f"{'a delivery' if isinstance(worker, Delivery) else worker.name} {problem}\n"
            for worker in self.watched()
            if (problem := self.watchdog.problem_of(worker))
        ]
        return web.Response(text="".join(problems) or "ok\n", status=503 if problems else 200)


@contextmanager
def _in_the_background(job: Coroutine[None, None, None]) -> Iterator[None]:
    task = asyncio.create_task(job)
    try:
        yield
    finally:
        task.cancel()


def _finish(threads: Sequence[WorkerThread]) -> None:
    """The first, which is the processor, takes as long as it needs."""
    deadline = None
    for thread in threads:
        if thread.ident is not None:  # or a listener could not start
            thread.finish(max(1, deadline - time.monotonic()) if deadline else _DRAIN_SECONDS)
            deadline = deadline or time.monotonic() + _DRAIN_SECONDS
