"""Goose, over OpenAI Chat Completions."""

from __future__ import annotations

import json
from collections.abc import Sequence

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, NO_BACKGROUND, Asked, Driver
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
    unsupported = NO_BACKGROUND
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

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        return {
            "shell": ("shell", {"command": asked.command, "timeout_secs": asked.timeout_s}),
            "read": ("shell", {"command": f"cat {asked.file}"}),  # no tool reads a text file
            "write": ("write", {"path": asked.file, "content": asked.content}),
            "edit": ("edit", {"path": asked.file, "before": asked.old, "after": asked.new}),
            "delegate": ("delegate", {"instructions": asked.prompt}),
            "dispatch": ("delegate", {"instructions": asked.prompt, "async": True}),
        }

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        """Adds a 413 after a full context: within a turn, Goose compacts only on such a refusal."""
        return insert_after(steps, fills_the_context, Fail(413))
