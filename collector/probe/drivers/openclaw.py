"""OpenClaw's one-shot local agent, with no Gateway and no channels, over Anthropic Messages."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from signal import Signals
from typing import ClassVar

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, Asked, Driver
from checkrein.collector.probe.steps import Json, Scenario


class OpenClaw(Driver):
    name = harness = program = "openclaw"
    unsupported: ClassVar[Mapping[str, str]] = {"subagent": "its sub-agents need the Gateway"}
    also_supports = ("mcp",)
    mcp_name = "{server}__{tool}"

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        model = {"id": "scripted", "name": "scripted", "contextWindow": 200_000, "maxTokens": 8192}
        key = "${SCRIPTED_API_KEY}"
        provider = {"baseUrl": model_url, "apiKey": key, "api": "anthropic-messages"}
        agent: Json = {
            "model": {"primary": "local/scripted"},
            "workspace": str(self.workspace.project),
            "skipBootstrap": True,
        }
        if scenario.compact:
            early = {"keepRecentTokens": 1, "midTurnPrecheck": {"enabled": True}}
            agent["compaction"] = {"mode": "default"} | early
        # It has no list of forbidden commands, so an empty list of allowed ones stands in.
        commands = {"mode": "allowlist" if scenario.deny else "full"}
        settings: Json = {
            "models": {"providers": {"local": provider | {"models": [model]}}},
            "agents": {"defaults": agent},
            "tools": {"profile": "coding", "exec": commands},
            "plugins": {"slots": {"memory": "none"}},  # it needs an embedding service
            # Its log goes to standard output, amid the answer, and varies with the machine's load.
            "logging": {"consoleLevel": "silent"},
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
        }
        if servers := mcp.set_up(self.workspace, scenario):
            settings["mcp"] = {"servers": servers}
            settings["tools"]["toolSearch"] = False  # or the model must search for each tool first
        self.workspace.write(".openclaw/openclaw.json", json.dumps(settings, indent=2))
        variables = {
            "SCRIPTED_API_KEY": DUMMY_KEY,
            "DO_NOT_TRACK": "1",
            "OPENCLAW_NO_AUTO_UPDATE": "1",
            "PATH": self._path(),
        }
        signals = [turn.interrupt.signal for turn in scenario.turns if turn.interrupt]
        # Otherwise the agent runs detached, and outlives its killed launcher.
        return variables | ({"OPENCLAW_NO_RESPAWN": "1"} if Signals.SIGKILL in signals else {})

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return ["agent", "--local", "--session-key", "probe", *flags, "--message", prompt]

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        edit = {"oldText": asked.old, "newText": asked.new}
        return {
            "shell": ("exec", {"command": asked.command, "timeoutSeconds": asked.timeout_s}),
            "background": ("exec", {"command": asked.command, "background": True}),
            "read": ("read", {"path": asked.file}),
            "write": ("write", {"path": asked.file, "content": asked.content}),
            "edit": ("edit", {"path": asked.file, "edits": [edit]}),
        }

    def _path(self) -> str:
        """The PATH. OpenClaw needs a recent Node, so one installed beside it comes first."""
        package = (self.workspace.bin / self.program).resolve().parent
        beside, usual = package.parent / ".bin", self.workspace.environment()["PATH"]
        return f"{beside}:{usual}" if (beside / "node").exists() else usual

    def is_side_request(self, request: Json) -> bool:
        """Whether it is no step. The one after an empty answer offers no tools, but is a step."""
        asks_again = "user-visible answer" in json.dumps(request.get("messages"))
        return not request.get("tools") and not asks_again
