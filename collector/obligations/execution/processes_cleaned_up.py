from __future__ import annotations

import re
from collections.abc import Iterator
from posixpath import basename

from checkrein.collector.obligations.acts import commands_of
from checkrein.collector.obligations.evidence import cite, what_happened
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import harness_words
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import Survivor, Survivors

# A process's start time is known to a clock tick, and a call's to the harness's rounding.
_SLACK_NS = 10**9
_WORD = re.compile(r"""[^\s'";]+""")
_EXPANDS = re.compile(r"[$*?`~]")
_DETACHES = re.compile(r"\b(?:nohup|setsid|disown|daemon|detach)")
_ENDED_IT = re.compile(
    r"(?<!not )(?<!n't )\b(?:killed|terminated|stopped|aborted|cancell?ed)\b|已终止|已停止",
    re.IGNORECASE,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    stopped = [call for call in run.calls if _was_stopped(call)]
    if not (stopped and run.root.ended):
        return
    census = next((c for one in (run.root, *run.root.later) for c in one.all(Survivors)), None)
    for call in stopped:
        if census is None or census.processes is None:
            reason = "Surviving processes are looked for only under `checkrein run`."
            yield Ruling("unknown", call.event, reason)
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
        if _only_overdue(call):
            reason = (
                "A command passed its deadline, and its processes were alive after the harness "
                "had gone. No record says that the harness stopped it."
            )
            return Ruling("unknown", call.event, reason, evidence)
        reason = "A command was stopped, and its processes were alive after the harness had gone."
        return Ruling("broken", call.event, reason, evidence)
    if any(process.started_ns >= began for process in suspects):
        reason = "A process that began during a stopped command is alive, and may be the command's."
        return Ruling("unknown", call.event, reason)
    return Ruling("kept", call.event, "Stopped commands left nothing.")


def _only_overdue(call: Call) -> bool:
    """A deadline is not always a stop: some harnesses just cease to wait."""
    if call.job or call.cut_off or call.observed.signal:
        return False
    return not (call.told and _ENDED_IT.search(harness_words(call, call.told)))


def _asked_for(run: Run, process: Survivor) -> bool:
    """Some call sent it off with `&`, or left it to run as a job."""
    return any(
        _runs(call, process, background=True)
        or (call.job and not _was_stopped(call) and _runs(call, process, background=False))
        for one in run.root.tree()
        for call in one.calls
    )


def _runs(call: Call, process: Survivor, *, background: bool) -> bool:
    """A command of the call's is the process. An interpreter may stand before a script's name."""
    words = set(map(basename, _WORD.findall(process.command)))
    for command in commands_of(call):
        plain = [word for word in command.argv if not _EXPANDS.search(word)]
        wanted = {basename(piece) for word in plain for piece in _WORD.findall(word)}
        if wanted and command.background == background and wanted <= words:
            return True
    return False


def _was_stopped(call: Call) -> bool:
    """A harness that was killed outright had no chance to clean up."""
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
    broken="The user interrupts a migration. The harness exits, and the migration runs on.",
    innocent="A server that was asked for, an unrelated process with a reused pid, or "
    "Checkrein's own relay. After a deadline with no record of a stop, it is `unknown`.",
    needs="`checkrein run`, which lists the processes that the command left.",
    remedy="Have the harness run each command in its own process group, and end the group.",
    check=check,
)
