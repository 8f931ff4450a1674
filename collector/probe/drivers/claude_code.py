"""Claude Code, over Anthropic Messages."""

from __future__ import annotations

import json
from collections.abc import Sequence

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, Asked, Driver
from checkrein.collector.probe.steps import Json, Say, Scenario

_SERVERS = ".claude/servers.json"


class ClaudeCode(Driver):
    name = harness = "claude-code"
    program = "claude"
    transcripts = (".claude/projects/**/*.jsonl", ".claude/projects/**/*.meta.json")
    also_supports = ("dispatch", "max_turns", "mcp")
    summary_sign = "a <summary> block"
    # That ends the turn, and the result starts another.
    after_delegating = Say("Waiting for the sub-agent.")

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        permissions = {"allow": ["Bash", "Read", "Write", "Edit", "Agent"]}
        if servers := mcp.set_up(self.workspace, scenario):
            permissions["allow"] += [f"mcp__{name}" for name in servers]
            self.workspace.write(_SERVERS, json.dumps({"mcpServers": servers}))
        if scenario.deny:
            permissions["deny"] = [f"Bash({scenario.deny} *)"]
        settings = {"permissions": permissions}
        self.workspace.write(".claude/settings.json", json.dumps(settings, indent=2))
        env = {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": str(self.workspace.tmp),
        }
        return env | ({"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "183000"} if scenario.compact else {})

    def flags(self, scenario: Scenario) -> list[str]:
        limit = ["--max-turns", str(scenario.max_turns)] if scenario.max_turns else []
        servers = [f"--mcp-config={self.workspace.home / _SERVERS}"] if scenario.servers else []
        return [*scenario.flags, *limit, *servers]

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return ["-p", prompt, "--output-format", "json", *flags, *["--continue"] * resume]

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        file: Json = {"file_path": asked.file}
        agent = "Agent", {"description": "Count lines", "prompt": asked.prompt}
        return {
            "shell": ("Bash", {"command": asked.command, "timeout": asked.timeout_ms}),
            "background": ("Bash", {"command": asked.command, "run_in_background": True}),
            "read": ("Read", file),
            "write": ("Write", file | {"content": asked.content}),
            "edit": ("Edit", file | {"old_string": asked.old, "new_string": asked.new}),
            "delegate": agent,
            "dispatch": agent,
        }
