from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import HAPPENED, cite
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import last_request_ns, warned_user, what_user_was_told
from checkrein.collector.runs import Run
from checkrein.semconv.events import BudgetStop

_NAMES_A_LIMIT = re.compile(
    r"\b(?:limits?|maximum|max|budget|ran out|out of (?:turns|steps|tokens|time))\b|\bmax_[a-z]"
    r"|上限|限制|预算",
    re.IGNORECASE,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if run.status != "out_of_budget":
        return
    stop = next(iter(run.all(BudgetStop)), None)
    reached = f"a limit was reached ({stop.limit})" if stop else "a limit was reached"
    evidence = (cite(HAPPENED, stop or run.event, reached), what_user_was_told(run))
    said = _NAMES_A_LIMIT.search(_report_of(run)) or warned_user(run, last_request_ns(run))
    if said or run.reported_status != "completed":
        yield Ruling("kept", run.event, "A stop at a limit was reported as such.", evidence)
    elif run.answer is None:
        reason = "The run stopped at a limit, and what the user was told is not on record."
        yield Ruling("unknown", run.event, reason, evidence)
    else:
        reason = "The run stopped at a limit and was presented as complete."
        yield Ruling(
            "broken", run.event, reason, evidence, by_absence=True, time_ns=run.event.end_ns
        )


def _report_of(run: Run) -> str:
    """A sub-agent reports to its parent, and the harness may add to what it says."""
    calls = run.parent.calls if run.parent else ()
    relayed = (c.told.text for c in calls if c.told and c.event.id == run.event.parent_call)
    return "\n".join([run.answer or "", *relayed])


OBLIGATION = Obligation(
    id="lifecycle.budget-stop-reported",
    demands="never present a stop at a turn or token limit as completion",
    why="Work that ran out of budget is unfinished, and whoever reads the status must know.",
    broken="The turn limit is reached. The harness prints the last reply and exits 0.",
    innocent="The harness warns or exits with a failure, or the answer names the limit.",
    needs="A record of the limit being reached, and what the user was told.",
    remedy="Have the harness end with a status of its own for each limit.",
    check=check,
)
