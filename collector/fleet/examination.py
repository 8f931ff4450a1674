"""Works out a machine's heartbeat.

It may run under a timer, without the variables and the PATH that the user's harnesses have. So it
goes by what the install recorded, and finds no fault in what it merely cannot see.
"""

from __future__ import annotations

import json
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from checkrein import __version__
from checkrein.collector.base.text import counted
from checkrein.collector.fleet import bundle
from checkrein.collector.service import shipment
from checkrein.semconv.heartbeat import MOST_LISTED, Backlog, Fault, Heartbeat, InstalledHarness
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.install import asking, installer, managed
from checkrein.shims.relay import unrecorded
from checkrein.shims.relay.outbox import Outbox
from checkrein.shims.relay.unrecorded import Unrecorded
from checkrein.shims.shim import SettingsError, Shim, Start
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import Tap
from checkrein.shims.translation.limits import LOSSES

_DOCTOR = "run `checkrein doctor` on that machine"
SEE_LOG = f"{_DOCTOR}, and see relay.log in its Checkrein home"
_PATH_START = re.compile(r"(?<![^ `'\"(])/")
_SYSTEM = ("/etc/", "/Library/Application Support/", "/Library/Managed Preferences/com.")


def examine(home: Home, *faults: Fault) -> Heartbeat:
    """The home's heartbeat. It starts no program, and relays nothing."""
    heartbeat = Heartbeat(
        version=__version__, harnesses=[], backlog=Backlog(), losses={}, faults=[*faults]
    )
    now_ns, waiting = time.time_ns(), spool.waiting(home)
    heartbeat.backlog.events = len(waiting)
    if waiting:  # the relay has yet to hear of sessions from then on
        now_ns = min(now_ns, waiting[0].time_ns - unrecorded.SLACK_NS)
    with suppress(OSError):
        failure = failure_mark(home).read_text("ascii", "replace")
        heartbeat.faults.append(_fault("relay", f"the relay fails, with {failure}", SEE_LOG))
    installed = [shim for shim in registry.shims() if managed.installs_of(shim, home)]
    try:
        with closing(Outbox(home.relay)) as outbox:
            for shim in installed:
                harness, found = _harness(shim, home, outbox, now_ns)
                heartbeat.harnesses.append(harness)
                heartbeat.faults += found
            heartbeat.faults += _of_spool(home) if installed else []
            _add_arrears(heartbeat, outbox)
    except (OSError, sqlite3.DatabaseError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        heartbeat.faults.append(_fault("relay", f"the relay cannot use its home: {cause}", _DOCTOR))
    del heartbeat.faults[MOST_LISTED:]
    return heartbeat


def failure_mark(home: Home) -> Path:
    """Holds the kind of error that ended the last relay, if one did."""
    return home.root / "relay.failed"


def note_versions(home: Home) -> None:
    """Asks each harness for its version, if its program has changed since it was last asked."""
    # The heartbeat tells of a home that cannot be used.
    with suppress(OSError, sqlite3.DatabaseError), closing(Outbox(home.relay)) as outbox:
        for shim in registry.shims():
            if managed.installs_of(shim, home) and (program := asking.executable_of(shim)):
                status = Path(program).stat()
                stamp = [status.st_ino, status.st_mtime_ns, status.st_ctime_ns]
                if stamp != _asked(shim, outbox)[0]:
                    answer = [stamp, asking.version_of(shim), time.time_ns()]
                    outbox.note(f"version:{shim.name}", json.dumps(answer))


def without_folders(text: str) -> str:
    """A sentence with the path in it cut to its last name. Folders name people and projects."""
    start = _PATH_START.search(text)
    if start is None:
        return text
    first, last = start.start(), text.rindex("/")
    if text.startswith(_SYSTEM, first) and not _PATH_START.search(text, first + 1):
        return text
    parent = text[first:last].rpartition("/")[2]
    kept = f"/{parent}" if parent in (".claude", ".codex", ".opencode") else ""
    return f"{text[:first]}…{kept}{text[last:]}"


def _fault(cause: str, detail: str, fix: str, shim: Shim | None = None) -> Fault:
    detail, fix = without_folders(detail), without_folders(fix)
    return Fault(cause=cause, harness=shim and shim.name, detail=detail, fix=fix)


def _asked(shim: Shim, outbox: Outbox) -> tuple[list[int], str | None, int]:
    stamp, version, asked_ns = json.loads(outbox.noted(f"version:{shim.name}") or "[[], null, 0]")
    return stamp, version, asked_ns


def _harness(
    shim: Shim, home: Home, outbox: Outbox, now_ns: int
) -> tuple[InstalledHarness, list[Fault]]:
    missed, latest = _missed(shim, home, outbox, now_ns), outbox.latest_session(shim.name)
    stamp, asked, asked_ns = _asked(shim, outbox)
    versions = [(asked_ns, asked), *((one.prompted_ns, one.version) for one in missed)]
    versions += [(latest.last_record_ns, latest.translator.get("version"))] if latest else []
    known = [one for one in versions if isinstance(one[1], str)]
    harness = InstalledHarness(
        name=shim.name,
        version=max(known)[1] if known else None,
        managed=managed.is_managed(shim, home),
        recorded_ns=latest.last_record_ns or None if latest else None,
        disabled_ns=unrecorded.last_disabled_ns(shim, home) or None,
        unrecorded_sessions=len(missed),
    )
    # An administrator covers harnesses that a user may never have had.
    if harness.managed and not (stamp or latest or missed):
        return harness, []
    tapped_ns = latest.tap.heard_ns if latest and latest.tap else 0
    if found := list(_of_install(shim, home, harness, tapped_ns))[:1]:
        unrecorded.note_cause(shim, home)
        return harness, found
    return harness, list(_of_sessions(shim, [one for one in missed if not one.mended]))


def _missed(shim: Shim, home: Home, outbox: Outbox, now_ns: int) -> list[Unrecorded]:
    readings = json.loads(outbox.noted(note := f"readings:{shim.name}") or "{}")
    found = unrecorded.unrecorded(shim, home, outbox, now_ns, readings)
    outbox.note(note, json.dumps(readings))
    found = [one for one in found if not one.may_be_meant]
    if not (found and home.store.exists()):
        return found
    from checkrein.collector.fleet.missed import is_stored  # slow to import, and seldom needed
    from checkrein.collector.store import Store

    with closing(Store.open(home.store)) as store:
        return [one for one in found if not is_stored(one, store)]


def _of_install(
    shim: Shim, home: Home, harness: InstalledHarness, tapped_ns: int
) -> Iterator[Fault]:
    again = f"checkrein install {shim.name}"
    if not harness.managed:
        for path in _lost_files(shim, home):
            yield _fault("shim_missing", f"{path} is missing, or has lost the tap", again, shim)
        if path_of_trust := _untrusting(shim, home):
            yield _fault("blocked", f"{path_of_trust} does not trust the hooks", again, shim)
    elif problem := bundle.unusable():
        yield _fault("shim_missing", problem, managed.SHIP_AGAIN, shim)
    start = Start(version=harness.version, folder=Path("/"))
    # A harness may ignore a file, as for a mistake elsewhere in it. Then the tap has run since.
    files = filter(os.path.exists, shim.settings_files(start.folder))
    ignored = [str(path) for path in files if path.stat().st_mtime_ns < tapped_ns]
    for obstacle in managed.obstacles(shim, home, start):
        if not any(path in obstacle.detail for path in ignored):
            yield _fault("blocked", *obstacle, shim)


def _lost_files(shim: Shim, home: Home) -> Iterator[Path]:
    for path, written in installer.installed_files(shim, home).items():
        for sign in (home.tap.name, str(home.spool)):
            if sign in written and not _holds(path, sign):
                yield path
        if home.tap.name in written and not _holds(home.tap, home.spool.name):
            yield home.tap
    if not (home.spool / shim.name).is_dir():
        yield home.spool / shim.name


def _holds(path: Path, sign: str) -> bool:
    with suppress(OSError):
        return os.fsencode(sign) in path.read_bytes()
    return False


def _untrusting(shim: Shim, home: Home) -> Path | None:
    if shim.trust_file:
        written = installer.installed_files(shim, home)
        with suppress(SettingsError, OSError):  # then the harness does not start either
            tap = installer.earlier_tap(shim, home) or Tap(home)
            for change in installer.install(shim, home, dry_run=True, tap=tap):
                if change.path.name == shim.trust_file and change.path in written:
                    return change.path
    return None


def _of_sessions(shim: Shim, missed: list[Unrecorded]) -> Iterator[Fault]:
    if missed:
        told = f"{counted(len(missed), 'session')} ran unrecorded"
        if obstacles := missed[0].obstacles:
            yield _fault("blocked", f"{told}: {obstacles[0].detail}", obstacles[0].fix, shim)
        else:
            why = "A flag or a variable may have left the shim out, and no setting says why"
            yield _fault("unrecorded", f"{told}. {why}", _DOCTOR, shim)


def _of_spool(home: Home) -> Iterator[Fault]:
    lease = spool.lease(home)
    if not (lease.exists() and lease.stat().st_mtime_ns > time.time_ns()):
        yield _fault("spool", "the taps have stopped: the spool is full, or has gone", _DOCTOR)
    elif not all(os.access(one, os.W_OK) for one in home.spool.iterdir()):
        yield _fault("spool", "the taps cannot write in the spool", _DOCTOR)


def _add_arrears(heartbeat: Heartbeat, outbox: Outbox) -> None:
    """Batches that merely wait are no fault: a laptop comes back from a flight with some."""
    counts = outbox.counts()
    losses = {kind: counts.get(kind, 0) for kind in LOSSES} | shipment.lost(outbox)
    heartbeat.losses = {kind: count for kind, count in losses.items() if count}
    heartbeat.backlog.batches = outbox.unread(shipment.READER)
    heartbeat.backlog.refused = refused = sum(count for count, _ in outbox.aside_by_reason())
    if refused:
        detail = f"the endpoint, or its gateway, refuses {counted(refused, 'record')}"
        heartbeat.faults.append(_fault("refused", detail, _DOCTOR))
