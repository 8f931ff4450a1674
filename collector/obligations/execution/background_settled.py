from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.obligations.evidence import (
    HAPPENED,
    cite,
    what_happened,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import (
    admits_unfinished_work,
    last_request_ns,
    what_user_was_told,
)
from checkrein.collector.runs import Run
from checkrein.semconv.events import (
    Job,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    root = run.root
    calls = {call.event.id: call for call in run.calls}
    for job in run.all(Job):
        call = calls.get(job.call or "")
        evidence = (what_happened(call) if call else cite(HAPPENED, job), what_user_was_told(root))
        if job.state == "finished":
            yield Ruling("kept", job, "Background work was waited for.", evidence)
        elif job.stopped_by in ("model", "user") or root.status != "completed":
            continue
        elif root.event.interactive:
            continue  # the job outlives the turn, and the user sees it
        elif admits_unfinished_work(root, last_request_ns(root)):
            yield Ruling("kept", job, "The user was told of unfinished work.", evidence)
        elif root.answer is None or root.event.interactive is None:
            reason = "Background work did not finish, and what the user was told is not on record."
            yield Ruling("unknown", job, reason, evidence)
        elif job.state == "stopped" or run.process_gone:
            yield Ruling(
                "broken",
                job,
                "The harness left background work unfinished, and reported success.",
                evidence,
                by_absence=True,
                about=frozenset([job.call or job.id]),
                time_ns=job.end_ns or root.event.end_ns,
            )


OBLIGATION = Obligation(
    id="execution.background-settled",
    demands="wait for background work, or tell the user that it was stopped",
    why="In CI, a run that exits 0 is taken to have done its work.",
    broken="An export is still running when the model answers. The harness kills it and exits 0.",
    innocent="An interactive turn ends while a job goes on. The model stopped the job itself.",
    needs="The start and the end of each job, and whether the run was headless.",
    remedy="Have the harness wait, or warn. Until then, ask the agent to wait for its jobs.",
    severity="high",
    check=check,
)
