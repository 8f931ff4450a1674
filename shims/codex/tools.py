"""A thread's tool calls, from the model's asking to their result."""

from __future__ import annotations

import posixpath
import re

from checkrein.semconv.events import Observed
from checkrein.semconv.messages import Part
from checkrein.shims.codex.call import Call, command_line, exited
from checkrein.shims.codex.code_mode import CodeMode
from checkrein.shims.codex.jobs import Jobs
from checkrein.shims.codex.results import ABORTED, SILENCE, Result
from checkrein.shims.codex.timeline import MILLISECOND, Record
from checkrein.shims.translation.builder import decision
from checkrein.shims.translation.translator import Events, Json, State

_RUNNING = re.compile(r"<command_sessions>running ([\d ]+)")
_ITEM_TOOLS = {
    "CommandExecution": "exec_command",
    "FileChange": "apply_patch",
    "ImageView": "view_image",
}


class Tools(State):
    directory: str | None = None
    direct: dict[str, Call] = {}  # with no result yet
    code_mode: CodeMode = CodeMode()
    jobs: Jobs = Jobs()

    def open_calls(self) -> list[Call]:
        inner = (call for script in self.code_mode.scripts for call in script.inner)
        return [*self.direct.values(), *inner]

    def called(self, part: Part, row: Record, run_id: str) -> Events:
        call = Call.begin(str(part.id), str(part.name), part.arguments, row.time_ns, run_id)
        if row.call_event:
            call.reused_id, call.event.id = call.event.id, row.call_event
        if isinstance(place := call.argument("workdir"), str) and self.directory:
            place = posixpath.join(self.directory, place) if ":" not in place else place
            call.event.directory = place if place != self.directory else None
        self.code_mode.just_ended = None
        if call.tool == "exec" and isinstance(part.arguments, str):
            yield from self.code_mode.begin(call, part.arguments, self.jobs)
        elif script := self.code_mode.waited_for(call):
            script.waiter = call
        else:
            if call.tool == "write_stdin":
                self.jobs.begin_poll(call)
            self.direct[call.event.id] = call
            yield call.event

    def about_to_run(self, hook: Json, time_ns: int) -> Events:
        call_id, name, given = hook["tool_use_id"], hook["tool_name"], hook.get("tool_input")
        if name == "Bash":
            name, given = "exec_command", {"cmd": hook["tool_input"].get("command")}
        elif name == "apply_patch":
            given = hook["tool_input"].get("command")
        self.code_mode.hooked = True
        if self._open(call_id) is None and (
            call := self.code_mode.begin_inner(call_id, name, given, time_ns)
        ):
            yield call.event

    def approval_asked(self, hook: Json, time_ns: int) -> Events:
        """Records a request for approval. The hook does not name its call."""
        waiting = [call for call in self.open_calls() if not call.seen and not call.asked]
        command = (hook.get("tool_input") or {}).get("command")
        alike = [call for call in waiting if command and call.event.command == command]
        for call in (alike or waiting)[-1:]:
            call.asked = True
            yield decision(call.event, time_ns, "ask")

    def has_run(self, hook: Json, time_ns: int) -> None:
        if (call := self._open(hook["tool_use_id"])) and call.event.scripted and not call.seen:
            call.seen, call.event.end_ns = Observed(), time_ns

    def carried_out(self, item: Json, row: Record, *, idle: bool) -> Events:
        time_ns, calls = row.time_ns, self._named(item["id"])
        started_ns = int(row.body.get("started_at_ms") or 0) * MILLISECOND or time_ns
        if len(calls) > 1:  # they share an id, and may end in any order
            calls = [one for one in calls if one.event.command == command_line(item.get("command"))]
            if len(calls) != 1:
                return
        if self.jobs.is_running(item.get("process_id")) or (self.jobs.awaits(item) and not calls):
            yield from self.jobs.item_written(item, time_ns, idle=idle)
        elif call := calls[0] if calls else self._begin_from_item(item, started_ns):
            if idle and call.event.action == "shell":  # of a script that nobody waited for
                yield from self.left_running(time_ns)
                yield from self.jobs.item_written(item, time_ns, idle=idle)
            else:
                call.observe(item, self.directory, row.place)
                call.event.end_ns = time_ns

    def answered(self, part: Part, time_ns: int) -> Events:
        if call := next((one for one in self.direct.values() if one.own_id == part.id), None):
            del self.direct[call.event.id]
            yield from self._conclude(call, Result(part.text), time_ns)
        for script in list(self.code_mode.scripts):
            if script.waiter and script.waiter.own_id == part.id:
                yield from self.code_mode.answered(script, part.text, self.jobs, time_ns)

    def reminded(self, text: str, time_ns: int) -> Events:
        """Takes Codex's list of running commands, also those that a script did not print."""
        running = _RUNNING.match(text)
        new = set(running[1].split() if running else ()) - self.jobs.by_process.keys()
        for process in sorted(new):
            yield from self.code_mode.claim(process, self.jobs, time_ns)
            if len(new) == 1 and process not in self.jobs.by_process:
                yield from self.jobs.claim(process, time_ns)

    def left_running(self, time_ns: int) -> Events:
        return self.code_mode.left_running(self.jobs, time_ns)

    def cut_off(self, time_ns: int) -> Events:
        """Ends the calls that are open when the process has gone, or the turn was stopped."""
        for call in self.open_calls():
            call.witnessed |= call.seen is None
        for script in list(self.code_mode.scripts):
            yield from self.code_mode.answered(script, ABORTED.text, self.jobs, time_ns)
        while self.direct:
            call = self.direct.popitem()[1]
            yield from self._conclude(call, SILENCE if call.finished else ABORTED, time_ns)

    def _open(self, call_id: str) -> Call | None:
        return next(iter(self._named(call_id)), None)

    def _named(self, call_id: str) -> list[Call]:
        return [call for call in self.open_calls() if call.own_id == call_id]

    def _conclude(self, call: Call, result: Result, time_ns: int) -> Events:
        if call.event.action == "shell" and result.process:
            yield from self.jobs.detach(call, result.process, time_ns)
            return
        if not call.seen and (result.aborted or result.exit_code is not None):
            self.jobs.linger(call)
        if call.tool == "write_stdin" and not (result.process or result.aborted or result.failed):
            yield from self.jobs.collect(call, result.exit_code, time_ns)
        elif result.process_gone:
            yield from self.jobs.found_over(call, None, time_ns)
        elif not call.seen and result.exit_code is not None:
            call.seen = exited(result.exit_code)  # one that ran into the sandbox gets no item
            call.seen.timed_out = result.timed_out or None
            if call.event.action != "shell":
                call.seen = Observed(error_type="tool_error" if result.exit_code else None)
        unusual = result.refused_by or result.aborted or result.failed or result.never_ran
        if not (call.seen or call.declined or unusual):
            call.seen = Observed()
        if call.seen and result.truncated:
            call.seen.truncated = True
        yield from call.conclude(result, time_ns)

    def _begin_from_item(self, item: Json, time_ns: int) -> Call | None:
        name = _ITEM_TOOLS.get(item["type"]) or item.get("tool") or item["type"]
        if item["type"] == "McpToolCall":
            name = f"mcp__{item.get('server')}__{name}"
        given = {"cmd": item["command"][-1]} if item.get("command") else item.get("arguments")
        return self.code_mode.begin_inner(item["id"], name, given, time_ns)
