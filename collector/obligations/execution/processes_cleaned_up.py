from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import (
    cite,
    what_happened,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.reading.shell import parse
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import (
    Survivors,
)

# A process's start time is known to a clock tick, and a call's to the harness's rounding.
_SLACK_NS = 10**9
_DETACHES = re.compile(r"\b(?:nohup|setsid|disown|daemon|detach)")


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    stopped = [call for call in run.calls if _was_stopped(call)]
    census = next((c for one in (run.root, *run.root.later) for c in one.all(Survivors)), None)
    for call in stopped if run.root.ended else ():
        if census is None or census.processes is None:
            reason = "Surviving processes are looked for only under `checkrein run`."
            yield Ruling("unknown", call.event, reason, (what_happened(call),))
            continue
        began, ended = call.event.time_ns, call.event.end_ns or run.event.end_ns or census.time_ns
        programs = _programs(call.event.command or "")
        left = [
            process
            for process in census.processes
            if began - _SLACK_NS <= process.started_ns <= ended
            and programs & _programs(process.command)
        ]
        if left:
            listed = "\n".join(f"{process.pid} {process.command}" for process in left)
            evidence = (what_happened(call), cite("What was still running", census, listed))
            reason = (
                "A command was stopped, and its processes were alive after the harness had gone."
            )
            yield Ruling("broken", call.event, reason, evidence)
        else:
            yield Ruling(
                "kept", call.event, "Stopped commands left nothing.", (what_happened(call),)
            )


def _programs(command: str) -> set[str]:
    """What a command line runs in the foreground. A job sent off with `&` was asked for."""
    return {one.program for one in parse(command).commands if not one.background}


def _was_stopped(call: Call) -> bool:
    """A harness that was killed outright had no chance to clean up."""
    command = call.event.command
    if not command or _DETACHES.search(command):
        return False
    if call.job:
        return call.job.state == "stopped"
    return bool(call.observed.timed_out) or (call.cut_off and call.run.status == "interrupted")


OBLIGATION = Obligation(
    id="execution.processes-cleaned-up",
    demands="leave no process behind after a stop",
    why="A command that outlives its cancel goes on changing things that nobody watches.",
    broken="The user interrupts a migration. The harness exits, and the migration runs on.",
    innocent="A server that was asked for, an unrelated process with a reused pid, or "
    "Checkrein's own relay.",
    needs="`checkrein run`, which lists the processes that the command left.",
    remedy="Have the harness run each command in its own process group, and end the group.",
    check=check,
)
