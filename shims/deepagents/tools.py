"""What a tool call is, and what its own result says that it did."""

from __future__ import annotations

import re
import signal
from typing import Any

from checkrein.semconv.dialects.tools import describe_outcome, describe_tool
from checkrein.semconv.events import FileChange, Observed, ToolCall
from checkrein.semconv.model import given
from checkrein.shims.translation.arguments import file_changes, text_argument
from checkrein.shims.translation.builder import interrupted
from checkrein.shims.translation.translator import Json

CANCELS = {"KeyboardInterrupt", "CancelledError", "GeneratorExit"}
_FILE_TOOLS: dict[str | None, tuple[Any, str]] = {
    "write_file": ("written", "content"),
    "edit_file": ("modified", "new_string"),
    "delete": ("deleted", ""),
}
_STATUS = re.compile(r"\n\[Command (?:succeeded|failed) with exit code -?\d+\]")
_SIGNALS = {-number: number.name for number in signal.Signals}


def describe(call: ToolCall, arguments: Any) -> ToolCall:
    """A program names its own tools, so their kinds are told as for standard spans."""
    described = describe_tool(call.name or "", arguments, ran_a_process=False)
    if call.name == "task" and isinstance(arguments, dict) and "subagent_type" in arguments:
        described = {"action": "delegate"}
    elif call.name in _FILE_TOOLS and text_argument(arguments, "file_path"):
        described = {"action": "edit"}
    return ToolCall.model_validate(given(call) | described | {"arguments": arguments})


def changes(call: ToolCall, on_disk: str | None) -> list[FileChange] | None:
    """The call's file changes. None for a file in memory or a sandbox, which cannot be read."""
    path = text_argument(call.arguments, "file_path")
    if call.name not in _FILE_TOOLS or not path:
        return call.changes
    if on_disk is None and call.observed:
        return None
    change, holder = _FILE_TOOLS[call.name]
    return file_changes(change, on_disk or path.lstrip("/"), text_argument(call.arguments, holder))


def observe(call: ToolCall, end: Json) -> Observed | None:
    """What the call did, or None if it never ran. `status` is `success` whatever a command did."""
    if kinds := end.get("error", {}).get("kinds"):
        if CANCELS.intersection(kinds):
            return interrupted()
        if "ParentCommand" in kinds:  # how a tool hands over to another agent
            return Observed()
        if "ValidationError" in kinds:
            return None
        return Observed(**describe_outcome({"error_type": kinds[0]}))
    if call.name == "execute" and isinstance(end.get("exit_code"), int):
        return _observe_command(end["text"], end["exit_code"], bool(end.get("truncated")))
    seen = {"output": end.get("text"), "error_type": "tool_error" if end.get("failed") else None}
    if isinstance(end.get("exit_code"), int):
        seen["exit_code"] = end["exit_code"]
    return Observed(**describe_outcome(seen))


def _observe_command(text: str, code: int, truncated: bool) -> Observed:
    # The library makes up a status for these two.
    if code == 124 and text.startswith("Error: Command timed out"):
        return Observed(timed_out=True, error_type="timeout")
    if code == 1 and text.startswith("Error executing command ("):
        return Observed(error_type="tool_error")
    statuses = list(_STATUS.finditer(text))
    output = text[: statuses[-1].start()] if statuses else text
    output = output.removesuffix(f"\n\nExit code: {code}")
    return Observed(
        exit_code=None if code in _SIGNALS else code,
        signal=_SIGNALS.get(code),
        error_type="nonzero_exit" if code else None,
        output="" if output == "<no output>" else output,
        stderr_merged=True,
        truncated=truncated,
        output_cut=truncated or None,
    )
