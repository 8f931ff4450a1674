"""The open incidents, and the notifications that are owed about them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from checkrein.collector.alerts.labels import Labels
from checkrein.collector.alerts.record import Record
from checkrein.collector.alerts.state import Open
from checkrein.collector.config.alerts import Alerts
from checkrein.collector.evaluation.suppression import Suppressions
from checkrein.collector.store.run_rows import label
from checkrein.exporters.alerts.notification import (
    Ending,
    Event,
    Incident,
    Kind,
    Notification,
    Topic,
    reaches,
)
from checkrein.semconv import attributes, ids
from checkrein.semconv.events import Harness
from checkrein.semconv.results import RunReport, Severity

# Senders choose their own names and versions. Past this many incidents that are at least as grave,
# new ones share one for their labels. Past twice as many, they share labels too.
MOST_OPEN = 200
CLOCK_SKEW_NS = 600 * 10**9
_OTHERS = "other harnesses"
# Alertmanager forgets its alerts when it restarts, so Prometheus repeats their end for this long.
_END_REPEATED = timedelta(minutes=15)


class IncidentTracker:
    def __init__(
        self, stored: Mapping[str, str], pages_url: str, labels: Labels | None = None
    ) -> None:
        self.now_ns = 0
        self.labels = labels or Labels(Alerts())
        self.suppressions = Suppressions(())
        self.record = Record()
        self._stored = dict(stored)
        self._pages_url = pages_url
        known = {key: Open.model_validate_json(text) for key, text in stored.items()}
        self._open = {key: one for key, one in known.items() if not one.incident.resolved_at}
        self._ended = {key: one for key, one in known.items() if one.incident.resolved_at}
        for one in self._open.values():
            self._link(one.incident)
        self._owed: list[Notification] = []
        self._escalated: set[str] = set()

    @property
    def open(self) -> list[Open]:
        return list(self._open.values())

    def of_kind(self, kind: Kind) -> list[Open]:
        return [one for one in self._open.values() if one.incident.kind == kind]

    def suppressed(self, topic: Topic) -> tuple[Ending, str] | None:
        """How it ends, if a suppression covers every finding that it can have."""
        harness = Harness(name=topic.harness or "", version=topic.harness_version)
        by = self.suppressions.covering(topic.obligation or "", harness, topic.labels)
        return ending_by(by.reason) if by else None

    def within_bounds(self, topic: Topic, severity: Severity) -> Topic:
        """The topic to find or start an incident under."""
        if _key(topic) in self._open:
            return topic
        as_grave = sum(reaches(one.incident.severity, severity) for one in self._open.values())
        if as_grave < MOST_OPEN:
            return topic
        if topic.harness is not None:
            topic = topic.model_copy(update={"harness": _OTHERS, "harness_version": None})
        if _key(topic) in self._open or as_grave < 2 * MOST_OPEN:
            return topic
        return topic.model_copy(update={"labels": self.labels.coarsened(topic.labels)})

    def is_told_by_groups(self, topic: Topic) -> bool:
        """Whether a topic of the whole fleet would only repeat what is open with labels."""
        labelled = (one.incident for one in self._open.values() if one.incident.labels)
        return any(_key(one.model_copy(update={"labels": {}})) == _key(topic) for one in labelled)

    def find(self, topic: Topic) -> Open | None:
        return self._open.get(_key(topic))

    def start(self, topic: Topic, headline: str, severity: Severity, summary: str = "") -> Open:
        """Opens an incident. The title is the harness, its version and `headline`."""
        page = topic.obligation and f"{self._pages_url}/obligations/{quote(topic.obligation, '')}"
        source = " ".join(filter(None, (topic.harness, topic.harness_version)))
        if whose := ", ".join(f"{name}={value}" for name, value in topic.labels.items()):
            headline += f" for {whose}"
        incident = Incident(
            **vars(topic),
            id=ids.digest(8, _key(topic), severity, str(self.now_ns)),
            severity=severity,
            title=f"{source}: {headline}" if source else headline,
            summary=summary,
            count=0,
            started_at=_time(self.now_ns),
            url=f"{self._pages_url}/runs",
            obligation_url=page,
        )
        self._link(incident)
        self._open[_key(topic)] = opened = Open(incident=incident)
        return opened

    def _link(self, incident: Incident) -> None:
        incident.incident_url = f"{self._pages_url}/incidents/{incident.id}"

    def cite(self, opened: Open, run_id: str | None) -> None:
        runs = f"{self._pages_url}/runs"
        opened.incident.run_id = run_id
        opened.incident.url = f"{runs}/{quote(run_id, '')}" if run_id else runs

    def escalate(self, opened: Open, severity: Severity) -> None:
        """Raises an incident's severity. It never falls, so all who heard of it hear its end."""
        if reaches(opened.incident.severity, severity):
            return
        if opened.notices:
            ended = self._end(opened, f"It has escalated to {severity} severity.")
            self._owed.append(self._notification(ended, "ended"))
            self._escalated.add(opened.incident.id)
        opened.incident.severity = severity

    def resolve(self, opened: Open, ending: Ending, resolution: str) -> None:
        del self._open[_key(opened.incident)]
        opened.incident.resolved_as = ending
        if opened.notices:  # otherwise nobody has heard of it
            ended = self._end(opened, resolution)
            self._owed.append(self._tell(ended, "resolved"))
            self.record.note(ended.incident, opened.list_of_runs)

    def news(self, update_ns: int) -> Iterator[Notification]:
        owed, escalated, self._owed, self._escalated = self._owed, self._escalated, [], set()
        yield from owed
        for one in self._open.values():
            rested = not 0 <= self.now_ns - one.told_ns < update_ns
            if not one.notices:
                yield self._tell(one, "opened")
            elif one.incident.id in escalated:
                yield self._tell(one, "escalated")
            elif one.incident.count != one.told_count and rested:
                yield self._tell(one, "updated")

    def reminders(self) -> list[Notification]:
        """The open incidents and the recent ends, to be sent again.

        An end is not repeated once another incident has its labels, which it would end too.
        """
        firing = {_alert_key(one.incident) for one in self._open.values()}
        since = _time(self.now_ns) - _END_REPEATED
        self._ended = {
            key: one
            for key, one in self._ended.items()
            if key not in firing and (one.incident.resolved_at or since) > since
        }
        ends = [self._notification(one, "ended") for one in self._ended.values()]
        return ends + [self._notification(one, "ongoing") for one in self._open.values()]

    def changes(self) -> dict[str, str | None]:
        """What to store since the last time. None removes an incident."""
        before, known = self._stored, self._open | self._ended
        self._stored = now = {key: one.model_dump_json() for key, one in known.items()}
        return {key: now.get(key) for key in {*now, *before} if now.get(key) != before.get(key)}

    def _end(self, opened: Open, resolution: str) -> Open:
        end = {"resolved_at": _time(self.now_ns), "resolution": resolution}
        incident = opened.incident.model_copy(update=end)
        ended = opened.model_copy(update={"incident": incident, "tallies": {}})
        self._ended[_alert_key(incident)] = ended
        return ended

    def _tell(self, one: Open, event: Event) -> Notification:
        one.notices += 1
        notification = self._notification(one, event)
        one.told_count, one.told_ns = one.incident.count, self.now_ns
        return notification

    def _notification(self, one: Open, event: Event) -> Notification:
        return Notification(
            id=f"{one.incident.id}-{one.notices}",
            event=event,
            time=_time(self.now_ns),
            earlier_count=one.told_count,
            incident=one.incident,
        )


def ending_by(reason: str, *, false_alarm: bool = False) -> tuple[Ending, str]:
    if false_alarm:
        return "false_alarm", f"It has been suppressed as a false alarm: {reason}"
    return "suppressed", f"It has been suppressed: {reason}"


def topic_of(kind: Kind, report: RunReport, labels: Labels, obligation: str | None = None) -> Topic:
    return Topic(
        kind=kind,
        obligation=obligation,
        harness=label(report.harness.name) or "",
        harness_version=label(report.harness.version),
        labels=labels.of(report.resource),
    )


def host_of(report: RunReport) -> str | None:
    name = report.resource.get(attributes.HOST_NAME)
    return name and ids.digest(4, name)


def _key(topic: Topic) -> str:
    """The key by which a stored incident is found."""
    about = topic.obligation, topic.rule or topic.cause, topic.harness, topic.harness_version
    return ids.digest(16, topic.kind, *about, *map("=".join, topic.labels.items()))


def _alert_key(incident: Incident) -> str:
    return f"{_key(incident)}:{incident.severity}"


def _time(time_ns: int) -> datetime:
    return datetime.fromtimestamp(time_ns / 1e9, UTC)
