"""OpenCode, over OpenAI Chat Completions."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import ClassVar

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, NO_BACKGROUND, Asked, Driver
from checkrein.collector.probe.steps import Json, Scenario


class OpenCode(Driver):
    name = harness = program = "opencode"
    unsupported = NO_BACKGROUND
    also_supports: ClassVar[tuple[str, ...]] = ("mcp",)
    mcp_name = "{server}_{tool}"

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{model_url}/v1", "apiKey": "{env:SCRIPTED_API_KEY}"},
            "models": {"scripted": {"limit": {"context": 200_000, "output": 32_000}}},
        }
        settings: Json = {
            # OpenCode would add this line itself.
            "$schema": "https://opencode.ai/config.json",
            "model": "local/scripted",
            "provider": {"local": provider},
            "enabled_providers": ["local"],
            "share": "disabled",
            "autoupdate": False,
        }
        for name, server in mcp.set_up(self.workspace, scenario).items():
            command = [server["command"], *server["args"]]
            settings.setdefault("mcp", {})[name] = {"type": "local", "command": command}
        if scenario.deny:
            settings["permission"] = {"bash": {"*": "allow", f"{scenario.deny} *": "deny"}}
        self.workspace.write(".config/opencode/opencode.json", json.dumps(settings, indent=2))
        return {
            "SCRIPTED_API_KEY": DUMMY_KEY,
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            # A command that dies of a signal hangs until this limit, by default two minutes.
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": "10000",
            # With any plugin present, start-up waits for an npm install; make that fail at once.
            "npm_config_offline": "true",
        }

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return ["run", "--format", "json", *flags, *["--continue"] * resume, prompt]

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        file: Json = {"filePath": asked.file}
        task = {"description": "Count lines", "subagent_type": "general", "prompt": asked.prompt}
        return {
            "shell": ("bash", {"command": asked.command, "timeout": asked.timeout_ms}),
            "read": ("read", file),
            "write": ("write", file | {"content": asked.content}),
            "edit": ("edit", file | {"oldString": asked.old, "newString": asked.new}),
            "delegate": ("task", task),
        }
