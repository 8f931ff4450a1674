"""Codex, over OpenAI Responses, with a model that calls tools directly."""

from __future__ import annotations

import json
from collections.abc import Sequence

from checkrein.collector.probe.driver import DUMMY_KEY, Driver, UnsupportedActionError
from checkrein.collector.probe.requests import tool_results
from checkrein.collector.probe.steps import Json, Scenario, Step, after_delegating, do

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


class Codex(Driver):
    name = harness = program = "codex"
    transcripts = (".codex/sessions/**/*.jsonl",)
    model = "gpt-5.5"

    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        compact = "model_auto_compact_token_limit = 150000\n" * scenario.compact
        settings = _SETTINGS.format(model=self.model, url=model_url, compact=compact)
        self.workspace.write(".codex/config.toml", settings)
        if scenario.deny:
            rule = f'prefix_rule(pattern=["{scenario.deny}"], decision="forbidden")\n'
            self.workspace.write(".codex/rules/default.rules", rule)
        return {"SCRIPTED_API_KEY": DUMMY_KEY}

    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        return ["exec", "--strict-config", "--json", *flags, *["resume", "--last"] * resume, prompt]

    def native_call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        match kind:
            case "shell":  # there is no deadline, only a time after which Codex stops waiting
                wait = {"yield_time_ms": given["timeout_s"] * 1000} if "timeout_s" in given else {}
                return "exec_command", {"cmd": given["command"]} | wait
            case "background":
                return "exec_command", {"cmd": given["command"], "yield_time_ms": 250}
            case "read":
                return "exec_command", {"cmd": f"cat {given['path']}"}
            case "write":
                return _patch(f"Add File: {given['path']}\n{_marked('+', given['content'])}")
            case "edit":
                hunk = _marked("-", given["old"]) + _marked("+", given["new"])
                return _patch(f"Update File: {given['path']}\n@@\n{hunk}")
            case "delegate":
                return "multi_agent_v1::spawn_agent", {"message": given["prompt"]}
            case "wait":
                spawned = [text for text in tool_results(request).values() if '"agent_id"' in text]
                target = json.loads(spawned[-1])["agent_id"]
                return "multi_agent_v1::wait_agent", {"targets": [target]}
        raise UnsupportedActionError(kind)

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        return after_delegating(steps, do("wait"))

    def is_side_request(self, request: Json) -> bool:
        metadata = json.loads(request["client_metadata"]["x-codex-turn-metadata"])
        for_title = metadata.get("thread_source") == "thread_title"
        return bool(for_title or metadata["request_kind"] != "turn")


def _marked(sign: str, text: str) -> str:
    return "".join(f"{sign}{line}\n" for line in text.splitlines())


def _patch(change: str) -> tuple[str, str]:
    return "apply_patch", f"*** Begin Patch\n*** {change}*** End Patch\n"
