"""Follows the store's feed of changes, and keeps the incidents.

Incidents, their notifications and the place in the feed are stored in one transaction, so a restart
neither repeats a notification nor loses one.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence

from checkrein.collector.alerts import absence, failures, findings, rates
from checkrein.collector.alerts.incidents import IncidentTracker
from checkrein.collector.alerts.labels import Labels
from checkrein.collector.config.alerts import Alerts
from checkrein.collector.config.suppressions import Suppression
from checkrein.collector.store import Store
from checkrein.collector.store.feed import Feed, Item, changes_in
from checkrein.collector.store.suppressions import Follower
from checkrein.exporters.alerts.notification import pack_notifications
from checkrein.exporters.pulse import Pulse
from checkrein.semconv.results import Change

log = logging.getLogger(__name__)

NOTIFICATIONS = "notices"  # our topic in the feed
_NAME = "alerter"
_TEAM = "team"  # the pages show an incident's runs by this attribute, even if it is no label
_SECOND = 10**9
_SWEEP_NS = 15 * _SECOND  # rates, failures and silences are looked for at least this often
_REMINDER_NS = 60 * _SECOND
_ASLEEP_NS = 60 * _SECOND  # a gap this long between steps: the machine slept, or its clock jumped


class Alerter:
    name = _NAME

    def __init__(
        self,
        store: Store,
        settings: Alerts,
        *,
        pages_url: Callable[[], str],
        suppressions: Sequence[Suppression] = (),
        is_caught_up: Callable[[], bool] = lambda: True,
        on_notification: Callable[[], None] = lambda: None,
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        self._store, self._changes, self._settings = store, Feed(store), settings
        self._pages_url, self._is_caught_up = pages_url, is_caught_up
        self._on_notification = on_notification
        self._clock, self.pulse = clock, Pulse()
        self._suppressions = Follower(store, suppressions, clock)
        self.unreadable = 0  # entries of the feed
        spans = [settings.silence.minutes, *(rate.window_minutes for rate in settings.rates)]
        spans.append(settings.failures.window_minutes)
        self._sweep_ns = min(_SWEEP_NS, int(min(spans) * 60e9 / 10))
        self._listening_since_ns = self._stepped_ns = self._swept_ns = self._reminded_ns = 0
        # None: the incidents must be read, as after a deletion or a step that failed.
        self._tracker: IncidentTracker | None = None
        self._edition = 0  # of the store, when this step began
        self._woken, self._finishing = threading.Event(), threading.Event()
        self._changes.start(_NAME)  # what came before alerts were set up is history

    def run(self) -> None:
        while True:
            last_round, was_failing = self._finishing.is_set(), self.pulse.failure
            self._woken.clear()
            try:
                with self.pulse.step():
                    while self.step():
                        self.pulse.beat()
            except Exception:  # a full disk, say: nothing is lost, so try again
                if not was_failing:
                    log.exception("alerting failed, and will be tried again")
            if last_round:
                return
            self._woken.wait(1)

    def wake(self) -> None:
        self._woken.set()

    def finish(self, _: float, /) -> None:
        self._finishing.set()
        self._woken.set()

    def step(self) -> bool:
        """Reads the next changes and updates the incidents. Returns whether there were any."""
        now, settings = self._clock(), self._settings
        if (edition := self._store.edition()) != self._edition:
            self._edition, self._tracker, self._swept_ns = edition, None, 0
        items = self._changes.read(self._changes.cursor(_NAME) or 0)
        if not items and 0 <= now - self._stepped_ns < _SECOND:
            return False
        if abs(now - self._stepped_ns) > _ASLEEP_NS:
            self._listening_since_ns = now
        tracker = self._tracker or IncidentTracker(
            self._store.states(_NAME), self._pages_url(), Labels(settings)
        )
        tracker.now_ns, self._tracker = now, None
        if (in_force := self._suppressions.current()) is not tracker.suppressions:
            tracker.suppressions, self._swept_ns = in_force, 0
        for item in items:
            for change in self._changes_in(item):
                findings.take(tracker, change, item.time_ns, settings.findings)
        findings.review(tracker, self._store, settings.findings)
        if abs(now - self._swept_ns) >= self._sweep_ns and self._is_caught_up():
            absence.watch(tracker, self._store, settings.silence, self._listening_since_ns)
            rates.watch(tracker, self._store, settings.rates)
            failures.watch(tracker, self._store, settings.failures)
            self._swept_ns = now
        self._save(tracker, items[-1].offset if items else None)
        self._tracker, self._stepped_ns = tracker, now
        return bool(items)

    def _changes_in(self, item: Item) -> list[Change]:
        try:
            return changes_in(item)
        except ValueError:
            log.warning("entry %d of the feed is damaged, so it raises no alert", item.offset)
            self.unreadable += 1
            return []

    def _save(self, tracker: IncidentTracker, offset: int | None) -> None:
        entries = [[one] for one in tracker.news(int(self._settings.update_seconds * 1e9))]
        if abs(tracker.now_ns - self._reminded_ns) >= _REMINDER_NS:
            entries += filter(None, [tracker.reminders()])
            self._reminded_ns = tracker.now_ns
        for one in tracker.open:
            tracker.record.note(one.incident, one.list_of_runs)
        if not ((states := tracker.changes()) or entries or offset or tracker.record):
            return
        with self._store.writing() as writer:
            if writer.edition() != self._edition:  # the next step does it again
                return
            writer.put_states(_NAME, states)
            if tracker.record:
                tracker.record.write(writer, {_TEAM, *self._settings.label_names}, tracker.now_ns)
            for notifications in entries:
                writer.announce(NOTIFICATIONS, pack_notifications(notifications), tracker.now_ns)
            if offset:
                writer.move_cursor(self._changes.cursor_name(_NAME), offset)
        if entries:
            self._on_notification()
