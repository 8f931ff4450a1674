"""What the model and the user were told, as several obligations need it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import USER_TOLD, cite
from checkrein.collector.reading import copies
from checkrein.collector.runs import Call, Request, Run, Told
from checkrein.semconv.events import Compaction, Notice
from checkrein.semconv.messages import as_text, parts_of
from checkrein.semconv.results import Evidence

_SAYS_UNFINISHED = re.compile(
    r"\b(?:stopped|killed|terminated|abort|cancel|interrupt|unfinished|incomplete|timed out"
    r"|(?:not|n't) (?:yet )?(?:finish|complete))|终止|停止|中断|取消|未完成|没有完成",
    re.IGNORECASE,
)


def relayed_calls(run: Run) -> Iterator[Call]:
    """The calls that ran to an end, and whose result a later request owed the model."""
    for call in run.calls:
        ended = call.ran and not call.cut_off
        if ended and call.next_request and (call.told or not history_was_reset(call.next_request)):
            yield call


def harness_words(call: Call, told: Told) -> str:
    """What the model was told besides the tool's own output. All of it, if that is not known."""
    return copies.added_to(told.text, as_text(call.observed.output))


def history_was_reset(request: Request) -> bool:
    """The harness recorded a reason why this request does not continue the one before."""
    event = request.event
    if event.history_note or event.compacted or any(parts_of(request.added, "compaction")):
        return True
    previous = request.previous
    since = previous.event.time_ns if previous else 0
    runs = {request.run, previous.run} if previous else {request.run}
    compactions = (compaction for run in runs for compaction in run.all(Compaction))
    return any(since <= compaction.time_ns <= event.time_ns for compaction in compactions)


def warned_user(run: Run, since_ns: int) -> bool:
    """The harness showed a warning or an error after that time, or exited with a failure."""
    if any(notice.time_ns >= since_ns for notice in run.all(Notice)):
        return True
    return bool(run.exit and run.exit.direct and (run.exit.exit_code or run.exit.signal))


def admits_unfinished_work(run: Run, since_ns: int) -> bool:
    notices = [notice.text or "" for notice in run.all(Notice) if notice.time_ns >= since_ns]
    said = "\n".join([run.answer or "", *notices])
    return bool(_SAYS_UNFINISHED.search(said)) or warned_user(run, 2**63)


def last_request_ns(run: Run) -> int:
    return run.turns[-1].event.time_ns if run.turns else run.event.time_ns


def what_user_was_told(run: Run) -> Evidence:
    lines = [run.answer or "(no answer)", *(n.text or f"({n.level})" for n in run.all(Notice))]
    ending = f"→ run {run.reported_status}"
    if run.exit and run.exit.direct:
        ending += f", exit status {run.exit.signal or run.exit.exit_code}"
    return cite(USER_TOLD, run.event, "\n".join([*lines, ending]))
