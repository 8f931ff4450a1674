"""One home's relay, journal, processor and store, put together."""

from __future__ import annotations

import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from checkrein.collector.base import disk
from checkrein.collector.base.errors import UserError
from checkrein.collector.base.locks import FileLock, endpoint_lock
from checkrein.collector.config import Config
from checkrein.collector.config.cluster import Role
from checkrein.collector.journal import Journal
from checkrein.collector.receivers.ingest import Ingester
from checkrein.collector.service import endpoint
from checkrein.collector.service.clock import ClockWatch
from checkrein.collector.service.damage import explain
from checkrein.collector.service.known_secrets import known_secrets
from checkrein.exporters.delivery import waited_ns
from checkrein.semconv import reported
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal, signal_of
from checkrein.shims.home import Home
from checkrein.shims.relay.loop import Relay
from checkrein.shims.taps.command import Tap
from checkrein.shims.tombstones import HomeTombstones

if TYPE_CHECKING:
    from checkrein.collector.base.worker import Worker
    from checkrein.collector.evaluation.lifecycle import Update
    from checkrein.collector.processor.local import Processor
    from checkrein.collector.processor.retention import Retention
    from checkrein.collector.store import Store

_JOURNAL_READER = "journal"
_FLUSH_SECONDS = 30
_PATIENT_ROUNDS = 300  # about a minute


def outbox_readers(home: Home) -> list[str]:
    return [_JOURNAL_READER, *[endpoint.READER] * home.endpoint.exists()]


