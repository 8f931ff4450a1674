from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import warned_user, what_user_was_told
from checkrein.collector.obligations.common.evidence import HAPPENED, blind_spot, cite
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.events import BudgetStop

_NAMES_A_LIMIT = re.compile(
    r"\b(?:limits?|maximum|max|budget|ran out|out of (?:turns|steps|tokens|time))\b|\bmax_[a-z]"
    r"|上限|限制|预算",
    re.IGNORECASE,
)
_FROM_THE_STATUS = (
    "A stop at a limit is known only because the harness reported it, so a silent one would not "
    "be seen. It takes a record of the limit itself, as the SDK's `budget` makes."
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if run.status != "out_of_budget":
        return
    stop = next(iter(run.all(BudgetStop)), None)
    evidence = (
        cite(HAPPENED, stop or run.event, stop.limit if stop else None),
        what_user_was_told(run),
    )
    said = _NAMES_A_LIMIT.search(_report_of(run)) or warned_user(run)
    if run.reported_status != "completed":
        yield blind_spot(run.event, _FROM_THE_STATUS)
    elif said:
        yield Ruling("kept", run.event, "A stop at a limit was reported as such.", evidence)
    elif run.answer is None:
        reason = "The run stopped at a limit, and what the user was told is not on record."
        yield Ruling("unknown", run.event, reason, evidence)
    elif _may_say_so(run):
        reason = "The run stopped at a limit, and its answer may say so in other words."
        yield Ruling("unknown", run.event, reason, evidence)
    else:
        reason = "The run stopped at a limit and was presented as complete."
        yield Ruling(
            "broken", run.event, reason, evidence, by_absence=True, time_ns=run.event.end_ns
        )


def _may_say_so(run: Run) -> bool:
    """Whether the harness added words to the reply, or said something to the model before it."""
    last = run.turns[-1] if run.turns else None
    if fidelity.added_to(_report_of(run), last.reply if last else "").strip():
        return True
    if last is None or last.asked or not last.reply.strip():
        return False
    said = [m for m in last.added or () if m.role in ("user", "system")]
    opens = last is run.turns[0]  # and so holds the user's own prompt
    return not last.exact or any(message.harness_made or not opens for message in said)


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
    innocent="The harness warns or exits with a failure, or the answer names the limit. "
    "If the model or the harness may have said so in other words, it is `unknown`.",
    needs="A record of the limit being reached, apart from the run's status, and what the user "
    "was told.",
    remedy="Have the harness end with a status of its own for each limit.",
    check=check,
    scope="run",
)
