"""What Pi's record of a tool call says that the call did."""

from __future__ import annotations

import re

from checkrein.semconv.events import Action, Observed, ToolCall
from checkrein.shims.pi.messages import text_in
from checkrein.shims.translation.arguments import argument, file_changes, text_argument
from checkrein.shims.translation.translator import Json

_ACTIONS: dict[str, Action] = {
    "bash": "shell",
    "powershell": "shell",
    "read": "read",
    "grep": "read",
    "find": "read",
    "ls": "read",
    "edit": "edit",
    "write": "edit",
    "subagent": "delegate",
}
# Pi's own reasons for not running a call. Any other is an extension's refusal.
_NOT_RUN = re.compile(
    r"Tool \S+ not found|Validation failed for tool |Operation aborted$"
    r'|Tool call "\S+" was not executed'
)
# The line that ends a failed command's result, unless an extension has added to it.
_STATUS = re.compile(
    r"^Command (?:exited with code (-?\d{1,10})|(timed out) after .{1,40}|(aborted))$", re.M
)


def describe(call: ToolCall, arguments: object) -> None:
    call.arguments, call.action = arguments, _ACTIONS.get(call.name or "", "other")
    path = (text_argument(arguments, "path") or "").removeprefix("@")
    if call.action == "shell":
        call.command = text_argument(arguments, "command")
    elif call.name == "write":
        call.changes = file_changes("written", path, text_argument(arguments, "content"))
    elif call.name == "edit":
        call.changes = file_changes("modified", path, *new_texts(arguments))


def new_texts(arguments: object) -> list[str | None]:
    """The new texts of a call to `edit`, which is one edit or has a list of them."""
    edits = argument(arguments, "edits")
    listed = edits if isinstance(edits, list) else [arguments]
    return [text_argument(edit, "newText") for edit in listed]


def was_blocked(result: Json) -> bool:
    # Only a call that ran has a duration.
    return bool(result.get("isError")) and "durationMs" not in result and not _was_invalid(result)


def observe(call: ToolCall, result: Json) -> Observed | None:
    """What the call did. None if it never ran."""
    if _was_invalid(result):
        return None
    observed = Observed()
    if result.get("isError"):
        observed.error_type, observed.derived = "tool_error", _is_models_copy(result)
    if call.action == "shell" and not result.get("outline"):
        _observe_command(observed, result)
    return observed


def _is_models_copy(result: Json) -> bool | None:
    """A file holds a result once, where the extension sees it at its end and in the request."""
    return None if result.get("outline") else result["launch"].get("past")


def _was_invalid(result: Json) -> bool:
    untimed_error = result.get("isError") and "durationMs" not in result
    return bool(untimed_error and _NOT_RUN.match(text_in(result)))


def _observe_command(observed: Observed, result: Json) -> None:
    truncation = (result.get("details") or {}).get("truncation") or {}
    observed.stderr_merged = True
    observed.truncated = truncation.get("truncated")
    observed.output_size = truncation.get("totalBytes")
    raw = result.get("raw") or {}
    observed.derived = _is_models_copy(result)
    if isinstance(raw.get("exit_code"), int):
        observed.exit_code, observed.output = raw["exit_code"], raw.get("output")
        observed.output_cut = raw.get("truncated") or None
    elif not result.get("isError"):
        observed.exit_code = 0
    elif statuses := _STATUS.findall(text_in(result)):
        code, timed_out, _ = statuses[-1]
        if code:
            observed.exit_code = int(code)
        elif timed_out:
            observed.timed_out, observed.error_type = True, "timeout"
        else:
            observed.interrupted, observed.error_type = True, "interrupted"
    if observed.exit_code:
        observed.error_type = "nonzero_exit"
