"""Goose, over OpenAI Chat Completions."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import ClassVar

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, Driver, UnsupportedActionError
from checkrein.collector.probe.steps import (
    Fail,
    Json,
    Scenario,
    Step,
    fills_the_context,
    insert_after,
)


class Goose(Driver):
    name = harness = program = "goose"
    unsupported: ClassVar[Mapping[str, str]] = {"background": "its shell has no background mode"}
    also_supports = ("dispatch", "max_turns", "mcp")
    mcp_name = "{server}__{tool}"

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        settings: Json = {"GOOSE_PROVIDER": "openai", "GOOSE_MODEL": "scripted"}
        settings["OPENAI_HOST"] = model_url
        for name, server in mcp.set_up(self.workspace, scenario).items():
            extension = {"name": name, "type": "stdio", "enabled": True, "description": name}
            command = {"cmd": server["command"], "args": server["args"]}
            settings.setdefault("extensions", {})[name] = extension | command
        self.workspace.write(".config/goose/config.yaml", json.dumps(settings, indent=2))
        if scenario.deny:  # its permissions know only whole tools, so a command needs a hook
            found = f"""grep -q '"command":"{scenario.deny} '"""
            hook = {
                "type": "command",
                "command": f"if {found}; then echo forbidden >&2; exit 2; fi",
            }
            hooks = {"hooks": {"PreToolUse": [{"hooks": [hook]}]}}
            manifest = {"name": "policy", "version": "1.0.0"}
            self.workspace.write(".agents/plugins/policy/plugin.json", json.dumps(manifest))
            self.workspace.write(".agents/plugins/policy/hooks/hooks.json", json.dumps(hooks))
        return {
            "OPENAI_API_KEY": DUMMY_KEY,
            "GOOSE_CONTEXT_LIMIT": "200000",
            "GOOSE_DISABLE_KEYRING": "1",
            "GOOSE_TELEMETRY_OFF": "1",
        }

    def flags(self, scenario: Scenario) -> list[str]:
        limit = ["--max-turns", str(scenario.max_turns)] if scenario.max_turns else []
        return [*scenario.flags, *limit]

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        options = ["--output-format", "stream-json", *flags, *["--resume"] * resume]
        return ["run", "--text", prompt, *options]

    def native_call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        file = {"path": str(self.workspace.project / given.get("path", ""))}
        match kind:
            case "shell":
                timeout = {"timeout_secs": given["timeout_s"]} if "timeout_s" in given else {}
                return "shell", {"command": given["command"]} | timeout
            case "read":  # it has no tool that reads a text file
                return "shell", {"command": f"cat {file['path']}"}
            case "write":
                return "write", file | {"content": given["content"]}
            case "edit":
                return "edit", file | {"before": given["old"], "after": given["new"]}
            case "delegate":
                return "delegate", {"instructions": given["prompt"]}
            case "dispatch":
                return "delegate", {"instructions": given["prompt"], "async": True}
        raise UnsupportedActionError(kind)

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        """Adds a 413 after a full context: within a turn, Goose compacts only on such a refusal."""
        return insert_after(steps, fills_the_context, Fail(413))
