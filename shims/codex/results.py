"""Reads the wording around a tool's result, for the facts that Codex records nowhere else."""

from __future__ import annotations

import re
from typing import Literal

from checkrein.semconv.dialects.native.codex import HEADER

_RUNNING = re.compile(r"running with session ID (\d+)")
_STATUS = re.compile(r"(?:exited with code|Exit code:) (-?\d+)")
# Up to 0.130, `shell` and `apply_patch` answer in JSON.
_JSON_STATUS = re.compile(r'"metadata": ?\{"exit_code": ?(-?\d++)[^{}]*\}\}$')
_ABORTED = re.compile(r"(Wall time: .*\n)?aborted( by user.*)?")
_NEVER_RAN = re.compile(r"unsupported (custom tool )?call|failed to parse function arguments")
_FAILED = re.compile(
    r"(collab )?\w+ (verification )?failed\b|unable to |execution error:|tool call error:"
)
# The command ran and failed, and Codex guesses from its output that the sandbox was the cause.
_SANDBOXED = re.compile(
    r"(?:\w+ failed|execution error)(?>.*?Sandbox\(?Denied)"
    r".*?ExecToolCallOutput \{ exit_code: (-?\d+)",
    re.DOTALL,
)
_REFUSED = re.compile(
    r"(\w+ failed|execution error)(?s:.*)Rejected\((?!\W*Failed to create)"
    r"|`(?s:.*)` rejected: "
    r"|This action was rejected\b"
    r"|(Wall time: .*\nOutput:\n)?(\[\{.{0,30})?user (rejected|cancelled) MCP tool call"
    r"|(Command|Tool call) blocked by \w+ hook"
    r"|(patch |exec command )?rejected\b"
    r"|approval (request failed|policy is)"
)
_BY_USER = re.compile(r"rejected by user(?! approval settings)|user \w+ MCP tool call")
_TIMEOUT_CODE = 124
_RULE = re.compile(r"policy forbids commands starting with `[^`]*`")


class Result:
    """Patterns match only at the start, where a command's own output cannot be."""

    def __init__(self, text: str) -> None:
        found = HEADER.match(text)
        header, output_at = (found[1], found.end()) if found else ("", 0)
        running = _RUNNING.search(header)
        is_json = text.startswith('{"output":')
        exited = _JSON_STATUS.search(text) if is_json else _STATUS.search(header)
        exited = exited or _SANDBOXED.match(text)
        self.text = text
        self.process = running[1] if running else None  # the id of a command that goes on
        self.exit_code = int(exited[1]) if exited else None
        self.aborted = bool(_ABORTED.fullmatch(text))
        self.failed = bool(_FAILED.match(text))
        self.never_ran = bool(_NEVER_RAN.match(text))
        self.process_gone = text.startswith("write_stdin failed: Unknown process id")
        self.truncated = text.startswith("Warning: truncated output", output_at)
        says_so = text.startswith("command timed out", output_at)
        self.timed_out = says_so and self.exit_code == _TIMEOUT_CODE

    @property
    def refused_by(self) -> Literal["policy", "user"] | None:
        if not _REFUSED.match(self.text) or _SANDBOXED.match(self.text):
            return None
        return "user" if _BY_USER.search(self.text) else "policy"

    @property
    def rule(self) -> str | None:
        rule = _RULE.search(self.text)
        return rule[0] if rule else None


ABORTED = Result("aborted")
SILENCE = Result("")
