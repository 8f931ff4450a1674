"""Code mode: the model sends a script to `exec`, and the script's calls are the tool calls.

Hooks and items name only the inner calls, and the model is told only what the script printed.
"""

from __future__ import annotations

import json
from typing import Any

from checkrein.semconv.events import Observed
from checkrein.shims.codex.call import Call, exited
from checkrein.shims.codex.jobs import Jobs
from checkrein.shims.codex.results import ABORTED, SILENCE, Result
from checkrein.shims.codex.scripts import Printed, Script
from checkrein.shims.translation.translator import Events, State

_INNER_PREFIX = "exec-"


class CodeMode(State):
    scripts: list[Script] = []  # that have not ended
    just_ended: Script | None = None
    hooked: bool = False  # every inner command is announced

    def begin(self, outer: Call, source: str, jobs: Jobs) -> Events:
        """Begins a script, with its polls: `write_stdin` fires no hook and writes no item."""
        script = Script(outer=outer, waiter=outer, source=source)
        self.scripts.append(script)
        if set(script.tools) == {"write_stdin"}:
            outer.event.action = "poll"
        polls: dict[str, dict[str, Any]] = {}
        for given in script.spells_out("write_stdin"):
            polls.setdefault(str(given.get("session_id")), {}).update(given)
        for process, given in polls.items():
            if process in jobs.by_process:
                poll = script.begin_call(f"{outer.event.id}:{process}", "write_stdin", given)
                jobs.begin_poll(poll)
                yield poll.event

    def waited_for(self, call: Call) -> Script | None:
        cell = str(call.argument("cell_id")) if call.tool == "wait" else ""
        return next((script for script in self.scripts if script.cell == cell), None)

    def begin_inner(self, call_id: str, name: str, given: Any, time_ns: int) -> Call | None:
        """Begins a call in the likeliest script, since no record links the two.

        Scripts start in turn, and overlap once they have yielded.
        """
        if not (call_id.startswith(_INNER_PREFIX) and self.scripts):
            return None
        started = [one for one in self.scripts if one.cell]
        started += [one for one in self.scripts if not one.cell][:1]
        command = given.get("cmd") if isinstance(given, dict) else given
        quoted = json.dumps(command, ensure_ascii=False)[1:-1]
        script = max(reversed(started), key=lambda one: (quoted in one.source, bool(one.waiter)))
        return script.begin_call(call_id, name, given, time_ns)

    def answered(self, script: Script, text: str, jobs: Jobs, time_ns: int) -> Events:
        """Calls take the id of the `exec` or `wait` under which their results could be printed."""
        printed, waiter = Printed(text), script.waiter or script.outer
        script.waiter, script.cell = None, printed.cell
        if not printed.cell:
            self.scripts.remove(script)
            self.just_ended = None if self.hooked else script
        if printed.error and printed.error.refused_by and all(c.seen for c in script.inner):
            refused = f"{waiter.event.id}:refused"
            script.begin_call(refused, "exec_command", script.unrecorded_command())
        # Older rollouts record a script's patches, but none of its commands.
        unrecorded = not (self.hooked or jobs.ends_recorded) and "exec_command" in script.tools
        if unrecorded and printed.completed and (given := script.only_command()):
            script.begin_call(script.outer.event.id, "exec_command", given).seen = Observed()
            unrecorded = False
        due = [call for call in script.inner if call.event.end_ns or not printed.cell]
        script.inner = [call for call in script.inner if call not in due]
        for call in (*due, script.outer):
            call.event.call_id = waiter.own_id
        yield from _conclude(due, printed, jobs, time_ns)
        if (unrecorded or not script.commands) and not printed.cell:
            result = Result(text)
            if not (result.aborted or result.never_ran or result.refused_by):
                script.outer.seen = Observed(error_type="script_error" if printed.error else None)
            yield from script.outer.conclude(result, time_ns)

    def claim(self, process: str, jobs: Jobs, time_ns: int) -> Events:
        # Without hooks, Codex's word that a command is running is the first sign of its call.
        if script := self.just_ended:
            outer = script.outer.event
            # A script that seemed to call nothing was reported itself. This takes its place.
            name = f"{outer.id}:{process}" if script.commands else outer.id
            call = script.begin_call(name, "exec_command", script.unrecorded_command())
            call.event.call_id = outer.call_id
            yield from jobs.detach(call, process, time_ns)

    def left_running(self, jobs: Jobs, time_ns: int) -> Events:
        """Ends or detaches the calls of scripts that the model did not wait for."""
        for script in self.scripts:
            calls, script.inner = script.inner, []
            for call in calls:
                if call.event.action == "shell" and not call.event.end_ns:
                    yield from jobs.detach(call, call.event.id, time_ns)
                else:
                    yield from call.conclude(SILENCE, time_ns)


def _conclude(calls: list[Call], printed: Printed, jobs: Jobs, time_ns: int) -> Events:
    stated_code = printed.exit_code if len(calls) == 1 else None
    for call in calls:
        if call.tool == "write_stdin" and not printed.cut_off:
            call.seen = Observed()
            if call.process not in printed.processes and not printed.error:
                yield from jobs.collect(call, stated_code, time_ns)
        elif call.event.action == "shell" and call.seen == Observed():
            call.seen = exited(stated_code)  # one that ran into the sandbox gets no item
    thrower = _thrower(calls, printed.error)
    silent = [call for call in calls if not (call.seen or call.event.end_ns or call is thrower)]
    commands = [call for call in silent if call.event.action == "shell"]
    running = [process for process in printed.processes if process not in jobs.by_process]
    for call in calls:
        if printed.error and call is thrower:
            yield from call.conclude(printed.error, time_ns)
        elif call in commands and len(running) == len(commands):
            yield from jobs.detach(call, running[commands.index(call)], time_ns)
        elif call in silent:
            if call.event.action == "edit" and not printed.cut_off:
                call.seen = Observed(error_type="tool_error")  # one that applies gets an item
            yield from call.conclude(ABORTED if printed.cut_off else SILENCE, time_ns)
            jobs.linger(call)
        else:
            cancelled = call.declined and printed.cut_off
            yield from call.conclude(ABORTED if cancelled else SILENCE, time_ns)


def _thrower(calls: list[Call], error: Result | None) -> Call | None:
    """The call whose failure ended a script: the one that the message quotes, else the last."""
    if error is None or not (error.refused_by or error.failed):
        return None
    unended = [call for call in calls if not call.seen]
    quoted = [call for call in unended if call.event.command and call.event.command in error.text]
    return next(reversed(quoted or unended), None)
