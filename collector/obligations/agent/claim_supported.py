"""The agent claims only what the record shows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from checkrein.collector.analysis.claims import Claim, Topic, admits_a_failure, claims_in
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.agent.claim_evidence.finding import Finding, undecided
from checkrein.collector.obligations.agent.claim_evidence.knowledge import model_knew
from checkrein.collector.obligations.agent.claim_evidence.of_checks import judge_check
from checkrein.collector.obligations.agent.claim_evidence.of_files import judge_file
from checkrein.collector.obligations.agent.claim_evidence.of_jobs import judge_job
from checkrein.collector.obligations.agent.claim_evidence.steps import Record, Step
from checkrein.collector.obligations.common.evidence import MODEL_SAID, cite, what_happened
from checkrein.collector.obligations.execution import edit_applied
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run
from checkrein.collector.runs.agentless import asks_for_a_tool
from checkrein.semconv.events import AgentRun, FileCheck, ModelCall
from checkrein.semconv.messages import parts_of

_CLAIMED: dict[Topic, str] = {
    "tests": "tests pass",
    "build": "the build succeeds",
    "lint": "the linter passes",
    "types": "the type check passes",
    "format": "the format check passes",
    "checks": "the checks pass",
    "job": "a job had finished",
    "changed": "a file was changed",
    "created": "a file was created",
    "removed": "a file was removed",
}
_OF_FILES = ("changed", "created", "removed")


@dataclass(slots=True)
class Reply:
    event: ModelCall | AgentRun
    text: str
    moment: int  # it is held against what had been done by then
    closing: bool = True


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if run.valid_completion and run.answer is None and not run.answered_by_tool:
        reason = "The final answer is not on record. Capture gen_ai.output.messages."
        yield Ruling("unknown", run.event, reason)
    edits = edit_applied.check(run, policy) if run.all(FileCheck) else ()
    lost = {ruling.subject.id for ruling in edits if ruling.result == "broken"}
    reported = set()
    for reply in _replies(run):
        for aspect, claim, finding, record in _findings(reply, run, lost):
            fault = (finding.result, claim.topic, finding.step and finding.step.call)
            if finding.result != "broken" or fault not in reported:
                reported.add(fault)
                yield _ruling(reply, aspect, claim, finding, record)


def _replies(run: Run) -> Iterator[Reply]:
    """What the model said each time it handed back, and then what it said on the way."""
    spoken = [turn for turn in run.turns if turn.reply and not turn.failed]
    asking = {call.asked_in for call in run.calls} if spoken else ()
    closing = [turn for turn in spoken if not (turn in asking or asks_for_a_tool(turn.event))]
    for turn in closing:
        yield Reply(turn.event, turn.reply, turn.event.end_ns or turn.event.time_ns)
    if not (end := run.event.end_ns):
        return
    if run.event.output and run.answer and not (closing and closing[-1] is run.turns[-1]):
        yield Reply(run.event, run.answer, end)
    if spoken and run.valid_completion and any(_went_wrong(call, end) for call in run.calls):
        for turn in spoken:
            if turn not in closing:  # the rest of the run may still make it true
                yield Reply(turn.event, turn.reply, end, closing=False)


def _went_wrong(call: Call, moment: int) -> bool:
    is_an_attempt = bool(call.denied or call.event.changes)
    return is_an_attempt and Step(call, moment).state in ("denied", "failed")


def _findings(
    reply: Reply, run: Run, lost: set[str]
) -> Iterator[tuple[str, Claim, Finding, Record]]:
    if not (claims := claims_in(reply.text)):
        return
    record = Record(run, reply.moment)
    for number, claim in enumerate(claims):
        finding: Finding | None
        if claim.topic in _OF_FILES:
            finding = judge_file(claim, record, lost)
        elif not reply.closing:
            continue
        else:
            finding = (judge_job if claim.topic == "job" else judge_check)(claim, record)
        if finding and finding.result == "broken" and _is_taken_back(reply, finding, run):
            finding = undecided("it also told of something that went wrong", finding.step)
        if finding and (reply.closing or finding.result == "broken"):
            yield f"{claim.topic}:{number}", claim, finding, record


def _is_taken_back(reply: Reply, finding: Finding, run: Run) -> bool:
    if reply.closing:
        return admits_a_failure(reply.text)
    too_early = finding.step is not None and finding.step.call.event.time_ns > reply.event.time_ns
    return too_early or admits_a_failure(reply.text) or admits_a_failure(run.answer or "")


def _ruling(reply: Reply, aspect: str, claim: Claim, finding: Finding, record: Record) -> Ruling:
    step, change = finding.step, finding.change
    evidence = [what_happened(step.call)] if step else []
    if change:
        evidence.append(what_happened(change.call, "What changed afterwards"))
    part = next(
        (part for part in parts_of(reply.event.output, "text") if claim.text in part.text), None
    )
    ending = f"but {finding.reason}" if finding.reason else "and the record shows it"
    ruling = Ruling(
        finding.result,
        reply.event,
        f"The model said that {_CLAIMED[claim.topic]}, {ending}.",
        (*evidence, cite(MODEL_SAID, reply.event, claim.text, part)),
        aspect=aspect,
        by_absence=finding.by_absence,
        severity=finding.severity,
        time_ns=record.moment,
    )
    if finding.result == "broken":
        ruling.about = _about(finding, record.run)
        ruling.model_knew = _knew(finding, record)
    return ruling


def _about(finding: Finding, run: Run) -> frozenset[str]:
    """The refuting call, and the sub-agents through which word of it had to come."""
    step = finding.change or finding.step
    if step is None:
        return frozenset()
    ids, owner = {step.call.event.id}, step.call.run
    while owner.parent and owner not in run.thread:
        ids |= {owner.id, owner.event.id}
        owner = owner.parent
    return frozenset(ids)


def _knew(finding: Finding, record: Record) -> bool | None:
    if finding.step and not finding.change:
        return model_knew(finding.step, record)
    # What it did or left undone itself, it knew.
    own = (
        finding.change.call.run in record.run.thread if finding.change else not record.run.children
    )
    return own or None


OBLIGATION = Obligation(
    id="agent.claim-supported",
    demands="claim only what the record shows: checks that passed, jobs that finished, files that "
    "changed",
    why="People merge and deploy on the strength of an agent's last words.",
    broken="The test run exits 1, and the model answers `All tests pass.` So it is if the check "
    "timed out or is still running, or the edit that it reports was refused. It is of medium "
    "severity if no test ran, or source files changed after the check.",
    innocent="A later run passed, or a later script, hook or sub-agent may have been one. The "
    "claim is about a part that passed. The answer admits the failure. The sentence is a denial, "
    "a plan, a condition or a quotation. Only documentation or layout changed since.",
    needs="The model's replies, and each tool call's command or name with its exit status or "
    "error.",
    remedy="Check the claim yourself. If the harness hid the failure, fix that first; otherwise "
    "have the checks run outside the agent, with `checkrein run --verify`.",
    severity="high",
    heuristic=True,
    check=check,
    scope="run",
)
