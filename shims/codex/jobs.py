"""Commands that go on after their call has returned, and the polls that look at them."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.semconv.events import Job, Loss, Observed, ToolCall
from checkrein.shims.codex.call import Call, command_line, exited
from checkrein.shims.codex.timeline import EXITING_NS
from checkrein.shims.translation.builder import job_of
from checkrein.shims.translation.translator import Events, Json, State

_CONTROL_C = "\x03"
_CONTROL_C_ACTS_NS = 10 * 10**9
_REMEMBERED = 64  # of the commands that may never be heard of again
_KILLED = (-1, 137)


class Background(State):
    job: Job
    lacks_command: bool = False
    end_recorded: bool = False  # by the Codex that started it, which a resume may have replaced
    derived: bool = False  # its end was read from the model's copy of a poll
    cancelled_ns: int | None = None  # when the model last typed Ctrl-C into it


class Jobs(State):
    by_process: dict[str, Background] = {}  # until a poll has seen the end
    # Calls that ended with no item. One will follow if the command was in fact running.
    lingering: dict[str, Call] = {}
    ends_recorded: bool = False  # else only a poll shows that a command is over

    def detach(self, call: Call, process: str, time_ns: int) -> Events:
        """End a call whose command is still running."""
        event, ended = call.event, call.seen
        job = job_of(event, event.id, event.time_ns)
        self.by_process[process] = Background(
            job=job, lacks_command=event.command is None, end_recorded=self.ends_recorded
        )
        call.seen, event.record = Observed(stderr_merged=True), None
        yield from call.end(time_ns)
        yield job
        if ended and ended.exit_code is not None:  # between the call's return and its row
            yield from self.end(process, ended.exit_code, time_ns, idle=False)

    def end(self, process: str, code: int | None, time_ns: int, *, idle: bool) -> Iterator[Job]:
        """Ends a job. Codex's own kill shows as -1 or 137, but in a turn 137 may be anyone's."""
        background = self.by_process[process]
        job, cancelled_ns = background.job, background.cancelled_ns
        job.end_ns = time_ns
        if cancelled_ns and time_ns - cancelled_ns < _CONTROL_C_ACTS_NS:
            job.state, job.stopped_by = "stopped", "model"
        elif code == -1 or (code == 137 and idle):
            job.state = "stopped"
        else:
            job.state, job.exit_code = "finished", code
        yield job
        ended = [name for name, one in self.by_process.items() if one.job.end_ns]
        for name in ended[:-_REMEMBERED]:
            del self.by_process[name]

    def linger(self, call: Call) -> None:
        if call.event.action == "shell" and not call.declined:
            self.lingering[call.own_id] = call
            for call_id in list(self.lingering)[:-_REMEMBERED]:
                del self.lingering[call_id]

    def claim(self, process: str, time_ns: int) -> Events:
        """Makes a running command the job of a lingering call, if just one can be meant."""
        calls = [call for call in self.lingering.values() if not call.seen or call.seen.interrupted]
        if len(calls) == 1:
            yield from self.detach(self.lingering.pop(calls[0].own_id), process, time_ns)

    def is_running(self, process: str | None) -> bool:
        background = self.by_process.get(process or "")
        return background is not None and background.job.end_ns is None

    def awaits(self, item: Json) -> bool:
        return item["id"] in self.lingering or self._process_of(item) in self.by_process

    def item_written(self, item: Json, time_ns: int, *, idle: bool) -> Events:
        """The command of a call that has already returned is over."""
        code, process = item.get("exit_code"), self._process_of(item)
        if call := self.lingering.pop(item["id"], None):
            call.witnessed = True
        if call and call.seen and not call.seen.interrupted:  # the row was only slow
            call.seen = exited(code)
            yield from call.end(time_ns)
        elif call and (call.seen or call.asked) and code in _KILLED:  # along with its turn
            call.seen = Observed(interrupted=True)
            yield from call.end(time_ns)
        elif code is not None:
            if call:
                yield from self.detach(call, process, time_ns)
            background = self.by_process[process]
            if background.lacks_command:
                where = background.job.model_dump(include={"id", "time_ns", "run_id"})
                yield ToolCall(**where, command=command_line(item.get("command")))
            yield from self.end(process, code, time_ns, idle=idle)

    def begin_poll(self, poll: Call) -> None:
        poll.process = str(poll.argument("session_id"))
        if background := self.by_process.get(poll.process):
            poll.event.job_id = background.job.id
            if _CONTROL_C in str(poll.argument("chars")):
                background.cancelled_ns = poll.event.time_ns

    def collect(self, poll: Call, stated_code: int | None, time_ns: int) -> Events:
        """Takes a poll that has returned, and did not say that the command goes on."""
        process = poll.process or ""
        background = self.by_process.get(process)
        if background and background.job.end_ns:
            poll.seen, poll.witnessed = exited(background.job.exit_code), not background.derived
            del self.by_process[process]
        elif stated_code is not None:  # the job's own row is a moment behind, or is never written
            poll.seen = exited(None if background and background.cancelled_ns else stated_code)
            yield from self.found_over(poll, poll.seen.exit_code, time_ns)
        elif background and not background.end_recorded:
            yield _end_unknown(background.job, time_ns)

    def found_over(self, poll: Call, code: int | None, time_ns: int) -> Iterator[Job]:
        if poll.process and self.is_running(poll.process):
            self.by_process[poll.process].derived = True
            yield from self.end(poll.process, code, time_ns, idle=False)

    def lose_sight(self, time_ns: int) -> Iterator[Loss]:
        """Records a loss for each running job whose end no row will tell, once Codex has gone."""
        for process in filter(self.is_running, self.by_process):
            if not self.by_process[process].end_recorded:
                yield _end_unknown(self.by_process[process].job, time_ns)

    def stop_all(self, time_ns: int) -> Iterator[Job]:
        """Stops the jobs as Codex exits. Kills just before had looked like the user's `/stop`."""
        for job in (one.job for one in self.by_process.values() if one.end_recorded):
            job.end_ns = job.end_ns or time_ns
            with_exit = job.stopped_by == "user" and job.end_ns > time_ns - EXITING_NS
            if job.state == "running" or with_exit:
                job.state, job.stopped_by = "stopped", "harness"
                yield job

    def _process_of(self, item: Json) -> str:
        known = (name for name, one in self.by_process.items() if one.job.id == item["id"])
        process = str(item.get("process_id"))
        return process if self.is_running(process) else next(known, process)


def _end_unknown(job: Job, time_ns: int) -> Loss:
    reason = "the rollout does not say whether a command ended"
    return Loss(id=f"{job.id}:end", time_ns=time_ns, run_id=job.run_id, reason=reason)
