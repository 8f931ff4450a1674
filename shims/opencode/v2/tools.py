"""What OpenCode 2's record of a tool call says that the call did."""

from __future__ import annotations

from checkrein.semconv.events import Action, Observed, ToolCall
from checkrein.shims.translation.builder import interrupted
from checkrein.shims.translation.translator import Json

ACTIONS: dict[str, Action] = {
    # A session that was migrated from version 1 keeps its tools' names.
    **dict.fromkeys(("shell", "bash"), "shell"),
    **dict.fromkeys(("read", "glob", "grep"), "read"),
    **dict.fromkeys(("edit", "write", "patch", "apply_patch"), "edit"),
    **dict.fromkeys(("subagent", "task"), "delegate"),
}
REFUSED, DENIED_BY_RULE = "permission.rejected", "Permission denied"
_NOT_RUN = ("No tool named ", "Invalid arguments for tool ")
_CANCELLED = ("Command cancelled", "Subagent cancelled")
# What OpenCode adds to the record of a command's output.
_NO_OUTPUT = "(no output)"
_TIMEOUT_NOTE, _CUT_NOTE = "\n\nCommand exceeded timeout of ", "\n\n[showing lines "


def was_cut_off(error: Json) -> bool:
    return bool(error["type"] == "aborted" or error["message"].startswith(_CANCELLED))


def observe(call: ToolCall, result: Json) -> Observed | None:
    """What the call did. None if it never ran."""
    notes, error = result["notes"], result.get("error")
    if error:
        if error["type"] in (REFUSED, "tool.input") or error["message"].startswith(_NOT_RUN):
            return None
        if was_cut_off(error):
            return interrupted()
        # The database holds an error once, where the plugin also sees it in the request.
        return Observed(derived=result["launch"].get("past"), error_type="tool_error")
    if notes.get("status") == "running":
        return Observed()
    if call.action == "shell":
        return _observe_command(notes, result.get("raw"))
    if call.name == "read":  # whose `truncated` only says that the file has another page
        return Observed(output=result.get("raw"))
    return Observed(truncated=notes.get("truncated"))


def _observe_command(notes: Json, raw: str | None) -> Observed:
    observed = Observed(stderr_merged=True, truncated=notes.get("truncated"))
    if notes.get("timeout"):
        observed.timed_out, observed.error_type = True, "timeout"
    elif signal := notes.get("signal"):
        observed.signal, observed.error_type = signal, "signal"
    elif isinstance(code := notes.get("exit"), int):
        observed.exit_code, observed.error_type = code, "nonzero_exit" if code else None
    if isinstance(raw, str):
        for note, added in ((_TIMEOUT_NOTE, observed.timed_out), (_CUT_NOTE, observed.truncated)):
            raw = raw.rsplit(note, 1)[0] if added else raw
        observed.output = "" if raw == _NO_OUTPUT else raw
        observed.output_cut = observed.truncated or None
    return observed
