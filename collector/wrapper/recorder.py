"""In the sidecar: drains the spool and takes the agent's own OTLP, then has the runs judged."""

from __future__ import annotations

import asyncio
import logging
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import cached_property
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection

from checkrein.collector import shipper
from checkrein.collector.config import Config
from checkrein.collector.journal import Appendable, Journal
from checkrein.collector.receivers.ingest import Ingester
from checkrein.collector.receivers.single_port import serve_single_port
from checkrein.collector.service import shipment
from checkrein.collector.service.damage import explain
from checkrein.collector.service.known_secrets import known_secrets
from checkrein.collector.service.local import LocalBackend
from checkrein.exporters import delivery
from checkrein.semconv import attributes, encoding
from checkrein.semconv.events import Event
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.semconv.results import RunReport
from checkrein.shims.home import Home

log = logging.getLogger(__name__)

_COLLECT_SECONDS = 1
_DELIVERY_SECONDS = 3
_MOST_WARNINGS = 1000


class Recorder:
    def __init__(self, home: Home, config: Config, invocation: str, began_ns: int) -> None:
        self._home = home
        self._config = config
        self._invocation = invocation
        self._open = ExitStack()
        self._held = _Held()
        self._began_ns = began_ns
        self._first_head: int | None = None
        self._failure: Exception | None = None

    def serve(self, connection: Connection, listener: socket.socket | None) -> None:
        """Answers each call with its result, its error, and what was logged meanwhile."""
        logged = BufferingHandler(_MOST_WARNINGS)
        logging.root.handlers = [logged]
        with self._open, suppress(EOFError, ConnectionError):  # `run` has gone
            asyncio.run(self._accompany(connection, listener))
            if self._held.batches:  # even if `run` has been killed
                self._collect()
            while True:
                method, arguments = connection.recv()
                logged.flush()
                try:
                    result, failure = getattr(self, method)(*arguments), None
                except Exception as error:  # noqa: BLE001 - `run` reports it
                    result, failure = None, explain(error, self._home) or str(error)
                connection.send((result, failure, [one.getMessage() for one in logged.buffer]))

    def gather(self, ended_ns: int) -> tuple[list[RunReport], list[Sequence[Event]]]:
        """The command's runs, and the records of each session with a root, once it has ended."""
        if self._failure:
            raise self._failure
        self._backend.relay.close(self._invocation, ended_ns)
        if not self._has_records():
            return [], []
        reports, store = self._flushed_reports(), self._backend.store
        roots = (report.id for report in reports if report.parent_id is None)
        cases = {case for run_id in roots for case in store.find_runs(run_id).values()}
        return reports, [list(store.case(case).records) for case in cases]

    def add(self, facts: list[Event]) -> list[RunReport]:
        """Adds events, and returns the runs judged again with them."""
        machine = {attributes.MACHINE_ID: self._home.machine_id}
        logs = list(map(encoding.as_log, facts))
        return self._flushed_reports(encoding.envelopes(machine, [], logs))

    def deliver(self) -> None:
        """Sends what is waiting to the endpoint, as the last call.

        A CI machine may be gone before a detached relay gets to the run.
        """
        self._open.close()
        delivery.logger.disabled = shipment.log.disabled = True  # the summary says it once
        for line in shipper.flush(self._home, _DELIVERY_SECONDS, self._config):
            log.warning("the endpoint: %s", line)

    @cached_property
    def _backend(self) -> LocalBackend:
        return self._open.enter_context(LocalBackend(self._home, self._config))

    def _flushed_reports(self, exports: Sequence[Export] = ()) -> list[RunReport]:
        if not self._backend.publish_and_flush(exports):
            raise TimeoutError("the process that holds this home's lock is not catching up")
        return self._backend.store.reports(invocation=self._invocation)

    def _has_records(self) -> bool:
        """Collects what has come, and says whether there is anything to judge.

        If not, the store need not be loaded, which takes longer than all the rest.
        """
        if batches := self._held.batches[:]:
            self._backend.publish(EXPORTS[signal].FromString(body) for signal, body in batches)
            del self._held.batches[: len(batches)]
        self._backend.collect()
        journal = self._backend.journal
        head = journal.head()
        # By the time too, since a `serve` may have journalled them before this process looked.
        self._first_head = head if self._first_head is None else self._first_head
        recent = (entry.time_ns >= self._began_ns for entry in journal.read(head - 1, 1))
        return head != self._first_head or (head > 0 and all(recent))

    async def _accompany(self, connection: Connection, listener: socket.socket | None) -> None:
        """Receives OTLP and drains the spool until the first call.

        The agent's requests never wait for the relay's database.
        """
        ingester = self._ingester()
        async with AsyncExitStack() as stack:
            if listener:
                await stack.enter_async_context(serve_single_port(ingester, listener=listener))
            while not await asyncio.to_thread(connection.poll, _COLLECT_SECONDS):
                await asyncio.to_thread(self._collect)

    def _ingester(self) -> Ingester:
        journal: Appendable
        try:
            redactor = known_secrets(self._home, self._config).redactor
            journal = self._open.enter_context(Journal(self._home.journal))
        except Exception as error:  # noqa: BLE001 - raised again in `gather`
            self._failure, redactor, journal = error, Redactor(b"unused"), _Nowhere()
        stamp = {attributes.INVOCATION_ID: self._invocation}
        if self._home.endpoint.exists() and not self._failure:
            journal = self._held
        return Ingester(journal, redactor, resource=stamp)

    def _collect(self) -> None:
        with suppress(Exception):  # the last collection, after the agent has gone, reports it
            if self._has_records():
                self._backend.processor  # noqa: B018 - loads it while there is time to spare


class _Held:
    """What is meant for an endpoint too, until the next round puts it in the outbox."""

    largest_batch = None

    def __init__(self) -> None:
        self.batches: list[tuple[Signal, bytes]] = []

    def append(self, batches: Sequence[tuple[Signal, bytes]], /) -> None:
        self.batches += batches


class _Nowhere:
    """A stand-in for a journal that cannot be opened.

    A refusal would have the agent's SDK retry.
    """

    largest_batch = None

    def append(self, _: Sequence[tuple[Signal, bytes]], /) -> None:
        pass
