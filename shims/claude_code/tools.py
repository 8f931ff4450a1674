"""Claude Code's tools: what a call sets out to do, and what its records say came of it."""

from __future__ import annotations

import re
from typing import Any

from checkrein.semconv.events import Action, Observed, ToolCall
from checkrein.shims.claude_code import refusals, shell
from checkrein.shims.claude_code.content import text_in
from checkrein.shims.translation.arguments import file_changes, text_argument
from checkrein.shims.translation.translator import Json, State

STOP_TOOLS = ("TaskStop", "KillShell", "KillBash")
_ACTIONS: dict[str, Action] = {
    "Bash": "shell",
    "Read": "read",
    "Glob": "read",
    "Grep": "read",
    "Edit": "edit",
    "MultiEdit": "edit",
    "NotebookEdit": "edit",
    "Write": "edit",
    "Agent": "delegate",
    "Task": "delegate",
    "TaskOutput": "poll",
    "BashOutput": "poll",
    "StructuredOutput": "answer",
}
_CUT_OFF = ("stopped_during_run", "end_unknown")
_JOB_ID = re.compile(r"Command (?:running in|.{0,200} moved to the) background.{1,8}ID: (\w+)")
_AGENT_ID = re.compile(r"^agentId: (\w+)", re.MULTILINE)


class Outcome(State):
    """What came of a call that ran."""

    observed: Observed
    arguments: Any = None  # as they were run, which only a hook records
    job: str | None = None
    job_is_doomed: bool = False
    agent: str | None = None
    agent_goes_on: bool = False
    is_teammate: bool = False  # it answers by messages, and owes the call no result
    task_status: str | None = None  # of the job or the sub-agent that a poll looked at


def describe(call: ToolCall, arguments: Any) -> None:
    call.arguments, call.action = arguments, _ACTIONS.get(call.name or "", "other")
    if call.action == "shell":
        call.command = text_argument(arguments, "command")
    elif call.action == "poll":
        call.job_id = task_of(call)
    elif call.action == "edit":
        path = text_argument(arguments, "file_path", "notebook_path")
        added = text_argument(arguments, "content", "new_string")
        call.changes = file_changes("written" if call.name == "Write" else "modified", path, added)


def task_of(call: ToolCall) -> str | None:
    return text_argument(call.arguments, "task_id", "shell_id", "bash_id")


def outcome_in_hook(body: Json) -> Outcome:
    if body.get("is_interrupt"):
        outcome = Outcome(observed=Observed(interrupted=True))
    elif "error" in body:
        outcome = _failure(body["tool_name"], body["error"])
    else:
        outcome = _success(body["tool_name"], body.get("tool_response"))
    outcome.arguments = body.get("tool_input")
    return outcome


def error_in(row: Json, block: Json) -> str:
    """The harness's own record of an error, or else what it told the model."""
    return _raw_error(row, block) or (
        text_in(block.get("content")) if block.get("is_error") else ""
    )


def _raw_error(row: Json, block: Json) -> str | None:
    # It lacks the tag that marks a failed check of the arguments.
    raw = row.get("toolUseResult")
    if not isinstance(raw, str) or text_in(block.get("content")).startswith("<tool_use_error>"):
        return None
    failed = raw.startswith("Error: " if block.get("is_error") else "Error: Exit code")
    return raw.removeprefix("Error: ") if failed else None


def outcome_in_row(call: ToolCall, row: Json, block: Json, hook: Outcome | None) -> Outcome | None:
    """The outcome, or None if it never ran. Only a hook has a sub-agent's raw result."""
    name, raw, error = call.name or "", row.get("toolUseResult"), error_in(row, block)
    if row.get("toolCallEnded") in _CUT_OFF:
        return Outcome(observed=Observed(interrupted=True))
    if not (block.get("is_error") or (error and name == "Bash")):
        if raw is not None:
            return _success(name, raw)
        return hook or _told_success(call, text_in(block.get("content")))
    if hook:
        return hook
    if refusals.never_started(row, call, error):
        return None
    failure = _failure(name, error)
    seen = failure.observed
    if _raw_error(row, block) is None:
        seen.derived, seen.output = True, None
    # A command that ran has a status. Any other error may be a refusal in a hook's own words.
    ran = name != "Bash" or row.get("permissionDecision") or seen.exit_code is not None
    return failure if ran or seen.interrupted else None


def _success(name: str, result: Any) -> Outcome:
    fields = result if isinstance(result, dict) else {}
    if name == "Bash" and fields:
        job, doomed = fields.get("backgroundTaskId"), "backgroundEndsWithFinalResponse" in fields
        return Outcome(observed=shell.returned(fields), job=job, job_is_doomed=doomed)
    if name.startswith("mcp__"):
        text = text_in(result) if isinstance(result, str | list) else None
        return Outcome(observed=Observed(output=text or None))
    if name == "Read" and fields.get("type") == "text":
        return Outcome(observed=Observed(output=fields.get("file", {}).get("content") or None))
    if name in ("Agent", "Task", "Skill"):
        goes_on = bool(fields.get("isAsync") or fields.get("background"))
        return Outcome(
            observed=Observed(),
            agent=fields.get("agentId"),
            agent_goes_on=goes_on,
            is_teammate=fields.get("status") == "teammate_spawned",
        )
    if name in ("TaskOutput", "BashOutput"):
        task = fields.get("task") or fields
        observed = Observed(exit_code=task.get("exitCode"))
        return Outcome(observed=observed, task_status=task.get("status"))
    return Outcome(observed=Observed())


def _failure(name: str, error: str) -> Outcome:
    observed = shell.failed(error) if name == "Bash" else Observed(error_type="tool_error")
    return Outcome(observed=observed)


def _told_success(call: ToolCall, told: str) -> Outcome:
    outcome = Outcome(observed=Observed(derived=True))
    if call.action == "shell":
        outcome.observed.stderr_merged = True
        outcome.job = job[1] if (job := _JOB_ID.search(told)) else None
    elif call.action == "delegate" and (agents := _AGENT_ID.findall(told)):
        outcome.agent, outcome.agent_goes_on = agents[-1], told.startswith("Async agent")
    return outcome
