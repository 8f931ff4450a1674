"""What must be known of a harness to run it against the scripted model."""

from __future__ import annotations

import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TypeAlias

from checkrein.collector.base.errors import UserError
from checkrein.collector.probe.requests import user_texts
from checkrein.collector.probe.steps import Json, Scenario, Step, delegates, insert_after
from checkrein.collector.probe.workspace import Workspace

DUMMY_KEY = "dummy7c41d9e2b05a"  # unlike any other text, so that a leak of it can be found
# A driver has these only if it says so.
_OPTIONAL = {
    "dispatch": "start a sub-agent without waiting for it",
    "terminal": "type into a running command",
    "max_turns": "limit the turns",
    "mcp": "add an MCP server",
}
NO_BACKGROUND: Mapping[str, str] = {"background": "its shell has no background mode"}

NativeCall: TypeAlias = tuple[str, Json | str]  # a harness's own tool, and its arguments


@dataclass
class Asked:
    """What an action asks of a tool. What it does not say is None."""

    file: str  # `path`, from the root
    path: str | None = None
    command: str | None = None
    timeout_s: int | None = None
    content: str | None = None
    old: str | None = None
    new: str | None = None
    prompt: str | None = None

    @property
    def timeout_ms(self) -> int | None:
        return self.timeout_s and self.timeout_s * 1000


class Driver(ABC):
    name: ClassVar[str]
    harness: ClassVar[str]  # the name of its shim
    program: ClassVar[str]
    transcripts: ClassVar[tuple[str, ...]] = ()  # globs under the home, for making recordings
    unsupported: ClassVar[Mapping[str, str]] = {}  # why it lacks a usual feature
    also_supports: ClassVar[tuple[str, ...]] = ()
    mcp_name: ClassVar[str] = "mcp__{server}__{tool}"
    summary_heading: ClassVar[str] = ""  # without which it rejects a summary
    summary_sign: ClassVar[str] = ""  # in a request for one that still lists the tools
    after_delegating: ClassVar[Step | None] = None  # the step that waits for the sub-agent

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

    def tools(self, asked: Asked) -> dict[str, tuple[str, Json]]:
        """The harness's own tool and arguments for each kind of action. None leaves one out."""
        raise NotImplementedError

    def native_call(self, kind: str, given: Json, request: Json) -> NativeCall:
        """The call for an action. Override it if that depends on the request, or is free text."""
        file = str(self.workspace.project / given.get("path", ""))
        said = {key: value for key, value in given.items() if key != "truth"}
        name, arguments = self.tools(Asked(file, **said))[kind]
        return name, {key: value for key, value in arguments.items() if value is not None}

    def call(self, kind: str, given: Json, request: Json) -> NativeCall:
        if kind == "raw":
            return given["name"], given["arguments"]
        if kind == "mcp":
            server, tool = given["name"].split(".")
            return self.mcp_name.format(server=server, tool=tool), given["arguments"]
        return self.native_call(kind, given, request)

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        """Insert steps that this harness needs, such as waiting for a sub-agent."""
        wait = self.after_delegating
        return insert_after(steps, delegates, wait) if wait else list(steps)

    def is_side_request(self, request: Json) -> bool:
        """True for titles, summaries and other requests that are no step of the script."""
        sign = self.summary_sign
        is_summary = bool(sign) and any(sign in text for text in user_texts(request))
        return is_summary or not request.get("tools")
