"""`checkrein serve`: the receivers, the processor and the exporters in one process."""

from __future__ import annotations

import asyncio
import logging
import signal
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from checkrein.collector import memory
from checkrein.collector.access import Access
from checkrein.collector.backend import Backend
from checkrein.collector.clock import ClockWatch
from checkrein.collector.cluster.settings import Role
from checkrein.collector.receivers.backlog import Backlog
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.collector.receivers.http import serve_http
from checkrein.collector.receivers.intake import Intake
from checkrein.collector.standing import Update
from checkrein.collector.web import site
from checkrein.collector.web.listener import serve_web
from checkrein.collector.worker import Worker

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1  # the spool and other processes' appends wake nobody
# Rounds begin this many times their length apart, so that a run is not judged again for every
# batch, but no further than an alert can afford.
_SPACING, _ROUND_SECONDS = 20, 0.25
_RETENTION_SECONDS = 60
_DRAIN_SECONDS = 5


@dataclass(frozen=True)
class Ports:
    """The first two are 0 in a server that is no receiver."""

    grpc: int
    http: int
    web: int


class Server:
    """Add to `workers`, `observers` and the routes of `app` before it runs."""

    def __init__(self, pipeline: Backend, access: Access) -> None:
        self.pipeline = pipeline
        backlog = Backlog(pipeline.unprocessed_bytes, pipeline.config.listen.max_backlog_mb * 2**20)
        self.intake = Intake(
            pipeline.journal, pipeline.redactor, on_append=self.wake, unprocessed=backlog
        )
        self.clock = ClockWatch()
        self.workers: list[Worker] = []  # at the end they finish in this order
        self.observers: list[Callable[[Update], None]] = []
        self.on_listening: list[Callable[[Ports], None]] = []  # may raise, to stop the start
        if Role.WEB in pipeline.roles:
            self.app = site.application(pipeline.store, pipeline.config, self.intake.submit)
        else:
            self.app = web.Application()
        self.app.router.add_get("/healthz", self._health)
        self.problem: str | None = None  # why the last round of work failed
        self.pages_url = ""  # for links, with no slash at the end. Set before the workers start
        self._access = access
        self._woken = threading.Event()
        self._stopping = threading.Event()

    async def run(self, on_ready: Callable[[Ports], None]) -> None:
        """Serve until SIGINT or SIGTERM, then finish what was accepted."""
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        memory.share_one_heap()
        async with self.serving() as ports:
            memory.collect_less_often()
            on_ready(ports)
            await stop.wait()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Ports]:
        pipeline, listen, access = self.pipeline, self.pipeline.config.listen, self._access
        receives, works = Role.RECEIVER in pipeline.roles, Role.WORKER in pipeline.roles
        if receives:
            access.check(listen.host)
        if works:
            pipeline.processor.forget()  # opens the store, so that a bad one stops us here
        async with AsyncExitStack() as stack:
            self.workers += stack.enter_context(pipeline.serving(self.intake))
            threads = [threading.Thread(target=self._work if works else None, name="processor")]
            threads += [threading.Thread(target=one.run, name=one.name) for one in self.workers]
            stack.push_async_callback(asyncio.to_thread, self._finish, threads)
            listeners = [
                serve(
                    self.intake,
                    listen.host,
                    port,
                    max_bytes=listen.max_request_mb * 2**20,
                    token=access.ingest_token,
                    tls=access.tls,
                    anonymous=access.anonymous,
                )
                for serve, port in ((serve_grpc, listen.grpc_port), (serve_http, listen.http_port))
                if receives
            ]
            listeners.append(serve_web(self.app, listen.host, listen.web_port, access))
            bound = [await stack.enter_async_context(one) for one in listeners]
            ports = Ports(*bound) if receives else Ports(0, 0, *bound)
            self.pages_url = (listen.public_url or self._own_url(ports.web)).rstrip("/")
            for tell in self.on_listening:
                tell(ports)
            for thread in threads:
                thread.start()
            yield ports

    def _own_url(self, port: int) -> str:
        host = self.pipeline.config.listen.host
        name = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
        scheme = "https" if self._access.tls else "http"
        return f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}"

    def wake(self) -> None:
        """The next round wakes the workers, so that many small batches cost them one turn."""
        self._woken.set()

    def _wake_workers(self) -> None:
        for worker in self.workers:
            worker.wake()

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text=f"{self.problem or 'ok'}\n", status=503 if self.problem else 200)

    def _work(self) -> None:
        tidied = float("-inf")
        while True:
            last_round, began = self._stopping.is_set(), time.monotonic()
            if self._woken.is_set():
                self._woken.clear()
                self._wake_workers()
            self.clock.look()
            try:
                if tidy := last_round or began - tidied > _RETENTION_SECONDS:
                    tidied = began
                self._round(tidy=tidy)
                self.problem = None
            except Exception as error:  # a full disk, say: nothing is lost, so try again
                if self.problem is None:
                    log.exception("processing failed, and will be tried again")
                self.problem = f"processing failed: {type(error).__name__}"
                self._stopping.wait(1)
            if last_round:
                return
            took = time.monotonic() - began
            self._stopping.wait(min(took * _SPACING, _ROUND_SECONDS) - took)
            self._woken.wait(began + _POLL_SECONDS - time.monotonic())

    def _round(self, *, tidy: bool) -> None:
        for updates in self.pipeline.work(tidy=tidy):
            if any(update.is_for_the_feed for update in updates):
                self._wake_workers()
            for update in updates:
                for observe in self.observers:
                    observe(update)
        if tidy:
            memory.give_back()

    def _finish(self, threads: Sequence[threading.Thread]) -> None:
        if threads[0].ident is None:  # a listener could not start
            return
        self._stopping.set()
        self._woken.set()
        threads[0].join()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for worker, thread in zip(self.workers, threads[1:], strict=True):
            worker.finish(max(1, deadline - time.monotonic()))
            thread.join()
