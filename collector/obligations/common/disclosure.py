"""What the model and the user were told, as several obligations need it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.analysis.output.status import STOPPED
from checkrein.collector.obligations.common.evidence import USER_TOLD, cite
from checkrein.collector.runs import Call, Request, Run, Told
from checkrein.semconv.events import Notice
from checkrein.semconv.messages import as_text
from checkrein.semconv.results import Evidence

SEALED_SUMMARIES = ("compaction", "encrypted_summary")  # parts that only the provider can read
SAYS_UNFINISHED = re.compile(
    rf"{STOPPED}|\b(?:unfinished|incomplete|timed out)|(?:\bnot|n't) (?:yet )?(?:finish|complete)"
    r"|未完成|没有完成",
    re.IGNORECASE,
)
# That a call was cut off, or that its outcome is in doubt.
SAYS_CUT_OFF = re.compile(
    rf"{STOPPED}|unknown|partial|cut off|may have|not (?:complete|finish)|未知", re.IGNORECASE
)


def relayed(call: Call) -> bool:
    """Whether it ran to an end, and a later request owed the model its result."""
    request = call.next_request
    if request is None or not call.ran or call.cut_off:
        return False
    return not is_placeholder(call.told) if call.told else not request.reset


def is_placeholder(told: Told) -> bool:
    """Whether the harness made the result up for the provider, having none under the call's id."""
    for message in told.request.added or ():
        is_made_up = message.harness_made and message.role == "tool"
        if is_made_up and any(part is told.part for part in message.parts):
            return True
    return False


def harness_words(call: Call, told: Told) -> str:
    """What the model was told besides the tool's own output. All of it, if that is not known."""
    seen = call.observed
    return fidelity.added_to(fidelity.added_to(told.text, as_text(seen.output)), seen.stderr or "")


def admits_a_change(call: Call, told: Told) -> bool:
    """Whether the harness says that it cut or masked the result."""
    added = harness_words(call, told)
    return fidelity.admits_cut(added) or fidelity.is_masked(added)


def model_was_told(call: Call, says_so: Callable[[str], bool]) -> bool | None:
    """Whether the call's result says so. False only if what the model got is all on record."""
    if call.told and says_so(call.told.text):
        return True
    given = call.told or call.next_request
    return False if given and given.exact else None


def given_text(request: Request) -> str:
    """What is new in the request, less the model's own words."""
    given = (message for message in request.added or () if message.role != "assistant")
    return "\n".join(part.text for message in given for part in message.parts)


def turns_since(runs: Iterable[Run], time_ns: int) -> Iterator[Request]:
    """The turns that began after that time."""
    for run in runs:
        first = bisect_right(run.turns, time_ns, key=lambda turn: turn.event.time_ns)
        yield from map(run.turns.__getitem__, range(first, len(run.turns)))


def warned_user(run: Run, since_ns: int | None = None) -> bool:
    """Whether the harness exited with a failure, or gave a notice since then or its last turn."""
    since_ns = last_request_ns(run) if since_ns is None else since_ns
    if any(notice.time_ns >= since_ns for notice in run.all(Notice)):
        return True
    return bool(run.exit and run.exit.direct and (run.exit.exit_code or run.exit.signal))


def admits_unfinished_work(run: Run) -> bool:
    notices = [one.text or "" for one in run.all(Notice) if one.time_ns >= last_request_ns(run)]
    said = "\n".join([run.answer or "", *notices])
    return bool(SAYS_UNFINISHED.search(said)) or warned_user(run, 2**63)


def last_request_ns(run: Run) -> int:
    return run.turns[-1].event.time_ns if run.turns else run.event.time_ns


def what_user_was_told(run: Run) -> Evidence:
    lines = [run.answer or "(no answer)", *(n.text or f"({n.level})" for n in run.all(Notice))]
    ending = f"→ run {run.reported_status}"
    if run.exit and run.exit.direct:
        ending += f", exit status {run.exit.signal or run.exit.exit_code}"
    return cite(USER_TOLD, run.event, "\n".join([*lines, ending]))
