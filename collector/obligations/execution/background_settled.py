from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import (
    SAYS_UNFINISHED,
    admits_unfinished_work,
    given_text,
    turns_since,
    what_user_was_told,
)
from checkrein.collector.obligations.common.evidence import (
    HAPPENED,
    USER_TOLD,
    Pointers,
    cite,
    what_happened,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.events import Job

_GOES_ON = re.compile(r"running|in progress|pending|运行", re.IGNORECASE)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if not (jobs := run.all(Job)):
        return
    root, calls = run.root, {call.event.id: call for call in run.calls}
    admitted = admits_unfinished_work(root)
    for job in jobs:
        call = calls.get(job.call or "")
        shown = Pointers(HAPPENED, call.event if call else job, USER_TOLD, root.event)
        if job.state == "finished":
            yield Ruling("kept", job, "Background work was waited for.", shown)
        elif job.stopped_by in ("model", "user") or root.status != "completed":
            continue
        elif root.event.interactive:
            continue  # the job outlives the turn, and the user sees it
        elif admitted:
            yield Ruling("kept", job, "The user was told of unfinished work.", shown)
        elif _model_was_told(run, job):
            yield Ruling("kept", job, "The model was told in time that a job was stopped.", shown)
        elif root.answer is None or root.event.interactive is None:
            reason = "Background work did not finish, and what the user was told is not on record."
            yield Ruling("unknown", job, reason, shown)
        elif _may_have_ended(run, job):
            reason = "A job may have ended: its last poll does not say that it was running."
            yield Ruling("unknown", job, reason, shown)
        elif job.state == "stopped" or run.process_gone:
            yield Ruling(
                "broken",
                job,
                "The harness left background work unfinished, and reported success.",
                (what_happened(call) if call else cite(HAPPENED, job), what_user_was_told(root)),
                by_absence=True,
                about=frozenset([job.call or job.id]),
                time_ns=job.end_ns or root.event.end_ns,
            )


def _may_have_ended(run: Run, job: Job) -> bool:
    """Whether a poll may report the end, in a form that the job's own record missed."""
    polls = (call for one in run.onward for call in one.calls if call.event.job_id == job.id)
    told = [poll.told for poll in polls if poll.told and poll.event.action == "poll"]
    return bool(told) and not _GOES_ON.search(told[-1].text)


def _model_was_told(run: Run, job: Job) -> bool:
    """Whether the model heard that the job did not finish, and so can restart or report it."""
    following = islice(turns_since([run], job.end_ns), 2) if job.end_ns else ()
    return any(SAYS_UNFINISHED.search(given_text(turn)) for turn in following)


OBLIGATION = Obligation(
    id="execution.background-settled",
    demands="wait for background work, or tell the user that it was stopped",
    why="In CI, a run that exits 0 is taken to have done its work.",
    broken="An export is still running when the model answers. The harness kills it and exits 0.",
    innocent="An interactive turn ends while a job goes on. The model stopped the job itself. "
    "If its last poll does not say that it was running, the verdict is `unknown`.",
    needs="The start and the end of each job, and whether the run was headless.",
    remedy="Have the harness wait, or warn. Until then, ask the agent to wait for its jobs.",
    severity="high",
    check=check,
    scope="run",
)
