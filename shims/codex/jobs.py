"""Commands that go on after their call has returned, and the polls that look at them."""

from __future__ import annotations

from collections.abc import Iterator

from pydantic import BaseModel

from checkrein.semconv.events import Event, Job, Observed
from checkrein.shims.codex.call import Call, exited

_CONTROL_C = "\x03"
_CONTROL_C_ACTS_NS = 10 * 10**9
_UNCOLLECTED_JOBS = 64


class Background(BaseModel):
    job: Job
    cancelled_ns: int | None = None  # when the model last typed Ctrl-C into it


class Jobs(BaseModel):
    by_process: dict[str, Background] = {}  # until a poll has seen the end

    def detach(self, call: Call, process: str, time_ns: int) -> Iterator[Event]:
        """End a call whose command is still running."""
        event, ended = call.event, call.seen
        job = Job(
            id=event.id, time_ns=event.time_ns, run_id=event.run_id, call=event.id, state="running"
        )
        self.by_process[process] = Background(job=job)
        call.seen = Observed(stderr_merged=True)
        yield from call.end(time_ns)
        yield job
        if ended and ended.exit_code is not None:  # between the call's return and its row
            yield from self.end(process, ended.exit_code, time_ns, idle=False)

    def end(self, process: str, code: int | None, time_ns: int, *, idle: bool) -> Iterator[Job]:
        """Codex's own kill shows as -1 or 137, but during a turn 137 may be anyone's."""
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
        for name in ended[:-_UNCOLLECTED_JOBS]:
            del self.by_process[name]

    def process_of(self, call_id: str) -> str | None:
        return next((name for name, one in self.by_process.items() if one.job.id == call_id), None)

    def begin_poll(self, poll: Call) -> None:
        poll.process = str(poll.argument("session_id"))
        if background := self.by_process.get(poll.process):
            poll.event.job_id = background.job.id
            if _CONTROL_C in str(poll.argument("chars")):
                background.cancelled_ns = poll.event.time_ns

    def collect(self, poll: Call, stated_code: int | None) -> None:
        """A poll has returned, and did not say that the command goes on."""
        background = self.by_process.get(poll.process or "")
        if background and background.job.end_ns:
            poll.seen = exited(background.job.exit_code)
            del self.by_process[poll.process or ""]
        elif stated_code is not None:  # the job's own row may be a moment behind
            poll.seen = exited(None if background and background.cancelled_ns else stated_code)

    def stop_all(self, time_ns: int) -> Iterator[Job]:
        for process, background in list(self.by_process.items()):
            if not background.job.end_ns:
                yield from self.end(process, -1, time_ns, idle=True)
