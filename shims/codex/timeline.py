"""Puts hooks and the rows of all rollouts in order of time, however the relay's passes fall."""

from __future__ import annotations

from checkrein.shims.translation.transcripts import milliseconds
from checkrein.shims.translation.translator import Json, Row, State

MILLISECOND = 10**6
# What Codex stops as it exits is recorded within this time of its SessionEnd hook.
EXITING_NS = 3000 * MILLISECOND
GAP = "gap"


def written_ns(row: Row) -> int:
    """When the row was written, or 0 if it does not say."""
    try:
        return milliseconds(row.body["timestamp"]) * MILLISECOND
    except (KeyError, TypeError, ValueError):
        return 0


class Record(State):
    """A hook's event, or the payload of a row."""

    time_ns: int
    path: str  # of the rollout that it belongs to
    kind: str  # the hook's name, or the row's type
    body: Json
    metadata: Json = {}
    line: int | None = None  # hooks have none
    call_event: str | None = None  # the event id of a call whose own id was used before

    @property
    def place(self) -> str | None:
        return f"{self.path.rpartition('/')[2]}:{self.line}" if self.line else None


class Timeline(State):
    waiting: list[Record] = []
    latest_ns: dict[str, int] = {}  # by rollout
    last_row: tuple[str, int] | None = None  # its rollout and line

    def add_row(self, row: Row) -> None:
        kind, payload = row.body["type"], row.body.get("payload", {})
        # A clock that is set back must not reorder a file.
        time_ns = max(written_ns(row), self.latest_ns.get(row.path, 0))
        self.latest_ns[row.path], self.last_row = time_ns, (row.path, row.line)
        self.waiting.append(
            Record(
                time_ns=time_ns,
                path=row.path,
                kind=payload.get("type") if kind == "event_msg" else kind,
                body=payload,
                metadata=row.body.get("metadata") or {},
                line=row.line,
            )
        )

    def add_gap(self, reason: str) -> bool:
        """Stands in for an unreadable row, after the last one read. False if none has been."""
        if self.last_row is None:
            return False
        (path, line), body = self.last_row, {"reason": reason}
        self.last_row, time_ns = (path, line + 1), self.latest_ns[path]
        self.waiting.append(Record(time_ns=time_ns, path=path, kind=GAP, body=body, line=line + 1))
        return True

    def take(self, until_ns: float) -> list[Record]:
        ordered = sorted(self.waiting, key=lambda record: (record.time_ns, record.line is None))
        self.waiting = [record for record in ordered if record.time_ns > until_ns]
        return [record for record in ordered if record.time_ns <= until_ns]
