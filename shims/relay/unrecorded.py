"""Compares the sessions that a harness keeps with those that its tap told the relay of."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from checkrein.semconv.events import AgentRun, Event, ModelCall
from checkrein.shims.files import modified_ns
from checkrein.shims.home import MANAGED_SETTINGS, Home
from checkrein.shims.identity.resource import Identity
from checkrein.shims.install import installer, managed
from checkrein.shims.relay import backfill
from checkrein.shims.relay.coverage import Coverage
from checkrein.shims.relay.outbox import Outbox
from checkrein.shims.shim import Obstacle, Shim, Start, StoredSession
from checkrein.shims.taps.command import Tap
from checkrein.shims.taps.managed import elsewhere_mark
from checkrein.shims.tombstones import HomeTombstones, digest, of_harness_session

RECENT_DAYS = 7  # well within the relay's memory of a session
MOST_READ = 20
_SECOND = 10**9
SLACK_NS = 10 * _SECOND  # between a prompt's time and a tap's
_MARK_LAG_NS = 3 * _SECOND  # a disabled plugin dates its mark every two seconds
_QUIET_NS = 60 * _SECOND


@dataclass(frozen=True)
class Unrecorded:
    session_id: str
    prompted_ns: int  # its latest prompt that a model answered
    folder: str | None
    version: str | None
    obstacles: list[Obstacle]  # that stand in its folder now
    mended: bool  # there is reason to think that the next session will be recorded
    may_be_meant: bool  # the installed tap is too old to leave its mark while disabled


# Of a session's last answered run: its time, its folder, and the harness's version.
LastRun: TypeAlias = tuple[int, str | None, str | None]


def unrecorded(
    shim: Shim,
    home: Home,
    outbox: Outbox,
    now_ns: int,
    readings: dict[str, LastRun | None] | None = None,
) -> list[Unrecorded]:
    """The recent sessions that ran unrecorded with the shim installed, the latest first.

    It only reads, and starts no program. Drain the spool first, and take `now_ns` before that.
    Given the same `readings` again, it does not read a session that has not changed.
    """
    if not (installs := managed.installs_of(shim, home)) or not shim.compares_sessions:
        return []
    installed_ns = min(installer.installed_ns(one, home) or 0 for one in installs)
    since_ns = now_ns - RECENT_DAYS * 24 * 3600 * _SECOND
    suspects, tapped_ns = [], 0
    for past in _changed_since(shim, max(since_ns, installed_ns)):
        known = outbox.recall(shim.name, past.id)
        tapped_ns = max([tapped_ns, *(launch.first_ns for launch in known.launches)])
        heard_ns = max(since_ns, known.last_record_ns + SLACK_NS)
        if past.updated_ns > heard_ns and not known.left_out:
            suspects.append((past, heard_ns))
    deleted = HomeTombstones(home.root).among(of_harness_session(past.id) for past, _ in suspects)
    suspects = [one for one in suspects if of_harness_session(one[0].id) not in deleted]
    suspects.sort(key=lambda suspect: -suspect[0].updated_ns)
    elsewhere_ns = modified_ns(elsewhere_mark(home, shim.name))
    disabled_ns = max(last_disabled_ns(shim, home), elsewhere_ns) + _MARK_LAG_NS
    found, is_markless = [], not _leaves_its_mark(shim, home)
    readings = {} if readings is None else readings
    earlier = readings.copy()
    readings.clear()
    for past, heard_ns in suspects[:MOST_READ]:
        state = (past.id, past.updated_ns, installed_ns, now_ns - past.updated_ns < _QUIET_NS)
        if (key := digest(repr(state)).hex()) not in earlier:
            earlier[key] = _last_answered_run(past, Identity(home), installed_ns, now_ns)
        readings[key] = earlier[key]
        prompted_ns, directory, version = earlier[key] or (0, None, None)
        if not heard_ns < prompted_ns < now_ns:
            continue
        folder = Path(directory or "/")
        obstacles = managed.obstacles(shim, home, Start(folder=folder, version=version))
        if obstacles or prompted_ns > disabled_ns:
            changed_ns = max(tapped_ns, *map(modified_ns, _signs_of_mending(shim, home, folder)))
            mended = not obstacles and changed_ns > prompted_ns
            doubts = mended, is_markless and not obstacles
            found.append(Unrecorded(past.id, prompted_ns, directory, version, obstacles, *doubts))
    return sorted(found, key=lambda one: -one.prompted_ns)


def note_cause(shim: Shim, home: Home) -> None:
    """A cause was found. Once it has gone, the sessions up to now count as mended."""
    with suppress(OSError):
        _cause_mark(shim, home).touch(mode=0o600)


def last_disabled_ns(shim: Shim, home: Home) -> int:
    names = (one.name for one in (shim, managed.in_the_home(shim)))
    return max(modified_ns(Tap(home).disabled_mark(name)) for name in names)


def _changed_since(shim: Shim, since_ns: int) -> list[backfill.PastSession]:
    """The sessions changed since then. Older ones, perhaps thousands, are not opened."""

    def recent() -> Iterator[Path | StoredSession]:
        for kept in shim.past_sessions():
            if isinstance(kept, StoredSession) or modified_ns(kept) >= since_ns:
                yield kept

    return backfill.find(replace(shim, past_sessions=recent), since_ns, Coverage())


def _leaves_its_mark(shim: Shim, home: Home) -> bool:
    files = installer.installed_files(shim, home)
    texts = [text for path, text in files.items() if path.suffix == ".js"]
    with suppress(OSError):
        texts = texts or [home.tap.read_text("utf-8", "replace")]
    return any(Tap(home).disabled_mark(shim.name).suffix in text for text in texts)


def _cause_mark(shim: Shim, home: Home) -> Path:
    return home.installs / f"{shim.name}.blocked"


def _signs_of_mending(shim: Shim, home: Home, folder: Path) -> Iterator[Path]:
    yield from (_cause_mark(shim, home), home.tap, MANAGED_SETTINGS)
    yield from installer.installed_files(shim, home)
    yield from shim.settings_files(folder)


def _last_answered_run(
    past: backfill.PastSession, identity: Identity, installed_ns: int, now_ns: int
) -> LastRun | None:
    # None if the session is under way, left out, or older than the install.
    runs: dict[str, AgentRun] = {}
    answered: set[str | None] = set()

    def take(event: Event) -> None:
        if isinstance(event, AgentRun):
            first = runs.setdefault(event.id, event)
            first.ending = event.ending or first.ending
        elif isinstance(event, ModelCall) and event.output:
            answered.add(event.run_id)

    def is_older() -> bool:
        return any(run.time_ns < installed_ns for run in runs.values())

    reading = backfill.Reading(past, take, identity)
    if any(is_older() for _ in reading.steps()) or is_older() or reading.checkpoint.left_out:
        return None
    roots = [run for run in runs.values() if run.parent_id is None and run.id in answered]
    last = max(roots, key=lambda run: run.time_ns, default=None)
    if last and last.ending in (None, "abandoned") and now_ns - past.updated_ns < _QUIET_NS:
        return None
    return (last.time_ns, last.directory, reading.coverage.version) if last else None
