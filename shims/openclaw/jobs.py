"""Background commands. OpenClaw reports a command's end with no id, only its length and times."""

from __future__ import annotations

import signal
from collections.abc import Iterator

from checkrein.semconv.events import Job, ToolCall
from checkrein.shims.openclaw.tools import signal_name, utf16_length
from checkrein.shims.translation.builder import job_of
from checkrein.shims.translation.translator import Json, State

# The report of an end is dated a little after the duration in it was measured.
_START_SLACK_MS = 2000


class Running(State):
    job: Job
    command_length: int
    started_ms: int
    kill_asked: bool = False

    def distance(self, spawned_ms: int) -> int:
        # It was spawned after `started_ms`, and before its call returned.
        return max(self.started_ms - spawned_ms, spawned_ms - self.job.time_ns // 10**6, 0)


class Jobs(State):
    running: dict[str, Running] = {}
    early: list[Json] = []  # ends that came while calls were open, and may be theirs

    def call_started(self, call: ToolCall) -> None:
        if (running := self.running.get(call.job_id or "")) and (
            call.arguments.get("action") in ("kill", "remove")
        ):
            running.kill_asked = True

    def call_ended(self, call: ToolCall, details: Json, now: int) -> Iterator[Job]:
        name = details.get("sessionId")
        if call.name == "exec" and details.get("status") == "running" and name:
            job = job_of(call, name, now)
            self.running[name] = Running(
                job=job,
                command_length=utf16_length(call.command or ""),
                started_ms=details.get("startedAt") or call.time_ns // 10**6,
            )
            yield job
            for end in self.early:
                yield from self.process_ended(end, answered=False)
        elif name in self.running and {"exitCode", "exitSignal"} & details.keys():
            yield self._settle(name, details, now, answered=False)

    def process_ended(self, end: Json, *, answered: bool) -> Iterator[Job]:
        """Ends the process's job. Once the model has `answered`, a signal is the harness's."""
        gaps = {
            name: running.distance(end["at"] - end["durationMs"])
            for name, running in self.running.items()
            if running.command_length == end["commandLength"]
        }
        if gaps and min(gaps.values()) < _START_SLACK_MS:
            name = min(gaps, key=gaps.__getitem__)
            yield self._settle(name, end, end["at"] * 10**6, answered=answered)

    def _settle(self, name: str, end: Json, now: int, *, answered: bool) -> Job:
        running = self.running.pop(name)
        job, died_of = running.job, end.get("exitSignal")
        job.end_ns = max(now, job.time_ns)
        if running.kill_asked and (died_of or end.get("exitCode")):
            job.state, job.stopped_by = "stopped", "model"
        elif end.get("timedOut") or (died_of and answered):
            job.state, job.stopped_by = "stopped", "harness"
        else:
            number = signal.Signals.__members__.get(signal_name(died_of))
            job.state, job.exit_code = "finished", 128 + number if number else end.get("exitCode")
        return job
