"""What goes on beside the agent: its spool is drained, and its own telemetry received."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress

from checkrein.collector.config import Config
from checkrein.collector.pipeline import Pipeline
from checkrein.collector.receivers.intake import Intake
from checkrein.collector.receivers.single_port import HOST, serve_single_port
from checkrein.semconv import attributes
from checkrein.shims.home import Home

log = logging.getLogger(__name__)

_COLLECT_SECONDS = 1


class Companion:
    """A thread that prints nothing, since the terminal is the agent's."""

    def __init__(
        self, home: Home, config: Config, invocation: str, look: Callable[[], None], *, listen: bool
    ) -> None:
        """`look` is called on each round."""
        self.pipeline = Pipeline(home, config)
        self._first_head = self.pipeline.journal.head()
        self._look = look
        self._invocation = invocation
        self._listen = listen
        self._url: Future[str | None] = Future()
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> str | None:
        """The address at which it takes OTLP, if it listens."""
        self._thread.start()
        return self._url.result()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    def has_records(self) -> bool:
        """If not, the store need not be loaded, which takes longer than all the rest."""
        self.pipeline.collect()
        return self.pipeline.journal.head() != self._first_head

    def _run(self) -> None:
        try:
            self._loop.run_until_complete(self._accompany())
        except Exception as error:  # noqa: BLE001 - raised again in `start`
            if not self._url.done():
                self._url.set_exception(error)

    async def _accompany(self) -> None:
        pipeline = self.pipeline
        async with AsyncExitStack() as stack:
            url = None
            if self._listen:
                stamp = {attributes.INVOCATION_ID: self._invocation}
                intake = Intake(pipeline.journal, pipeline.redactor, resource=stamp)
                url = f"http://{HOST}:{await stack.enter_async_context(serve_single_port(intake))}"
            self._url.set_result(url)
            while not self._stop.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stop.wait(), _COLLECT_SECONDS)
                    return
                await asyncio.to_thread(self._collect)

    def _collect(self) -> None:
        try:
            if self.has_records():
                self.pipeline.processor  # noqa: B018 - loads it while there is time to spare
            self._look()
        except Exception:  # the last collection, after the agent has gone, reports it
            log.debug("could not collect", exc_info=True)
