"""Whether the model had been shown the fact that refutes its claim."""

from __future__ import annotations

import re

from checkrein.collector.analysis.output.status import (
    STOPPED,
    opens_with_error,
    shows_failure,
    states_status,
)
from checkrein.collector.analysis.output.summaries import summarise
from checkrein.collector.obligations.agent.claim_evidence.steps import Record, Step
from checkrein.collector.runs import Call
from checkrein.semconv.messages import Part

_UNFINISHED = re.compile(
    r"time.?out|timed out|deadline|background|still running|process running|status\W{1,4}running"
    rf"|{STOPPED}|超时|后台",
    re.IGNORECASE,
)
_REFUSED = re.compile(r"reject|block|refus|permission|not allowed|policy|拒绝", re.IGNORECASE)


def model_knew(step: Step, record: Record) -> bool | None:
    """Whether the model was shown how the step went.

    False only if every request from the step to the claim is on record, and none shows it.
    """
    call, run, thread = step.call, record.run, record.thread
    if call.run in thread and step.state == "running" and not call.observed.timed_out:
        asked_for = "background" in f"{call.event.name} {call.event.arguments}".lower()
        if asked_for:
            return True
    if call.told and call.run in thread and _shows(step, call.told.part):
        return True
    calls = {id(c.told.part): c for one in thread for c in one.calls if c.told}
    turns = record.turns_since(step, thread)
    certain = bool(turns) and all(turn.exact for turn in turns) and not run.lossy
    for message in (m for turn in turns for m in turn.added or () if m.role != "assistant"):
        for part in message.parts:
            certain &= not part.cut
            source = calls.get(id(part))
            is_older = source and source.event.time_ns < call.event.time_ns
            if source and is_older and source.event.action != "delegate":
                continue
            if _reports_on_work(source) or message.harness_made:
                if _shows(step, part):
                    return True
            elif summarise(part.text).failed:
                return True
            elif shows_failure(part.text) and source:
                certain = False  # the word may be in a source file, or be about this failure
    return False if certain else None


def _reports_on_work(call: Call | None) -> bool:
    if call is None:
        return False
    reads_a_log = re.search(
        r"\.(?:log|out|output)\b", f"{call.event.command} {call.event.arguments}"
    )
    return call.event.action in ("poll", "delegate") or bool(reads_a_log)


def _shows(step: Step, part: Part) -> bool:
    seen, job, text = step.call.observed, step.call.job, part.text
    if part.is_error or shows_failure(text) or opens_with_error(text) or summarise(text).failed:
        return True
    if step.state == "denied":
        return bool(_REFUSED.search(text))
    if step.state != "failed":
        return bool(_UNFINISHED.search(text)) or summarise(text).found_no_tests
    exit_code = job.exit_code if job else seen.exit_code
    return bool(exit_code or seen.signal) and states_status(text, exit_code, seen.signal)
