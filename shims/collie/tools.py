"""What a tool's result says that the call did. Collie's hooks have only the model's copy."""

from __future__ import annotations

import re

from checkrein.semconv.events import Action, FileChange, Observed, ToolCall
from checkrein.semconv.messages import as_text
from checkrein.shims.translation.arguments import file_changes, text_argument
from checkrein.shims.translation.builder import Header
from checkrein.shims.translation.translator import Json

_ACTIONS: dict[str, Action] = {
    "bash": "shell",
    "read_file": "read",
    "grep": "read",
    "glob": "read",
    "code_search": "read",
    "edit_file": "edit",
    "write_file": "edit",
}
_DENIED = "DENIED: "
_CANCELLED = (f"{_DENIED}run canceled", f"{_DENIED}parent execute_code invocation")
_NEVER_RAN = (
    _DENIED,
    "ERROR: no such tool",
    "ERROR: tool call arguments were not valid JSON",
    "ERROR: durability checkpoint failed",
)
_EXIT = re.compile(r"\[exit (-?\d{1,10})\]\n")


def describe(hook: Json, at: Header) -> ToolCall:
    name, given = hook["tool_name"], hook.get("tool_input")
    return ToolCall(
        **at,
        call_id=at["id"],
        end_ns=at["time_ns"],
        name=name,
        action=_ACTIONS.get(name, "other"),
        arguments=given,
        command=text_argument(given, "command") if name == "bash" else None,
        changes=_changes(name, given),
        observed=_observe(hook),
    )


def denial(hook: Json) -> str | None:
    """Collie's reason, if it refused the call."""
    result = as_text(hook.get("tool_response"))
    refused = _failed(hook) and result.startswith(_DENIED) and not result.startswith(_CANCELLED)
    return result.removeprefix(_DENIED) if refused else None


def _failed(hook: Json) -> bool:
    return bool(hook["hook_event_name"] == "PostToolUseFailure")


def _observe(hook: Json) -> Observed | None:
    result = as_text(hook.get("tool_response"))
    if _failed(hook) and result.startswith(_NEVER_RAN):
        return None
    if hook["tool_name"] != "bash":
        return Observed(derived=True, error_type="tool_error" if _failed(hook) else None)
    if result.startswith("ERROR: command timed out"):
        return Observed(derived=True, timed_out=True, error_type="timeout")
    if _failed(hook):
        # Collie's own error reads the same as a command that prints "ERROR" first and succeeds.
        return Observed(derived=True)
    if not (status := _EXIT.match(result)):
        return Observed(derived=True, exit_code=0)
    return Observed(derived=True, exit_code=int(status[1]), error_type="nonzero_exit")


def _changes(name: str, given: object) -> list[FileChange] | None:
    path = text_argument(given, "path")
    if name == "write_file":
        return file_changes("written", path, text_argument(given, "content"))
    if name == "edit_file":
        return file_changes("modified", path, text_argument(given, "new_string"))
    return None
