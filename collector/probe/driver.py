"""What must be known of a harness to run it against the scripted model."""

from __future__ import annotations

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from checkrein.collector.base.errors import UserError
from checkrein.collector.probe.steps import Json, Scenario, Step
from checkrein.collector.probe.workspace import Workspace

DUMMY_KEY = "dummy7c41d9e2b05a"  # unlike any other text, so that a leak of it can be found
# A driver has these only if it says so.
_OPTIONAL = {
    "dispatch": "start a sub-agent without waiting for it",
    "terminal": "type into a running command",
    "max_turns": "limit the turns",
    "mcp": "add an MCP server",
}


class Driver(ABC):
    name: ClassVar[str]
    harness: ClassVar[str]  # the name of its shim
    program: ClassVar[str]
    transcripts: ClassVar[tuple[str, ...]] = ()  # globs under the home, for making recordings
    unsupported: ClassVar[Mapping[str, str]] = {}  # why it lacks a usual feature
    also_supports: ClassVar[tuple[str, ...]] = ()
    mcp_name: ClassVar[str] = "mcp__{server}__{tool}"
    summary_heading: ClassVar[str] = ""  # without which it rejects a summary

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @classmethod
    def locate(cls, named: Path | None) -> Path:
        """The user's own copy of `program`."""
        if found := shutil.which(named.absolute() if named else cls.program):
            return Path(found).absolute()
        if named:
            raise UserError(f"{named} is not a program that can be run")
        raise UserError(f"`{cls.program}` is not on PATH. Install it, or name it with --executable")

    @classmethod
    def drives(cls, executable: Path) -> bool:
        """Whether that copy is of a major version that needs this driver, and not its harness's."""
        return False

    @classmethod
    def why_not(cls, scenario: Scenario) -> str | None:
        """Why the scenario does not apply to this harness, if it does not."""
        for feature in scenario.features():
            if feature in cls.unsupported:
                return cls.unsupported[feature]
            if feature in _OPTIONAL and feature not in cls.also_supports:
                return f"the probe knows no way to {_OPTIONAL[feature]} here"
        return None

    @abstractmethod
    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        """Write the settings of a user with no telemetry, and give their variables."""

    def flags(self, scenario: Scenario) -> list[str]:
        return list(scenario.flags)

    @abstractmethod
    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        """The arguments of a headless run."""

    @abstractmethod
    def native_call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        """The harness's own tool and arguments for an action."""

    def call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        if kind == "raw":
            return given["name"], given["arguments"]
        if kind == "mcp":
            server, tool = given["name"].split(".")
            return self.mcp_name.format(server=server, tool=tool), given["arguments"]
        return self.native_call(kind, given, request)

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        """Insert steps that this harness needs, such as waiting for a sub-agent."""
        return list(steps)

    def is_side_request(self, request: Json) -> bool:
        """True for titles, summaries and other requests that are no step of the script."""
        return not request.get("tools")


class UnsupportedActionError(ValueError):
    """The harness has no tool for an action of this kind."""
