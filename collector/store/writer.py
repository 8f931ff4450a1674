"""One transaction's changes to the store."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from msgspec import Raw
from sqlalchemy import (
    ColumnElement,
    Connection,
    Delete,
    Insert,
    Table,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from checkrein.collector.base import disk
from checkrein.collector.evaluation.lifecycle import VerdictState
from checkrein.collector.runs.authors import Authors
from checkrein.collector.runs.correlation import ASIDE, aside_key
from checkrein.collector.runs.resent import resends
from checkrein.collector.store import blame, tables
from checkrein.collector.store.packing import (
    DAMAGED,
    POOLED,
    join_events,
    pack_author,
    pack_events,
    pack_pooled,
    pack_reported,
)
from checkrein.collector.store.run_rows import row_of
from checkrein.semconv.events import Event
from checkrein.semconv.reported import Reported
from checkrein.semconv.results import RunReport
from checkrein.shims import frames

_PARTS_OF_A_CASE = (tables.case_keys, tables.authors, tables.evidence, tables.runs, tables.reported)
_PARAMETERS = 500
_GENERATIONS = 32  # of sub-agents. A sender may even name a run as its own parent
_CHUNK_RECORDS = 200
_SMALL_CHUNK = 4096
_MANY_CHUNKS = 4
_SIZE = func.length(tables.evidence.c.records)
_IS_POOLED = func.substr(tables.evidence.c.records, 1, 1) == POOLED
_IS_SMALL = (_SIZE < _SMALL_CHUNK) & ~_IS_POOLED
_SCATTERED = (
    select(tables.evidence.c.case_id)
    .where(tables.evidence.c.case_id.in_(bindparam("cases")), _IS_SMALL)
    .group_by(tables.evidence.c.case_id)
    .having(func.count() >= _MANY_CHUNKS)
)
_T = TypeVar("_T")
PROCESSOR = "processor"
EXPIRED = "expired:"
EDITION = "edition"  # a cursor that moves whenever a deletion has changed what others may hold


def in_groups(values: Iterable[_T], size: int = _PARAMETERS) -> Iterator[list[_T]]:
    """The values in groups, since a statement takes only so many parameters."""
    listed = list(values)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def in_chunks(case_id: str, records: Iterable[_T]) -> list[tuple[str, list[_T]]]:
    return [(case_id, group) for group in in_groups(records, _CHUNK_RECORDS)]


class Writer:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def move_cursor(self, name: str, position: int) -> None:
        self._replace(tables.cursors, [{"name": name, "position": position}])

    def start_cursor(self, name: str, position: int) -> None:
        """Leaves one that exists where it is."""
        self._insert_if_new(tables.cursors, {"name": name, "position": position})

    def start_state(self, owner: str, key: str, value: str) -> None:
        """Leaves one that exists as it is."""
        self._insert_if_new(tables.states, {"owner": owner, "key": key, "value": value})

    def wait_for_steps(self) -> None:
        """Keeps every processor from storing until this transaction ends. In SQLite any does."""

    def note_deletion(self) -> None:
        self.move_cursor(EDITION, time.time_ns())

    def edition(self) -> int:
        """The deletions' edition. From now until the commit, no deletion changes the incidents."""
        cursors = tables.cursors.c
        return self.connection.scalar(select(cursors.position).where(cursors.name == EDITION)) or 0

    def restart_journal(self) -> None:
        self.move_cursor(PROCESSOR, 0)

    def join_cases(self, kept: str, absorbed: str) -> None:
        for table in _PARTS_OF_A_CASE:
            moved = update(table).where(table.c.case_id == absorbed).values(case_id=kept)
            self.connection.execute(moved)
        self._delete(tables.cases, "id", [absorbed])

    def put_cases(self, cases: Iterable[VerdictState]) -> None:
        names = ("id", "received_ns", "due_ns", "judged", "revision")
        rows = [
            {name: getattr(case, name) for name in names} | {"affinity": crc32(case.id.encode())}
            for case in cases
        ]
        self._replace(tables.cases, rows)

    def postpone_cases(self, by_ns: int, now_ns: int) -> None:
        """Takes that much time off the silence of each case that was waiting before it."""
        cases = tables.cases.c
        waiting = update(tables.cases).where(
            cases.due_ns.is_not(None), cases.received_ns < now_ns - by_ns
        )
        later = {"received_ns": cases.received_ns + by_ns, "due_ns": cases.due_ns + by_ns}
        self.connection.execute(waiting.values(later))

    def split_case(
        self, case_id: str, part: VerdictState, earlier: list[Event], later: list[Event]
    ) -> None:
        """Moves runs to `part`. From now on it has only `earlier`, and the case only `later`."""
        self._delete(tables.evidence, "case_id", [case_id, part.id])
        self.add_evidence(in_chunks(part.id, earlier) + in_chunks(case_id, later))
        self.put_cases([part])
        self.put_reports([(part.id, report) for report in part.reports.values()])

    def note_split(self, part_id: str, split_keys: Iterable[str]) -> None:
        """Notes that later records of these keys' traces belong in that part."""
        self._replace(tables.case_keys, [{"key": key, "case_id": part_id} for key in split_keys])

    def add_keys(self, keys: Sequence[tuple[str, str]]) -> None:
        self._insert(tables.case_keys, [{"case_id": case, "key": key} for case, key in keys])

    def add_authors(self, authors: Iterable[tuple[str, Authors]]) -> None:
        rows = [
            {"case_id": case_id, "body": pack_author(*one)}
            for case_id, own in authors
            for one in own.items()
        ]
        self._insert(tables.authors, rows)

    def add_evidence(self, chunks: Sequence[tuple[str, Sequence[Event | Raw]]]) -> None:
        packed = []
        resending: dict[str, list[Event]] = defaultdict(list)
        for case_id, records in chunks:
            others: list[Event | Raw] = []
            for record in records:
                if isinstance(record, Raw) or not resends(record):
                    others.append(record)
                else:
                    resending[case_id].append(record)
            packed += [(case_id, pack_events(others))] if others else []
        packed += [(case_id, self._pool(case_id, own)) for case_id, own in resending.items()]
        self.add_packed_evidence(packed)

    def add_packed_evidence(self, packed: Sequence[tuple[str, bytes]]) -> None:
        if packed and (url := self.connection.engine.url).drivername == "sqlite":
            disk.require_room(Path(url.database or ""), share=0.5)  # senders are refused first
        self._insert(tables.evidence, [{"case_id": case, "records": one} for case, one in packed])

    def _pool(self, case_id: str, requests: list[Event]) -> bytes:
        """A chunk of the requests. It replaces the case's like chunks once they have doubled.

        Each chunk holds the history once, and needs no other to be read. So a case takes at most
        twice the room of one, and rewriting costs no more than a multiple of what was sent.
        """
        evidence, new = tables.evidence.c, pack_pooled(requests)
        its = (evidence.case_id == case_id) & _IS_POOLED
        largest_first = select(evidence.id, _SIZE).where(its).order_by(_SIZE.desc())
        sizes = dict(self.connection.execute(largest_first).all())
        if not sizes or sum(sizes.values()) + len(new) < 2 * max(sizes.values()):
            return new
        del new  # a chunk may be large, so they are held one at a time
        read = (select(evidence.records).where(evidence.id == chunk_id) for chunk_id in sizes)
        try:
            joined = pack_pooled(requests, (self.connection.scalars(one).one() for one in read))
        except DAMAGED:  # it is set aside when the case is next loaded
            return pack_pooled(requests)
        self.connection.execute(delete(tables.evidence).where(evidence.id.in_(sizes)))
        return joined

    def join_evidence(self, case_ids: Collection[str]) -> None:
        """Joins each case's small chunks, as of live records, which take several times the room."""
        evidence = tables.evidence.c
        for group in in_groups(case_ids):
            for case_id in self.connection.scalars(_SCATTERED, {"cases": group}).all():
                its = (evidence.case_id == case_id) & _IS_SMALL
                chunks = self.connection.scalars(select(evidence.records).where(its)).all()
                try:
                    rows = [{"case_id": case_id, "records": one} for one in join_events(chunks)]
                except DAMAGED:  # it is set aside when the case is next loaded
                    continue
                self.connection.execute(delete(tables.evidence).where(its))
                self._insert(tables.evidence, rows)

    def set_aside(self, case_id: str, chunk_ids: Collection[int] | None = None) -> int:
        """Keeps these chunks, or all, from ever being loaded again. Returns how many there were."""
        evidence = tables.evidence.c
        chosen = update(tables.evidence).where(evidence.case_id == case_id)
        if chunk_ids is not None:
            chosen = chosen.where(evidence.id.in_(chunk_ids))
        self.mark_incomplete(case_id)
        return self.connection.execute(chosen.values(case_id=aside_key(case_id))).rowcount

    def drop_evidence(self, case_id: str) -> None:
        self.mark_incomplete(case_id)
        self._delete(tables.evidence, "case_id", [case_id, aside_key(case_id)])

    def mark_incomplete(self, case_id: str) -> None:
        self._replace(tables.case_keys, [{"key": aside_key(case_id), "case_id": case_id}])

    def put_reports(
        self, reports: Sequence[tuple[str, RunReport]], new: Set[str] = frozenset()
    ) -> None:
        """Stores the reports. `new`: ids that no stored run had when they were looked up."""
        rows = list({report.id: row_of(report, case) for case, report in reports}.values())
        self._insert_first(tables.runs, [row for row in rows if row["id"] in new])
        self._replace(tables.runs, [row for row in rows if row["id"] not in new])
        for group in in_groups(rows):
            parents = {row["parent_id"] for row in group if row["parent_id"]}
            self.roll_up_blame(parents, [row["id"] for row in group])

    def roll_up_blame(self, parents: Collection[str], written: Sequence[str] = ()) -> None:
        for _ in range(_GENERATIONS):
            if not parents and not written:
                return
            parents, written = blame.roll_up(self.connection, written, list(parents)), ()

    def put_reported(self, sent: Iterable[tuple[str, str, Reported]]) -> None:
        """Stores reported runs: each a case's id, a run's key, and its machine's last report."""
        rows = [
            {"key": key, "case_id": case, "number": one.number, "record": pack_reported(one)}
            for case, key, one in sent
        ]
        self._replace(tables.reported, rows)

    def put_rows(self, table: Table, rows: list[dict[str, Any]]) -> None:
        self._replace(table, rows)

    def announce(self, topic: str, body: bytes, time_ns: int) -> None:
        """Append to a feed."""
        row = {"topic": topic, "time_ns": time_ns, "body": frames.compress(body)}
        self._insert(tables.feed, [row])

    def trim_feeds(self, before_ns: int) -> None:
        """What a reader had not got is counted, in a cursor named after its own."""
        feed, cursors = tables.feed.c, tables.cursors.c
        old, follows = feed.time_ns < before_ns, cursors.name.startswith(feed.topic + ":")
        unread = select(cursors.name, func.count()).where(old, follows, feed.id > cursors.position)
        for name, entries in self.connection.execute(unread.group_by(cursors.name)).all():
            earlier = select(cursors.position).where(cursors.name == EXPIRED + name)
            self.move_cursor(EXPIRED + name, (self.connection.scalar(earlier) or 0) + entries)
        self.connection.execute(delete(tables.feed).where(old))

    def drop_read_feeds(self) -> None:
        """Drops the entries that every reader of their topic has got."""
        feed, cursors = tables.feed.c, tables.cursors.c
        awaited = exists().where(
            cursors.name.startswith(feed.topic + ":"), cursors.position < feed.id
        )
        self.connection.execute(delete(tables.feed).where(~awaited))

    def put_states(self, owner: str, values: Mapping[str, str | None]) -> None:
        """Stores an owner's values. None removes a key."""
        states = tables.states
        for keys in in_groups(key for key, value in values.items() if value is None):
            mine = (states.c.owner == owner) & states.c.key.in_(keys)
            self.connection.execute(delete(states).where(mine))
        kept = ((key, value) for key, value in values.items() if value is not None)
        self._replace(states, [{"owner": owner, "key": key, "value": value} for key, value in kept])

    def drop_runs(self, run_ids: Collection[str]) -> None:
        self._delete(tables.incident_runs, "run_id", run_ids)
        runs = tables.runs.c
        for group in in_groups(run_ids):
            its = select(runs.parent_id).where(runs.id.in_(group), ~runs.is_root)
            parents = self.connection.scalars(its).all()
            self._delete(tables.runs, "id", group)
            self.roll_up_blame(parents)

    def drop_oldest_cases(self, limit: int, before_ns: int) -> int:
        case_ids = self._oldest_cases(limit, tables.cases.c.received_ns < before_ns)
        self.drop_cases(case_ids)
        return len(case_ids)

    def oldest_idle_cases(self, limit: int, live_since_ns: int) -> Sequence[str]:
        """The oldest cases whose runs have ended and been judged, or been silent since then."""
        cases = tables.cases.c
        idle = cases.due_ns.is_(None) | (cases.received_ns < live_since_ns)
        return self._oldest_cases(limit, idle)

    def oldest_cases_with_evidence(self, limit: int) -> Sequence[str]:
        its = tables.evidence.c.case_id == tables.cases.c.id
        return self._oldest_cases(limit, exists().where(its))

    def _oldest_cases(self, limit: int, condition: ColumnElement[bool]) -> Sequence[str]:
        cases = tables.cases.c
        oldest = select(cases.id).where(condition).order_by(cases.received_ns).limit(limit)
        return self.connection.scalars(oldest.with_for_update(skip_locked=True)).all()

    def drop_cases(self, case_ids: Collection[str]) -> None:
        keys = tables.case_keys.c
        for group in in_groups(case_ids):
            aside = select(keys.key).where(keys.case_id.in_(group), keys.key.startswith(ASIDE))
            self._delete(tables.evidence, "case_id", self.connection.scalars(aside).all())
            runs = select(tables.runs.c.id).where(tables.runs.c.case_id.in_(group))
            self._delete(tables.incident_runs, "run_id", self.connection.scalars(runs).all())
        for table in _PARTS_OF_A_CASE:
            self._delete(table, "case_id", case_ids)
        self._delete(tables.cases, "id", case_ids)

    def bytes_used(self) -> int:
        total, free, size = (
            int(self.connection.exec_driver_sql(f"PRAGMA {name}").scalar_one())
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (total - free) * size

    def _replace(self, table: Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(_insertion(table, "OR REPLACE"), rows)

    def _insert_first(self, table: Table, rows: list[dict[str, Any]]) -> None:
        """Where there are other writers, it fails if one of them has come before."""
        self._replace(table, rows)

    def _insert_if_new(self, table: Table, row: dict[str, Any]) -> None:
        self.connection.execute(_insertion(table, "OR IGNORE"), row)

    def _insert(self, table: Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self.connection.execute(_insertion(table), rows)

    def _delete(self, table: Table, column: str, values: Collection[str]) -> None:
        for group in in_groups(values):
            self.connection.execute(_deletion(table, column), {"values": group})


@cache
def _insertion(table: Table, *on_conflict: str) -> Insert:
    # Kept, like the next, because a statement takes longer to build than to run.
    return insert(table).prefix_with(*on_conflict)


@cache
def _deletion(table: Table, column: str) -> Delete:
    return delete(table).where(table.c[column].in_(bindparam("values")))
