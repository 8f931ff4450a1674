"""Routes the plugin's records, or the logs', to the root session or to a sub-agent's."""

from __future__ import annotations

import heapq
from collections.abc import Iterable

from pydantic import PrivateAttr

from checkrein.semconv.events import Event, Loss, Shutdown
from checkrein.shims.dsh.log import Log, parent_of
from checkrein.shims.dsh.thread import Thread
from checkrein.shims.dsh.upgrades import NEWEST_FORMAT
from checkrein.shims.translation.arguments import text_argument
from checkrein.shims.translation.builder import about, from_source
from checkrein.shims.translation.conversation import origin_of
from checkrein.shims.translation.parts import text_in
from checkrein.shims.translation.plugin_translator import PluginTranslator
from checkrein.shims.translation.transcripts import unknown_format
from checkrein.shims.translation.translator import Events, Json, Row


class DshTranslator(PluginTranslator):
    threads: dict[str, Thread] = {}  # parents before their children
    # The plugin gives all that the logs have, so they are read only when they are over. A session
    # and its sub-agents each have their own, and must be read side by side.
    _logs: dict[str, Log] = PrivateAttr(default_factory=dict)

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        return parent_of(body) or body["id"] if cls.recognises(body) else body.get("root")

    @classmethod
    def recognises(cls, row: Json) -> bool:
        return row.get("type") == "session" and {"id", "createdAt"} <= row.keys()

    def take(self, body: Json) -> Events:
        yield from self.heard_from(body["launch"])
        yield from self._take(body)

    def row(self, row: Row) -> Iterable[Event]:
        if self.recognises(row.body):
            if loss := unknown_format(row, NEWEST_FORMAT):
                return [loss]
            self._logs[row.path] = Log(row.body)
        elif row.path in self._logs:
            self._logs[row.path].add(row)
        return ()

    def close(self, time_ns: int) -> Events:
        if not self._logs:
            return super().close(time_ns)
        return from_source("transcript", self._read_logs())

    def _read_logs(self) -> Events:
        logs, self._logs = sorted(self._logs.values(), key=lambda log: log.header["createdAt"]), {}
        for record in heapq.merge(*(log.records() for log in logs), key=lambda one: one["time"]):
            try:
                yield from from_source("transcript", self._take(record), record["record"])
            except (LookupError, TypeError, ValueError, AttributeError):  # it costs only itself
                yield self._loss(record, "a record could not be translated")
        yield from self.abandon(self.last_ns)

    def _take(self, record: Json) -> Events:
        header, now = record["header"], record["time"] * 10**6
        self.last_ns = max(self.last_ns, now)
        thread = self.threads.setdefault(header["id"], Thread(id=header["id"]))
        if parent := self.threads.get(parent_of(header) or ""):
            _trace_origin(thread, parent, record)
        if record.get("lost"):
            thread.sent.broken = True
            yield self._loss(record, "a record of the session is missing")
        if record["type"] == "disposed":
            yield from self._dispose(thread, record, now)
            return
        yield from thread.take(record, now)
        # A run whose sub-agent is at work is not over: the result will set off another turn.
        if thread.ended and not self._awaits_sub_agent(thread.ended.id):
            yield from thread.announce_end()

    def _awaits_sub_agent(self, run: str) -> bool:
        return any(
            (thread.turn or thread.ended or not thread.run)
            and thread.origin.get("parent_id") == run
            for thread in self.threads.values()
        )

    def _dispose(self, thread: Thread, record: Json, now: int) -> Events:
        yield from thread.cut_off(now, "interrupted")
        yield from thread.tools.stop_jobs(now)
        if thread.run and not thread.origin:
            yield Shutdown(**about(thread.run, f"{self.launch}/{now}", now))
        elif thread.origin and thread.sent.note is None:
            del self.threads[thread.id]

    def abandon(self, time_ns: int) -> Events:
        for thread in reversed(self.threads.values()):
            yield from thread.cut_off(time_ns, "abandoned")
            thread.tools.jobs = {}  # nothing will say what became of them

    def _loss(self, record: Json, reason: str) -> Loss:
        name = record["header"]["id"]
        run = self.threads[name].run if name in self.threads else None
        return Loss(**about(run, f"{name}/{record['time']}", self.last_ns), reason=reason)


def _trace_origin(child: Thread, parent: Thread, record: Json) -> None:
    """A task enters a sub-agent's inbox while the call that sends it is under way."""
    tasks = [text_in(task["content"]) for task in record["data"].get("inserted", ())]
    matches = [
        (len(sent), call.id)
        for call in (one.call for one in parent.tools.calls.values())
        if call.action == "delegate"
        and (sent := text_argument(call.arguments, "prompt", "message"))
        and any(sent.strip() in task for task in tasks)
    ]
    _, sender = max(matches, default=(0, None))  # none for a workflow's, which reports to a script
    if sender or not child.origin:
        child.origin = origin_of(child.id, parent.run.id if parent.run else None, sender)
        child.origin["forked"] = any(map(record["header"].get, ("isSeeded", "seedLength"))) or None
