"""`scan`, which checks the past sessions on this machine."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli.common import (
    ConfigOption,
    JsonOption,
    configuration,
    display,
    flushed_home,
    print_json,
    warn,
)
from checkrein.collector.cli.install import Harnesses, chosen

if TYPE_CHECKING:
    from checkrein.shims.relay.backfill import PastSession


def scan(
    harnesses: Harnesses = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only sessions active since then: 2026-12-01, 24h, 7d."),
    ] = None,
    json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Check the past sessions on this machine. It needs no install, and only reads them."""
    from checkrein.collector.service.runtime import collect_less_often

    collect_less_often()  # loading modules makes no garbage
    from checkrein.collector.scan import summary
    from checkrein.collector.scan.digest import digest
    from checkrein.collector.scan.importer import Importer
    from checkrein.collector.scan.tally import Tally
    from checkrein.collector.store import imported
    from checkrein.shims.relay import backfill

    since_ns, tally = _instant(since), Tally()
    shims = chosen(harnesses, lambda shim: shim.keeps_sessions)
    for shim in shims:
        if not shim.keeps_sessions:
            warn(f"{shim.name} keeps no sessions that Checkrein can read")
    found = [
        session
        for shim in shims
        for session in backfill.find(shim, since_ns, tally.harnesses[shim.name].by_version[None])
    ]
    listed: set[tuple[int, str]] = set()
    cases: set[str] = set()
    with flushed_home(configuration(config)) as backend:
        collect_less_often()
        for session, outcome in Importer(backend).take(found, _with_progress):
            own = tally.harnesses[session.harness]
            own.sessions[outcome.how] += 1
            own.by_version[outcome.coverage.version].add(outcome.coverage)
            if outcome.case_id and outcome.case_id not in cases:
                cases.add(outcome.case_id)
                for report in imported.reports_of(backend.store, outcome.case_id):
                    tally.count(session.harness, report)
                    listed.add((report.started_ns, report.id))
        if json:
            print_json(backend.store.reports_named(name for _, name in sorted(listed)))
        lines = [] if json else digest(backend.store, tally)
    collect_less_often()  # or Python would search all that is left for garbage as it exits
    if json or not found:
        for gap in summary.gaps(tally):
            warn(gap)
    if not found:
        names = ", ".join(shim.name for shim in shims)
        when = f" that was active since {since}" if since else ""
        warn(f"found no past session of {names}{when}. `checkrein demo` shows recorded ones")
    elif not json:
        display(*summary.page(tally, lines), crop=False)


def _instant(since: str | None) -> int:
    from checkrein.collector.store.selection import instant_ns

    try:
        return 0 if since is None else instant_ns(since)
    except ValueError as error:
        raise UserError(f"--since: {error}") from None


def _with_progress(sessions: list[PastSession]) -> Iterable[PastSession]:
    from rich.progress import Progress, TimeElapsedColumn

    from checkrein.collector.render.terminal.text import console

    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    hidden = not sys.stderr.isatty()
    screen = console(stderr=True)
    # With no thread of its own to refresh it, which would make a fork unsafe.
    bar = Progress(*columns, console=screen, transient=True, disable=hidden, auto_refresh=False)
    with bar:
        task = bar.add_task("", total=sum(one.cost for one in sessions))
        for number, session in enumerate(sessions, 1):
            bar.update(task, description=f"Session {number:,} of {len(sessions):,}", refresh=True)
            yield session
            bar.advance(task, session.cost)
