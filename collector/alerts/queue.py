"""One receiver's place in the notifications, and what it had heard by then."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pydantic import ConfigDict, TypeAdapter

from checkrein.collector.alerts.alerter import NOTIFICATIONS, Alerter
from checkrein.collector.alerts.incidents import IncidentTracker
from checkrein.collector.config.alerts import Receiver
from checkrein.collector.store import Store
from checkrein.collector.store.feed import Feed
from checkrein.exporters.alerts.audience import Audience, Heard
from checkrein.exporters.alerts.notification import Notification, notifications_in, reaches
from checkrein.semconv.results import Severity

RECEIVERS = "receivers"  # the owner of stored states
_HEARD = TypeAdapter(dict[str, Heard], config=ConfigDict(defer_build=True))


class Queue(Feed):
    """A receiver's cursor over the notifications, and what it has heard.

    Saves the cursor with what was heard, so a notification that goes again is the same.
    """

    def __init__(self, store: Store, name: str, receiver: Receiver, audience: Audience) -> None:
        # With one notification to a page, a crash can repeat only the one that was under way.
        super().__init__(store, NOTIFICATIONS, 16 if receiver.type == "alertmanager" else 1)
        self.audience = audience
        self._saved, offset = store.states(RECEIVERS).get(name), self.cursor(name)
        if self._saved is not None:
            self.audience.heard = _HEARD.validate_json(self._saved)
        elif offset is not None:  # stored by a release that told every severity by default
            chosen = "min_severity" in receiver.model_fields_set
            self._infer_heard(offset, receiver.min_severity if chosen else "low")
        elif Feed(store).cursor(Alerter.name) is None:  # any incidents came with a migration
            self._infer_heard(self.head(), receiver.min_severity)
        if self._saved is None:  # a cluster's leader may be ahead by now, and must stay there
            head = self.head()
            with store.writing() as writer:
                writer.start_state(RECEIVERS, name, _HEARD.dump_json(self.audience.heard).decode())
                writer.start_cursor(self.cursor_name(name), head)
        self._edition, self._heard_before_page = 0, dict(self.audience.heard)

    def edition(self) -> int:
        """When it changes the page is read again, and so must not count as heard."""
        if (edition := super().edition()) != self._edition:
            self._edition, self.audience.heard = edition, dict(self._heard_before_page)
        return edition

    def advance(self, reader: str, offset: int) -> None:
        self._heard_before_page = dict(self.audience.heard)
        heard = _HEARD.dump_json(self.audience.heard).decode()
        if heard == self._saved:
            super().advance(reader, offset)
            return
        with self._store.writing() as writer:
            writer.put_states(RECEIVERS, {reader: heard})
            writer.move_cursor(self.cursor_name(reader), offset)
        self._saved = heard

    def _infer_heard(self, offset: int, least: Severity) -> None:
        """Takes the receiver to have heard of the incidents that were open at `offset`."""
        seen = set()
        for notification in self._yet_to_come(offset):
            incident = notification.incident
            is_known = incident.id not in seen and notification.event not in ("opened", "ended")
            if is_known and reaches(incident.severity, least) and self.audience.matches(incident):
                heard = Heard(severity=incident.severity, count=notification.earlier_count)
                self.audience.heard[incident.id] = heard
            seen.add(incident.id)

    def _yet_to_come(self, offset: int) -> Iterator[Notification]:
        while items := self.read(offset):
            for item in items:
                with suppress(ValueError):  # its delivery will say that it cannot be read
                    yield from notifications_in([item])
            offset = items[-1].offset
        yield from IncidentTracker(self._store.states(Alerter.name), pages_url="").reminders()
