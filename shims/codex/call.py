"""One tool call, and what each of Codex's records says about it."""

from __future__ import annotations

import shlex
from typing import Any
from urllib.parse import unquote

from checkrein.semconv.events import Action, Observed, ToolCall
from checkrein.semconv.messages import as_text
from checkrein.shims.codex.results import Result
from checkrein.shims.translation import patches
from checkrein.shims.translation.arguments import argument
from checkrein.shims.translation.builder import decision
from checkrein.shims.translation.translator import Events, Json, State

_ACTIONS: dict[str, Action] = {
    "exec_command": "shell",
    "shell_command": "shell",
    "shell": "shell",
    "local_shell": "shell",
    "apply_patch": "edit",
    "view_image": "read",
    "write_stdin": "poll",
    "wait": "poll",
    "wait_agent": "poll",
    "list_agents": "poll",
    "spawn_agent": "delegate",
    "followup_task": "delegate",
    "send_input": "delegate",
}
_CUT_COPY = ("command output truncated for persistence", " bytes omitted ...", " truncated…")


class Call(State):
    event: ToolCall
    seen: Observed | None = None  # from the side that ran it
    process: str | None = None  # the id under which the model polls its command
    asked: bool = False  # for approval, with no answer on record yet
    declined: bool = False
    witnessed: bool = False  # its end is known from a record other than the model's copy
    reused_id: str | None = None  # its id in the rollout, if an earlier call had that too

    @classmethod
    def begin(
        cls, call_id: str, name: str, arguments: Any, time_ns: int, run_id: str | None
    ) -> Call:
        event = ToolCall(id=call_id, time_ns=time_ns, run_id=run_id, call_id=call_id, name=name)
        event.arguments = arguments
        call = cls(event=event)
        event.action = "other" if name.startswith("mcp__") else _ACTIONS.get(call.tool, "other")
        if event.action == "shell":
            event.command = command_line(call.argument("cmd") or call.argument("command"))
            if (event.command or "").startswith("apply_patch "):  # which Codex applies itself
                event.action, event.changes = "edit", patches.intended_changes(event.command or "")
        elif event.action == "edit":
            event.changes = patches.intended_changes(as_text(call.argument("input") or arguments))
        return call

    @property
    def tool(self) -> str:
        """Its name without the namespace."""
        return (self.event.name or "").rpartition(".")[2]

    @property
    def own_id(self) -> str:
        """What rows and hooks call it."""
        return self.reused_id or self.event.id

    @property
    def finished(self) -> bool:
        """Whether its item shows that it ran to an end of its own."""
        return self.witnessed and self.seen is not None and self.seen.error_type != "killed"

    def argument(self, name: str) -> Any:
        return argument(self.event.arguments, name)

    def observe(self, item: Json, directory: str | None, record: str | None) -> None:
        """Take in the item that Codex writes when it has carried out a call."""
        self.witnessed, self.event.record = True, record
        self.declined = item.get("status") == "declined"
        if item["type"] == "CommandExecution":
            self._observe_command(item, directory)
        elif item["type"] == "FileChange":  # also of a patch that was sent through the shell
            self.event.action = "edit"
            self.event.changes = patches.applied_changes(item.get("changes") or {})
            self.seen = Observed(output=item.get("stdout") or None)
        else:
            self.seen = Observed(output=_mcp_text(item.get("result")))
        if self.declined:
            self.seen = None
        elif self.seen and item.get("status") == "failed":
            self.seen.error_type = self.seen.error_type or "tool_error"

    def conclude(self, result: Result, time_ns: int) -> Events:
        """End the call. `result` supplies only what no item has."""
        if not self.seen and (result.refused_by or self.declined):
            # Saying no at the prompt also stops the turn, and the result speaks only of that.
            by = result.refused_by or ("user" if result.aborted else "policy")
            self.asked, call = False, self.event
            yield decision(call, time_ns, "deny", decided_by=by, rule=result.rule, derived=True)
        elif result.aborted and (self.seen or not self.asked):
            self.witnessed &= not self.finished  # else only the result's words say so
            self.seen = Observed(interrupted=True)
        elif not self.seen and result.failed:
            self.seen = Observed(error_type="tool_error")
        yield from self.end(time_ns)

    def end(self, time_ns: int) -> Events:
        if self.asked and self.seen:
            self.asked = False
            yield decision(self.event, time_ns, "allow")
        self.event.end_ns = self.event.end_ns or time_ns
        seen = self.seen and self.seen.model_copy(update={"derived": not self.witnessed})
        yield self.event.model_copy(update={"observed": seen})

    def _observe_command(self, item: Json, directory: str | None) -> None:
        event, command = self.event, command_line(item.get("command"))
        if command != event.command and self.argument("cmd"):
            event.arguments = event.arguments | {"cmd": command}
            event.rewritten_by = "hook"  # nothing else in Codex changes a command
        event.command = command
        place = unquote(item.get("cwd") or "").removeprefix("file://")
        event.directory = place if place and place != directory else None
        self.process = item.get("process_id")
        code, output = item.get("exit_code"), item.get("aggregated_output")
        if code == -1 and self.process is None:  # it could not be started
            self.seen = Observed(error_type="spawn_failed")
        elif code is not None:
            self.seen = exited(code)
            self.seen.output = output
            self.seen.output_cut = any(mark in (output or "") for mark in _CUT_COPY) or None


def exited(code: int | None) -> Observed:
    """What an exit code shows. -1 means that Codex killed the command, and is not its status."""
    if code == -1:
        return Observed(error_type="killed", stderr_merged=True)
    return Observed(exit_code=code, error_type="nonzero_exit" if code else None, stderr_merged=True)


def command_line(command: Any) -> str | None:
    match command:
        case [_, "-c" | "-lc", str(line)] | [_, *_, "-Command", str(line)] | str(line):
            return line
        case [_, *_]:
            return shlex.join(map(str, command))
    return None


def _mcp_text(result: Any) -> str | None:
    """Where a server gives structured content, the model is sent that instead of the text."""
    if not isinstance(result, dict) or result.get("structuredContent") is not None:
        return None
    blocks = result.get("content") or ()
    return as_text(blocks) if blocks and all("text" in block for block in blocks) else None
