"""The fields of ATIF that are read. Each version from v1.0 on has only added to the one before."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AliasPath, BaseModel, Field, ValidationError, field_validator

from checkrein.semconv.events import Count
from checkrein.semconv.messages import encodable

Extra: TypeAlias = dict[str, Any] | None
_YEARS = range(1970, 2200)  # which OTLP's nanoseconds can hold


class AtifError(ValueError):
    """Names the cause and the place, never the value."""


class ContentPart(BaseModel):
    type: str
    text: str | None = None


Content: TypeAlias = str | list[ContentPart] | None


class Reference(BaseModel):
    trajectory_id: str | None = None
    trajectory_path: str | None = None


class Result(BaseModel):
    source_call_id: str | None = None
    content: Content = None
    subagent_trajectory_ref: list[Reference] | None = None
    extra: Extra = None


class Observation(BaseModel):
    results: list[Result] = []


class Use(BaseModel):
    tool_call_id: str
    function_name: str
    arguments: Any = None


class Metrics(BaseModel):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cached_tokens: Count | None = None
    extra: Extra = None


class Step(BaseModel):
    step_id: int | None = None
    timestamp: datetime | None = None
    source: Literal["system", "user", "agent"]
    model_name: str | None = None
    message: Content = None
    tool_calls: list[Use] | None = None
    observation: Observation | None = None
    metrics: Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: int | None = None
    extra: Extra = None
    record: str | None = None  # its file and its place there

    @field_validator("timestamp", mode="plain")
    @classmethod
    def _read_time(cls, text: object) -> datetime | None:
        if text is None:
            return None
        try:
            time = datetime.fromisoformat(str(text))
        except ValueError:
            raise ValueError("expected a time in ISO 8601") from None
        return time.replace(tzinfo=time.tzinfo or UTC) if time.year in _YEARS else None

    @property
    def results(self) -> list[Result]:
        return self.observation.results if self.observation else []

    def says(self, name: str) -> Any:
        return (self.extra or {}).get(name)


class Agent(BaseModel):
    name: str
    version: str | None = None
    model_name: str | None = None


class Trajectory(BaseModel):
    session_id: str | None = None
    trajectory_id: str | None = None
    agent: Agent
    steps: Annotated[list[Step], Field(min_length=1, fail_fast=True)]
    continued_trajectory_ref: str | None = None
    subagent_trajectories: list[Trajectory] | None = None
    status: Any = Field(None, validation_alias=AliasPath("extra", "checkrein", "status"))
    error: Any = Field(None, validation_alias=AliasPath("extra", "checkrein", "failure", "message"))


def is_trajectory(document: object) -> bool:
    """Whether it is an ATIF trajectory. Harbor takes one without a version for the latest."""
    if not isinstance(document, dict):
        return False
    if "schema_version" in document:
        return str(document["schema_version"]).startswith("ATIF")
    return "steps" in document and "agent" in document


def parse(document: Any) -> Trajectory:
    if not is_trajectory(document):
        raise AtifError("not an ATIF trajectory")
    if not str(document.get("schema_version", "ATIF-v1.")).startswith("ATIF-v1."):
        raise AtifError("$.schema_version: only ATIF-v1.x can be read")
    try:
        return Trajectory.model_validate(encodable(document))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{one}]" if isinstance(one, int) else f".{one}" for one in first["loc"])
        cause = first["msg"].removeprefix("Value error, ")
        raise AtifError(f"not valid ATIF: ${place.removesuffix('.str')}: {cause}") from None


def text_of(content: Content) -> str | None:
    if not isinstance(content, list):
        return content
    return "\n".join(part.text for part in content if part.text is not None)
