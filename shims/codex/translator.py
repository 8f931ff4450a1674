"""Turns a Codex session into events: its threads, who began and stopped them, and its exit."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterable
from typing import Literal

from checkrein.semconv.events import AgentRun, Event, Job, Loss, Shutdown, Source, ToolCall
from checkrein.shims.codex import items
from checkrein.shims.codex.runs import parent_thread
from checkrein.shims.codex.thread import Thread
from checkrein.shims.codex.timeline import EXITING_NS, MILLISECOND, Record, Timeline
from checkrein.shims.translation.builder import about
from checkrein.shims.translation.translator import Events, Json, Row, State, Tapped, Translator

# Records wait this long, in case an earlier one is still on its way through another file.
_SETTLING_NS = 200 * MILLISECOND
ROWS = (
    "session_meta",
    "turn_context",
    "world_state",
    "response_item",
    "event_msg",
    "token_usage_record",
    "compacted",
)
# Hooks only add to the rows, so one that lacks any of these is passed over.
_NEEDED_IN_HOOKS = {
    "PostModelRequest": {"kind", "request_id"},
    "PreToolUse": {"tool_use_id", "tool_name", "tool_input"},
    "PostToolUse": {"tool_use_id"},
}
_DISMISSALS = ("close_agent", "interrupt_agent")
_SPAWNED = re.compile(r'\{"agent_id": ?"([^"]+)"')


class CodexTranslator(Translator, State):
    timeline: Timeline = Timeline()
    threads: dict[str, Thread] = {}  # by rollout
    hooked: bool = False
    # The run of each turn that went on with an earlier one.
    continued: dict[str, str] = {}
    # The call that last gave each sub-agent's thread a task.
    delegated: dict[str, str] = {}
    dismissed: list[str] = []  # threads that the model stopped
    call_ids: set[int] = set()  # as checksums, which are shorter
    reuses: int = 0
    ended_ns: int | None = None  # a SessionEnd whose aftermath may still be coming

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        if cls.recognises(body):
            meta = body["payload"]
            body = {"session_id": meta.get("session_id") or parent_thread(meta) or meta["id"]}
        session = body.get("session_id")
        return session if isinstance(session, str) else None

    @classmethod
    def recognises(cls, row: Json) -> bool:
        meta = row.get("payload") if row.get("type") == "session_meta" else None
        return isinstance(meta, dict) and "id" in meta and "cli_version" in meta

    def tapped(self, event: Tapped) -> Iterable[Event]:
        name, path = event.body.get("hook_event_name"), event.body.get("transcript_path")
        if isinstance(name, str) and isinstance(path, str):  # an ephemeral session has no rollout
            self.hooked = True
            if path not in self.transcripts:
                self.transcripts.append(path)
            body = {key: value for key, value in event.body.items() if key != "tool_response"}
            if body.keys() >= _NEEDED_IN_HOOKS.get(name, set()):
                self.timeline.waiting.append(
                    Record(time_ns=event.time_ns, path=path, kind=name, body=body)
                )
        return ()

    def row(self, row: Row) -> Iterable[Event]:
        if self.recognises(row.body):
            self.version = self.version or row.body["payload"]["cli_version"]
        if row.body.get("type") in ROWS:
            self.timeline.add_row(row)
        elif "type" not in row.body:
            self.timeline.add_gap("a row has no type")
        return ()

    def takes_loss(self, reason: str) -> bool:
        return self.timeline.add_gap(reason)

    def caught_up(self, now_ns: int) -> Events:
        yield from self._play(now_ns - _SETTLING_NS)
        if self.ended_ns and now_ns - _SETTLING_NS > self.ended_ns + EXITING_NS:
            yield from self._end_process()

    def close(self, time_ns: int) -> Events:
        yield from self._play(math.inf)
        root = self._root
        if not self.hooked and root and not root.runs.turn and not root.runs.template.interactive:
            self.ended_ns = root.latest_ns  # `codex exec` exits once its turn is over
        yield from self._end_process()

    @property
    def _root(self) -> Thread | None:
        """A rewind moves the conversation to a new rollout."""
        roots = [one for one in self.threads.values() if one.runs.latest and not one.runs.is_child]
        return max(roots, key=lambda thread: thread.latest_ns, default=None)

    @property
    def _root_run(self) -> AgentRun | None:
        return self._root.runs.latest if self._root else None

    def _play(self, until_ns: float) -> Events:
        for record in self.timeline.take(until_ns):
            try:
                yield from self._read(record)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                # The relay guards a whole step, and the records after this one are still good.
                yield Loss(
                    id=record.place or f"{record.kind}@{record.time_ns}",
                    time_ns=record.time_ns,
                    record=record.place,
                    reason=f"a record could not be translated ({type(error).__name__})",
                )

    def _read(self, record: Record) -> Events:
        if (thread := self.threads.get(record.path)) is None:
            thread = self.threads[record.path] = Thread()
        if self._is_of_new_process(record, thread):
            yield from self._end_process()
        if record.kind == "SessionEnd" and not thread.runs.is_child:
            self.ended_ns = record.time_ns
        elif record.kind == "item_completed" and not thread.inheriting:
            self._note_delegation(record.body["item"], thread)
        elif record.kind == "response_item" and not thread.inheriting:
            self._note_reuse(record)
            self._note_spawn(record.body, thread)
        elif record.kind == "task_started" and thread.id in self.dismissed:
            self.dismissed.remove(thread.id)
        for event in thread.read(record):
            if isinstance(event, ToolCall) and event.end_ns is None:
                self._note_order(event)
            yield self._completed(event, thread, record)
        turn, run = thread.runs.turn, thread.runs.current
        if turn and run and turn.id != run.id:
            self.continued[turn.id] = run.id

    def _is_of_new_process(self, record: Record, thread: Thread) -> bool:
        # A resume's first turn is written before its SessionStart hook fires.
        begins = record.kind == "task_started" and not thread.runs.is_child
        if self.ended_ns:
            return begins or record.time_ns > self.ended_ns + EXITING_NS
        return begins and thread.runs.was_left_open(record.body)

    def _note_reuse(self, row: Record) -> None:
        # Some providers number the calls of each reply from zero.
        if row.body.get("type") in items.CALLS:
            call_id = str(row.body.get("call_id"))
            if (checksum := zlib.crc32(call_id.encode())) in self.call_ids:
                self.reuses += 1
                row.call_event = f"{call_id}#{self.reuses}"
            self.call_ids.add(checksum)

    def _note_spawn(self, item: Json, sender: Thread) -> None:
        # Older rollouts name a new sub-agent only in the result of the call that started it.
        for call in sender.tools.direct.values():
            if call.tool == "spawn_agent" and call.own_id == item.get("call_id"):
                if spawned := _SPAWNED.match(items.result_of(item)):
                    self.delegated.setdefault(spawned[1], call.event.id)
                return

    def _note_order(self, call: ToolCall) -> None:
        # Older rollouts say whom a call is for only in its arguments.
        given = call.arguments if isinstance(call.arguments, dict) else {}
        receiver = given.get("target") or given.get("id")
        thread = next((one for one in self.threads.values() if one.id == receiver), None)
        if not (thread and thread.id):
            return
        if call.action == "delegate":
            if (run := thread.runs.latest) and not run.parent_call:
                run.parent_call = self.delegated.get(thread.id)
            self.delegated[thread.id] = call.id
        if call.name in _DISMISSALS or given.get("interrupt"):
            self.dismissed = sorted({*self.dismissed, thread.id})

    def _note_delegation(self, item: Json, sender: Thread) -> None:
        receivers = item.get("receiver_thread_ids") or [item.get("agent_thread_id")]
        if receivers[0] is None:
            return
        for call in sender.tools.open_calls():
            if call.own_id == item["id"] and call.event.action == "delegate":
                self.delegated[receivers[0]] = call.event.id
        if item.get("tool") in _DISMISSALS or item.get("kind") == "interrupted":
            self.dismissed = sorted({*self.dismissed, *receivers})

    def _completed(self, event: Event, thread: Thread, record: Record | None) -> Event:
        """Add what one thread cannot know by itself."""
        if isinstance(event, AgentRun) and thread.runs.is_child:
            parent = event.parent_id or self._delegating_run(thread, event)
            event.parent_id = self.continued.get(parent or "", parent)
            event.parent_call = event.parent_call or self.delegated.get(thread.id or "")
        if isinstance(event, AgentRun) and event.ending == "interrupted":
            event.stopped_by = event.stopped_by or self._stopper(thread)
        if isinstance(event, Job) and event.state == "stopped":
            event.stopped_by = event.stopped_by or self._stopper(thread)
        source = "hook" if record and record.line is None else "transcript"
        place = event.record or (record.place if record else None)
        return event.model_copy(update={"source": source, "record": place})

    def _delegating_run(self, child: Thread, run: AgentRun) -> str | None:
        """The parent thread's latest run, or else the root's. None if it began after `run`."""
        parents = (one for one in self.threads.values() if one.id == child.runs.parent_thread)
        latest = next((one.runs.latest for one in parents), None) or self._root_run
        return latest.id if latest and latest.time_ns <= run.time_ns else None

    def _stopper(self, thread: Thread) -> Literal["user", "model", "harness"] | None:
        # Codex words every abort as the user's, so the cause must come from what surrounds it.
        open_calls = (call for one in self.threads.values() for call in one.tools.open_calls())
        if thread.runs.is_child and thread.id and any(c.tool in _DISMISSALS for c in open_calls):
            self.dismissed = sorted({*self.dismissed, thread.id})
        root = self._root_run
        if thread.id in self.dismissed:
            return "model"
        if root and (root.ending == "interrupted" or (root.interactive and not self.ended_ns)):
            return "user"
        return "harness" if root and root.ending else None

    def _end_process(self) -> Events:
        # After a kill there was no SessionEnd, and what became of the jobs is not known.
        for thread in self.threads.values():
            for event in thread.abandon(self.ended_ns):
                yield self._completed(event, thread, None)
        if self.ended_ns and (run := self._root_run):
            last_ns = max(self.ended_ns, *(one.latest_ns for one in self.threads.values()))
            source: Source = "hook" if self.hooked else "transcript"
            yield Shutdown(**about(run, run.id, last_ns), source=source)
        self.ended_ns = None
