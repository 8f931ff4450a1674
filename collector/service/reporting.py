"""Puts what this machine concludes in the outbox, for an endpoint that gets only verdicts."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator

from checkrein.collector.config import Timing
from checkrein.collector.evaluation.lifecycle import VerdictState, is_undecided
from checkrein.collector.processor.changes import Changes
from checkrein.collector.rules import plugins
from checkrein.collector.service.endpoint import Endpoint
from checkrein.collector.store.writer import in_groups
from checkrein.semconv import attributes, reported
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.semconv.redaction.reports import resource_without_content, without_content
from checkrein.semconv.results import RunReport
from checkrein.shims.home import Home
from checkrein.shims.identity.checkout import Checkout
from checkrein.shims.identity.resource import Identity
from checkrein.shims.identity.variables import declared
from checkrein.shims.relay.outbox import Outbox

_NUMBER = "report number"  # a cursor of the outbox
_PROGRESS_SECONDS = 60
_REMEMBERED = 2_000  # runs
_AT_ONCE = 16


class Reporter:
    """Puts changed reports in the outbox, before their step is stored: a crash only repeats."""

    def __init__(self, home: Home, outbox: Outbox, redactor: Redactor, timing: Timing) -> None:
        self._home, self._outbox, self._redactor = home, outbox, redactor
        self._progress_seconds = min(_PROGRESS_SECONDS, timing.abandon_seconds / 2)
        self._told: dict[str, tuple[tuple[str, bool], float]] = {}  # of undecided runs: what, when

    def report(self, changes: Changes) -> None:
        endpoint = Endpoint.load(self._home)
        if endpoint is None or not endpoint.verdicts:
            return
        news = [
            (report, gone)
            for session, report, gone in self._news(changes)
            if session.received_ns >= endpoint.since_ns
            and report.origin != "imported"
            and report.judged_on is None
        ]
        if news:
            self._put(news, rechecked=changes.recheck)

    def _news(self, changes: Changes) -> Iterator[tuple[VerdictState, RunReport, bool]]:
        # Mere progress is told once a minute, which also shows that the run is alive.
        updates = {update.report.id: (session, update) for session, update in changes.updates}
        for session, update in updates.values():
            report = update.report
            if update.is_for_the_feed or not is_undecided(report) or self._is_due(report):
                yield session, report, False
        for session in changes.grown:
            for report in session.reports.values():
                if report.id not in updates and report.status == "running" and self._is_due(report):
                    yield session, report, False
        for session, report in changes.gone.values():
            if report.id not in updates:
                yield session, report, True

    def _is_due(self, report: RunReport) -> bool:
        state, when = self._told.get(report.id, (None, 0))
        return state != _state(report) or time.monotonic() - when > self._progress_seconds

    def _put(self, news: list[tuple[RunReport, bool]], *, rechecked: bool) -> None:
        outbox, now_ns, identity = self._outbox, time.time_ns(), Identity(self._home)
        with outbox.transaction():
            # It rises even if the clock is set back, or else if the outbox is deleted.
            number = max(now_ns, (outbox.cursor(_NUMBER) or 0) + 1)
            outbox.advance(_NUMBER, number)
            for group in in_groups(news, _AT_ONCE):
                export = reported.export_of(
                    reported.Reported(self._outline(report, identity), number, gone, rechecked)
                    for report, gone in group
                )
                self._redactor.export(export)
                outbox.put(export, now_ns)
        if len(self._told) > _REMEMBERED:
            self._told.clear()
        for report, _ in news:
            self._told[report.id] = _state(report), time.monotonic()

    def _outline(self, report: RunReport, identity: Identity) -> RunReport:
        outline = without_content(report, {one.id for one in plugins.installed()})
        # What `install` was told also holds for a run that came through no shim.
        resource = identity.resource(Checkout(), {}) | report.resource
        chosen = {*identity.choices.attributes, *declared(os.environ)}
        outline.resource = resource_without_content(resource, chosen)
        if attributes.HOST_NAME not in report.resource.get(attributes.CHOSEN, "").split(","):
            host = identity.choices.attributes.get(attributes.HOST_NAME)
            outline.resource[attributes.HOST_NAME] = host or os.uname().nodename
        outline.resource[attributes.MACHINE_ID] = self._home.machine_id
        return outline


def _state(report: RunReport) -> tuple[str, bool]:
    return report.status, report.waiting
