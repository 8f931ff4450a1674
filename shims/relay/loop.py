"""The relay: drains the spool through the translators into the outbox, off the agent's path."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from checkrein.semconv import attributes
from checkrein.semconv.otlp.records import contents
from checkrein.semconv.otlp.values import Export, write_attributes
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.identity.resource import Identity
from checkrein.shims.relay import canary, silence
from checkrein.shims.relay.outbox import Outbox
from checkrein.shims.relay.resting import Resting
from checkrein.shims.relay.session import FollowedSession, session_named
from checkrein.shims.relay.two_taps import FollowedTap
from checkrein.shims.taps import spool
from checkrein.shims.taps.spool import SpoolFile
from checkrein.shims.tombstones import HomeTombstones, of_harness_session
from checkrein.shims.translation import limits

log = logging.getLogger(__name__)

SECOND = 10**9
# How long a tap may take over one file before the file counts as torn.
_WRITING_NS = 5 * SECOND
# A transcript can grow with no hook to say so. It is watched closely at first, then at leisure.
_ACTIVE_NS = 30 * SECOND
_SWEEP_NS = 10 * SECOND
_LANDING_NS = SECOND * 5 // 4
_GONE_NS = 24 * 3600 * SECOND
# A session that was heard this shortly before the taps stopped may have gone on unrecorded.
_CUT_OFF_NS = 3600 * SECOND
_PASS_BYTES = 32 * 2**20


class Relay:
    def __init__(
        self,
        home: Home,
        redactor: Redactor,
        clock: Callable[[], int] = time.time_ns,
        *,
        silent_seconds: float = silence.REPORT_SECONDS,
    ) -> None:
        # A request's silence is reported every minute, or every `silent_seconds` if sooner.
        self._report_seconds = min(silent_seconds, silence.REPORT_SECONDS)
        self.outbox = Outbox(home.create().relay)
        self._home = home
        self._tombstones = HomeTombstones(home.root)
        self._machine = write_attributes({attributes.MACHINE_ID: home.machine_id})
        self._redactor = redactor
        self._clock = clock
        self._identity = Identity(home)
        self._swept_ns = 0
        self._sessions: dict[tuple[str, str], FollowedSession] = {}
        self._closed: set[tuple[str, str]] = set()
        self._resting: dict[tuple[str, str], Resting] = {}

    @property
    def is_watching(self) -> bool:
        """Whether a harness may be waiting for a model. Only a relay that stays can time that."""
        loaded = (session.next_look_ns for session in self._sessions.values())
        return any(loaded) or any(resting.until_ns for resting in self._resting.values())

    def drain(self, *, patient: bool = True) -> bool:
        """Translate all that is waiting, and say whether there was anything.

        If `patient`, a file that is still being written holds back the later ones of its harness.
        """
        return bool(list(self.passes(patient=patient)))

    def passes(self, *, patient: bool = True) -> Iterator[None]:
        """Drains a pass at a time, for a caller that must show progress."""
        while self._pass(patient=patient):
            yield

    def let_transcripts_land(self) -> None:
        """Translators wait a moment for rows that lag, so a run that has just ended needs one."""
        if newest := spool.waiting(self._home)[-1:]:
            age = max(0, self._clock() - newest[0].time_ns)
            time.sleep(max(0, _LANDING_NS - age) / SECOND)

    def close(self, invocation: str, time_ns: int) -> None:
        """Close the sessions of a `checkrein run` whose command has ended."""
        self.drain(patient=False)
        with self._saving():
            for key in self.outbox.sessions_of(invocation):
                self._session(key).close(time_ns)
                self._closed.add(key)

    def forget_deleted(self) -> None:
        """Drops the checkpoints of deleted sessions, and what the spool has of them."""
        with self.outbox.transaction():
            names = {key: of_harness_session(key[1]) for key in self.outbox.sessions()}
            deleted = self._tombstones.among(names.values())
            for key in (key for key, name in names.items() if name in deleted):
                self.outbox.forget(*key)
        self.drain(patient=False)

    def _pass(self, *, patient: bool) -> bool:
        now = self._clock()
        with self._saving():
            if sweep := not 0 <= now - self._swept_ns < _SWEEP_NS:
                self._swept_ns = now
                spool.renew_lease(self._home)
                spool.forget_variables(self._home)
            files = self._take_files(now, patient=patient)
            self._load_open_sessions(now, sweep=sweep)
            for session in self._sessions.values():
                session.catch_up(now)
                session.watch(now, self._report_seconds)
        for file in files:
            file.path.unlink(missing_ok=True)
        return bool(files)

    def _load_open_sessions(self, now: int, *, sweep: bool) -> None:
        """Load those that may have something new, and close those that have gone."""
        sessions = self.outbox.open_sessions()
        if sweep:  # another process may have closed some
            still_open = self._resting.keys() & {one.key for one in sessions}
            self._resting = {key: self._resting[key] for key in still_open}
        for rank, (key, last_record_ns, revision) in enumerate(sessions):
            timeout = _GONE_NS if rank < limits.MAX_OPEN_SESSIONS else _ACTIVE_NS
            if now - last_record_ns > timeout and key not in self._sessions:
                self._session(key).close_for_now(last_record_ns)
                self._closed.add(key)
            elif sweep or now - last_record_ns < _ACTIVE_NS:
                resting = self._resting.get(key)
                if not (resting and resting.still_holds(revision, now)):
                    self._session(key)

    def _take_files(self, now: int, *, patient: bool) -> list[SpoolFile]:
        drained = self.outbox.drained()
        taken: list[SpoolFile] = []
        held: set[str] = set()
        torn: list[tuple[SpoolFile, str]] = []
        stops: list[SpoolFile] = []
        size = 0
        for file in spool.waiting(self._home):
            if file.identity in drained:
                taken.append(file)
            elif file.path.name == spool.STOPPED:
                if size < _PASS_BYTES:
                    stops.append(file)
                    taken.append(file)
            elif file.harness in registry.NAMES and file.harness not in held and size < _PASS_BYTES:
                try:
                    self._route(file, spool.read(file))
                except spool.UnreadableEventError as error:
                    if abs(now - file.time_ns) < _WRITING_NS and file.path.suffix != spool.LOST:
                        held.update([file.harness] if patient else [])
                        continue
                    torn.append((file, str(error)))
                taken.append(file)
                size += file.size
        for file, reason in torn:
            self._report_torn(file, reason)
        for file in stops:
            self._report_stop(file)
        if taken:
            self.outbox.set_drained({file.identity for file in taken})
        return taken

    def _route(self, file: SpoolFile, spooled: spool.Spooled) -> None:
        if name := canary.name_in(spooled.event.body):
            self._put(canary.record(name, spooled.event.time_ns))
            return
        name = session_named(file.harness, spooled.event.body)
        if name and not self._is_deleted((file.harness, name)):
            session = self._session((file.harness, name))
            tap = FollowedTap(is_managed=file.is_managed, pid=spooled.pid, heard_ns=file.time_ns)
            if not (session.checkpoint.tap and session.checkpoint.tap.is_echoed_by(tap)):
                session.checkpoint.tap = tap
                session.take(spooled)

    def _is_deleted(self, key: tuple[str, str]) -> bool:
        names = [] if key in self._sessions else [of_harness_session(key[1])]
        return bool(self._tombstones.among(names))

    def _report_torn(self, file: SpoolFile, reason: str) -> None:
        """A torn event names no session, so each one that it may belong to is told."""
        log.warning("%s: %s", file.path, reason)
        self.outbox.count({"torn": 1})
        recent = {
            one.key
            for one in self.outbox.open_sessions()
            if abs(file.time_ns - one.last_record_ns) < _ACTIVE_NS
        }
        for key in recent | set(self._sessions):
            if key[0] == file.harness:
                self._session(key).lose(reason, file.time_ns)

    def _report_stop(self, file: SpoolFile) -> None:
        heard = {one.key: one.last_record_ns for one in self.outbox.open_sessions()}
        heard |= {key: session.checkpoint.last_record_ns for key, session in self._sessions.items()}
        for key, last_ns in heard.items():
            if key[0] == file.harness and last_ns > file.time_ns - _CUT_OFF_NS:
                session = self._session(key)
                session.losses["taps_stopped"] += 1
                session.lose("the taps stopped, as nothing drained the spool", file.time_ns)

    def _put(self, export: Export) -> None:
        for envelope in contents(export):
            envelope.resource.attributes.extend(self._machine)
        self.outbox.put(export, self._clock())

    def _session(self, key: tuple[str, str]) -> FollowedSession:
        if key not in self._sessions:
            self._resting.pop(key, None)
            self._sessions[key] = FollowedSession(self.outbox.recall(*key), identity=self._identity)
        return self._sessions[key]

    @contextmanager
    def _saving(self) -> Iterator[None]:
        self._sessions, self._closed, self._identity = {}, set(), Identity(self._home)
        resting = {}
        with self.outbox.transaction():
            yield
            for key, session in self._sessions.items():
                for export in session.drain():
                    self._redactor.export(export)
                    self._put(export)
                self._closed.update([key] * session.checkpoint.left_out)
                self.outbox.count(session.losses)
                self.outbox.remember(session.checkpoint, is_open=key not in self._closed)
                if key not in self._closed and session.is_at_rest():
                    revision = self.outbox.revision(*key)
                    resting[key] = Resting(revision, session.stamps, session.next_look_ns)
        self._resting |= resting  # only once it is saved
