"""Reads the store, and opens the transactions in which the processor writes to it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Engine, Row, Select, String, bindparam, func, select, update

from checkrein.collector.base import disk
from checkrein.collector.evaluation.lifecycle import VerdictState
from checkrein.collector.runs.authors import Authors
from checkrein.collector.store import tables
from checkrein.collector.store.packing import DAMAGED, unpack_authors, unpack_events, unpack_reports
from checkrein.collector.store.schema import open_sqlite
from checkrein.collector.store.writer import EDITION, PROCESSOR, Writer, in_groups
from checkrein.semconv.events import Event
from checkrein.semconv.results import RunReport

GROUP: Any = bindparam("group")  # the values that `Store.rows_for` is given
_HASTENED = 50  # at once. A whole fleet would hold up its alerts
# Asked in every round, and a statement takes longer to build than to run.
_POSITION = select(tables.cursors.c.position).where(tables.cursors.c.name == bindparam("name"))
_DUE = (
    select(*tables.cases.c["id", "received_ns", "due_ns", "judged", "revision"])
    .where(tables.cases.c.due_ns <= bindparam("now_ns"))
    .order_by(tables.cases.c.due_ns)
    .limit(500)
)
_STATES = select(*tables.states.c["key", "value"]).where(
    tables.states.c.owner == bindparam("owner")
)
_NEXT_DUE = select(func.min(tables.cases.c.due_ns))
_OWNERS = select(*tables.case_keys.c["key", "case_id"]).where(tables.case_keys.c.key.in_(GROUP))
_REPORTS = select(*tables.runs.c["id", "case_id", "report"])
NAMED_RUNS = _REPORTS.where(tables.runs.c.id.in_(GROUP))
_UNDECIDED = _REPORTS.where(tables.runs.c.case_id.in_(GROUP), tables.runs.c.attribution.is_(None))
_CASE = bindparam("case_id", type_=String)
_CHUNKS = select(*tables.evidence.c["id", "records"]).where(tables.evidence.c.case_id == _CASE)
_ITS_REPORTS = select(tables.runs.c.report).where(tables.runs.c.case_id == _CASE)
_ITS_KEYS = select(tables.case_keys.c.key).where(tables.case_keys.c.case_id == _CASE)
_ITS_AUTHORS = select(tables.authors.c.body).where(tables.authors.c.case_id == _CASE)
_ITS_ROW = select(*tables.cases.c["received_ns", "revision"]).where(tables.cases.c.id == _CASE)


@dataclass(frozen=True)
class StoredCase:
    id: str
    keys: set[str]
    records: list[Event]
    reports: list[RunReport]
    received_ns: int
    revision: int
    damaged: list[int]  # the chunks of evidence that cannot be read
    authors: Authors


class Store:
    _writer = Writer

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.held_to: Mapping[str, str] = {}  # a view has only the runs with these attributes
        self._for_writing = engine.execution_options(writing=True)

    @classmethod
    def open(cls, path: Path) -> Store:
        return cls(open_sqlite(path))

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        with self._for_writing.begin() as connection:
            yield self._writer(connection)

    def sync(self) -> int:
        """Makes all that is stored safe from a power cut. Returns the processor's cursor."""
        with self._for_writing.execution_options(sync=True).begin() as connection:
            position: int = connection.scalar(_POSITION, {"name": PROCESSOR}) or 0
            self._writer(connection).move_cursor(PROCESSOR, position)  # or nothing is committed
        return position

    def shrink(self) -> bool:
        """Gives back the room of what was deleted, which SQLite would keep."""
        with closing(self.engine.raw_connection()) as connection:
            driver: Any = connection.driver_connection
            return disk.shrink(driver, Path(self.engine.url.database or ""))

    def cursor(self, name: str = PROCESSOR) -> int:
        return self.saved_cursor(name) or 0

    def edition(self) -> int:
        """Changes with each deletion, after which what was read before is not to be used."""
        return self.cursor(EDITION)

    def saved_cursor(self, name: str) -> int | None:
        found = self.rows(_POSITION, name=name)
        return int(found[0].position) if found else None

    def states(self, owner: str) -> dict[str, str]:
        return {row.key: row.value for row in self.rows(_STATES, owner=owner)}

    def silent_runs(self, since_ns: int) -> list[tuple[RunReport, int]]:
        """The running runs of which nothing has come since then, with when the last record did."""
        runs, cases = tables.runs.c, tables.cases.c
        query = select(runs.report, cases.received_ns).where(
            runs.status == "running", cases.id == runs.case_id, cases.received_ns < since_ns
        )
        rows = self.rows(query)
        return [(one, row.received_ns) for row in rows for one in unpack_reports([row.report])]

    def reports(
        self, *where: ColumnElement[bool], invocation: str | None = None, last: int | None = None
    ) -> list[RunReport]:
        """The reports that meet the conditions, oldest first."""
        runs = tables.runs.c
        query = select(runs.report).where(*where)
        query = query.order_by(runs.started_ns.desc(), runs.id.desc()).limit(last)
        if invocation is not None:
            query = query.where(runs.invocation == invocation)
        return list(unpack_reports(row.report for row in reversed(self.rows(query))))

    def reports_named(self, run_ids: Iterable[str]) -> Iterator[RunReport]:
        """The reports of these runs, in the order given."""
        for group in in_groups(run_ids):
            packed = {row.id: row.report for row in self.rows_for(NAMED_RUNS, group)}
            yield from unpack_reports(packed[name] for name in group if name in packed)

    def find_runs(self, prefix: str, limit: int = 5) -> dict[str, str]:
        """The ids that start with `prefix`, each with its case."""
        runs, start = tables.runs.c, prefix.partition("\0")[0]  # PostgreSQL takes no NUL
        query = select(runs.id, runs.case_id).where(runs.id.between(start, start + "g"))
        found = self.rows(query.limit(limit))
        return {row.id: row.case_id for row in found if row.id.startswith(prefix)}

    def cases_of(self, keys: Collection[str]) -> dict[str, str]:
        return {row.key: row.case_id for row in self.rows_for(_OWNERS, keys)}

    def case_ids(self) -> list[str]:
        return [row.id for row in self.rows(select(tables.cases.c.id))]

    def due_cases(self, now_ns: int, *where: ColumnElement[bool]) -> list[VerdictState]:
        """The cases that are due, without their reports."""
        rows = self.rows(_DUE.where(*where) if where else _DUE, now_ns=now_ns)
        return [VerdictState(case_id, {}, *state) for case_id, *state in rows]

    def next_due_ns(self) -> int | None:
        found: int | None = self.rows(_NEXT_DUE)[0][0]
        return found

    def awaits_judging(self, now_ns: int) -> bool:
        """Whether a case is due to take in records that are already stored."""
        return bool(self.due_cases(now_ns, ~tables.cases.c.judged))

    def hasten_cases(self) -> bool:
        """Makes due the latest of those that wait to be evaluated. Says whether there were any."""
        cases = tables.cases.c
        waiting = (cases.due_ns > 0) & ~cases.judged
        if not self.rows(select(cases.id).where(waiting).limit(1)):
            return False
        latest = select(cases.id).where(waiting).order_by(cases.received_ns.desc())
        free = latest.limit(_HASTENED).with_for_update(skip_locked=True)
        with self.writing() as writer:
            writer.connection.execute(
                update(tables.cases).where(cases.id.in_(free)).values(due_ns=0)
            )
        return True

    def load_undecided_reports(self, states: Collection[VerdictState]) -> None:
        by_id = {state.id: state for state in states}
        for _, case_id, packed in self.rows_for(_UNDECIDED, by_id):
            by_id[case_id].reports |= {one.id: one for one in unpack_reports([packed])}

    def case(self, case_id: str) -> StoredCase:
        its = {"case_id": case_id}
        with self.engine.begin() as connection:
            records, damaged = [], []
            with connection.execute(_CHUNKS, its) as rows:
                for chunk_id, packed in rows:
                    try:
                        records += unpack_events(packed)
                    except DAMAGED:
                        damaged.append(chunk_id)
            reports = list(unpack_reports(connection.scalars(_ITS_REPORTS, its).all()))
            received_ns, revision = connection.execute(_ITS_ROW, its).first() or (0, 0)
            return StoredCase(
                case_id,
                set(connection.scalars(_ITS_KEYS, its)),
                records,
                reports,
                received_ns,
                revision,
                damaged,
                unpack_authors(connection.scalars(_ITS_AUTHORS, its)),
            )

    def rows(self, query: Select[*tuple[Any, ...]], **values: Any) -> list[Row[*tuple[Any, ...]]]:
        with self.engine.begin() as connection:
            return list(connection.execute(query, values).all())

    def rows_for(self, query: Select[*tuple[Any, ...]], values: Iterable[Any]) -> Iterator[Any]:
        """The rows of a query that has `in_(GROUP)`, for any number of values."""
        for group in in_groups(values):
            yield from self.rows(query, group=group)
