"""`checkrein serve`: the receivers, the processor and the exporters in one process."""

from __future__ import annotations

import asyncio
import logging
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from checkrein.collector import shipper
from checkrein.collector.endpoint import Endpoint
from checkrein.collector.errors import UserError
from checkrein.collector.pipeline import Pipeline
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.collector.receivers.http import serve_http
from checkrein.collector.receivers.intake import Intake
from checkrein.collector.receivers.listening import check_exposure
from checkrein.collector.standing import Update
from checkrein.collector.web import serve_web
from checkrein.exporters.delivery import Delivery

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1  # the spool and other processes' appends wake nobody
_RETENTION_SECONDS = 60
_DRAIN_SECONDS = 5


@dataclass(frozen=True)
class Ports:
    grpc: int
    http: int
    web: int


class Server:
    def __init__(
        self,
        pipeline: Pipeline,
        deliveries: Sequence[Delivery[Any, Any]],
        on_update: Callable[[Update], None],
        token: str | None = None,
    ) -> None:
        self.problem: str | None = None  # why the last round of work failed
        self._pipeline = pipeline
        self._deliveries = list(deliveries)
        self._on_update = on_update
        self._token = token
        self._woken = threading.Event()
        self._stopping = threading.Event()

    async def run(self, on_ready: Callable[[Ports], None]) -> None:
        """Serve until SIGINT or SIGTERM, then finish what was accepted."""
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with self.serving() as ports:
            on_ready(ports)
            await stop.wait()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Ports]:
        pipeline, listen = self._pipeline, self._pipeline.config.listen
        try:
            check_exposure(listen.host, self._token, anonymous=False)
        except ValueError as error:
            raise UserError(f"{error}: set CHECKREIN_TOKEN") from None
        intake = Intake(pipeline.journal, pipeline.redactor, on_append=self._wake)
        limit, token = listen.max_request_mb * 2**20, self._token
        pipeline.processor.forget()  # opens the store, so that a bad one stops us here
        threads = [threading.Thread(target=self._work, name="processor")]
        async with AsyncExitStack() as stack:
            if pipeline.server_lock.is_taken():
                raise UserError(f"another `checkrein serve` is using {pipeline.home.root}")
            stack.enter_context(pipeline.server_lock.held())
            stack.push_async_callback(asyncio.to_thread, self._finish, threads)
            listeners = (
                serve_grpc(intake, listen.host, listen.grpc_port, max_bytes=limit, token=token),
                serve_http(intake, listen.host, listen.http_port, max_bytes=limit, token=token),
                serve_web(self.health, listen.host, listen.web_port),
            )
            ports = Ports(*[await stack.enter_async_context(one) for one in listeners])
            self._deliver_to_endpoint(stack)
            threads += [threading.Thread(target=d.run, name=d.name) for d in self._deliveries]
            for thread in threads:
                thread.start()
            yield ports

    def health(self) -> str | None:
        return self.problem

    def _deliver_to_endpoint(self, stack: AsyncExitStack) -> None:
        home = self._pipeline.home
        if (endpoint := Endpoint.load(home)) and (alone := shipper.lock(home)).acquire():
            stack.callback(alone.release)
            self._deliveries.append(endpoint.delivery(home))

    def _wake(self) -> None:
        self._woken.set()
        for delivery in self._deliveries:
            delivery.wake()

    def _work(self) -> None:
        pipeline, tidied = self._pipeline, float("-inf")
        while True:
            last_round = self._stopping.is_set()
            self._woken.clear()
            try:
                if tidy := time.monotonic() - tidied > _RETENTION_SECONDS:
                    tidied = time.monotonic()
                for update in pipeline.work(tidy=tidy):
                    self._on_update(update)
                self.problem = None
            except Exception as error:  # a full disk, say: nothing is lost, so try again
                if self.problem is None:
                    log.exception("processing failed, and will be tried again")
                self.problem = f"processing failed: {type(error).__name__}"
                self._stopping.wait(1)
            if last_round:
                return
            self._woken.wait(_POLL_SECONDS)

    def _finish(self, threads: list[threading.Thread]) -> None:
        self._stopping.set()
        self._wake()
        started = [thread for thread in threads if thread.ident]
        for worker in started[:1]:
            worker.join()
        for delivery in self._deliveries:
            delivery.finish(_DRAIN_SECONDS)
        for thread in started:
            thread.join()
