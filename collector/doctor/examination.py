"""Runs the checks in order: those that only look, then the canaries."""

from __future__ import annotations

import sqlite3
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from checkrein.collector.config import Config
from checkrein.collector.doctor import delivery, sessions, setup
from checkrein.collector.doctor.results import Check, Diagnosis, HarnessHealth, failed, untried
from checkrein.collector.doctor.support import support_of
from checkrein.collector.service.damage import damage_in
from checkrein.collector.service.local import LocalBackend
from checkrein.collector.store import Store, tables
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.install import managed
from checkrein.shims.shim import Shim
from checkrein.shims.taps import spool


def examine(shims: list[Shim], home: Home, config: Config) -> Diagnosis:
    switch = setup.switch()
    with ThreadPoolExecutor() as pool:
        harnesses = list(pool.map(lambda shim: _look_at(shim, home), shims))
    found = Diagnosis(checks=[switch, *setup.working_folder(home)], harnesses=harnesses)
    if not shims:
        fix = f"checkrein install HARNESS, with one of: {', '.join(registry.NAMES)}"
        found.checks.append(failed("harnesses", "none is on PATH, and no shim is installed", fix))
    damage = damage_in(home)
    found.checks += [failed("database", one.detail, one.remedy) for one in damage]
    if not damage and any(managed.installs_of(shim, home) for shim in shims):
        found.checks.append(spooling := setup.spool_of(home))
        try:
            spool.renew_lease(home)
            with LocalBackend(home, config) as backend:
                _compare_sessions(harnesses, backend, spooling=bool(spooling.ok))
                found.checks += _follow_canaries(harnesses, backend, enabled=bool(switch.ok))
        except (OSError, sqlite3.DatabaseError, DBAPIError) as error:
            detail = f"{home.root} cannot be used: {getattr(error, 'orig', error)}"
            fix = "make it writable, or free some disk space"
            found.checks.append(failed("collector", detail, fix))
    return found


def _look_at(shim: Shim, home: Home) -> HarnessHealth:
    start = setup.start_of(shim)
    return HarnessHealth(
        name=shim.name,
        title=shim.title,
        version=start.version,
        tried=shim.tried,
        checks=setup.harness_of(shim, home, start),
        obligations=support_of(shim.name),
    )


def _compare_sessions(
    harnesses: list[HarnessHealth], backend: LocalBackend, *, spooling: bool
) -> None:
    for harness in harnesses:
        blocked = not spooling or harness.is_blocked
        harness.checks += sessions.compared(registry.shim(harness.name), backend, blocked=blocked)


def _follow_canaries(
    harnesses: list[HarnessHealth], backend: LocalBackend, *, enabled: bool
) -> list[Check]:
    for harness in harnesses:
        if enabled and not harness.is_blocked:
            harness.checks.append(delivery.through_tap(registry.shim(harness.name), backend))
        else:
            harness.checks.append(untried("delivering", "not until the problem above is mended"))
        _recall(harness, backend.store)
    tapped = any(harness.checks[-1].ok for harness in harnesses)
    if (endpoint := delivery.to_endpoint(backend, tapped=tapped)) is None:
        return []
    return [endpoint, *delivery.arrears(backend, flowing=bool(endpoint.ok))]


def _recall(harness: HarnessHealth, store: Store) -> None:
    """Notes the latest live run."""
    runs = tables.runs.c
    own = select(runs.started_ns, runs.version).where(
        runs.harness == harness.name, runs.origin == "live"
    )
    for latest in store.rows(own.order_by(runs.started_ns.desc()).limit(1)):
        harness.last_run_ns, harness.version = latest.started_ns, harness.version or latest.version
