"""The check that the harness's own recent sessions were recorded."""

from __future__ import annotations

import time
from collections.abc import Iterator

from checkrein.collector.base.text import counted
from checkrein.collector.doctor.results import Check, failed, passed, untried
from checkrein.collector.doctor.setup import support_of_version
from checkrein.collector.fleet.missed import is_stored
from checkrein.collector.render.terminal.text import local_time
from checkrein.collector.service.local import LocalBackend
from checkrein.shims.install.managed import installs_of
from checkrein.shims.relay.unrecorded import (
    RECENT_DAYS,
    Unrecorded,
    note_cause,
    unrecorded,
)
from checkrein.shims.shim import Shim
from checkrein.shims.taps.command import OFF_VARIABLE

_NAME = "sessions"


def compared(shim: Shim, backend: LocalBackend, *, blocked: bool) -> Iterator[Check]:
    """Checks that no session ran unrecorded. `blocked`: an earlier check found an obstacle."""
    if not (shim.compares_sessions and installs_of(shim, backend.home)):
        return
    now_ns = time.time_ns()
    backend.relay.drain(patient=False)
    found = unrecorded(shim, backend.home, backend.relay.outbox, now_ns)
    missed = [one for one in found if not is_stored(one, backend.store)]
    current = [one for one in missed if blocked or not (one.mended or one.may_be_meant)]
    if blocked:
        note_cause(shim, backend.home)
    scan = f"`checkrein scan {shim.name} --since {RECENT_DAYS}d` imports what was missed"
    if current:
        cause, fix = _cause(shim, current[0], blocked=blocked)
        yield failed(_NAME, f"{_told(current)}: {cause}", f"{fix}. {scan}")
    elif any(one.may_be_meant for one in missed):
        doubt = f"perhaps under {OFF_VARIABLE}, of which an earlier release's tap leaves no sign"
        yield untried(_NAME, f"{_told(missed)}, {doubt}. {scan}")
    elif missed:
        yield untried(_NAME, f"{_told(missed)}, but that seems to be mended. {scan}")
    else:
        yield passed(
            _NAME, f"none ran unrecorded in the last {RECENT_DAYS} days, since the install"
        )


def _told(sessions: list[Unrecorded]) -> str:
    last = sessions[0]
    which = f"{last.session_id} on {local_time(last.prompted_ns)}"
    where = f" in {last.folder}" if last.folder else ""
    lead = ", the latest" if sessions[1:] else ","
    return f"{counted(len(sessions), 'session')} ran unrecorded{lead} {which}{where}"


def _cause(shim: Shim, session: Unrecorded, *, blocked: bool) -> tuple[str, str]:
    if session.obstacles:
        return session.obstacles[0]
    if blocked:
        return "see the problem above", "mend that"
    for check in support_of_version(shim, session.version):
        if check.fix:  # as when an editor brings its own copy of the harness
            return check.detail, check.fix
    return (
        f"{shim.title} did not run the tap, and no setting here says why. It may have been open "
        "since before the install, or started with a flag or a variable that leaves the shim out",
        f"restart it. `checkrein run -- {shim.executables[0]} ...`, with your flags, names a cause",
    )
