"""`migrate`, which moves one machine's runs into a cluster."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.base.text import counted
from checkrein.collector.cli.common import ConfigOption, configuration, flushed_home
from checkrein.shims.home import Home

if TYPE_CHECKING:
    from checkrein.collector.service.local import LocalBackend


def migrate(
    config: ConfigOption = None,
    leave_undelivered: Annotated[
        bool,
        typer.Option("--leave-undelivered", help="Go on though a destination lacks some records."),
    ] = False,
) -> None:
    """Copy this machine's store into the cluster's PostgreSQL. It can be run again."""
    from checkrein.collector.service.backend import require_drivers

    settings, home = configuration(config), Home.find()
    if settings.cluster is None:
        raise UserError("the configuration has no `cluster` section, which names the database")
    if not (home.store.exists() or home.journal.exists()):
        raise UserError(f"there is no store in {home.root}: set CHECKREIN_HOME to the one to copy")
    with flushed_home(settings) as backend:
        if not leave_undelivered and (behind := _behind(backend)):
            raise UserError(
                f"records are still waiting for {', '.join(behind)}, and the cluster would not "
                "send them. Run `checkrein serve` as before, without `cluster`, until they have "
                "gone, or pass --leave-undelivered"
            )
        require_drivers()
        from checkrein.collector.cluster.migration import copy_store
        from checkrein.collector.cluster.postgres import PostgresStore, reporting
        from checkrein.collector.cluster.tombstones import SharedTombstones

        with (
            closing(PostgresStore.connect(settings.cluster.postgres)) as target,
            reporting(target.engine),
        ):
            SharedTombstones(target).put(backend.tombstones.rows())
            copied = copy_store(backend.store, target)
    print(f"Copied {counted(copied.runs, 'run')} into the database {target.engine.url.database}.")
    if copied.skipped:
        print(f"Left out {counted(copied.skipped, 'session')} that it has already.")


def _behind(backend: LocalBackend) -> list[str]:
    from checkrein.collector.alerts.alerter import Alerter
    from checkrein.collector.alerts.queue import RECEIVERS
    from checkrein.collector.store.feed import readers_behind

    behind = {*backend.journal.readers_behind(), *readers_behind(backend.store)}
    if not backend.store.states(RECEIVERS):  # nobody waits to be told
        behind.discard(Alerter.name)
    return sorted(behind)
