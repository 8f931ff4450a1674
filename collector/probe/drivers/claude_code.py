"""Claude Code, over Anthropic Messages."""

from __future__ import annotations

import json
from collections.abc import Sequence

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, Driver, UnsupportedActionError
from checkrein.collector.probe.requests import user_texts
from checkrein.collector.probe.steps import Json, Say, Scenario, Step, delegates, insert_after

_SERVERS = ".claude/servers.json"


class ClaudeCode(Driver):
    name = harness = "claude-code"
    program = "claude"
    transcripts = (".claude/projects/**/*.jsonl", ".claude/projects/**/*.meta.json")
    also_supports = ("dispatch", "max_turns", "mcp")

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

    def native_call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        file = {"file_path": str(self.workspace.project / given.get("path", ""))}
        match kind:
            case "shell":
                timeout = {"timeout": given["timeout_s"] * 1000} if "timeout_s" in given else {}
                return "Bash", {"command": given["command"]} | timeout
            case "background":
                return "Bash", {"command": given["command"], "run_in_background": True}
            case "read":
                return "Read", file
            case "write":
                return "Write", file | {"content": given["content"]}
            case "edit":
                return "Edit", file | {"old_string": given["old"], "new_string": given["new"]}
            case "delegate" | "dispatch":
                return "Agent", {"description": "Count lines", "prompt": given["prompt"]}
        raise UnsupportedActionError(kind)

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        """Ends the turn after a delegation. The sub-agent's result starts another."""
        return insert_after(steps, delegates, Say("Waiting for the sub-agent."))

    def is_side_request(self, request: Json) -> bool:
        """Whether it is no step. The request for a compaction summary still lists the tools."""
        summary = any("a <summary> block" in text for text in user_texts(request))
        return summary or super().is_side_request(request)
