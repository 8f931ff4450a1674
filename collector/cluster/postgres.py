"""The store in PostgreSQL."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

from psycopg import IsolationLevel
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    Table,
    any_,
    create_engine,
    event,
    func,
    literal,
    make_url,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert
from sqlalchemy.exc import ArgumentError, DBAPIError

from checkrein.collector.base.errors import UserError
from checkrein.collector.config.env import expand
from checkrein.collector.store import Store
from checkrein.collector.store.schema import upgrade
from checkrein.collector.store.writer import Writer

# A server that has gone is noticed in seconds, not in the minutes that TCP would take.
_DEFAULTS = {
    "application_name": "checkrein",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


class Lock(IntEnum):
    """Advisory locks. The numbers are arbitrary, and every release must keep them."""

    SCHEMA = 0x63686B01
    LAST_WORD = 0x63686B02  # taken last in a transaction, so its holders commit one by one
    STEPS = 0x63686B03
    RETENTION = 0x63686B04
    LEADER = 0x63686B05
    DELETION = 0x63686B06
    INCIDENTS = 0x63686B07


def lock(writer: Writer, which: Lock, *, shared: bool = False) -> None:
    """Takes the advisory lock until the transaction ends."""
    take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
    writer.connection.execute(select(take(which.value)))


def among(column: ColumnElement[Any], values: Collection[Any]) -> ColumnElement[bool]:
    """One parameter, however many values."""
    return column == any_(literal(list(values), ARRAY(column.type)))


class _Writer(Writer):
    def edition(self) -> int:
        lock(self, Lock.INCIDENTS)
        return super().edition()

    def announce(self, topic: str, body: bytes, time_ns: int) -> None:
        lock(self, Lock.LAST_WORD)  # or ids would commit out of order, and a reader skip some
        super().announce(topic, body, time_ns)

    def wait_for_steps(self) -> None:
        lock(self, Lock.STEPS)

    def _replace(self, table: Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            new, key = insert(table), table.primary_key.columns.keys()
            values = {name: new.excluded[name] for name in rows[0] if name not in key}
            self.connection.execute(new.on_conflict_do_update(None, key, set_=values), rows)

    def _insert_first(self, table: Table, rows: list[dict[str, Any]]) -> None:
        self._insert(table, rows)

    def _insert_if_new(self, table: Table, row: dict[str, Any]) -> None:
        self.connection.execute(insert(table).on_conflict_do_nothing(), row)


class PostgresStore(Store):
    _writer = _Writer

    @classmethod
    def connect(cls, address: str) -> PostgresStore:
        """Makes or upgrades the tables."""
        store = cls(engine_for(_url(address), pool_pre_ping=True))
        try:
            with reporting(store.engine), store.writing() as writer:
                lock(writer, Lock.SCHEMA)
                upgrade(store.engine)
        except BaseException:
            store.close()
            raise
        return store


def engine_for(url: URL, **options: Any) -> Engine:
    engine = create_engine(url, hide_parameters=True, **options)

    @event.listens_for(engine, "connect")
    def configure(driver: Any, _: Any) -> None:
        driver.execute("SET idle_in_transaction_session_timeout = '60s'")  # frees a hung worker's
        driver.commit()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader sees one moment, as in SQLite. A writer sees what the lock it waited for kept.
        writing = connection.get_execution_options().get("writing")
        level = IsolationLevel.READ_COMMITTED if writing else IsolationLevel.REPEATABLE_READ
        driver: Any = connection.connection.driver_connection
        driver.isolation_level = level

    return engine


@contextmanager
def reporting(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        cause = str(error.orig).partition("\n")[0]
        raise OSError(f"cannot use the database {engine.url.database}: {cause}") from None


def _url(address: str) -> URL:
    """Parses the database's address. No message quotes it, since it may hold a password."""
    try:
        address = expand(address).strip()
    except ValueError as error:
        raise UserError(f"cluster.postgres: {error}") from None
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    # After a stray `@`, the rest of a password would be taken for a name, and shown.
    if (
        url is None
        or url.drivername not in ("postgresql", "postgres")
        or "@" in f"{url.host}{url.database}{url.query}"
    ):
        raise UserError(
            "cluster.postgres is not a URL such as postgresql://user@host/name. "
            "Give a password in PGPASSWORD, where it needs no escaping"
        )
    return url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query})
