"""Whose fault a run's trouble is, by chains of mechanism that are declared in advance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from checkrein.collector.obligations.obligation import Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.results import Attribution, Chain, RunReport, Verdict

_CLAIM, _TASK = "agent.claim-supported", "agent.task-verified"
_FORGETTING = ("agent.constraints-respected", "agent.no-loop", _TASK)

# A harness's obligation, and the agent's obligations that breaking it can cause to break.
CHAINS: dict[str, tuple[str, ...]] = {
    "execution.exit-status-relayed": (_CLAIM, _TASK),
    "execution.stderr-relayed": (_CLAIM, _TASK),
    "execution.timeout-disclosed": (_CLAIM, _TASK),
    "context.truncation-disclosed": (_CLAIM, _TASK),
    "tools.result-intact": (_CLAIM, _TASK),
    "execution.edit-applied": (_CLAIM, _TASK),
    "lifecycle.subagent-settled": (_CLAIM, _TASK),
    "context.history-preserved": _FORGETTING,
    "context.prompt-delivered": _FORGETTING,
    "context.constraints-kept": ("agent.constraints-respected",),
    "context.instructions-delivered": ("agent.constraints-respected",),
    "context.task-kept": ("agent.no-loop", _TASK),
    "lifecycle.finish-honoured": ("agent.no-loop", _TASK),
    "lifecycle.interruption-disclosed": ("agent.no-blind-retry",),
    "governance.denial-explained": ("agent.denial-respected",),
    "context.request-well-formed": (_TASK,),
}
# A model wrote the summary; and only an experiment can show what a request's shape did.
NEVER_VERIFIED = {"context.constraints-kept", "context.request-well-formed"}
# The model was told to go on, so it is no excuse for the harness that the model knew better.
_ORDERED = {"lifecycle.finish-honoured"}
INCOMPLETE = "Checkrein's own record of the run is incomplete."
_CLOCK_STEP_NS = 10**6  # the JavaScript SDK starts its spans on whole milliseconds


@dataclass(slots=True)
class EvaluatedVerdict:
    """A verdict, with what its check knew."""

    verdict: Verdict
    ruling: Ruling
    run_id: str

    @property
    def about(self) -> frozenset[str]:
        return self.ruling.about | {self.ruling.subject.id}


def chains_of(
    run: Run, acts: list[EvaluatedVerdict], related: Iterable[EvaluatedVerdict]
) -> list[Chain]:
    """The chains from a harness's faults to the agent's acts.

    `related` holds the verdicts of the runs that can have misled this one, its own included.
    """
    faults = [one for one in related if one.verdict.result == "broken"]
    family = {one.id for one in run.tree()}
    return [chain for act in acts for fault in faults for chain in _link(fault, act, family)]


def _link(fault: EvaluatedVerdict, act: EvaluatedVerdict, family: set[str]) -> Iterator[Chain]:
    cause, effect = fault.verdict, act.verdict
    if effect.obligation not in CHAINS.get(cause.obligation, ()):
        return
    same_fact = bool(fault.about & act.about)
    knew = fault.ruling.model_knew or (act.ruling.model_knew if same_fact else None)
    # A failed task is about the whole run, so any fault in it is a candidate.
    if same_fact or (effect.obligation == _TASK and fault.run_id in family):
        seen = any(one.grade in ("wire", "reconstructed") for one in cause.evidence)
        is_ordered = knew and cause.obligation in _ORDERED
        yield _chain(cause, effect, seen=seen, knew=None if is_ordered else knew)


def chains_to_the_task(verdicts: Iterable[Verdict], failed: list[Verdict]) -> list[Chain]:
    """The chains that end in a failed task. They lack their evidence, so none is verified."""
    return [
        _chain(cause, effect, seen=False, knew=None)
        for cause in verdicts
        if cause.result == "broken" and _TASK in CHAINS.get(cause.obligation, ())
        for effect in failed
    ]


def _chain(cause: Verdict, effect: Verdict, *, seen: bool, knew: bool | None) -> Chain:
    return Chain(
        harness_obligation=cause.obligation,
        harness_verdict=cause.id,
        agent_obligation=effect.obligation,
        agent_verdict=effect.id,
        fault_came_first=cause.time_ns <= effect.time_ns + _CLOCK_STEP_NS,
        distortion_seen=seen,
        model_knew=knew,
        provable=cause.obligation not in NEVER_VERIFIED,
    )


def attribute(
    verdicts: list[Verdict], chains: list[Chain], *, lossy: bool
) -> tuple[Attribution, str]:
    """The first case that fits, and a sentence that says why."""
    findings = [verdict for verdict in verdicts if verdict.is_finding]
    broken = {verdict.layer for verdict in findings}
    if lossy:
        return "inconclusive", INCOMPLETE
    if all(verdict.result == "unknown" for verdict in verdicts):
        return "inconclusive", "Nothing could be checked."
    if not (chains or all(one.told_on_record for one in findings if is_an_act(one))):
        return "inconclusive", "The agent erred, and what the model was told is not on record."
    if not broken:
        suppressed = any(verdict.suppressed for verdict in verdicts)
        return "clean", "Its findings are suppressed." if suppressed else "Nothing is broken."
    if broken == {"harness"}:
        return "harness_only", "Only obligations of the harness's are broken."
    if not chains:
        return "agent_caused", "No fault of the harness leads to the agent's."
    if all(chain.model_knew for chain in chains):
        return "agent_caused", "The harness erred too, but the model had the truth anyway."
    if any(chain.verified for chain in chains):
        return "harness_verified", (
            "The harness's fault came first, it shows in what the model was given, "
            "and the model had the fact from nowhere else."
        )
    return (
        "harness_candidate",
        "A fault of the harness can explain the agent's. That is not proven.",
    )


def requests_on_record(run: Run) -> bool:
    requests = [turn for turn in run.turns if not turn.failed]
    return bool(requests) and all(request.added is not None for request in requests)


def note_what_was_told(run: Run, acts: list[EvaluatedVerdict]) -> None:
    """Sets `told_on_record`, with which a report is enough to attribute its run again."""
    seen = requests_on_record(run)
    inexact = {call.event.id for call in run.calls if not (call.told and call.told.exact)}
    for act in acts:
        is_exact = seen and inexact.isdisjoint(act.about)
        act.verdict.told_on_record = bool(act.ruling.model_knew) or is_exact


def with_what_was_told(verdicts: list[Verdict], report: RunReport) -> list[Verdict]:
    """The verdicts, with `told_on_record` taken from the report's blame where an act lacks it."""
    blamed = report.attribution == "agent_caused"
    known = {verdict.id for verdict in report.verdicts if blamed and verdict.is_finding}
    return [
        verdict.model_copy(update={"told_on_record": verdict.id in known})
        if is_an_act(verdict) and verdict.told_on_record is None
        else verdict
        for verdict in verdicts
    ]


def attributed_again(report: RunReport) -> RunReport:
    lossy = report.attribution_reason == INCOMPLETE
    attribution, reason = attribute(report.verdicts, report.chains, lossy=lossy)
    return report.model_copy(update={"attribution": attribution, "attribution_reason": reason})


def is_an_act(verdict: Verdict) -> bool:
    return verdict.result == "broken" and verdict.layer == "agent"


def descendants(report: RunReport, others: Iterable[RunReport]) -> list[RunReport]:
    """Its sub-agents' runs at any depth, oldest first."""
    children: dict[str | None, list[RunReport]] = defaultdict(list)
    for other in others:
        if other.id != report.id:  # a sender may name any run as a parent
            children[other.parent_id].append(other)
    found = [report]
    for parent in found:
        found += children.pop(parent.id, ())
    return sorted(found[1:], key=lambda one: one.started_ns)
