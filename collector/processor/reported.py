"""Takes in the runs that other machines have judged. It does not judge them again.

Such a session has no events, and is in memory only for one step.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from checkrein.collector.config import Config, Timing, Tuning
from checkrein.collector.evaluation.attribution import attributed_again
from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.evaluation.lifecycle import Update, VerdictState, given_up, is_undecided
from checkrein.collector.evaluation.scores import scored
from checkrein.collector.processor.admission import RecordGroup
from checkrein.collector.processor.run_ids import RunIds
from checkrein.collector.runs.authors import Author
from checkrein.collector.runs.correlation import reported_key
from checkrein.collector.store import Store, reported
from checkrein.semconv import attributes, ids
from checkrein.semconv.events import Evaluation
from checkrein.semconv.reported import Reported
from checkrein.semconv.results import RunReport

_UNTOLD = "The machine stopped reporting before this was decided."
_AS_IT_IS = Tuning()
_MOST_EVALUATIONS = 100  # of a run


class Score(NamedTuple):
    run: RunReport
    evaluation: Evaluation
    received_ns: int


@dataclass(eq=False)
class ReportedSession(VerdictState):
    """A session that its machine judges, with the reports that a step may change."""

    is_new: bool = False
    latest: dict[str, Reported] = field(default_factory=dict)  # to be stored, by key
    updates: list[Update] = field(default_factory=list)
    gone: dict[str, RunReport] = field(default_factory=dict)

    def grace_deadline(self, timing: Timing) -> int:
        # Only the machine can make a verdict final.
        return self.abandon_deadline(timing)

    def abandon_deadline(self, timing: Timing) -> int:
        # The machine has had its time to say that a run was abandoned, and as long again.
        return self.received_ns + 2 * int(timing.abandon_seconds * 1e9)


class _Names:
    """A run keeps its machine's id, unless a stranger's run had that first."""

    def __init__(self, store: Store, reports: Collection[RunReport], run_ids: RunIds) -> None:
        self.stored: dict[str, RunReport] = {}
        self._store, self._run_ids, self._asked = store, run_ids, set[str]()
        own = {(name, _sender(one)) for one in reports for name in (one.id, one.parent_id) if name}
        self._read({one for name, salt in own for one in (name, ids.salted(name, salt))})

    def named(self, report: RunReport) -> RunReport:
        run_id, salt = self._name(report.id, report), _sender(report)
        if run_id not in self.stored:
            self._run_ids.claim_free(_case_of(report), Author.of(report.resource), run_id)
        report.parent_id = report.parent_id and self._name(report.parent_id, report)
        report.id_there = None if run_id == report.id else report.id
        if report.id_there:
            report.id = run_id
            for verdict in report.verdicts:
                verdict.id = ids.salted(verdict.id, salt)
            for chain in (*report.chains, *report.suppressed_chains):
                chain.harness_verdict = ids.salted(chain.harness_verdict, salt)
                chain.agent_verdict = ids.salted(chain.agent_verdict, salt)
        return report

    def _name(self, run_id: str, report: RunReport) -> str:
        author, salt = Author.of(report.resource), _sender(report)
        holder = self._holder(salted := ids.salted(run_id, salt))
        if holder and holder.is_one_with(author):
            return salted  # even if the stranger's run has gone since
        while (holder := self._holder(run_id)) and not holder.is_one_with(author):
            run_id = ids.salted(run_id, salt)
        return run_id

    def _holder(self, run_id: str) -> Author | None:
        if run_id not in self._asked:
            self._read({run_id})
        known = self.stored.get(run_id)
        return Author.of(known.resource) if known else self._run_ids.claimant(run_id)

    def _read(self, run_ids: set[str]) -> None:
        self._asked |= run_ids
        found = reported.stored_runs(self._store, run_ids)
        self.stored |= {run_id: report for run_id, (_, report) in found.items()}


class ReportedRuns:
    def __init__(self, store: Store, config: Config, evaluator: Evaluator) -> None:
        self._store, self._config, self._evaluator = store, config, evaluator

    def take(
        self, received: Iterable[tuple[Reported, int]], scores: list[Score], run_ids: RunIds
    ) -> list[ReportedSession]:
        """Takes in reports, each with its time of receipt. Only a run's latest one counts."""
        keyed = [(_key_of(one.report), one, received_ns) for one, received_ns in received]
        # The cases first: in a cluster, their revisions vouch for all that is read after them.
        runs = [*(one.report for _, one, _ in keyed), *(one.run for one in scores)]
        sessions = self._sessions(set(map(_case_of, runs)))
        earlier = reported.by_key(self._store, set(map(_key_of, runs)))
        names = _Names(self._store, runs, run_ids)
        latest: dict[str, Reported] = {}
        for key, one, received_ns in sorted(keyed, key=lambda each: each[1].number):
            if key in earlier and one.number <= earlier[key].number:
                continue
            one.report = names.named(one.report)
            if (known := names.stored.get(one.report.id)) and known.judged_on is None:
                continue  # the machine has sent its content, and so it was judged here
            one.rechecked &= latest.get(key, one).rechecked
            one.evaluations = earlier.get(key, one).evaluations
            latest[key], session = one, sessions[_case_of(one.report)]
            session.received_ns = max(session.received_ns, received_ns)
            session.reports |= {known.id: known} if known else {}
        for run, evaluation, _ in scores:
            key = _key_of(run)
            if key in earlier and (known := names.stored.get(run.id)) and known.judged_on:
                one = latest.setdefault(key, earlier[key])
                every = sorted([*one.evaluations, evaluation], key=attrgetter("time_ns"))
                last = {each.name: each for each in every}.values()
                one.evaluations = sorted(last, key=attrgetter("time_ns"))[-_MOST_EVALUATIONS:]
                one.rechecked = False
                sessions[_case_of(run)].reports[known.id] = known
        for key, one in latest.items():
            sessions[_case_of(one.report)].latest[key] = one
        changed = [session for session in sessions.values() if session.latest]
        scored_ns = {_case_of(one.run): one.received_ns for one in scores}
        for session in changed:
            now = max(session.received_ns, scored_ns.get(session.id, 0))
            self._revise(session, session.latest.values(), now)
        return changed

    def scores_among(self, groups: list[RecordGroup]) -> list[Score]:
        """Takes the evaluations of these runs out of `groups`."""
        remarks = [one for one in groups if one.are_remarks]
        named = {session_id for one in remarks if (session_id := one.records[0][0].session_id)}
        runs = [one.report for one in reported.of_sessions(self._store, named) if not one.gone]
        scores, stored = [], reported.stored_runs(self._store, [run.id for run in runs])
        runs = [run for run in runs if run.id in stored and stored[run.id][1].judged_on]
        for group in remarks if runs else ():
            others = []
            for record, received_ns in group.records:
                if type(record) is Evaluation and (run := _subject(record, group, runs)):
                    scores.append(Score(run, record, received_ns))
                else:
                    others.append((record, received_ns))
            group.records = others
        groups[:] = [one for one in groups if one.records]
        return scores

    def give_up_on(self, case_ids: Collection[str], now: int) -> list[ReportedSession]:
        """Ends the runs whose machines have fallen silent."""
        sessions = [one for one in self._sessions(case_ids).values() if not one.is_new]
        for session in sessions:
            self._revise(session, (), now)
        return sessions

    def again(self, case_ids: Collection[str], now: int) -> list[ReportedSession]:
        """Applies today's configuration to what the machines sent."""
        sessions = self._sessions(case_ids)
        sent: dict[str, list[Reported]] = {}
        for case_id, one in reported.of_cases(self._store, case_ids):
            sent.setdefault(case_id, []).append(one)
        for case_id, own in sent.items():
            session = sessions[case_id]
            stored = reported.stored_runs(self._store, [one.report.id for one in own])
            session.reports |= {name: run for name, (at, run) in stored.items() if at == case_id}
            self._revise(session, [one for one in own if one.report.id in session.reports], now)
        return [sessions[case_id] for case_id in sent]

    def _sessions(self, case_ids: Collection[str]) -> dict[str, ReportedSession]:
        sessions = {case_id: ReportedSession(case_id, is_new=True) for case_id in case_ids}
        for case_id, receipt in reported.receipts(self._store, case_ids).items():
            session = sessions[case_id]
            session.is_new, (session.received_ns, session.revision) = False, receipt
        self._store.load_undecided_reports([one for one in sessions.values() if not one.is_new])
        return sessions

    def _revise(self, session: ReportedSession, sent: Collection[Reported], now: int) -> None:
        timing, held = self._config.timing, session.reports
        fresh = {
            one.report.id: self._tuned(self._scored(one, session)) for one in sent if not one.gone
        }
        gone = (one.report.id for one in sent if one.gone)
        session.gone = {run_id: held[run_id] for run_id in gone if run_id in held}
        if now >= session.abandon_deadline(timing):
            waiting = (one for one in (held | fresh).values() if is_undecided(one))
            fresh |= {r.id: given_up(r, _UNTOLD) for r in waiting if r.id not in session.gone}
        reports = map(self._evaluator.suppressions.applied, fresh.values())
        session.updates = session.revise(reports, timing, now, session.gone)

    def _scored(self, sent: Reported, session: ReportedSession) -> RunReport:
        if not sent.evaluations:
            return sent.report
        stored = (one for _, one in reported.of_cases(self._store, [session.id]))
        runs = {one.report.id: one for one in (*stored, *session.latest.values())}.values()
        others = (self._tuned(one.report) for one in runs if not one.gone)
        return scored(sent.report, sent.evaluations, others, self._config)

    def _tuned(self, report: RunReport) -> RunReport:
        """A copy with this collector's severities, and without the obligations that are off."""
        verdicts = []
        for verdict in report.verdicts:
            tuning = self._config.obligations.get(verdict.obligation, _AS_IT_IS)
            severity = tuning.severity or verdict.severity or "medium"
            if tuning.enabled:
                graded = {"severity": severity if verdict.result == "broken" else None}
                verdicts.append(verdict.model_copy(update=graded))
        off = {one.id for one in report.verdicts} - {one.id for one in verdicts}
        chains = [c for c in report.chains if off.isdisjoint((c.harness_verdict, c.agent_verdict))]
        return attributed_again(report.model_copy(update={"verdicts": verdicts, "chains": chains}))


def _subject(evaluation: Evaluation, group: RecordGroup, runs: list[RunReport]) -> RunReport | None:
    # Two machines' runs may have the same span, so one that names a machine is of that one.
    author, place = group.author, (evaluation.session_id, evaluation.trace_id, evaluation.span_id)
    for run in runs if evaluation.span_id else ():
        sender = Author.of(run.resource)
        is_its_own = author.token == sender.token and author.machine_id in (None, sender.machine_id)
        if is_its_own and place == (run.session_id, run.trace_id, run.span_id):
            return run
    return None


def _sender(report: RunReport) -> str:
    names = attributes.TOKEN_NAME, attributes.MACHINE_ID
    return ids.digest(8, *map(report.resource.get, names))


def _key_of(report: RunReport) -> str:
    return f"{_sender(report)}:{report.id_there or report.id}"


def _case_of(report: RunReport) -> str:
    return reported_key(report.session_id, _sender(report))
