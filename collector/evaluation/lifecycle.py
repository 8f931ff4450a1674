"""Which of a session's verdicts are final, and what has changed since they were stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from checkrein.collector.config import Timing
from checkrein.collector.evaluation.attribution import INCOMPLETE
from checkrein.semconv.results import Attribution, Change, RunReport, Verdict


@dataclass(frozen=True)
class Update:
    """A run's new report, and how its final verdicts changed."""

    report: RunReport
    final: list[Verdict]  # newly final, or revised
    found: list[Verdict]  # new findings
    withdrawn: list[Verdict]  # later evidence has overturned them, or they are suppressed
    blame_changed: bool  # the run is over, and there is someone to blame that there was not
    settled: bool  # for the first time
    regraded: bool = False  # a finding stands, at another severity

    @property
    def is_news(self) -> bool:
        return bool(self.found or self.withdrawn or self.blame_changed)

    @property
    def is_for_the_feed(self) -> bool:
        """Whether something has become final, or graver."""
        return bool(self.final or self.found or self.withdrawn or self.settled or self.regraded)

    def as_change(self, *, rechecked: bool, received_ns: int | None = None) -> Change | None:
        if not self.is_for_the_feed:
            return None
        return Change(
            report=self.report,
            final=[verdict.id for verdict in self.final],
            found=[verdict.id for verdict in self.found],
            withdrawn=self.withdrawn,
            settled=self.settled,
            rechecked=rechecked,
            received_ns=received_ns,
        )


@dataclass(eq=False)
class VerdictState:
    """A session without its records, which the mere passing of the grace period does not need."""

    id: str
    reports: dict[str, RunReport] = field(default_factory=dict)
    received_ns: int = 0
    due_ns: int | None = None  # when to look at it again, even if nothing more comes
    judged: bool = False  # the reports take in every record
    revision: int = 0  # of the stored row that this is a copy of, where workers share a store
    has_a_provisional_finding: bool = False

    def grace_deadline(self, timing: Timing) -> int:
        return self.received_ns + int(timing.grace_seconds * 1e9)

    def abandon_deadline(self, timing: Timing) -> int:
        return self.received_ns + int(timing.abandon_seconds * 1e9)

    def verdicts(self) -> dict[str, Verdict]:
        """The verdicts by id, not by run: a finding outlives the placeholder that first held it."""
        return {v.id: v for report in self.reports.values() for v in report.verdicts}

    def revise(
        self, fresh: Iterable[RunReport], timing: Timing, now_ns: int, gone: Iterable[str] = ()
    ) -> list[Update]:
        """Take in the new reports. If it has been quiet, the others become final as they are."""
        before = self.verdicts()
        reports = {report.id: report for report in fresh}
        _number_revisions(reports.values(), before)
        for run_id in gone:
            del self.reports[run_id]
        if now_ns >= self.grace_deadline(timing):
            waiting = (r for r in self.reports.values() if r.id not in reports and is_undecided(r))
            reports |= {report.id: _made_final(report) for report in waiting}
        updates = [self._update(report, before) for report in reports.values()]
        deadlines = (
            at for at in (self.grace_deadline(timing), self.abandon_deadline(timing)) if at > now_ns
        )
        unsettled = any(map(is_undecided, self.reports.values()))
        self.due_ns, self.judged = min(deadlines, default=None) if unsettled else None, True
        self.note_findings()
        return [update for update in updates if update]

    def amend(self, change: Callable[[RunReport], RunReport]) -> list[Update]:
        """Changes its reports with no new evidence, so nothing becomes final or falls due."""
        before = self.verdicts()
        reports = [new for old in self.reports.values() if (new := change(old)) is not old]
        _number_revisions(reports, before)
        return [update for report in reports if (update := self._update(report, before))]

    def note_findings(self) -> None:
        verdicts = (v for report in self.reports.values() for v in report.verdicts if not v.final)
        self.has_a_provisional_finding = any(verdict.is_finding for verdict in verdicts)

    def _update(self, new: RunReport, before: dict[str, Verdict]) -> Update | None:
        old, self.reports[new.id] = self.reports.get(new.id), new
        was_settled = old is not None and old.settled
        new.settled = was_settled or not is_undecided(new)
        if new == old:
            return None
        standing = {verdict.id for verdict in new.verdicts if _stands(verdict)}
        found = [v for v in new.verdicts if v.id in standing and not _stands(before.get(v.id))]
        withdrawn = [v for v in old.verdicts if _stands(v) and v.id not in standing] if old else []
        if suppressed := {v.id: v for v in new.verdicts if v.suppressed}:
            withdrawn = [_as_suppressed(v, suppressed.get(v.id, v)) for v in withdrawn]
        final = [v for v in new.verdicts if v.final and not _was_final(v, before.get(v.id))]
        blamed = _blame(new) not in (None, old and _blame(old))
        regraded = any(
            v.id in standing and v.rank != before.get(v.id, v).rank for v in new.verdicts
        )
        settled = new.settled and not was_settled
        return Update(new, final, found, withdrawn, blamed, settled, regraded)


def _number_revisions(reports: Iterable[RunReport], before: dict[str, Verdict]) -> None:
    for verdict in (verdict for report in reports for verdict in report.verdicts):
        if earlier := before.get(verdict.id):
            verdict.final |= earlier.final and earlier.result == verdict.result
            same = (earlier.result, earlier.is_finding) == (verdict.result, verdict.is_finding)
            # Another machine's verdict comes with a revision of its own.
            revision = earlier.revision + (earlier.final and not same)
            verdict.revision = max(verdict.revision, revision)


def _as_suppressed(withdrawn: Verdict, now: Verdict) -> Verdict:
    # It keeps the revision that is withdrawn.
    return now.model_copy(update={"revision": withdrawn.revision})


def _made_final(report: RunReport) -> RunReport:
    """The report with its verdicts made final: while the run goes on, only the broken ones."""
    ended = report.status != "running"
    verdicts = [
        v.model_copy(update={"final": True}) if ended or v.result == "broken" else v
        for v in report.verdicts
    ]
    return report.model_copy(update={"verdicts": verdicts})


def given_up(report: RunReport, why: str) -> RunReport:
    """The report of a run of which no more will be known. Only what was final stands."""
    ended = {
        "status": "abandoned" if report.status == "running" else report.status,
        "waiting": False,
        "verdicts": [_as_far_as_known(one, why) for one in report.verdicts],
        "attribution": "inconclusive",
        "attribution_reason": INCOMPLETE,
        "chains": [],
        "suppressed_chains": [],
    }
    return report.model_copy(update=ended)


def _as_far_as_known(verdict: Verdict, why: str) -> Verdict:
    if verdict.final or verdict.result == "unknown":
        return verdict.model_copy(update={"final": True})
    same = {name: getattr(verdict, name) for name in ("id", "obligation", "layer", "time_ns")}
    return Verdict(**same, result="unknown", explanation=why, evidence=[])


def _was_final(verdict: Verdict, earlier: Verdict | None) -> bool:
    return earlier is not None and earlier.final and earlier.revision == verdict.revision


def is_undecided(report: RunReport) -> bool:
    return report.status == "running" or not all(verdict.final for verdict in report.verdicts)


def _blame(report: RunReport) -> Attribution | None:
    blamed = not is_undecided(report) and any(map(_stands, report.verdicts))
    return report.attribution if blamed else None


def _stands(verdict: Verdict | None) -> bool:
    return verdict is not None and verdict.final and verdict.is_finding
