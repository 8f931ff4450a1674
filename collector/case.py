"""A case: the sessions and traces that are judged together, and their verdicts over time."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from checkrein.collector.attribution import Judged
from checkrein.collector.config import Timing
from checkrein.collector.judge import Judge, report
from checkrein.collector.runs import Ledger, Run, assemble
from checkrein.collector.runs.assembly import Assembly
from checkrein.collector.runs.ledger import Identity, identity
from checkrein.semconv.events import Event
from checkrein.semconv.results import Attribution, Change, RunReport, Verdict

# A case that is slow to judge then waits this many times as long, so that however long a session
# grows, it takes a bounded share of the processor.
_REST_FACTOR = 4
_SLOW_NS = 50 * 10**6
_ENDINGS = {"shutdown", "process_exit", "survivors"}


@dataclass(frozen=True)
class Update:
    """A run's new report, and how its final findings changed."""

    report: RunReport
    run: Run
    final: list[Verdict]  # newly final, or revised
    found: list[Verdict]
    withdrawn: list[Verdict]  # later evidence has overturned them
    blame_changed: bool  # the run is over, and there is someone to blame that there was not
    settled: bool  # for the first time

    def as_change(self, *, rechecked: bool) -> Change | None:
        """None if nothing has become final."""
        if not (self.final or self.found or self.withdrawn or self.settled):
            return None
        return Change(
            report=self.report,
            final=[verdict.id for verdict in self.final],
            found=[verdict.id for verdict in self.found],
            withdrawn=self.withdrawn,
            settled=self.settled,
            rechecked=rechecked,
        )


@dataclass(eq=False)
class Case:
    id: str
    keys: set[str] = field(default_factory=set)
    ledger: Ledger = field(default_factory=Ledger)
    reports: dict[str, RunReport] = field(default_factory=dict)
    received_ns: int = 0
    due_ns: int | None = None
    _judged: dict[str, list[Judged]] = field(default_factory=dict)
    _changed: set[Identity] = field(default_factory=set)
    _with_gaps: set[str] = field(default_factory=set)
    _resting_until_ns: int = 0

    def add(self, record: Event, received_ns: int) -> bool:
        """Say whether the record was new."""
        if not self.ledger.add(record):
            return False
        self.received_ns = max(self.received_ns, received_ns)
        self._changed.add(identity(record))
        if record.source == "wrapper" or record.kind == "shutdown":  # someone may be waiting
            self._resting_until_ns = 0
        self.due_ns = self._resting_until_ns
        return True

    def absorb(self, other: Case) -> None:
        for record in other.ledger.records():
            self.add(record, other.received_ns)
        self.keys |= other.keys
        self.reports |= other.reports

    def judge(self, judge: Judge, timing: Timing, now_ns: int) -> tuple[list[Update], set[str]]:
        """The runs whose reports changed, and the ids of stand-in runs that are no more."""
        began = time.perf_counter_ns()
        quiet_at = self.received_ns + int(timing.grace_seconds * 1e9)
        silent_at = self.received_ns + int(timing.abandon_seconds * 1e9)
        assembly = assemble(self.ledger, silent=now_ns >= silent_at)
        # By verdict, not by run: a finding outlives the stand-in run that first held it.
        before = {v.id: v for earlier in self.reports.values() for v in earlier.verdicts}
        stale = self._stale(assembly)
        for run in stale:
            self._judged[run.id] = judge.verdicts(run)
            for judged in self._judged[run.id]:
                _date(judged, before.get(judged.verdict.id), run, quiet=now_ns >= quiet_at)
        updates = [self._update(run, before) for run in stale]
        gone = self.reports.keys() - {run.id for run in assembly.runs}
        for run_id in gone:
            del self.reports[run_id]
            self._judged.pop(run_id, None)
        self._changed.clear()

        unsettled = any(map(_is_unsettled, self.reports.values()))
        deadlines = (at for at in (quiet_at, silent_at) if at > now_ns)
        self.due_ns = min(deadlines, default=None) if unsettled else None
        took = time.perf_counter_ns() - began
        self._resting_until_ns = now_ns + took * _REST_FACTOR if took > _SLOW_NS else 0
        return [update for update in updates if update], gone

    def _stale(self, assembly: Assembly) -> list[Run]:
        """A run's verdicts rest on its own tree, on earlier runs, on the next, and on the exit."""
        had_gaps, self._with_gaps = self._with_gaps, {r.id for r in assembly.runs if r.has_gap}
        if any(key not in assembly.run_of or key[1] in _ENDINGS for key in self._changed):
            return assembly.runs
        stale = {run.root for run in assembly.runs if run.has_gap or run.id in had_gaps}
        for root in {assembly.run_of[key].root for key in self._changed}:
            stale.update(root.earlier[-1:], [root], root.later)
        for run in assembly.runs:
            if run.id not in self._judged or _is_unsettled(self.reports[run.id]):
                stale.add(run.root)
        return [run for run in assembly.runs if run.root in stale]

    def _update(self, run: Run, before: dict[str, Verdict]) -> Update | None:
        old, new = self.reports.get(run.id), report(run, self._judged)
        was_settled = old is not None and old.settled
        new.settled = was_settled or not _is_unsettled(new)
        self.reports[run.id] = new
        if new == old:
            return None
        standing = {verdict.id for verdict in new.verdicts if _stands(verdict)}
        found = [v for v in new.verdicts if v.id in standing and not _stands(before.get(v.id))]
        withdrawn = [v for v in old.verdicts if _stands(v) and v.id not in standing] if old else []
        final = [v for v in new.verdicts if v.final and not _was_final(v, before.get(v.id))]
        blamed = _blame(new) not in (None, old and _blame(old))
        return Update(new, run, final, found, withdrawn, blamed, new.settled and not was_settled)


def _was_final(verdict: Verdict, earlier: Verdict | None) -> bool:
    return earlier is not None and earlier.final and earlier.revision == verdict.revision


def _is_unsettled(known: RunReport) -> bool:
    return known.status == "running" or not all(verdict.final for verdict in known.verdicts)


def _blame(known: RunReport) -> Attribution | None:
    settled = not _is_unsettled(known) and any(map(_stands, known.verdicts))
    return known.attribution if settled else None


def _stands(verdict: Verdict | None) -> bool:
    return verdict is not None and verdict.final and verdict.is_finding


def _date(judged: Judged, earlier: Verdict | None, run: Run, *, quiet: bool) -> None:
    """Set whether the verdict is final, and its revision."""
    verdict = judged.verdict
    # `checkrein run` reports the exit after all else, so nothing is still on its way.
    exited = any(one.exit for one in (run.root, *run.root.later))
    complete = quiet or (exited and not run.has_gap)
    if verdict.result == "broken":
        # A heuristic reads the run as a whole, so any record on its way may matter.
        verdict.final = complete or not (judged.ruling.by_absence or verdict.heuristic)
    else:
        verdict.final = complete and run.ended
    if earlier:
        same = earlier.result == verdict.result
        verdict.final |= earlier.final and same
        verdict.revision = earlier.revision + (earlier.final and not same)