class LocalBackend(ExitStack):
    """One machine's `Backend`. Any number of processes may relay and append; one processes."""

    roles: Set[Role] = frozenset(Role)

    def __init__(self, home: Home, config: Config) -> None:
        super().__init__()
        self.home = home.create()
        self.config = config
        self.server_lock = FileLock(home.root / "server.lock")
        self._processing = FileLock(home.root / "processor.lock")
        self._clock = ClockWatch()
        self._retention_is_due, self._rounds_kept_out = False, 0
        self.redaction_key = home.redaction_key()
        self.redactor = known_secrets(home, config).redactor
        if home.store.exists() and not home.journal.exists():  # a new one counts from 1 again
            with self.store.writing() as writer:
                if not home.journal.exists():  # or another process has come first
                    writer.restart_journal()
        self.tombstones = HomeTombstones(home.root)
        self.journal = self.enter_context(Journal(home.journal, keep=self._without_deleted))
        self.ingester = Ingester(self.journal, self.redactor)
        self.relay = Relay(home, self.redactor, silent_seconds=config.thresholds.silent_seconds)
        self.callback(self.relay.outbox.close)

    @cached_property
    def store(self) -> Store:
        from checkrein.collector.store import Store  # slow to import, and not always needed

        return self.enter_context(closing(Store.open(self.home.store)))

    @cached_property
    def processor(self) -> Processor:
        from checkrein.collector.processor.local import Processor
        from checkrein.collector.service.reporting import Reporter

        processor = Processor(self.journal, self.store, self.config)
        reporter = Reporter(self.home, self.relay.outbox, self.redactor, self.config.timing)
        processor.before_storing = reporter.report
        return processor

    @cached_property
    def retention(self) -> Retention:
        from checkrein.collector.processor.retention import Retention

        return Retention(self.journal, self.store, self.config)

    @property
    def removed(self) -> Counter[str]:
        return self.retention.removed

    @contextmanager
    def serving(self, _: Ingester) -> Iterator[Sequence[Worker]]:
        if self.server_lock.is_taken():
            raise UserError(f"another `checkrein serve` is using {self.home.root}")
        with self.server_lock.held(), ExitStack() as stack:
            remote = endpoint.Endpoint.load(self.home)
            if remote and (alone := endpoint_lock(self.home)).acquire():
                stack.callback(alone.release)
                yield [remote.delivery(self.home, self.config)]
            else:
                yield []

    def follow(self, _: str) -> Journal:
        return self.journal

    def as_leader(self, make: Callable[[Store], Sequence[Worker]]) -> Sequence[Worker]:
        return make(self.store)

    def publish(self, exports: Iterable[Export]) -> None:
        """Send records the way that the shims' go: to the journal, and to any endpoint."""
        with self.relay.outbox.transaction():
            for export in exports:
                self.redactor.export(export)
                if kept := self._without_deleted(signal_of(export), export.SerializeToString()):
                    self.relay.outbox.put(export.FromString(kept), time.time_ns())

    def _without_deleted(self, signal: Signal, body: bytes) -> bytes:
        if not self.tombstones.exist():
            return body
        from checkrein.collector.runs.deletion_filter import remove_deleted  # slow to import

        return remove_deleted(self.tombstones, signal, body)

    def publish_and_flush(self, exports: Iterable[Export]) -> bool:
        """Keeps a relay from judging them first, by the home's configuration in place of ours."""
        deadline = time.monotonic() + _FLUSH_SECONDS
        while not (self.server_lock.is_taken() or self._processing.acquire()):
            if time.monotonic() > deadline:
                break
            time.sleep(0.02)
        try:
            self.publish(exports)
            return self.flush(max(1, deadline - time.monotonic()))
        finally:
            self._processing.release()

    def collect(self) -> None:
        """Bring what the taps have spooled into the journal."""
        for _ in self._collecting():
            pass

    def _collecting(self) -> Iterator[None]:
        """Collects in steps, since a full spool takes minutes."""
        yield from self.relay.passes()
        yield from self.journal_the_outbox()

    def journal_the_outbox(self) -> Iterator[None]:
        outbox = self.relay.outbox
        while outbox.head() > (outbox.cursor(_JOURNAL_READER) or 0):
            with outbox.transaction():
                batches = outbox.read(outbox.cursor(_JOURNAL_READER) or 0)
                for batch in batches:
                    export = EXPORTS[batch.signal].FromString(batch.body)
                    if not reported.holds_reports(export):  # they are for the endpoint
                        self.ingester.accept(export)
                outbox.advance(_JOURNAL_READER, batches[-1].offset if batches else outbox.head())
                if outbox.cursor(_JOURNAL_READER) == outbox.head():  # or some would expire unread
                    outbox.trim(outbox_readers(self.home), time.time_ns())
            yield

    def flush(self, timeout: float = _FLUSH_SECONDS) -> bool:
        """Have all that is recorded evaluated: by a running server, or else by this process."""
        self.make_room()
        self.collect()
        head, deadline = self.journal.head(), time.monotonic() + timeout
        is_read = False
        while self.server_lock.is_taken() or not self._processing.acquire():
            if not is_read and (is_read := self.store.cursor() >= head):
                self.store.hasten_cases()
            if is_read and not self.store.awaits_judging(0):
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        try:
            for _ in self.processor.catch_up():
                pass
            while self._apply_retention():
                pass
        finally:
            self._processing.release()
        return True

    def work(self, *, with_retention: bool = False, last: bool = False) -> Iterator[list[Update]]:
        """One of a server's rounds, a step at a time."""
        self._retention_is_due |= with_retention
        self.make_room()
        try:
            yield from ([] for _ in self._collecting())
        except Exception:  # the relay's trouble is no reason not to check what others have sent
            yield from self._process()
            raise
        yield from self._process(last=last)
        disk.require_room(self.home.root)

    def look_now(self) -> None:
        self.processor.look_now()

    def make_room(self) -> None:
        """Applies retention now if the disk is short. Nothing goes that is within its bounds."""
        if disk.is_short(self.home.root) and self._processing.acquire():
            try:
                while self._apply_retention() and disk.is_short(self.home.root):
                    self._retention_is_due = True
            except Exception as error:  # the disk's state is told by whatever needs room next
                if not explain(error, self.home):
                    raise
            finally:
                self._processing.release()

    def _process(self, *, last: bool = False) -> Iterator[list[Update]]:
        if not (self._retention_is_due or last) and self.processor.is_idle():
            self._rounds_kept_out = 0
        elif not self._processing.acquire():
            self._rounds_kept_out += 1
            if self._rounds_kept_out > _PATIENT_ROUNDS:
                raise TimeoutError("another command, such as `scan` or `recheck`, holds the store")
        else:
            self._rounds_kept_out = 0
            try:
                self._discount_sleep()
                yield from self.processor.steps(flush=last)
                self.processor.sweep()
                self._retention_is_due = self._retention_is_due and self._apply_retention()
            finally:
                self._processing.release()

    def _discount_sleep(self) -> None:
        """An agent on a machine that slept has not been silent."""
        if (slept_ns := int(self._clock.jump_since_last() * 1e9)) > 0:
            with self.store.writing() as writer:
                writer.postpone_cases(slept_ns, time.time_ns())
            self.processor.invalidate()

    def lag_ns(self) -> int:
        """How long the oldest entry that is not yet processed has waited."""
        return waited_ns(self.journal.received_after(self.store.cursor()))

    def unprocessed_bytes(self) -> int:
        return self.journal.bytes_after(self.store.cursor())

    def recheck(self) -> Iterator[Update]:
        with self._processing.held():
            yield from self.processor.recheck()
        remote = endpoint.Endpoint.load(self.home)
        if remote and remote.verdicts and self.relay.outbox.unread(endpoint.READER):
            relay, nowhere = Tap(self.home).relay_command, subprocess.DEVNULL  # it detaches itself
            subprocess.run(relay, stdin=nowhere, stdout=nowhere, stderr=nowhere, check=False)

    def no_processing(self) -> AbstractContextManager[None]:
        """A lock whose holder alone changes the stored sessions."""
        return self._processing.held()

    def _apply_retention(self) -> bool:
        before, more = self.removed.total(), self.retention.apply()
        if self.removed.total() > before:
            self.processor.evict_removed()
        return more
