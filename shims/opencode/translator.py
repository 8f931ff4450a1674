"""Routes the plugin's events to the root session or to a sub-agent's."""

from __future__ import annotations

from collections.abc import Iterable

from checkrein.semconv.events import Ending, Event, Loss, Shutdown
from checkrein.shims.opencode.thread import Origin, Record, Stopper, Thread
from checkrein.shims.opencode.v2.family import Family
from checkrein.shims.translation.builder import about, from_source
from checkrein.shims.translation.translator import Events, Json, Tapped, Translator


class OpenCodeTranslator(Translator):
    root: Thread | None = None
    children: dict[str, Thread] = {}  # those that are at work
    launch: str | None = None  # the process that was last heard from
    last_ns: int = 0
    past: bool = False  # the events are replayed from the database
    v2: Family = Family()  # a session that version 1 began may go on in version 2

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        return body.get("root")

    def tapped(self, event: Tapped) -> Iterable[Event]:
        # A file's time is only as fine as the kernel's tick, so the plugin gives its own.
        self.past = event.body["launch"].get("past", False)
        return self._marked(self._take(Record(event.body, event.body["at"] * 10**6)))

    def close(self, time_ns: int) -> Iterable[Event]:
        time_ns = max(time_ns, self.last_ns)
        if self.v2.outlives_client:
            return self._marked(self.v2.client_gone(time_ns))
        return self._marked(self._cut_off(time_ns, "abandoned"))

    def _take(self, record: Record) -> Events:
        launch = record.body["launch"]
        if launch["id"] != self.launch:
            yield from self._cut_off(self.last_ns, "abandoned")
        self.launch, self.last_ns = launch["id"], record.time_ns
        self.version = launch.get("version") or self.version
        yield from self.v2.take(record) if launch.get("major") == 2 else self._take_v1(record)

    def _take_v1(self, record: Record) -> Events:
        body, launch = record.body, record.body["launch"]
        root = self.root = self.root or Thread(id=body["root"])
        if body["type"] == "dispose":
            by: Stopper = "user" if record.interactive else "harness"
            yield from self._cut_off(record.time_ns, "interrupted", by)
            if root.run:
                yield Shutdown(**about(root.run, launch["id"], record.time_ns))
        else:
            thread = root if body["session"] == root.id else self._child(body["session"], root)
            yield from thread.take(record)
            self._keep_track(thread, body)
        if body.get("lost"):
            run = self.children.get(body["session"], root).run or root.run
            at = about(run, f"{body['session']}/{record.time_ns}", record.time_ns)
            yield Loss(**at, reason="the plugin could not spool an event")

    def _child(self, session: str, root: Thread) -> Thread:
        origin = Origin(run=root.run.id if root.run else None)
        return self.children.setdefault(session, Thread(id=session, origin=origin))

    def _keep_track(self, thread: Thread, body: Json) -> None:
        if body.get("child") and body["status"] == "running" and thread.run:
            child = self._child(body["child"], thread)
            child.origin = Origin(run=thread.run.id, call=thread.event_id(body))
        elif body["type"] in ("idle", "reply.ended") and not (thread.turn or thread.offered):
            self.children.pop(thread.id, None)

    def _cut_off(self, time_ns: int, ending: Ending, by: Stopper | None = None) -> Events:
        for thread in [*reversed(self.children.values()), *filter(None, [self.root])]:
            yield from thread.cut_off(time_ns, ending, by)
        self.children = {}
        yield from self.v2.cut_off(time_ns, ending, by)

    def _marked(self, events: Events) -> Events:
        return from_source("transcript" if self.past else "plugin", events)
