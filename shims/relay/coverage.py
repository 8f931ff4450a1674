"""How much of a past session was understood, so that no misreading goes unsaid."""

from __future__ import annotations

import re
from collections import Counter

from checkrein.semconv.events import AgentRun, Event, Loss
from checkrein.shims import registry
from checkrein.shims.identity.resource import Identity
from checkrein.shims.relay.checkpoint import Checkpoint
from checkrein.shims.relay.session import FollowedSession
from checkrein.shims.taps.spool import Spooled
from checkrein.shims.translation.transcripts import DAMAGED
from checkrein.shims.translation.translator import Row, State, Tapped

_KINDS_NAMED = 20
# Every harness's rows say this of a reply, whatever else has changed between its formats.
_REPLY = re.compile(r"'(?:role|type)': 'assistant")


class Coverage(State):
    """Counts over one or more sessions. `scan` stores it."""

    version: str | None = None  # the harness's, of a single session
    records: int = 0
    lost: int = 0  # torn, or of a known type in an unknown shape
    unknown: Counter[str] = Counter()  # by type
    gaps: Counter[str] = Counter()  # what translators found to be missing, by their reasons
    unreadable: list[str] = []  # files and sessions
    misread: list[str] = []  # sessions that hold a model's replies, and gave no run
    misread_records: int = 0
    empty: int = 0  # other sessions that gave no run

    @property
    def understood(self) -> int:
        return max(0, self.records - self.lost - self.unknown.total() - self.misread_records)

    def add(self, other: Coverage) -> None:
        for name in Coverage.model_fields.keys() - {"version"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class CountedSession(FollowedSession):
    """A session that is over, whose records are counted as they are translated."""

    def __init__(self, harness: str, session_id: str, identity: Identity | None = None) -> None:
        self.coverage = Coverage()
        self._row_types = registry.shim(harness).row_types
        self._has_run = self._has_reply = False
        self._lost_rows: set[str] = set()  # the reasons, which a translator may yield again
        super().__init__(Checkpoint(harness=harness, session_id=session_id), identity=identity)

    def take_stored(self, record: Tapped | Row | str) -> None:
        if isinstance(record, Tapped):
            self.coverage.records += not self._row_types  # else its rows are what is counted
            self.take(Spooled(record, None, None))
        elif isinstance(record, str):
            self.lose_row(record)
        else:
            self.take_row(record)

    def take_row(self, row: Row) -> None:
        self.coverage.records += 1
        if self._row_types and (kind := str(row.body.get("type"))[:40]) not in self._row_types:
            _tally(self.coverage.unknown, kind)
        if not (self._has_run or self._has_reply):
            self._has_reply = bool(_REPLY.search(repr(row.body)))
        super().take_row(row)

    def lose_row(self, reason: str) -> None:
        self.coverage.records += 1
        self.coverage.lost += 1
        self._lost_rows.add(reason)
        if reason.startswith(DAMAGED):
            self.coverage.unreadable.append(reason.removeprefix(DAMAGED))
        super().lose_row(reason)

    def _fail(self, reason: str) -> None:
        self.coverage.lost += 1
        super()._fail(reason)

    def _translated(self, event: Event) -> None:
        self._has_run |= isinstance(event, AgentRun)
        if isinstance(event, Loss) and event.reason not in self._lost_rows:
            _tally(self.coverage.gaps, event.reason or "a record is missing")
        super()._translated(event)

    def finish_count(self) -> None:
        coverage, version = self.coverage, self._translator.version
        coverage.version = version if isinstance(version, str) else None
        if self._has_run:
            return
        if self._has_reply:
            coverage.misread.append(self.checkpoint.session_id)
            coverage.misread_records = coverage.understood
        elif not (coverage.unreadable or coverage.lost):
            coverage.empty = 1


def _tally(counts: Counter[str], name: str) -> None:
    counts[name if name in counts or len(counts) < _KINDS_NAMED else "…"] += 1
