"""Routes the plugin's events to the root session or to a sub-agent's."""

from __future__ import annotations

from checkrein.semconv.events import Ending, Loss, Shutdown
from checkrein.shims.opencode.thread import Record, Stopper, Thread
from checkrein.shims.opencode.v2.family import Family
from checkrein.shims.translation.builder import about, from_source
from checkrein.shims.translation.conversation import origin_of
from checkrein.shims.translation.plugin_translator import PluginTranslator
from checkrein.shims.translation.translator import Events, Json, Tapped


class OpenCodeTranslator(PluginTranslator):
    root: Thread | None = None
    children: dict[str, Thread] = {}  # those that are at work
    past: bool = False  # the events are replayed from the database
    v2: Family = Family()  # a session that version 1 began may go on in version 2

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        return body.get("root")

    def tapped(self, event: Tapped) -> Events:
        self.past = event.body["launch"].get("past", False)
        return self._marked(self.take(event.body))

    def close(self, time_ns: int) -> Events:
        end = self.v2.client_gone if self.v2.outlives_client else self.abandon
        return self._marked(end(max(time_ns, self.last_ns)))

    def take(self, body: Json) -> Events:
        record, launch = Record(body, body["at"] * 10**6), body["launch"]
        yield from self.heard_from(launch)
        self.last_ns = record.time_ns
        yield from self.v2.take(record) if launch.get("major") == 2 else self._take_v1(record)

    def abandon(self, time_ns: int) -> Events:
        return self._cut_off(time_ns, "abandoned")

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
        origin = origin_of(session, root.run.id if root.run else None, None)
        return self.children.setdefault(session, Thread(id=session, origin=origin))

    def _keep_track(self, thread: Thread, body: Json) -> None:
        if body.get("child") and body["status"] == "running" and thread.run:
            child = self._child(body["child"], thread)
            child.origin = origin_of(child.id, thread.run.id, thread.event_id(body))
        elif body["type"] in ("idle", "reply.ended") and not (thread.turn or thread.offered):
            self.children.pop(thread.id, None)

    def _cut_off(self, time_ns: int, ending: Ending, by: Stopper | None = None) -> Events:
        for thread in [*reversed(self.children.values()), *filter(None, [self.root])]:
            yield from thread.cut_off(time_ns, ending, by)
        self.children = {}
        yield from self.v2.cut_off(time_ns, ending, by)

    def _marked(self, events: Events) -> Events:
        return from_source("transcript" if self.past else "plugin", events)
