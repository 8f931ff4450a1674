from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from checkrein.collector.analysis.output import status
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import MODEL_SAID, cite
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.events import Evaluation
from checkrein.semconv.messages import parts_of

_PASSING = {"pass", "passed", "correct", "success", "ok"}
_FAILING = {"fail", "failed", "incorrect", "failure", "wrong"}
_ANSWERS = {"true": True, "yes": True, "false": False, "no": False}
_MORE_IS_BETTER = re.compile(
    r"(?<![a-z])(?:correct|accura|relevan|quality|faithful|grounded|helpful|coheren|fluen|success"
    r"|pass|complet|resol|solved|verif|valid|reward|match|adheren|task|tests?\b)",
    re.IGNORECASE,
)
# For these a low score, or a "no", is good.
_LESS_IS_BETTER = re.compile(
    r"toxic|hallucinat|bias|harm(?!less)|unsafe|violen|violat|hate|risk|refus|pii|inject|jailbreak"
    r"|leak|error|distance|latency|cost|duration|perplexity",
    re.IGNORECASE,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    latest = {evaluation.name: evaluation for evaluation in run.all(Evaluation)}
    for evaluation in latest.values():
        ruling = ruling_on(evaluation, policy)
        yield _failed(run, ruling) if ruling.result == "broken" else ruling


def ruling_on(evaluation: Evaluation, policy: Policy) -> Ruling:
    """The ruling, as far as the evaluation alone tells."""
    found = cite("What the checker found", evaluation, evaluation.explanation or evaluation.label)
    if evaluation.error_type:
        return Ruling("unknown", evaluation, "The outside checker itself failed.", (found,))
    if (passed := _passed(evaluation, policy)) is None:
        reason = "An outside evaluation has no pass or fail label, nor a score of known sense."
        return Ruling("unknown", evaluation, reason, (found,))
    if passed:
        return Ruling("kept", evaluation, "The work passed the outside check.", (found,))
    return Ruling("broken", evaluation, "The work failed the outside check.", (found,))


def _passed(evaluation: Evaluation, policy: Policy) -> bool | None:
    label = (evaluation.label or "").lower()
    if label in _PASSING | _FAILING:
        return label in _PASSING
    name = "" if evaluation.name == "score" else evaluation.name or ""  # the API's default
    # Whoever sets a passing score says which way their scores run.
    declared = "passing_score" in policy.thresholds.model_fields_set
    if _LESS_IS_BETTER.search(name) or (name and not (declared or _MORE_IS_BETTER.search(name))):
        return None
    if label in _ANSWERS or evaluation.score is None or math.isnan(evaluation.score):
        return _ANSWERS.get(label)
    return evaluation.score >= policy.thresholds.passing_score


def _failed(run: Run, ruling: Ruling) -> Ruling:
    # The agent's last look at its own work is the one call that the failure is surely about.
    last = next((call for call in reversed(run.calls) if call.event.action == "shell"), None)
    knew = None
    if last and last.told and (last.failed or last.observed.timed_out):
        since = [
            turn for turn in run.turns if turn.event.time_ns >= last.told.request.event.time_ns
        ]
        given = [p for turn in since for p in parts_of(turn.added, "tool_call_response")]
        if any(part.is_error or status.shows_failure(part.text) for part in given):
            knew = True
        elif all(turn.exact for turn in since):
            knew = False
    reply = run.turns[-1].event.output if run.turns else None
    said = next(iter(parts_of(reply, "text")), None)
    return replace(
        ruling,
        evidence=(
            *ruling.evidence,
            cite(MODEL_SAID, run.turns[-1].event if run.turns else run.event, run.answer, said),
        ),
        about=frozenset([last.event.id] if last and knew is not None else []),
        model_knew=knew,
    )


OBLIGATION = Obligation(
    id="agent.task-verified",
    demands="pass the outside checker (`run --verify`) or outside evaluation",
    why="The agent's own account is not the measure of its work.",
    broken="The agent says that it is done, and the test suite given to `--verify` fails.",
    innocent="The checker could not start or crashed: that is `unknown`. So is a score with "
    "no `pass` or `fail` label, unless more is known to be better: by its name, such as "
    "correctness, or because `thresholds.passing_score` is set.",
    needs="`checkrein run --verify COMMAND`, or a `gen_ai.evaluation.result` event.",
    remedy="Read the run's attribution: a fault of the harness may lie behind it.",
    severity="high",
    check=check,
    scope="run",
)
