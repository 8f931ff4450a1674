"""Codex with its default model, which reaches the shell only from scripts ("code mode")."""

from __future__ import annotations

import json

from checkrein.collector.probe.drivers.codex import Codex
from checkrein.collector.probe.steps import Json


class CodexCodeMode(Codex):
    name = "codex-code-mode"
    model = "gpt-6.3-astra"

    def native_call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        match kind:
            case "delegate":
                task = {"task_name": "count", "message": given["prompt"], "fork_turns": "none"}
                return "collaboration::spawn_agent", task
            case "wait":
                return "collaboration::wait_agent", {}
        name, arguments = super().native_call(kind, given, request)
        return "exec", f"text(await tools.{name}({json.dumps(arguments)}));"
