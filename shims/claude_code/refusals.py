"""Whether a person or a policy refused a call, by the row of its result.

Recent versions record the decision. Older ones leave only the harness's fixed wording, and a
refusal in a hook's own words cannot be told from an error.
"""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from checkrein.semconv.events import ToolCall
from checkrein.shims.translation.translator import Json

REJECTED = "The user doesn't want to proceed with this tool use"
_POLICY_KINDS = ("permission-rule", "automode-blocked")
_NO_DECISION_KINDS = ("automode-unavailable", "automode-parsing-error", "interrupted", "cancelled")
_BY_POLICY = re.compile(
    r"Permission to (?:use|read|edit|write) .*? has been denied"
    r"|Permission for this (?:action|tool use) (?:was|has been) denied"
    r"|Hook PreToolUse:\S+ denied|PreToolUse:\S+ hook error: "
    r"|Claude requested permissions to "
    r"|This (?:\w+ )?command (?:requires approval|contains multiple operations)"
    r"|[^\n]{1,500} was blocked(?:\. For security, Claude Code| by a deny rule)"
    r"|<tool_use_error>File is in a directory that is denied",
    re.DOTALL,
)
_UNDECIDED = (
    "<tool_use_error>",  # the tool's own check of its arguments, or a sibling's failure
    "Tool permission request failed",
    "Permission for this action was not settled",
    "The user doesn't want to",
)
_DIALOGS = ("ExitPlanMode", "AskUserQuestion")
_RULE_LENGTH = 200


class Refusal(NamedTuple):
    by: Literal["user", "policy"]
    rule: str | None = None


def refusal_in(row: Json, call: ToolCall, error: str) -> Refusal | None:
    """The row's refusal, if any. A cancel or an unreachable classifier is only logged as one."""
    kind, rejection = row.get("toolDenialKind"), _rejection(row)
    if row.get("toolCallEnded") or kind in _NO_DECISION_KINDS:
        return None
    if row.get("toolDenialByPerson") or str(rejection.get("source")).startswith("user"):
        return Refusal("user")
    if rejection or kind in _POLICY_KINDS:
        code = rejection.get("reasonCode")
        return Refusal("policy", None if code == "unknown" else code)
    if row.get("permissionDecision") or error.startswith("Exit code"):
        return None
    if _BY_POLICY.match(error):
        return Refusal("policy", error.partition("\n")[0][:_RULE_LENGTH])
    if not error.startswith(REJECTED):
        return None
    # Esc during a call gives the same words, with another raw result. An edit takes no time.
    answered_a_dialog = (
        str(row.get("toolUseResult")).startswith(f"Error: {REJECTED}")
        or call.action == "edit"
        or call.name in _DIALOGS
    )
    return Refusal("user") if answered_a_dialog else None


def never_started(row: Json, call: ToolCall, error: str) -> bool:
    on_record = row.get("toolDenialKind") or row.get("toolCallEnded")
    return bool(on_record or error.startswith(_UNDECIDED) or refusal_in(row, call, error))


def _rejection(row: Json) -> Json:
    decision: Json = row.get("permissionDecision") or {}
    return decision if decision.get("decision") == "reject" else {}
