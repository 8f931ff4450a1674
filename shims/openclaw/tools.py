"""What OpenClaw's record of a tool call says that the call did."""

from __future__ import annotations

import re
import signal
from functools import partial

from checkrein.semconv.events import Action, Observed, ToolCall
from checkrein.shims.pi.tools import new_texts
from checkrein.shims.translation.arguments import argument, file_changes, text_argument
from checkrein.shims.translation.patches import intended_changes
from checkrein.shims.translation.translator import Json

_ACTIONS: dict[str, Action] = {
    "exec": "shell",
    "process": "poll",
    "read": "read",
    "ls": "read",
    "edit": "edit",
    "write": "edit",
    "apply_patch": "edit",
    "sessions_yield": "answer",  # the turn ends here on purpose
}
_DENIED = re.compile(r"exec denied\b", re.IGNORECASE)
_NEVER_RAN = re.compile(r"Tool \S+ not found|Validation failed for tool")
_ABORTED = re.compile(r"((This|The) operation was |Operation )?aborted\.?", re.IGNORECASE)
_AWAITS_APPROVAL = ("approval-pending", "approval-unavailable")
# OpenClaw keeps this many UTF-16 units of the end of a command's output, less white space.
_RETAINED, _TRIMMED = 200_000, 100


def describe(call: ToolCall, name: str, arguments: object) -> None:
    text = partial(text_argument, arguments)
    call.name, call.arguments, call.action = name, arguments, _ACTIONS.get(name, "other")
    match name:
        case "exec":
            call.command, call.directory = text("command"), text("workdir")
        case "process":
            call.job_id = text("sessionId")
        case "write":
            call.changes = file_changes("written", text("path"), text("content"))
        case "edit":
            call.changes = file_changes("modified", text("path"), *new_texts(arguments))
        case "apply_patch":
            call.changes = intended_changes(text("input") or "") or None
        case "message" if argument(arguments, "action") == "send":
            call.action = "answer"  # in a chat, the reply may go out this way alone


def denial(ended: Json) -> str | None:
    """The reason, if a rule refused the call. A command that ran has its output as its error."""
    details, error = ended["details"], ended.get("error") or ""
    if details.get("status") == "blocked":
        return str(details.get("reason") or details.get("deniedReason") or error)
    return error if "aggregated" not in details and _DENIED.match(error) else None


def awaits_approval(ended: Json) -> bool:
    return ended["details"].get("status") in _AWAITS_APPROVAL


def observe(ended: Json) -> Observed | None:
    """What the call did. None if it never ran."""
    details, error = ended["details"], ended.get("error")
    if ended["toolName"] == "exec" and {"aggregated", "exitCode"} & details.keys():
        return _observe_command(details)
    derived = ended["launch"].get("past")  # a stored error is the model's copy
    if _ABORTED.fullmatch(error or ""):
        return Observed(derived=derived, interrupted=True, error_type="interrupted")
    if denial(ended) is not None or awaits_approval(ended) or _NEVER_RAN.match(error or ""):
        return None
    return Observed(derived=derived, error_type="tool_error") if error else Observed()


def signal_name(given: object) -> str:
    known = isinstance(given, int) and given in signal.Signals.__members__.values()
    return signal.Signals(int(str(given))).name if known else str(given)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _observe_command(details: Json) -> Observed:
    output, code = details.get("aggregated"), details.get("exitCode")
    observed = Observed(stderr_merged=True, exit_code=code)
    if output is not None:  # after a failure, the record has the words for the model in it too
        printed = output.removesuffix(f"\n\n(Command exited with code {code})")
        observed.output = "" if code and printed == "(no output)" else printed
    if utf16_length(output or "") >= _RETAINED - _TRIMMED:
        observed.output_cut = observed.truncated = True
    if details.get("timedOut"):
        observed.timed_out, observed.error_type = True, "timeout"
    elif details.get("exitSignal"):
        observed.signal, observed.error_type = signal_name(details["exitSignal"]), "signal"
    elif code:
        observed.error_type = "nonzero_exit"
    elif details.get("status") == "failed":
        observed.error_type = "tool_error"
    return observed
