"""What is said of an incident. This is the `data` of a webhook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, Protocol, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from checkrein.semconv.results import Evidence, Layer, Severity

Kind: TypeAlias = Literal["obligation", "rate", "silence"]
Event: TypeAlias = Literal["opened", "updated", "ongoing", "resolved"]


class Topic(BaseModel):
    """What one incident is about. At most one incident is open for each."""

    model_config = ConfigDict(frozen=True)

    kind: Kind
    obligation: str | None = None
    rule: str | None = Field(None, description="The name of a rate's rule.")
    harness: str
    harness_version: str | None = None


class Incident(Topic):
    model_config = ConfigDict(frozen=False)

    id: str
    severity: Severity
    layer: Layer | None = None
    title: str
    summary: str = Field(description="Never quotes a prompt, a command or an output.")
    count: int = Field(description="How many runs are affected.")
    machines: int | None = Field(None, description="How many hosts, if the runs name theirs.")
    run_id: str | None = Field(None, description="An example.")
    evidence: list[Evidence] = Field([], description="From that run.")
    started_at: datetime
    resolved_at: datetime | None = None
    resolution: str | None = None
    url: str = Field(description="The example's page, or else the list of runs.")
    obligation_url: str | None = None

    @property
    def extent(self) -> str:
        runs = f"{self.count:,} run{'s' * (self.count != 1)}"
        return f"{runs} on {self.machines:,} machines" if (self.machines or 0) > 1 else runs


class Notice(BaseModel):
    id: str
    event: Event = Field(description="`ongoing` tells nothing new.")
    time: datetime
    earlier_count: int = Field(description="As of the notice before.")
    incident: Incident


class Stored(Protocol):
    @property
    def body(self) -> bytes: ...


_NOTICES = TypeAdapter(list[Notice], config=ConfigDict(defer_build=True))
_RANKS: dict[Severity, int] = {"low": 0, "medium": 1, "high": 2}
_EXCERPT_LENGTH = 1500  # a webhook's body should stay under 20 kB


def pack_notices(notices: list[Notice]) -> bytes:
    return _NOTICES.dump_json(notices)


class Audience(BaseModel):
    """What one receiver may and wants to hear."""

    min_severity: Severity = "low"
    content: bool = False

    def notices(self, entries: Sequence[Stored]) -> Iterator[Notice]:
        for notice in (one for entry in entries for one in _NOTICES.validate_json(entry.body)):
            if _RANKS[notice.incident.severity] >= _RANKS[self.min_severity]:
                for record in notice.incident.evidence:
                    excerpt = record.excerpt and shorten(record.excerpt, _EXCERPT_LENGTH)
                    record.excerpt = excerpt if self.content else None
                    record.record = record.record if self.content else None
                yield notice


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
