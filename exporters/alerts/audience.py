"""What each notification means to one receiver, given what it has heard so far."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from checkrein.exporters.alerts.notification import (
    OWN_LABELS,
    Event,
    Incident,
    Notification,
    Stored,
    notifications_in,
    reaches,
    shorten,
)
from checkrein.semconv.results import Severity

_EXCERPT_LENGTH = 1500  # a webhook's body should stay under 20 kB


class Heard(BaseModel, frozen=True):
    """The last news that a receiver had of an open incident. This is a stored format."""

    severity: Severity
    count: int


@dataclass
class Audience:
    min_severity: Severity
    content: bool
    match: Mapping[str, Sequence[str]]
    heard: dict[str, Heard] = field(default_factory=dict)  # by incident

    def notifications(self, entries: Sequence[Stored]) -> Iterator[Notification]:
        """The notifications in these entries that this receiver is to get.

        Each entry must be given once, in order. If one is unreadable, none counts as heard.
        """
        for notification in notifications_in(entries):
            if event := self._event(notification):
                notification.event, incident = event, notification.incident
                if event == "resolved":
                    del self.heard[incident.id]
                elif notification.is_news:
                    self.heard[incident.id] = Heard(
                        severity=incident.severity, count=incident.count
                    )
                for record in incident.evidence:
                    excerpt = record.excerpt and shorten(record.excerpt, _EXCERPT_LENGTH)
                    record.excerpt = excerpt if self.content else None
                    record.record = record.record if self.content else None
                yield notification

    def matches(self, incident: Incident) -> bool:
        held = incident.model_dump(include=OWN_LABELS) | incident.labels
        return all(held.get(name) in values for name, values in self.match.items())

    def _event(self, notification: Notification) -> Event | None:
        incident, heard = notification.incident, self.heard.get(notification.incident.id)
        wanted = reaches(incident.severity, self.min_severity) and self.matches(incident)
        # What it has heard of must end for it, even if its settings have changed since.
        if notification.event == "resolved":
            return "resolved" if heard else None
        if notification.event == "ended":
            return "ended" if wanted or (heard and heard.severity == incident.severity) else None
        if not wanted:
            return None
        if heard is None:
            return "opened"
        if heard.severity != incident.severity:
            return "escalated"
        # A reminder has the id of the notification before it, so it cannot be news again.
        grew_tenfold = len(str(incident.count)) > len(str(heard.count))
        return "updated" if grew_tenfold and notification.event == "updated" else "ongoing"
