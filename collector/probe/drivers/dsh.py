"""DeepSeek Harness in its headless profile, over Anthropic Messages.

Its sandbox needs Landlock or `bwrap`; with neither it refuses every command.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, Asked, Driver
from checkrein.collector.probe.steps import Json, Say, Scenario

_LOGS = ".dsh/sessions/*/*/session*.jsonl"


class Dsh(Driver):
    name = harness = program = "dsh"
    transcripts = (_LOGS,)
    also_supports = ("dispatch", "mcp")
    # That ends the turn, and the result starts another.
    after_delegating = Say("Waiting for the sub-agent.")

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        home = self.workspace.home / ".dsh"
        storage = {"root": str(home / "sessions"), "compression": "none"}
        rows: list[Json] = [
            {"id": "session-persistence-jsonl", "config": storage},
            {"id": "session-log-deepseek", "config": {"enabled": False}},  # a copy in each request
        ]
        if scenario.compact:  # the window is 1,000,000 tokens
            compaction = {"thresholdRatio": 0.15, "retainTokens": 1}
            rows.append({"id": "compaction-basic", "config": compaction})
        for name, server in mcp.set_up(self.workspace, scenario).items():
            config = {"serverName": name, "transport": "stdio"} | server
            client = {"id": f"mcp-{name}", "name": "@deepseek-ai/dsh-mcp-client", "config": config}
            rows.append({"insert": [client]})
        self.workspace.write(".dsh/cordis.patch.yml", json.dumps(rows, indent=2))
        return {
            "DSH_HOME": str(home),
            "DSH_TELEMETRY_MODE": "DISABLED",
            # There are no rules for single commands: only the file sandbox can forbid `rm`.
            "DSH_PERMISSION_MODE": "read-only" if scenario.deny else "workspace-write",
            "DEEPSEEK_BASE_URL": model_url,
            "DEEPSEEK_API_KEY": DUMMY_KEY,
        }

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        logs = self.workspace.home.glob(_LOGS) if resume else ()
        roots = (log.parent.name for log in logs if log.parent.name.startswith("session-"))
        session = ["--session-id", next(roots)] if resume else []
        return ["--profile", "headless", *flags, *session, prompt]

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        file: Json = {"file_path": asked.file}
        bash: Json = {"description": "Run a command", "command": asked.command}
        agent = "subagent", {"description": "Count lines", "prompt": asked.prompt}
        return {
            "shell": ("bash", bash | {"timeoutMs": asked.timeout_ms}),
            "background": ("bash", bash | {"run_in_background": True}),
            "read": ("read", file),
            "write": ("write", file | {"content": asked.content}),
            "edit": ("edit", file | {"old_string": asked.old, "new_string": asked.new}),
            "delegate": agent,
            "dispatch": agent,
        }

    def is_side_request(self, request: Json) -> bool:
        summary = "acting as a compaction engine" in json.dumps(request["messages"][-1])
        return summary or super().is_side_request(request)
