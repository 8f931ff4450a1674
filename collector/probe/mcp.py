"""Puts a scenario's MCP servers into a workspace, and reads what they were asked."""

from __future__ import annotations

import json
from importlib.resources import files

from checkrein.collector.probe.steps import Json, Scenario
from checkrein.collector.probe.workspace import Workspace

_FOLDER = ".servers"


def set_up(space: Workspace, scenario: Scenario) -> dict[str, Json]:
    """The `command` and `args` of each server, as most harnesses' settings have them."""
    servers = {}
    for name, tools in scenario.servers.items():
        program, listing = f"{_FOLDER}/server.py", f"{_FOLDER}/{name}.json"
        space.write(program, files(__package__).joinpath("mcp_server.py").read_text("utf-8"))
        space.write(listing, json.dumps(tools))
        arguments = [str(space.home / program), str(space.home / listing)]
        servers[name] = {"command": str(space.bin / "python3"), "args": arguments}
    return servers


def started(space: Workspace) -> set[str]:
    return {log.stem for log in space.home.glob(f"{_FOLDER}/*.log")}


def calls_received(space: Workspace) -> dict[str, list[Json]]:
    """The `arguments` and `output` of each call, in order, by `server.tool`."""
    received: dict[str, list[Json]] = {}
    for log in space.home.glob(f"{_FOLDER}/*.log"):
        for call in map(json.loads, log.read_bytes().splitlines()):
            received.setdefault(f"{log.stem}.{call['tool']}", []).append(call)
    return received
