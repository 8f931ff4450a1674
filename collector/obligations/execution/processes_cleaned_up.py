from __future__ import annotations

import re
from collections.abc import Iterator
from posixpath import basename

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.call_effects import commands_of
from checkrein.collector.obligations.common.disclosure import harness_words
from checkrein.collector.obligations.common.evidence import cite, what_happened
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import Survivor, Survivors

# A process's start time is known to a clock tick, and a call's to the harness's rounding.
_SLACK_NS = 10**9
_WORD = re.compile(r"""[^\s'";]+""")
_EXPANDS = re.compile(r"[$*?`~]")
_DETACHES = re.compile(r"\b(?:nohup|setsid|disown|daemon|detach)")
_GOES_ON = re.compile(r"still running|in the background|仍在运行|后台", re.IGNORECASE)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    stopped = [call for call in run.calls if _was_stopped(call)]
    if not (stopped and run.root.ended):
        return
    census = next((c for one in run.root.onward for c in one.all(Survivors)), None)
    for call in stopped:
        if census is None or census.processes is None:
            reason = (
                "What a stopped command leaves running is not on record. "
                "Start the harness with `checkrein run` to see it."
            )
            yield Ruling("unknown", call.event, reason, blind_spot=census is None)
        else:
            yield _judge(call, census)


def _judge(call: Call, census: Survivors) -> Ruling:
    began = call.event.time_ns
    ended = (call.job or call.event).end_ns or call.run.event.end_ns or census.time_ns
    suspects = [
        process
        for process in census.processes or ()
        if began - _SLACK_NS <= process.started_ns <= ended and not _asked_for(call.run, process)
    ]
    if left := [process for process in suspects if _runs(call, process, background=False)]:
        listed = "\n".join(f"{process.pid} {process.command}" for process in left)
        evidence = (what_happened(call), cite("What was still running", census, listed))
        if _was_left_to_run(call):
            reason = "A command passed its deadline, and the harness said that it would go on."
            return Ruling("unknown", call.event, reason, evidence)
        how = "passed its deadline" if call.observed.timed_out else "was stopped"
        reason = f"A command {how}, and its processes were alive after the harness had gone."
        return Ruling("broken", call.event, reason, evidence)
    if any(process.started_ns >= began for process in suspects):
        reason = "A process that began during a stopped command is alive, and may be the command's."
        return Ruling("unknown", call.event, reason)
    return Ruling("kept", call.event, "Stopped commands left nothing.")


def _was_left_to_run(call: Call) -> bool:
    """Whether the harness said that the command goes on, as some do at a deadline."""
    if call.job or call.cut_off or call.observed.signal:
        return False
    return bool(call.told and _GOES_ON.search(harness_words(call, call.told)))


def _asked_for(run: Run, process: Survivor) -> bool:
    """Whether some call sent it off with `&`, or left it to run as a job."""
    return any(
        _runs(call, process, background=True)
        or (call.job and not _was_stopped(call) and _runs(call, process, background=False))
        for call in run.root.tree_calls
    )


def _runs(call: Call, process: Survivor, *, background: bool) -> bool:
    """Whether the process is one of the call's commands, perhaps behind an interpreter."""
    words = set(map(basename, _WORD.findall(process.command)))
    for command in commands_of(call):
        plain = [word for word in command.argv if not _EXPANDS.search(word)]
        wanted = {basename(piece) for word in plain for piece in _WORD.findall(word)}
        if wanted and command.background == background and wanted <= words:
            return True
    return False


def _was_stopped(call: Call) -> bool:
    """Whether the harness stopped the command. One that was killed could not clean up."""
    command = call.event.command
    if not command:
        return False
    if call.job:
        stopped = call.job.state == "stopped"
    else:
        stopped = call.observed.timed_out or (call.run.status == "interrupted" and call.cut_off)
    return bool(stopped) and not _DETACHES.search(command)


OBLIGATION = Obligation(
    id="execution.processes-cleaned-up",
    demands="leave no process behind after a stop",
    why="A command that outlives its cancel goes on changing things that nobody watches.",
    broken="The user interrupts a migration, or it passes its deadline. The harness exits, and "
    "the migration runs on.",
    innocent="A server that was asked for, an unrelated process with a reused pid, or "
    "Checkrein's own relay. If the harness said at the deadline that the command would go on, "
    "it is `unknown`.",
    needs="`checkrein run`, which lists the processes that the command left.",
    remedy="Have the harness run each command in its own process group, and end the group.",
    check=check,
    scope="run",
)
