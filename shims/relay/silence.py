"""Witnesses that a harness is alive and waiting for a model that says nothing.

A collector cannot tell that from a machine that sleeps or a harness that was killed: in each case
no record comes. The relay is on the harness's machine, so it can look.
"""

from __future__ import annotations

from collections.abc import Iterator

from pydantic import BaseModel

from checkrein.semconv.events import ModelCall

SECOND = 10**9
LOOK_NS = 5 * SECOND
REPORT_SECONDS = 60
# A longer time between two looks does not count: the machine slept, or no relay was running.
_LONGEST_STEP_NS = 30 * SECOND
_START_SLACK_NS = 2 * SECOND  # Linux counts a process's start from a boot time in whole seconds


class Silence(BaseModel):
    """A session's, since its last record."""

    looked_ns: int = 0
    watched_ns: int = 0
    reported: dict[str, int] = {}  # the longest so far, in seconds, by request

    def look(self, now_ns: int, heard_ns: int, *, is_waiting: bool) -> None:
        if heard_ns >= self.looked_ns:
            self.looked_ns, self.watched_ns = heard_ns, 0
        step_ns, self.looked_ns = now_ns - self.looked_ns, now_ns
        if is_waiting and 0 < step_ns <= _LONGEST_STEP_NS:
            self.watched_ns += step_ns

    def reports(self, requests: list[ModelCall], every_s: float) -> Iterator[ModelCall]:
        """The reports that are due. The first goes by age, to show how little of it was silence."""
        seconds = self.watched_ns // SECOND
        self.reported = {r.id: self.reported[r.id] for r in requests if r.id in self.reported}
        for request in requests:
            if request.id in self.reported:
                is_due = seconds // every_s > self.reported[request.id] // every_s
            else:
                is_due = self.looked_ns - request.time_ns >= every_s * SECOND
            if is_due:
                self.reported[request.id] = seconds
                yield ModelCall(
                    id=request.id,
                    run_id=request.run_id,
                    time_ns=request.time_ns,
                    silent_seconds=seconds,
                )


def unanswered(memory: object) -> Iterator[ModelCall]:
    """The requests in a translator's memory that have had no part of a reply."""
    if isinstance(memory, ModelCall):
        is_over = memory.end_ns or memory.output is not None or memory.error_type
        if not (is_over or memory.purpose == "side"):
            yield memory
    elif isinstance(memory, BaseModel):
        yield from unanswered(vars(memory))
    elif isinstance(memory, dict | list | tuple):
        for part in memory.values() if isinstance(memory, dict) else memory:
            yield from unanswered(part)


def is_connected(pid: int, heard_ns: int) -> bool | None:
    """Whether the process runs, and has a connection on a network that the machine is still on.

    None: the process that was heard at that time has gone, or cannot be looked at.
    """
    import psutil  # slow to import, and seldom needed

    try:
        process = psutil.Process(pid)
        is_another = process.create_time() * SECOND > heard_ns + _START_SLACK_NS
        if is_another or (status := process.status()) == psutil.STATUS_ZOMBIE:
            return None
        if status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
            return False
        used = {
            one.laddr.ip.removeprefix("::ffff:")
            for one in process.net_connections("tcp")
            if one.laddr and one.status == psutil.CONN_ESTABLISHED
        }
        addresses = psutil.net_if_addrs()
        up = (name for name, interface in psutil.net_if_stats().items() if interface.isup)
        ours = {one.address for name in up for one in addresses.get(name, ())}
    except (psutil.Error, OSError):
        return None
    return bool(used) and used <= ours
