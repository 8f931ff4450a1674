"""Routes OpenCode 2's events to the root session or to a sub-agent's."""

from __future__ import annotations

from checkrein.semconv.events import Ending, Loss, Shutdown
from checkrein.shims.opencode.thread import Record, Stopper
from checkrein.shims.opencode.v2.session import Session, call_name
from checkrein.shims.translation.builder import about, ended
from checkrein.shims.translation.conversation import origin_of
from checkrein.shims.translation.translator import Events, State


class Family(State):
    root: Session = Session()
    children: dict[str, Session] = {}  # those that are at work, or wait for a job
    outlives_client: bool = False  # a shared server has the session

    def take(self, record: Record) -> Events:
        body, now = record.body, record.time_ns
        self.outlives_client = bool(body["launch"].get("shared"))
        session = self.root if body["session"] == body["root"] else self._child(body["session"])
        if body["type"] == "shutdown":
            yield from self._shut_down(record)
        elif body["type"] == "child" and session.run:
            # A shared server goes on with it when its client exits, so it is owed only at its end.
            child, reports = body["child"], not self.outlives_client
            origin = origin_of(child, session.run.id, call_name(body), reports=reports)
            self._child(child).origin = origin
        else:
            yield from session.take(record)
        if body["type"] == "idle" and not session.jobs:
            self.children.pop(body["session"], None)
        if body.get("lost"):
            at = about(session.run or self.root.run, f"{body['session']}/{now}", now)
            yield Loss(**at, reason="the plugin could not spool an event")

    def cut_off(self, time_ns: int, ending: Ending, by: Stopper | None = None) -> Events:
        """Ends what is open, when the server has gone or is going."""
        for session in [*reversed(self.children.values()), self.root]:
            yield from session.end_run(time_ns, ending=ending, stopped_by=by)
        self.outlives_client = False

    def client_gone(self, time_ns: int) -> Events:
        """The server works on, so nothing is cut off, and its next word revises this ending."""
        if self.root.run and self.root.busy:
            yield ended(self.root.run, time_ns, ending="abandoned")

    def _child(self, name: str) -> Session:
        # Until a call claims it, a plugin or a client started it, and expects no result.
        origin = origin_of(name, self.root.run.id if self.root.run else None, None)
        return self.children.setdefault(name, Session(origin=origin))

    def _shut_down(self, record: Record) -> Events:
        now = record.time_ns
        by: Stopper = "user" if record.interactive else "harness"
        for session in [*self.children.values(), self.root]:
            for job in session.jobs.values():
                yield ended(job, now, state="stopped", stopped_by=by)
            session.jobs = {}
        yield from self.cut_off(now, "interrupted", by)
        if self.root.run:
            yield Shutdown(**about(self.root.run, f"{record.body['launch']['id']}/{now}", now))
