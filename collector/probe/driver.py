"""What must be known of a harness to run it against the scripted model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from checkrein.collector.probe.steps import Json, Scenario, Step
from checkrein.collector.probe.workspace import Workspace

DUMMY_KEY = "scripted"


class Driver(ABC):
    name: ClassVar[str]
    harness: ClassVar[str]  # the name of its shim
    program: ClassVar[str]
    transcripts: ClassVar[tuple[str, ...]] = ()  # globs under the home
    unsupported: ClassVar[Mapping[str, str]] = {}  # why it cannot play a scenario, by name

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @abstractmethod
    def configure(self, scenario: Scenario, model_url: str) -> dict[str, str]:
        """Write the settings of a user with no telemetry, and give their variables."""

    @abstractmethod
    def arguments(self, prompt: str, flags: Sequence[str], *, resume: bool) -> list[str]:
        """Those of a headless run."""

    @abstractmethod
    def native_call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        """The harness's own tool and arguments for an action."""

    def call(self, kind: str, given: Json, request: Json) -> tuple[str, Json | str]:
        if kind == "raw":
            return given["name"], given["arguments"]
        return self.native_call(kind, given, request)

    def adapt(self, steps: Sequence[Step]) -> list[Step]:
        """Insert steps that this harness needs, such as waiting for a sub-agent."""
        return list(steps)

    def is_side_request(self, request: Json) -> bool:
        """True for titles, summaries and other requests that are no step of the script."""
        return not request.get("tools")


class UnsupportedActionError(ValueError):
    """The harness has no tool for an action of this kind."""
