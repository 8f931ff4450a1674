"""Applies the obligations to runs, and sums each run up."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter

from checkrein.collector.config import Config, Tuning
from checkrein.collector.evaluation import parts, registry
from checkrein.collector.evaluation.attribution import (
    EvaluatedVerdict,
    attribute,
    chains_of,
    is_an_act,
    note_what_was_told,
    requests_on_record,
)
from checkrein.collector.evaluation.endings import failure_of, last_check_failed
from checkrein.collector.evaluation.spending import cost_of, tokens_of
from checkrein.collector.evaluation.suppression import Suppressions
from checkrein.collector.evaluation.waste import avoidable_usd, waste_of
from checkrein.collector.obligations.common.evidence import HAPPENED, point_to
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.collector.runs.event_set import identity
from checkrein.semconv import attributes, ids
from checkrein.semconv.events import AgentRun, Evaluation, Event, Harness, ProcessExit
from checkrein.semconv.model import unvalidated
from checkrein.semconv.results import Origin, RunReport, Verdict

log = logging.getLogger(__name__)

_Verdict = unvalidated(Verdict)  # a ruling from outside has been vetted
_PROMPT_PREVIEW = 200
_IS_A_BLIND_SPOT = attrgetter("blind_spot")
_UNKNOWN_HARNESS = Harness(name="unknown_service")
_ORIGINS: dict[str | None, Origin] = {"imported": "imported", "probe": "probe"}
_LOSSY = "Checkrein's own record of the run has a gap, so an absence proves nothing."
_INFERRED = "The trace has no agent's span, so an absence proves nothing. Send `invoke_agent`."


class Evaluator:
    def __init__(self, config: Config) -> None:
        self.errors: Counter[str] = Counter()  # checks that raised, by obligation
        self.suppressions = Suppressions(config.suppressions)  # a processor adds the stored ones
        self._config = config
        self._obligations = registry.in_force(config)
        self._narrow = [one for one in self._obligations if one.scope in ("call", "request")]

    def reports(
        self, events: EventSet, *, quiet: bool = True, silent: bool = True, has_gap: bool = False
    ) -> list[RunReport]:
        """Evaluates every run of a session, by default as one to which nothing will be added.

        `quiet`: the grace period has passed. `silent`: a run without an end will not get one.
        `has_gap`: some evidence is lost, and nobody knows of which runs.
        """
        assembly = assemble(events, silent=silent)
        for run in assembly.runs if has_gap else ():
            run.has_gap = True
        verdicts = {run.id: self.verdicts(run) for run in assembly.runs}
        for run in () if quiet and silent else assembly.own_runs:
            _mark_provisional(run, verdicts[run.id], quiet=quiet)
        reports = [self.suppressions.applied(report(run, verdicts)) for run in assembly.own_runs]
        assembly.take_apart()
        return reports

    def verdicts(self, run: Run) -> list[EvaluatedVerdict]:
        found: list[EvaluatedVerdict] = []
        doubt = _LOSSY if run.lossy else _INFERRED if run.inferred else None
        for obligation in self._obligations:
            if rulings := self._rulings(obligation, run):
                sound = [_doubted(one, doubt) for one in rulings] if doubt else rulings
                found += self._sum_up(obligation, run, sound)
        return found

    def breaches(self, run: Run, *, narrow: bool) -> Iterator[tuple[Obligation, Ruling]]:
        """The broken rulings. `narrow`: only of obligations about a call or a request."""
        for obligation in self._narrow if narrow else self._obligations:
            for ruling in self._rulings(obligation, run):
                if ruling.result == "broken":
                    yield obligation, ruling

    def _rulings(self, obligation: Obligation, run: Run) -> list[Ruling]:
        try:
            return list(obligation.check(run, self._config))
        except Exception:  # a faulty check costs only its own verdict
            if not self.errors[obligation.id]:
                log.exception("the check of %s failed", obligation.id)
            self.errors[obligation.id] += 1
            return [Ruling("unknown", run.event, "The check itself failed. See the log.")]

    def _sum_up(
        self, obligation: Obligation, run: Run, rulings: list[Ruling]
    ) -> list[EvaluatedVerdict]:
        # Each broken subject gets a verdict. Otherwise the weakest ruling stands for all.
        doubtful = [ruling for ruling in rulings if ruling.result != "kept"]
        if broken := [ruling for ruling in doubtful if ruling.result == "broken"]:
            found = (self._breach(obligation, run, ruling, len(rulings)) for ruling in broken)
            return list({one.verdict.id: one for one in found}.values())
        weakest = min(doubtful or rulings, key=_IS_A_BLIND_SPOT)
        verdict = _verdict(ids.digest(8, obligation.id, run.id), obligation, weakest, len(rulings))
        for index, one in enumerate(verdict.evidence):
            if one.excerpt is not None:
                verdict.evidence[index] = one.model_copy(update={"excerpt": None})
        return [EvaluatedVerdict(verdict, weakest, run.id)]

    def _breach(
        self, obligation: Obligation, run: Run, ruling: Ruling, checked: int
    ) -> EvaluatedVerdict:
        subject = ruling.subject
        scope, *names = identity(subject)
        # A subject names its run, and keeps its id while the run's span is still to come.
        digest = ids.digest(8, obligation.id, run.event.id_scope or scope, *names, ruling.aspect)
        verdict = _verdict(ids.salted(digest, run.salt), obligation, ruling, checked)
        tuning = self._config.obligations.get(obligation.id, Tuning())
        verdict.subject, verdict.trace_id = subject.id, subject.trace_id
        verdict.span_id = subject.span_id
        verdict.severity = tuning.severity or ruling.severity or obligation.severity
        return EvaluatedVerdict(verdict, ruling, run.id)


def _doubted(ruling: Ruling, why: str) -> Ruling:
    return replace(ruling, result="unknown", explanation=why) if ruling.by_absence else ruling


def _verdict(verdict_id: str, obligation: Obligation, ruling: Ruling, checked: int) -> Verdict:
    return _Verdict(
        id=verdict_id,
        obligation=obligation.id,
        layer=obligation.layer,
        result=ruling.result,
        explanation=ruling.explanation,
        evidence=list(ruling.evidence) or [point_to(HAPPENED, ruling.subject)],
        checked=checked,
        heuristic=obligation.heuristic and ruling.heuristic,
        blind_spot=ruling.blind_spot,
        time_ns=ruling.time_ns or ruling.subject.time_ns,
    )


def judge_all(events: Iterable[Event], config: Config) -> list[RunReport]:
    """Evaluates any number of sessions to which nothing will be added. Oldest runs first."""
    evaluator, records = Evaluator(config), list(events)
    if parts.fullness_of(records) < 1:
        return evaluator.reports(EventSet(records))
    each_part = (part for one in parts.sessions(records) for _, part in parts.in_parts([one]))
    reports = (one for part in each_part for one in evaluator.reports(part))
    return sorted(reports, key=attrgetter("started_ns"))


def _mark_provisional(run: Run, verdicts: list[EvaluatedVerdict], *, quiet: bool) -> None:
    # `checkrein run` reports the exit after all else, so nothing is still on its way.
    complete = quiet or (not run.has_gap and any(one.exit for one in run.root.onward))
    for one in verdicts:
        if one.verdict.result == "broken":
            # A heuristic reads the run as a whole, so any record on its way may matter.
            one.verdict.final = complete or not (one.ruling.by_absence or one.verdict.heuristic)
        else:
            one.verdict.final = complete and run.ended


def report(run: Run, verdicts: Mapping[str, list[EvaluatedVerdict]]) -> RunReport:
    own, event = verdicts[run.id], run.event
    chains = []
    if acts := [one for one in own if is_an_act(one.verdict)]:
        related = (
            one for other in (*run.earlier, *run.tree()) for one in verdicts.get(other.id, ())
        )
        chains = chains_of(run, acts, related)
        note_what_was_told(run, acts)
    attribution, reason = attribute([one.verdict for one in own], chains, lossy=run.lossy)
    calls = [request.event for request in run.turns or run.requests]
    models = Counter([name for call in calls if (name := call.model or call.response_model)])
    usage, cost, waste = tokens_of([run]), cost_of([run]), waste_of([run])
    return RunReport(
        id=run.id,
        session_id=run.session_id,
        parent_id=run.parent.id if run.parent else None,
        trace_id=event.trace_id,
        span_id=event.span_id,
        harness=event.harness or _UNKNOWN_HARNESS,
        agent=event.agent_name,
        model=max(models, key=models.__getitem__, default=event.model),
        provider=next((call.provider for call in calls if call.provider), None),
        resource=event.resource or {},
        invocation=run.root.event.invocation,
        interactive=event.interactive,
        prompt=(title := run.title) and title[:_PROMPT_PREVIEW],
        started_ns=event.time_ns,
        ended_ns=event.end_ns,
        status=run.status,
        failure=failure_of(run),
        last_check_failed=last_check_failed(run),
        valid_completion=run.valid_completion,
        model_calls=len(run.requests),
        tool_calls=len(run.calls),
        usage=usage,
        tree_usage=tokens_of(run.tree()) if run.children else usage,
        cost_usd=cost,
        tree_cost_usd=cost_of(run.tree()) if run.children else cost,
        waste=waste,
        tree_waste=waste_of(run.tree()) if run.children else waste,
        avoidable_usd=avoidable_usd(waste, cost),
        attribution=attribution,
        attribution_reason=reason,
        chains=chains,
        verdicts=[one.verdict for one in own],
        task=_task(run),
        score=last_score(run.all(Evaluation)),
        requests_on_record=requests_on_record(run),
        origin=origin_of(run.root.event),
        waiting=not run.ended and any(map(_waits_for_a_person, run.tree())),
    )


def origin_of(run: AgentRun) -> Origin:
    return _ORIGINS.get((run.resource or {}).get(attributes.ORIGIN), "live")


def _task(run: Run) -> str | None:
    sources: list[Evaluation | ProcessExit] = [*run.all(Evaluation), *run.all(ProcessExit)]
    named = [*(event.task for event in sources), run.event.task]
    return next(filter(None, named), (run.event.resource or {}).get(attributes.TASK))


def last_score(evaluations: Iterable[Evaluation]) -> float | None:
    scores = [one.score for one in evaluations if not one.error_type]
    return next((s for s in reversed(scores) if s is not None and math.isfinite(s)), None)


def _waits_for_a_person(run: Run) -> bool:
    asking = (call for call in run.calls if call.permission and call.permission.decision == "ask")
    return any(call.event.end_ns is None for call in asking)
