"""What OpenCode's record of a tool call says that the call did."""

from __future__ import annotations

import re
from functools import partial

from checkrein.semconv.events import Action, Observed, ToolCall
from checkrein.shims.translation.arguments import argument, file_changes, text_argument
from checkrein.shims.translation.builder import interrupted
from checkrein.shims.translation.patches import intended_changes
from checkrein.shims.translation.translator import Json

ACTIONS: dict[str, Action] = {
    "bash": "shell",
    "read": "read",
    "glob": "read",
    "grep": "read",
    "edit": "edit",
    "write": "edit",
    "apply_patch": "edit",
    "task": "delegate",
    "StructuredOutput": "answer",
}
_DENIED_BY_RULE = re.compile(r"The user has specified a rule which prevents you[^\[]*(.*)", re.S)
_REJECTED = "The user rejected permission"
_BAD_ARGUMENTS = re.compile(r"The \S+ tool was called with invalid arguments")
# A command's record keeps this much of the end of its output, after this mark.
_PREVIEW_LENGTH, _PREVIEW_MARK = 30_000, "...\n\n"
_NO_OUTPUT = "(no output)"
# What OpenCode adds for the model, in some versions to the record of the output too.
_NOTES = re.compile(r"\n\n<(bash|shell)_metadata>\n[^<]*+</\1_metadata>\s*\Z")


def call_event_id(record: Json) -> str:
    """The id of a call's event. Some providers number their calls afresh in each reply."""
    return f"{record['messageID']}/{record['callID']}"


def notes_in(output: str) -> str:
    """OpenCode's notes in an output: the only record of why a command has no exit status."""
    return notes[0] if (notes := _NOTES.search(output)) else ""


def describe(call: ToolCall, arguments: object, actions: dict[str, Action]) -> None:
    """The two versions name some of their tools differently, and each has its `actions`."""
    text = partial(text_argument, arguments)
    call.arguments, call.action = arguments, actions.get(call.name or "", "other")
    path = text("filePath") or text("path")  # versions 1 and 2
    if call.action == "shell":
        call.command, call.directory = text("command"), text("workdir")
    elif call.name == "write":
        call.changes = file_changes("written", path, text("content"))
    elif call.name == "edit":
        is_new = not argument(arguments, "oldString")
        call.changes = file_changes("written" if is_new else "modified", path, text("newString"))
    elif call.name in ("apply_patch", "patch"):
        call.changes = intended_changes(text("patchText") or "") or None


def denying_rules(tool: Json) -> str | None:
    denied = _DENIED_BY_RULE.match(tool.get("error", ""))
    return denied[1] if denied else None


def was_rejected(tool: Json) -> bool:
    return bool(tool.get("error", "").startswith(_REJECTED))


def observe(tool: Json) -> Observed | None:
    """What the call did, or None if it never ran, as when an unknown tool became `invalid`."""
    if tool["tool"] == "invalid" or _BAD_ARGUMENTS.match(tool.get("error", "")):
        return None
    if was_rejected(tool) or denying_rules(tool) is not None:
        return None
    if tool.get("interrupted"):
        return interrupted()
    if tool["status"] == "error":
        # A command that dies of a signal ends here too, with no record of the signal.
        return Observed(derived=_is_models_copy(tool), error_type="tool_error")
    if tool["tool"] == "bash":
        return _observe_command(tool)
    if tool["tool"] == "read":  # whose `truncated` only says that the file has another page
        return Observed(output=tool.get("raw"))
    return Observed(truncated=tool.get("truncated"))


def _observe_command(tool: Json) -> Observed:
    observed = Observed(stderr_merged=True, truncated=tool.get("truncated"))
    if isinstance(raw := tool.get("raw"), str):
        # The record counts UTF-16 units.
        if raw.startswith(_PREVIEW_MARK) and len(raw.encode("utf-16-le")) > 2 * _PREVIEW_LENGTH:
            raw, observed.output_cut = raw.removeprefix(_PREVIEW_MARK), True
        printed = raw.removesuffix(notes_in(raw))
        observed.output = "" if printed == _NO_OUTPUT else printed
    if isinstance(code := tool.get("exit"), int):
        observed.exit_code, observed.error_type = code, "nonzero_exit" if code else None
    elif "exceeding timeout" in tool.get("ending", ""):
        observed.timed_out, observed.error_type = True, "timeout"
    elif "User aborted" in tool.get("ending", ""):
        observed.interrupted, observed.error_type = True, "interrupted"
    if observed.timed_out or observed.interrupted:
        observed.derived = _is_models_copy(tool)
    return observed


def _is_models_copy(tool: Json) -> bool | None:
    """The database holds a result once, where the plugin sees it at its end and in the request."""
    return tool["launch"].get("past") or None
