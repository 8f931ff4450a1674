"""What a detached relay does between deliveries."""

from __future__ import annotations

import time
from contextlib import ExitStack, suppress

from checkrein.collector.service import runtime
from checkrein.collector.service.config_loader import load_config
from checkrein.collector.service.known_secrets import known_secrets
from checkrein.collector.service.local import LocalBackend, outbox_readers
from checkrein.shims.home import Home
from checkrein.shims.relay.loop import Relay

_MEMORY_MB = 16  # for sessions between their evaluations. One machine has few
_STEP_BYTES = 2**18
_SMALLER_PARTS = 6  # a session is evaluated a part at a time, which sets the most memory needed


class Relaying:
    """A relay's work for an endpoint that gets the records."""

    def __init__(self, home: Home) -> None:
        config = load_config(home)
        redactor, limits = known_secrets(home, config).redactor, config.thresholds
        self._home, self._relay = home, Relay(home, redactor, silent_seconds=limits.silent_seconds)

    def step(self, *, trim: bool, last: bool) -> bool:
        """Says whether there is a reason to stay."""
        is_busy = self._relay.drain() or self._relay.is_watching
        if trim:
            _trim(self._home, self._relay)
        return is_busy

    def due_ns(self) -> int | None:
        """When there will be work, even if no event comes."""
        return None

    def close(self) -> None:
        self._relay.outbox.close()


class Judging(ExitStack):
    """A relay's work for an endpoint that gets the verdicts. If `serve` runs here, that judges."""

    def __init__(self, home: Home) -> None:
        from checkrein.collector.evaluation import parts  # slow to import

        config = load_config(home)
        memory = {"memory_mb": min(_MEMORY_MB, config.retention.memory_mb)}
        config = config.model_copy(update={"retention": config.retention.model_copy(update=memory)})
        runtime.share_one_heap()
        super().__init__()
        self._backend = self.enter_context(LocalBackend(home, config))
        self._backend.processor.step_bytes = _STEP_BYTES
        self.enter_context(parts.smaller(_SMALLER_PARTS))

    def step(self, *, trim: bool, last: bool) -> bool:
        backend, relay = self._backend, self._backend.relay
        if backend.server_lock.is_taken():
            return relay.drain() or relay.is_watching
        head = backend.journal.head()
        with suppress(TimeoutError):  # a `scan` has the store, and `due_ns` has us come back
            for _ in backend.work(with_retention=trim, last=last):
                pass
        if trim:
            _trim(backend.home, relay)
        return backend.journal.head() != head or relay.is_watching

    def due_ns(self) -> int | None:
        return 0 if self._backend.lag_ns() else self._backend.store.next_due_ns()


def _trim(home: Home, relay: Relay) -> None:
    with relay.outbox.transaction():
        relay.outbox.trim(outbox_readers(home), time.time_ns())
