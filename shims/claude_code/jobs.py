"""Commands that go on in the background, and the notifications that report their end."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, TypeAlias

from checkrein.semconv.events import Job, ToolCall
from checkrein.shims.translation.builder import job_of
from checkrein.shims.translation.translator import State

Stopper: TypeAlias = Literal["user", "model", "harness"]

NOTIFICATION = "<task-notification>"
_EXIT_CODE = re.compile(r"exit code (\d+)")
_OWN_REASON = re.compile(r'(limit|timeout|timed out|memory)[^"]{0,300}</summary>')
_REMEMBERED = 32


class TaskEnd(State):
    """The end of a job or of a sub-agent: the harness calls both tasks."""

    task: str
    time_ns: int
    status: Literal["completed", "failed", "stopped", "lost"]
    exit_code: int | None = None
    stopped_by: Stopper | None = None


def tasks_in(text: str) -> list[str]:
    return re.findall(r"<task-id>(\w+)</task-id>", text)


def ends_in(text: str, time_ns: int) -> Iterator[TaskEnd]:
    """A notification with no status reports progress."""
    for notification in text.split(NOTIFICATION)[1:]:
        header = notification.partition("<result>")[0]
        status = re.search(r"<status>(completed|failed|killed|stopped)</status>", header)
        codes = _EXIT_CODE.findall(header)  # the last, since the summary quotes the command
        if status is None:
            continue
        for task in tasks_in(header):
            if status[1] in ("completed", "failed"):
                code = int(codes[-1]) if codes else None
                yield TaskEnd(task=task, time_ns=time_ns, status=status[1], exit_code=code)
            else:
                stopper: Stopper = "harness" if _OWN_REASON.search(header) else "user"
                yield TaskEnd(task=task, time_ns=time_ns, status="stopped", stopped_by=stopper)


class Jobs(State):
    running: dict[str, Job] = {}
    doomed: list[str] = []  # those that the harness has said it will stop with the final answer
    # A sub-agent's transcript is read after its parent's, so an end can come before its start.
    early_ends: dict[str, TaskEnd] = {}

    def begin(self, task: str, call: ToolCall, *, doomed: bool) -> Iterator[Job]:
        self.doomed = [*self.doomed[-_REMEMBERED:], task] if doomed else self.doomed
        self.running[task] = job_of(call, task, call.time_ns)
        self.running[task].source = "transcript"
        yield self.running[task]
        if end := self.early_ends.pop(task, None):
            yield from self.end(end)

    def end(self, end: TaskEnd) -> Iterator[Job]:
        job = self.running.pop(end.task, None)
        if job is None:
            self.early_ends.setdefault(end.task, end)
            self.early_ends = dict(list(self.early_ends.items())[-_REMEMBERED:])
        elif end.status != "lost":
            job.state = "stopped" if end.status == "stopped" else "finished"
            job.record = None  # it becomes the row that tells of the end
            job.end_ns, job.exit_code, job.stopped_by = end.time_ns, end.exit_code, end.stopped_by
            if job.stopped_by == "user" and job.id in self.doomed:
                job.stopped_by = "harness"
            yield job
