"""Pi, over Anthropic Messages."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, Asked, Driver
from checkrein.collector.probe.steps import Json, Scenario

_AGENT = ".pi/agent"
_WORKER = "---\nname: worker\ndescription: Does one task.\n---\nDo the task.\n"
# Pi has no permission rules. Its documented way to forbid a command is an extension like this.
_GATE = """\
export default (pi) => pi.on("tool_call", ({ toolName, input }) => {
  if (toolName === "bash" && input.command.split(" ")[0] === %s)
    return { block: true, reason: "The user's settings forbid this command." };
});
"""


class Pi(Driver):
    name = harness = program = "pi"
    transcripts = (f"{_AGENT}/sessions/*/*.jsonl",)
    unsupported: ClassVar[Mapping[str, str]] = {"background": "it has no background tool"}
    also_supports = ("mcp",)

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        provider = {
            "baseUrl": model_url,
            "api": "anthropic-messages",
            "apiKey": "$SCRIPTED_API_KEY",
        }
        models = [{"id": "scripted", "contextWindow": 200_000}]
        providers = {"providers": {"scripted": provider | {"models": models}}}
        settings: Json = {"defaultProvider": "scripted", "defaultModel": "scripted"}
        if scenario.compact:  # by default the last 20,000 tokens are kept: here, everything
            settings["compaction"] = {"reserveTokens": 50_000, "keepRecentTokens": 1}
        self.workspace.write(f"{_AGENT}/models.json", json.dumps(providers, indent=2))
        self.workspace.write(f"{_AGENT}/settings.json", json.dumps(settings, indent=2))
        if servers := mcp.set_up(self.workspace, scenario):
            direct = {name: server | {"exposure": "direct"} for name, server in servers.items()}
            self.workspace.write(f"{_AGENT}/mcp.json", json.dumps({"mcpServers": direct}))
        if scenario.deny:
            self.workspace.write(f"{_AGENT}/extensions/gate.js", _GATE % json.dumps(scenario.deny))
        # Sub-agents are not built in: the package ships them as an example.
        if scenario.children and (example := self._installed("examples/extensions/subagent")):
            shutil.copytree(example, self.workspace.home / _AGENT / "extensions/subagent")
            self.workspace.write(f"{_AGENT}/agents/worker.md", _WORKER)
        if node := self._installed(".bin/node"):
            (self.workspace.bin / "node").unlink(missing_ok=True)
            (self.workspace.bin / "node").symlink_to(node.resolve())
        return {"SCRIPTED_API_KEY": DUMMY_KEY, "PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"}

    def _installed(self, name: str) -> Path | None:
        folders = (self.workspace.bin / self.program).resolve().parents
        return next((folder / name for folder in folders if (folder / name).exists()), None)

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return [*flags, *["--continue"] * resume, "--print", prompt]

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        edit = {"oldText": asked.old, "newText": asked.new}
        return {
            "shell": ("bash", {"command": asked.command, "timeout": asked.timeout_s}),
            "read": ("read", {"path": asked.path}),
            "write": ("write", {"content": asked.content, "path": asked.path}),
            "edit": ("edit", {"path": asked.path, "edits": [edit]}),
            "delegate": ("subagent", {"agent": "worker", "task": asked.prompt}),
        }
