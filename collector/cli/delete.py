"""`delete`, which removes sessions for good."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated, cast

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli.command import with_option_groups
from checkrein.collector.cli.common import ConfigOption, JsonOption, flushed_backend, warn
from checkrein.collector.cli.filter_options import SearchFilters
from checkrein.collector.cli.read import find_run

if TYPE_CHECKING:
    from checkrein.collector.deletion.eraser import Eraser
    from checkrein.collector.service.backend import Backend
    from checkrein.collector.store import Store


@with_option_groups
def delete(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN]", help="A run's id, the start of one, or `last`."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and delete nothing.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
    json: JsonOption = False,
    *,
    filters: SearchFilters,
    config: ConfigOption = None,
) -> None:
    """Delete a run's whole session for good. With filters, that of each run that matches."""
    from sqlalchemy import select

    from checkrein.collector.deletion.account import Account
    from checkrein.collector.store import listing, tables

    _require_one_choice(run, filters)
    search = listing.Search.read(filters.given)
    run = run and run.strip().lower()
    with flushed_backend(config) as backend:
        store, eraser = backend.store, _eraser(backend)
        if run:
            run_ids = _named(run, store, eraser)
        else:
            matching = select(tables.runs.c.id).where(*search.conditions())
            run_ids = [row.id for row in store.rows(matching)]
        account = Account.of(backend, run_ids, dry_run=dry_run)
        if not json:
            print(*account.choice(), sep="\n", flush=True)
        if not dry_run and (run_ids or backend.tombstones.exist()):
            if run_ids and not (yes or json) and sys.stdin.isatty() and sys.stdout.isatty():
                typer.confirm("Delete for good?", abort=True)
            account.remains = eraser.erase(run_ids, given_as=None if run == "last" else run)
    if json:
        print(account.model_dump_json(indent=2, ensure_ascii=True))
    elif outcome := list(account.outcome()):
        print(*outcome, sep="\n")


def _require_one_choice(run: str | None, filters: SearchFilters) -> None:
    """Refuses all but a run or some filters. An unset variable must not widen the choice."""
    options = {f"--{name.replace('_', '-')}": value for name, value in vars(filters).items()}
    for name, value in {"RUN": run, **options}.items():
        if isinstance(value, str) and not value.strip():
            raise UserError(f"{name} is empty")
    if run and filters.given:
        raise UserError("give a run or filters, not both")
    if not (run or filters.given):
        raise UserError("give a run, or a filter such as `--until 30d`; try it with `--dry-run`")


def _named(run: str, store: Store, eraser: Eraser) -> list[str]:
    """The run's id, or none if the command is a repetition, which must not take another run."""
    if run == "last" and eraser.is_unfinished():
        warn("an earlier deletion was cut short, so `last` stands for that one")
        return []
    if eraser.has_deleted(run) and not store.find_runs(run):
        return []
    return [find_run(store, run)[0]]


def _eraser(backend: Backend) -> Eraser:
    from checkrein.collector.deletion.in_home import InHome
    from checkrein.collector.service.local import LocalBackend

    if isinstance(backend, LocalBackend):
        return InHome(backend)
    from checkrein.collector.cluster.backend import ClusterBackend
    from checkrein.collector.deletion.in_cluster import InCluster

    return InCluster(cast("ClusterBackend", backend))
