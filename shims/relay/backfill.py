"""Finds the sessions that a harness keeps on this machine, and translates them. It only reads."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from checkrein.semconv.events import Event, Harness, ModelCall
from checkrein.shims import registry
from checkrein.shims.identity.resource import Identity
from checkrein.shims.relay.coverage import CountedSession, Coverage
from checkrein.shims.shim import Shim, StoredSession
from checkrein.shims.translation import transcripts
from checkrein.shims.translation.translator import Row, Tapped

log = logging.getLogger(__name__)

_RECORDS_IN_A_STEP = 200
_SESSION_BYTES = 100_000


@dataclass(frozen=True)
class PastSession:
    harness: str
    id: str
    updated_ns: int
    size: int  # in bytes. 0 in a database
    records: Callable[[], Iterable[Tapped | Row | str]]

    @property
    def shim(self) -> Shim:
        return registry.shim(self.harness)

    @property
    def cost(self) -> int:
        """Roughly the work of reading it, in bytes."""
        return self.size + _SESSION_BYTES


def find(shim: Shim, since_ns: int, coverage: Coverage) -> list[PastSession]:
    """Those that have changed since then."""
    found = []
    files: dict[str, dict[str, tuple[int, int, Path]]] = defaultdict(dict)
    for kept in _listed(shim, coverage):
        if isinstance(kept, StoredSession):
            found.append(PastSession(shim.name, kept.session_id, kept.updated_ns, 0, kept.records))
            continue
        try:
            status = kept.stat()
            session = _session_in(kept, shim)
        except (OSError, ValueError):
            coverage.unreadable.append(str(kept))
            continue
        if session:  # of the copies of one file, the longest is the latest
            copy = (status.st_size, status.st_mtime_ns, kept)
            files[session][kept.name] = max(copy, files[session].get(kept.name, copy))
    for session, by_name in files.items():
        sizes, times, paths = zip(*by_name.values(), strict=True)
        # A sub-agent's file lies deeper than its parent's, or is named after a later time.
        in_order = sorted(paths, key=lambda path: (len(path.parts), path.name))
        records = partial(transcripts.read_whole, in_order, shim.row_time)
        found.append(PastSession(shim.name, session, max(times), sum(sizes), records))
    return [session for session in found if session.updated_ns >= since_ns]


def _listed(shim: Shim, coverage: Coverage) -> Iterator[Path | StoredSession]:
    try:
        yield from shim.past_sessions()
    except Exception:  # one harness's files must not hold up the others'
        log.debug("could not list the sessions of %s", shim.name, exc_info=True)
        coverage.unreadable.append("its whole list of sessions")


def _session_in(path: Path, shim: Shim) -> str | None:
    """The file's session. None if the file is the harness's own, but holds no conversation."""
    place, familiar = transcripts.FileOffset(), True
    for row in transcripts.follow(path, place):
        if isinstance(row, Row) and shim.translator.recognises(row.body):
            name = shim.translator.session_of(row.body)
            if isinstance(name, str) and name.isprintable():
                return name
        familiar &= isinstance(row, Row) and str(row.body.get("type")) in shim.row_types
    if not familiar or transcripts.is_torn(path, place):
        raise ValueError("not a transcript")
    return None


class Reading(CountedSession):
    """Hands each event to `sink`, which must be done with it when it returns."""

    def __init__(
        self, past: PastSession, sink: Callable[[Event], None], identity: Identity | None = None
    ) -> None:
        self._harness = Harness(name=past.harness)
        super().__init__(past.harness, past.id, identity)
        self._past = past
        self._sink = sink
        self._begun: dict[str, ModelCall] = {}

    def steps(self) -> Iterator[None]:
        """Translate the whole session, with a pause after every so many records."""
        translator, ended_ns = self._translator, self._past.updated_ns
        self.checkpoint.last_record_ns = ended_ns
        for count, record in enumerate(self._records(), 1):
            self.take_stored(record)
            if self.checkpoint.left_out:
                return
            if count % _RECORDS_IN_A_STEP == 0:
                if (time_of := self._past.shim.row_time) and isinstance(record, Row):
                    self._translate(partial(translator.caught_up, time_of(record)))
                yield
        self._translate(partial(translator.caught_up, ended_ns))
        self._translate(partial(translator.close, ended_ns))
        for call in self._begun.values():
            self._deliver(call)
        self.finish_count()

    def _records(self) -> Iterator[Tapped | Row | str]:
        try:
            yield from self._past.records()
        except Exception:  # a damaged database costs the rest of one session
            log.debug("could not read %s", self._past.id, exc_info=True)
            self.coverage.unreadable.append(f"session {self._past.id}")
            yield "the rest of the session could not be read"

    def emit(self, event: Event) -> None:
        event = event.model_copy()
        if isinstance(event, ModelCall):
            self._postpone_input(event)
        self._deliver(event)

    def _postpone_input(self, call: ModelCall) -> None:
        # A request comes at a call's start and again at its end. Once is enough.
        if (begun := self._begun.pop(call.id, None)) and call.input is None:
            call.input = begun.input
        if call.end_ns is None and call.input:
            self._begun[call.id], call.input = call.model_copy(), None

    def _deliver(self, event: Event) -> None:
        self._stamp(event)
        if self._harness.version != (version := self._translator.version):
            self._harness = Harness(name=self._harness.name, version=version)
        event.harness = self._harness
        self._sink(event)
        self.checkpoint.sequence += 1
