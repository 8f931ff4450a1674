"""Codex, over OpenAI Responses, with a model that calls tools directly."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from checkrein.collector.probe import mcp
from checkrein.collector.probe.driver import DUMMY_KEY, Driver, NativeCall
from checkrein.collector.probe.requests import tool_results
from checkrein.collector.probe.steps import Do, Json, Scenario, Step, do

_SETTINGS = """\
model = "{model}"
model_provider = "scripted"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
{compact}
[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"

[analytics]
enabled = false

[features]
plugins = false
"""
_SERVER = """
[mcp_servers.{name}]
command = {command}
args = {args}
required = true
default_tools_approval_mode = "approve"
"""
_SESSION = re.compile(r"session.id\W+(\d+)", re.IGNORECASE)


class Codex(Driver):
    name = harness = program = "codex"
    transcripts = (".codex/sessions/**/*.jsonl",)
    also_supports = ("dispatch", "mcp", "terminal")
    mcp_name = "mcp__{server}::{tool}"
    after_delegating = do("wait")
    model = "gpt-5.5"

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        compact = "model_auto_compact_token_limit = 150000\n" * scenario.compact
        settings = _SETTINGS.format(model=self.model, url=model_url, compact=compact)
        for name, server in mcp.set_up(self.workspace, scenario).items():
            quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in server.items()}
            settings += _SERVER.format(name=name, **quoted)
        self.workspace.write(".codex/config.toml", settings)
        if scenario.deny:
            rule = f'prefix_rule(pattern=["{scenario.deny}"], decision="forbidden")\n'
            self.workspace.write(".codex/rules/default.rules", rule)
        return {"SCRIPTED_API_KEY": DUMMY_KEY}

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return ["exec", "--strict-config", "--json", *flags, *["resume", "--last"] * resume, prompt]

    def native_call(self, kind: str, given: Json, request: Json) -> NativeCall:
        match kind:
            case "shell":  # there is no deadline, only a time after which Codex stops waiting
                wait = {"yield_time_ms": given["timeout_s"] * 1000} if "timeout_s" in given else {}
                return "exec_command", {"cmd": given["command"]} | wait
            case "background":
                return "exec_command", {"cmd": given["command"], "yield_time_ms": 250}
            case "terminal":
                return "exec_command", {"cmd": given["command"], "tty": True, "yield_time_ms": 250}
            case "type":
                sessions = _SESSION.findall("\n".join(tool_results(request).values())) or ["0"]
                typed = {"chars": given["types"], "yield_time_ms": 10_000}
                return "write_stdin", {"session_id": int(sessions[-1])} | typed
            case "read":
                return "exec_command", {"cmd": f"cat {given['path']}"}
            case "write":
                return _patch(f"Add File: {given['path']}\n{_marked('+', given['content'])}")
            case "edit":
                hunk = _marked("-", given["old"]) + _marked("+", given["new"])
                return _patch(f"Update File: {given['path']}\n@@\n{hunk}")
            case "delegate" | "dispatch":
                return "multi_agent_v1::spawn_agent", {"message": given["prompt"]}
            case "wait":
                spawned = [text for text in tool_results(request).values() if '"agent_id"' in text]
                targets = [json.loads(text)["agent_id"] for text in spawned[-1:]]
                return "multi_agent_v1::wait_agent", {"targets": targets}
        raise KeyError(kind)

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        adapted: list[Step] = []
        for step in super().adapt(steps):
            actions = step.actions if isinstance(step, Do) else ()
            adapted += [step, *(do("type", **one) for kind, one in actions if kind == "terminal")]
        return adapted

    def is_side_request(self, request: Json) -> bool:
        metadata = json.loads(request["client_metadata"]["x-codex-turn-metadata"])
        for_title = metadata.get("thread_source") == "thread_title"
        return bool(for_title or metadata["request_kind"] != "turn")


def _marked(sign: str, text: str) -> str:
    return "".join(f"{sign}{line}\n" for line in text.splitlines())


def _patch(change: str) -> tuple[str, str]:
    return "apply_patch", f"*** Begin Patch\n*** {change}*** End Patch\n"
