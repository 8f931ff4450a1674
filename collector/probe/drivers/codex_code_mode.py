"""Codex with its default model, which reaches the shell only from scripts ("code mode")."""

from __future__ import annotations

import json

from checkrein.collector.probe.driver import NativeCall
from checkrein.collector.probe.drivers.codex import Codex
from checkrein.collector.probe.steps import Json
from checkrein.semconv.ids import digest


class CodexCodeMode(Codex):
    name = "codex-code-mode"
    model = "gpt-6.3-astra"

    def call(self, kind: str, given: Json, request: Json) -> NativeCall:
        name, arguments = super().call(kind, given, request)
        return _script(name.replace("::", "__"), arguments) if kind == "mcp" else (name, arguments)

    def native_call(self, kind: str, given: Json, request: Json) -> NativeCall:
        match kind:
            case "delegate" | "dispatch":
                name = f"task_{digest(2, given['prompt'])}"
                task = {"task_name": name, "message": given["prompt"], "fork_turns": "none"}
                return "collaboration::spawn_agent", task
            case "wait":
                return "collaboration::wait_agent", {}
        return _script(*super().native_call(kind, given, request))


def _script(name: str, arguments: Json | str) -> tuple[str, str]:
    return "exec", f"text(await tools.{name}({json.dumps(arguments)}));"
