"""What is said of an incident. This is the `data` of a webhook."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from checkrein.semconv.results import SEVERITIES, Cause, Evidence, Layer, Severity

Kind: TypeAlias = Literal["obligation", "rate", "silence", "failure"]
# `ongoing` tells nothing new. `ended` says, again and again, that an incident is not at that
# severity any more: it has resolved or escalated.
Event: TypeAlias = Literal["opened", "updated", "escalated", "resolved", "ongoing", "ended"]
# `subsided`: it has not recurred, a share is back to normal, or silent runs are no longer waiting.
Ending: TypeAlias = Literal["suppressed", "false_alarm", "overturned", "subsided", "deleted"]
# The fields of an incident that a receiver can match on, beside its `labels`.
OWN_LABELS = {"obligation", "rule", "cause", "harness", "harness_version", "layer"}


class Topic(BaseModel):
    """What one incident is about. At most one incident is open for each."""

    kind: Kind
    obligation: str | None = None
    rule: str | None = Field(None, description="The name of a rate's rule.")
    cause: Cause | None = Field(None, description="Of a failure.")
    harness: str | None = Field(None, description="None for a failure, which may strike any.")
    harness_version: str | None = None
    labels: dict[str, str] = Field({}, description="Chosen attributes, which all its runs have.")


class Incident(Topic):
    id: str
    severity: Severity
    layer: Layer | None = None
    title: str
    summary: str = Field(description="Never quotes a prompt, a command or an output.")
    count: int = Field(description="How many runs are affected, at this severity.")
    machines: int | None = Field(None, description="How many hosts, if the runs name theirs.")
    run_id: str | None = Field(None, description="An example.")
    evidence: list[Evidence] = Field([], description="From that run.")
    where_to_look: str | None = Field(None, description="If only its machine has that evidence.")
    started_at: datetime
    resolved_at: datetime | None = None
    resolved_as: Ending | None = None
    resolution: str | None = None
    incident_url: str | None = Field(None, description="Its own page.")
    url: str = Field(description="The example's page, or else the list of runs.")
    obligation_url: str | None = None

    @property
    def extent(self) -> str:
        runs = f"{self.count:,} run{'s' * (self.count != 1)}"
        return f"{runs} on {self.machines:,} machines" if (self.machines or 0) > 1 else runs


class Notification(BaseModel):
    id: str
    event: Event
    time: datetime
    earlier_count: int = Field(description="As of the notification before.")
    incident: Incident

    @property
    def is_news(self) -> bool:
        return self.event not in ("ongoing", "ended")


class Stored(Protocol):
    @property
    def body(self) -> bytes: ...


_NOTIFICATIONS = TypeAdapter(list[Notification], config=ConfigDict(defer_build=True))


def pack_notifications(notifications: list[Notification]) -> bytes:
    return _NOTIFICATIONS.dump_json(notifications)


def unpack_notifications(body: bytes) -> list[Notification]:
    return _NOTIFICATIONS.validate_json(body)


def notifications_in(entries: Sequence[Stored]) -> list[Notification]:
    return [notification for entry in entries for notification in unpack_notifications(entry.body)]


def reaches(severity: Severity, least: Severity) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(least)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
