"""OpenCode 2, which takes version 1's settings and has other tools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired, run
from typing import ClassVar

from checkrein.collector.probe.drivers.opencode import OpenCode
from checkrein.collector.probe.requests import user_texts
from checkrein.collector.probe.steps import Json
from checkrein.collector.probe.workspace import throwaway


class OpenCode2(OpenCode):
    name = "opencode-2"
    unsupported: ClassVar[Mapping[str, str]] = {}
    also_supports = ("dispatch",)
    summary_heading = "## Objective\n"

    @classmethod
    def drives(cls, executable: Path) -> bool:
        with throwaway({}, {cls.program: executable}) as space, suppress(OSError, TimeoutExpired):
            asked = [str(space.bin / cls.program), "--version"]
            done = run(
                asked, env=space.environment(), stdin=DEVNULL, capture_output=True, timeout=60
            )
            return done.stdout.startswith(b"opencode v")  # version 1 prints its bare number
        return False

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return ["run", "--standalone", *flags, *["--continue"] * resume, prompt]

    def native_call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        file = {"path": str(self.workspace.project / given.get("path", ""))}
        match kind:
            case "shell":
                return "shell", super().native_call(kind, given, request)[1]
            case "background":
                return "shell", {"command": given["command"], "background": True}
            case "read":
                return "read", file
            case "write":
                return "write", file | {"content": given["content"]}
            case "edit":
                return "edit", file | {"oldString": given["old"], "newString": given["new"]}
            case "delegate" | "dispatch":
                task = {"description": "Count lines", "agent": "general", "prompt": given["prompt"]}
                return "subagent", task | ({"background": True} if kind == "dispatch" else {})
        return super().native_call(kind, given, request)

    def is_side_request(self, request: Json) -> bool:
        """Whether it is no step. A request for a summary keeps the tools, and ends with a form."""
        asks_for_summary = any("<template>" in text for text in user_texts(request))
        return super().is_side_request(request) or asks_for_summary
