"""OpenCode 2, which takes version 1's settings and has other tools."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired, run
from typing import ClassVar

from checkrein.collector.probe.driver import Asked
from checkrein.collector.probe.drivers.opencode import OpenCode
from checkrein.collector.probe.steps import Json
from checkrein.collector.probe.workspace import throwaway


class OpenCode2(OpenCode):
    name = "opencode-2"
    unsupported: ClassVar[Mapping[str, str]] = {}
    also_supports = ("dispatch",)
    summary_heading = "## Objective\n"
    summary_sign = "<template>"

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

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        task = {"description": "Count lines", "agent": "general", "prompt": asked.prompt}
        return {
            "shell": ("shell", {"command": asked.command, "timeout": asked.timeout_ms}),
            "background": ("shell", {"command": asked.command, "background": True}),
            "read": ("read", {"path": asked.file}),
            "write": ("write", {"path": asked.file, "content": asked.content}),
            "edit": ("edit", {"path": asked.file, "oldString": asked.old, "newString": asked.new}),
            "delegate": ("subagent", task),
            "dispatch": ("subagent", task | {"background": True}),
        }
