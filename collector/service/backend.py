"""The seam between a collector's work and its journal and store: one machine's, or a cluster's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol

from checkrein.collector.base.errors import UserError

if TYPE_CHECKING:
    from checkrein.collector.base.worker import Worker
    from checkrein.collector.config import Config
    from checkrein.collector.config.cluster import Role
    from checkrein.collector.evaluation.lifecycle import Update
    from checkrein.collector.export.streams import Log
    from checkrein.collector.journal import Appendable
    from checkrein.collector.processor.core import ProcessorCore
    from checkrein.collector.receivers.ingest import Ingester
    from checkrein.collector.store import Store
    from checkrein.semconv.redaction.redactor import Redactor
    from checkrein.shims.home import Home
    from checkrein.shims.tombstones import Tombstones


class Backend(Protocol):
    home: Home
    config: Config
    roles: Set[Role]  # what a server on it does

    @property
    def redaction_key(self) -> bytes: ...

    @property
    def redactor(self) -> Redactor: ...

    @property
    def journal(self) -> Appendable: ...

    @property
    def store(self) -> Store: ...

    @property
    def tombstones(self) -> Tombstones: ...

    @property
    def processor(self) -> ProcessorCore: ...

    @property
    def removed(self) -> Counter[str]:
        """The sessions that retention has taken, by cause."""

    def look_now(self) -> None:
        """Notes that the store has work for the processor, which the journal does not show."""

    def make_room(self) -> None:
        """Applies retention now if this machine's disk is full."""

    def serving(self, ingester: Ingester, /) -> AbstractContextManager[Sequence[Worker]]:
        """Lasts as long as a server does, and gives it the jobs that only this backend has."""

    def work(self, *, with_retention: bool = False, last: bool = False) -> Iterator[list[Update]]:
        """One of a server's rounds, a step at a time. After the `last` one, the server stops."""

    def follow(self, name: str, /) -> Log[Any]:
        """The journal, for the exporter of that name."""

    def as_leader(self, make: Callable[[Store], Sequence[Worker]]) -> Sequence[Worker]:
        """Has these jobs run in one process at a time, on the store that they are given."""

    def lag_ns(self) -> int: ...

    def unprocessed_bytes(self) -> int:
        """The size of the backlog that takes up this machine's disk."""

    def flush(self, timeout: float = ...) -> bool:
        """Say whether all that has been received was judged within so many seconds."""

    def recheck(self) -> Iterator[Update]: ...


def open_backend(home: Home, config: Config) -> AbstractContextManager[Backend]:
    if config.cluster is None:
        from checkrein.collector.service.local import LocalBackend

        return LocalBackend(home, config)
    require_drivers()
    from checkrein.collector.cluster.backend import ClusterBackend

    return ClusterBackend(home, config, config.cluster)


def require_drivers() -> None:
    if not (find_spec("confluent_kafka") and find_spec("psycopg")):
        raise UserError("`cluster` needs its drivers: install Checkrein as `checkrein[cluster]`")
