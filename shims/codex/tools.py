"""A thread's tool calls, from the model's asking to their result."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from checkrein.semconv.events import Event, Observed
from checkrein.semconv.messages import Part
from checkrein.shims.codex.call import Call, exited
from checkrein.shims.codex.jobs import Jobs
from checkrein.shims.codex.results import Result
from checkrein.shims.codex.scripts import INNER_PREFIX, Printed, Script
from checkrein.shims.translator import Json

_RUNNING = re.compile(r"<command_sessions>running ([\d ]+)")
_ITEM_TOOLS = {
    "CommandExecution": "exec_command",
    "FileChange": "apply_patch",
    "ImageView": "view_image",
}
_AWAITED_ITEMS = 16


class Tools(BaseModel):
    directory: str | None = None
    direct: dict[str, Call] = {}  # with no result yet
    scripts: list[Script] = []
    jobs: Jobs = Jobs()
    # Commands whose call has ended with no item. One may follow, if the command was running.
    lingering: dict[str, Call] = {}

    def open_calls(self) -> list[Call]:
        return [*self.direct.values(), *(call for one in self.scripts for call in one.inner)]

    def called(self, part: Part, time_ns: int, run_id: str) -> Iterator[Event]:
        call = Call.begin(str(part.id), str(part.name), part.arguments, time_ns, run_id)
        cell = str(call.argument("cell_id")) if call.tool == "wait" else ""
        if call.tool == "exec" and isinstance(part.arguments, str):
            self.scripts.append(Script(outer=call, waiter=call, source=part.arguments))
            yield from self._begin_scripted_polls(self.scripts[-1])
        elif script := next((one for one in self.scripts if one.cell == cell), None):
            script.waiter = call
        else:
            if call.tool == "write_stdin":
                self.jobs.begin_poll(call)
            self.direct[call.event.id] = call
            yield call.event

    def about_to_run(self, hook: Json, time_ns: int) -> Iterator[Event]:
        call_id, name, given = hook["tool_use_id"], hook["tool_name"], hook.get("tool_input")
        if name == "Bash":
            name, given = "exec_command", {"cmd": hook["tool_input"].get("command")}
        elif name == "apply_patch":
            given = hook["tool_input"].get("command")
        if not self._open(call_id) and (call := self._begin_inner(call_id, name, given, time_ns)):
            yield call.event

    def approval_asked(self, hook: Json, time_ns: int) -> Iterator[Event]:
        """The hook does not name its call."""
        waiting = [call for call in self.open_calls() if not call.seen and not call.asked]
        command = (hook.get("tool_input") or {}).get("command")
        alike = [call for call in waiting if command and call.event.command == command]
        for call in (alike or waiting)[-1:]:
            call.asked = True
            yield call.permission(time_ns)

    def has_run(self, hook: Json, time_ns: int) -> None:
        if (call := self._open(hook["tool_use_id"])) and call.event.scripted and not call.seen:
            call.seen, call.event.end_ns = Observed(), time_ns

    def carried_out(
        self, item: Json, started_ns: int, time_ns: int, *, idle: bool
    ) -> Iterator[Event]:
        call_id, code = item["id"], item.get("exit_code")
        process = self.jobs.process_of(call_id) or str(item.get("process_id"))
        if call := self.lingering.pop(call_id, None):
            yield from self._end_late(call, item, time_ns, idle=idle)
        elif item["type"] == "CommandExecution" and process in self.jobs.by_process:
            yield from self.jobs.end(process, code, time_ns, idle=idle)
        elif call := self._open(call_id) or self._begin_from_item(item, started_ns):
            call.observe(item, self.directory)
            call.event.end_ns = time_ns

    def answered(self, part: Part, time_ns: int) -> Iterator[Event]:
        if call := self.direct.pop(str(part.id), None):
            yield from self._conclude_direct(call, Result(part.text), time_ns)
        for script in list(self.scripts):
            if script.waiter and script.waiter.event.id == part.id:
                yield from self._script_answered(script, script.waiter, Printed(part.text), time_ns)

    def reminded(self, text: str, time_ns: int) -> Iterator[Event]:
        """Codex lists running commands for the model, also those that a script did not print."""
        if running := _RUNNING.match(text):
            new = [one for one in running[1].split() if one not in self.jobs.by_process]
            unexplained = [call for call in self.lingering.values() if not call.seen]
            if len(new) == len(unexplained) == 1:
                call = self.lingering.pop(unexplained[0].event.id)
                yield from self.jobs.detach(call, new[0], time_ns)

    def cut_off(self, time_ns: int) -> Iterator[Event]:
        """The process has gone, or the turn was stopped, with these calls open."""
        aborted = Result("aborted")
        for script in list(self.scripts):
            waiter = script.waiter or script.outer
            yield from self._script_answered(script, waiter, Printed(aborted.text), time_ns)
        while self.direct:
            yield from self._conclude_direct(self.direct.popitem()[1], aborted, time_ns)

    def _open(self, call_id: str) -> Call | None:
        return next((call for call in self.open_calls() if call.event.id == call_id), None)

    def _conclude_direct(self, call: Call, result: Result, time_ns: int) -> Iterator[Event]:
        if call.event.action == "shell" and result.process:
            yield from self.jobs.detach(call, result.process, time_ns)
            return
        had_item = call.seen is not None
        if call.tool == "write_stdin" and not (result.process or result.aborted or result.failed):
            self.jobs.collect(call, result.exit_code)
        elif not had_item and result.exit_code is not None:  # none is written if the sandbox bit
            call.seen = exited(result.exit_code)
        unusual = result.refused_by or result.aborted or result.failed or result.never_ran
        if not (call.seen or call.declined or unusual):
            call.seen = Observed()
        if call.seen and result.truncated:
            call.seen.truncated = True
        yield from call.conclude(result, time_ns)
        if not had_item and (result.aborted or result.exit_code is not None):
            self._await_item(call)

    def _await_item(self, call: Call) -> None:
        if call.event.action == "shell":
            self.lingering[call.event.id] = call
            for call_id in list(self.lingering)[:-_AWAITED_ITEMS]:
                del self.lingering[call_id]

    def _end_late(self, call: Call, item: Json, time_ns: int, *, idle: bool) -> Iterator[Event]:
        code, process = item.get("exit_code"), str(item.get("process_id"))
        if call.seen and not call.seen.interrupted:  # the item was only slow
            call.observe(item, self.directory)
            yield from call.end(time_ns)
        elif code is not None and (call.seen or call.asked) and idle and code in (-1, 137):
            call.seen = Observed(interrupted=True)
            yield from call.end(time_ns)
        elif code is not None:
            call.seen = None
            yield from self.jobs.detach(call, process, time_ns)
            yield from self.jobs.end(process, code, time_ns, idle=idle)

    def _begin_inner(self, call_id: str, name: str, given: Any, time_ns: int) -> Call | None:
        """No record links a call to its script. Scripts start in turn, and overlap once yielded."""
        if not (call_id.startswith(INNER_PREFIX) and self.scripts):
            return None
        started = [one for one in self.scripts if one.cell]
        started += [one for one in self.scripts if not one.cell][:1]
        command = given.get("cmd") if isinstance(given, dict) else given
        quoted = json.dumps(command, ensure_ascii=False)[1:-1]
        script = max(reversed(started), key=lambda one: (quoted in one.source, bool(one.waiter)))
        return script.adopt(Call.begin(call_id, name, given, time_ns, _run_of(script)))

    def _begin_from_item(self, item: Json, time_ns: int) -> Call | None:
        name = _ITEM_TOOLS.get(item["type"]) or item.get("tool") or item["type"]
        if item["type"] == "McpToolCall":
            name = f"mcp__{item.get('server')}__{name}"
        given = {"cmd": item["command"][-1]} if item.get("command") else item.get("arguments")
        return self._begin_inner(item["id"], name, given, time_ns)

    def _begin_scripted_polls(self, script: Script) -> Iterator[Event]:
        """`write_stdin` fires no hook and writes no item."""
        for given in script.spells_out("write_stdin"):
            process, outer = str(given.get("session_id")), script.outer.event
            if process in self.jobs.by_process:
                name = f"{outer.id}:{process}"
                poll = self._open(name) or script.adopt(
                    Call.begin(name, "write_stdin", given, outer.time_ns, _run_of(script))
                )
                poll.event.arguments = poll.event.arguments | given
                self.jobs.begin_poll(poll)
                yield poll.event

    def _script_answered(
        self, script: Script, waiter: Call, printed: Printed, time_ns: int
    ) -> Iterator[Event]:
        script.waiter, script.cell = None, printed.cell
        if not printed.cell:
            self.scripts.remove(script)
            self._add_unrecorded_command(script, printed)
        due = [call for call in script.inner if call.event.end_ns or not printed.cell]
        script.inner = [call for call in script.inner if call not in due]
        for call in due:
            call.event.call_id = waiter.event.id
        yield from self._conclude_inner(due, printed, time_ns)
        if not (script.has_inner or printed.cell):
            outer, result = script.outer, Result(printed.text)
            outer.event.call_id = waiter.event.id
            if not (result.aborted or result.never_ran or result.refused_by):
                outer.seen = Observed(error_type="script_error" if printed.error else None)
            yield from outer.conclude(result, time_ns)

    def _add_unrecorded_command(self, script: Script, printed: Printed) -> None:
        """Without hooks, a command that was refused or is running shows only in the script."""
        refused = printed.error and printed.error.refused_by
        running = set(printed.processes) - set(self.jobs.by_process)
        if (refused or running) and all(call.seen or call.process for call in script.inner):
            recorded = [call.event.command for call in script.inner]
            spelled = [one for one in script.spells_out("exec_command") if "cmd" in one]
            missing = [given for given in spelled if given["cmd"] not in recorded]
            outer = script.outer.event
            for number, given in enumerate(missing[: len(running) + bool(refused)]):
                name = f"{outer.id}:{number}"
                script.adopt(
                    Call.begin(name, "exec_command", given, outer.time_ns, _run_of(script))
                )

    def _conclude_inner(self, calls: list[Call], printed: Printed, time_ns: int) -> Iterator[Event]:
        for call in calls:
            alone = printed.exit_code if len(calls) == 1 else None
            if call.tool == "write_stdin" and not printed.cut_off:
                call.seen = Observed()
                if call.process not in printed.processes and not printed.error:
                    self.jobs.collect(call, alone)
            elif call.event.action == "shell" and call.seen == Observed():
                call.seen = exited(alone)  # no item is written if the sandbox bit
        unended = [call for call in calls if not call.seen]
        blamed = _thrower(unended, printed.error) if printed.error else None
        silent = [c for c in unended if c is not blamed and c.event.action == "shell"]
        running = [one for one in printed.processes if one not in self.jobs.by_process]
        for call in calls:
            if call in silent and not call.event.end_ns and len(running) == len(silent):
                yield from self.jobs.detach(call, running[silent.index(call)], time_ns)
                continue
            result = printed.error if call is blamed else Result("aborted" * printed.cut_off)
            if not call.seen and call.event.action == "edit" and not result and not call.declined:
                call.seen = Observed(error_type="tool_error")
            yield from call.conclude(result or Result(""), time_ns)
            if call in silent:
                self._await_item(call)


def _run_of(script: Script) -> str:
    return script.outer.event.run_id or ""


def _thrower(unended: list[Call], error: Result) -> Call | None:
    """The call whose failure ended a script: the one that the message quotes, else the last."""
    quoted = [c for c in unended if c.event.command and c.event.command in error.text]
    return next(reversed(quoted or unended), None)
