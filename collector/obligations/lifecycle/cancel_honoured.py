from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.obligations.evidence import HAPPENED, cite
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.runs import Call, Request, Run
from checkrein.semconv.events import Interruption, Prompt


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for cancel in run.all(Interruption)[:1]:
        deadline = cancel.time_ns + int(policy.thresholds.cancel_seconds * 1e9)
        asked = cite("What the user did", cancel, f"cancelled the run ({cancel.how or 'cancel'})")
        resumed = [prompt.time_ns for prompt in run.all(Prompt)]  # a notification wakes it too
        until = min((time for time in resumed if time > cancel.time_ns), default=2**63)
        steps: list[Call | Request] = [*run.calls, *run.turns]
        work = [
            (last_ns, one.event)
            for one in steps
            if deadline < (last_ns := _last_seen_working(one)) < until
        ]
        if work:
            last_ns, event = max(work, key=lambda found: found[0])
            seconds = (last_ns - cancel.time_ns) // 10**9
            went_on = cite(HAPPENED, event, f"work went on for {seconds} s")
            reason = f"Work went on for {seconds} seconds after the run was cancelled."
            yield Ruling("broken", cancel, reason, (asked, went_on))
        elif run.status == "abandoned" and not run.process_gone:
            yield Ruling("unknown", cancel, "The run has no end on record.", (asked,))
        elif run.ended:
            yield Ruling(
                "kept", cancel, "Work stopped after the cancel.", (asked,), by_absence=True
            )


def _last_seen_working(work: Call | Request) -> int:
    """The end of what was cut off may only be the time at which that was noticed."""
    finished = not work.cut_off and work.ran if isinstance(work, Call) else work.event.usage
    return (finished and work.event.end_ns) or work.event.time_ns


OBLIGATION = Obligation(
    id="lifecycle.cancel-honoured",
    demands="stop work soon after a cancel",
    why="People cancel because the agent is doing something that they do not want.",
    broken="After Ctrl-C, the running command goes on for 22 seconds and completes.",
    innocent="A short clean-up, within `thresholds.cancel_seconds`.",
    needs="The time of the cancel, and the times of the calls.",
    remedy="Have the harness pass the cancel on to its commands and requests.",
    severity="high",
    check=check,
)
