"""The open incidents, and the notices that are owed about them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel

from checkrein.collector.store.run_rows import label
from checkrein.exporters.alerts.notice import Event, Incident, Kind, Notice, Topic
from checkrein.semconv import attributes, ids
from checkrein.semconv.results import RunReport

# Senders choose their own names and versions. Past this many incidents, new ones share one.
MOST_OPEN = 200
_OTHERS = "other harnesses"


class Open(BaseModel):
    """An incident, with what we must remember of it. This is a stored format."""

    version: Literal[1] = 1
    incident: Incident
    seen_ns: int  # when its cause last occurred
    findings: dict[str, str] = {}  # the latest verdicts, each with its run
    hosts: list[str] = []
    notices: int = 0
    told_count: int = 0
    told_ns: int = 0


class Board:
    def __init__(self, stored: Mapping[str, str], pages_url: str) -> None:
        self.now_ns = 0
        self._stored = dict(stored)
        self._pages_url = pages_url
        self._open = {key: Open.model_validate_json(text) for key, text in stored.items()}
        self._resolved: list[Open] = []

    def of_kind(self, kind: Kind) -> list[Open]:
        return [one for one in self._open.values() if one.incident.kind == kind]

    def find(self, topic: Topic) -> Open | None:
        return self._open.get(_key(self._within_bounds(topic)))

    def start(self, topic: Topic, headline: str, **facts: Any) -> Open:
        """The title is the harness, its version and `headline`."""
        topic = self._within_bounds(topic)
        page = topic.obligation and f"{self._pages_url}/obligations/{quote(topic.obligation, '')}"
        incident = Incident(
            **vars(topic),
            **facts,
            id=ids.digest(8, _key(topic), str(self.now_ns)),
            title=f"{' '.join(filter(None, (topic.harness, topic.harness_version)))}: {headline}",
            started_at=_time(self.now_ns),
            url=f"{self._pages_url}/runs",
            obligation_url=page,
        )
        self._open[_key(topic)] = opened = Open(incident=incident, seen_ns=self.now_ns)
        return opened

    def cite(self, opened: Open, run_id: str) -> None:
        opened.incident.run_id = run_id
        opened.incident.url = f"{self._pages_url}/runs/{quote(run_id, '')}"

    def resolve(self, opened: Open, resolution: str) -> None:
        opened.incident.resolved_at, opened.incident.resolution = _time(self.now_ns), resolution
        del self._open[_key(opened.incident)]
        if opened.notices:  # otherwise nobody has heard of it
            self._resolved.append(opened)

    def news(self, update_ns: int) -> Iterator[Notice]:
        resolved, self._resolved = self._resolved, []
        yield from (self._tell(one, "resolved") for one in resolved)
        for one in self._open.values():
            rested = not 0 <= self.now_ns - one.told_ns < update_ns
            if not one.notices:
                yield self._tell(one, "opened")
            elif one.incident.count != one.told_count and rested:
                yield self._tell(one, "updated")

    def reminders(self) -> list[Notice]:
        return [self._notice(one, "ongoing") for one in self._open.values()]

    def changes(self) -> dict[str, str | None]:
        """What to store since the last time. None removes an incident."""
        before = self._stored
        self._stored = now = {key: one.model_dump_json() for key, one in self._open.items()}
        return {key: now.get(key) for key in {*now, *before} if now.get(key) != before.get(key)}

    def _within_bounds(self, topic: Topic) -> Topic:
        if len(self._open) < MOST_OPEN or _key(topic) in self._open:
            return topic
        return topic.model_copy(update={"harness": _OTHERS, "harness_version": None})

    def _tell(self, one: Open, event: Event) -> Notice:
        one.notices += 1
        notice = self._notice(one, event)
        one.told_count, one.told_ns = one.incident.count, self.now_ns
        return notice

    def _notice(self, one: Open, event: Event) -> Notice:
        return Notice(
            id=f"{one.incident.id}-{one.notices}",
            event=event,
            time=_time(self.now_ns),
            earlier_count=one.told_count,
            incident=one.incident,
        )


def topic_of(kind: Kind, report: RunReport, obligation: str | None = None) -> Topic:
    name, version = label(report.harness.name) or "", label(report.harness.version)
    return Topic(kind=kind, obligation=obligation, harness=name, harness_version=version)


def host_of(report: RunReport) -> str | None:
    name = report.resource.get(attributes.HOST_NAME)
    return name and ids.digest(4, name)


def _key(topic: Topic) -> str:
    return ids.digest(16, *(getattr(topic, name) for name in Topic.model_fields))


def _time(time_ns: int) -> datetime:
    return datetime.fromtimestamp(time_ns / 1e9, UTC)
