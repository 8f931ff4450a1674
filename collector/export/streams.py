"""The three things that a destination can get, each through a `Delivery` of its own."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from checkrein.collector.config.exporters import Exporter
from checkrein.collector.export.agent_traces import AgentTraces, Recall
from checkrein.collector.export.filtered_journal import FilteredJournal
from checkrein.collector.export.loop_detection import ReturnMark, drop_own
from checkrein.collector.journal import Entry
from checkrein.collector.store.feed import Feed, Item, changes_in
from checkrein.exporters.delivery import Delivery, Outcome, Positioned, Retry, Source
from checkrein.exporters.otlp import OtlpDestination
from checkrein.exporters.otlp.destination import Made, Request
from checkrein.exporters.otlp.openinference import add_openinference
from checkrein.exporters.otlp.stringify import stringify
from checkrein.exporters.otlp.verdicts import VerdictEncoder
from checkrein.semconv import reported
from checkrein.semconv.namespaces import names_agents
from checkrein.semconv.otlp.values import Export, signal_of
from checkrein.semconv.redaction.allow_list import AllowList
from checkrein.semconv.redaction.content import ContentFilter
from checkrein.shims.tombstones import Tombstones

_LAST_SNAPSHOT_SECONDS = 2  # that a dead destination may hold up the end
_Entry = TypeVar("_Entry", bound=Positioned, covariant=True)


class Log(Source[_Entry], Protocol[_Entry]):
    def head(self) -> int: ...


def forwarding(
    exporter: Exporter,
    journal: Log[Any],
    collector_id: str,
    recall: Recall = lambda _: (),
    services: Sequence[str] = (),
    tombstones: Tombstones | None = None,
    edition: Callable[[], int] = lambda: 0,
) -> Delivery[Any, Request]:
    changes: list[Callable[[Export], None]] = [add_openinference] * exporter.openinference
    changes += [stringify] * (exporter.stringify or exporter.openinference)
    mark, report = collector_id.encode(), reported.EVENT.encode()

    def concerns(body: bytes) -> bool:
        return (bool(changes) and names_agents(body)) or mark in body or report in body

    def prepare(export: Export) -> None:
        drop_own(export, collector_id)
        if not exporter.content:  # they have lost their bodies, and go as our own verdicts do
            reported.drop_reports(export)
        for change in changes:
            change(export)

    known = AgentTraces(journal, exporter.trace_wait_seconds, recall)
    known.services.update(services)
    otlp = OtlpDestination(
        exporter.transport(),
        signals=exporter.signals,
        content=exporter.content
        or ContentFilter(exporter.keep_attributes, known.traces, known.services),
        prepare=prepare,
        concerns=concerns,
    )
    destination = _UnlessItLeadsBack(otlp, ReturnMark(collector_id, exporter.label))
    if journal.cursor(exporter.label) is None:  # what was recorded earlier was not meant for it
        journal.advance(exporter.label, journal.head())
    source: Source[Entry] = journal if exporter.content else known
    source = FilteredJournal(source, tombstones) if tombstones else source
    timeout = exporter.timeout_seconds
    return Delivery(exporter.label, source, destination, timeout=timeout, edition=edition)


def verdicts(exporter: Exporter, feed: Feed, collector_id: str) -> Delivery[Item, Request]:
    encoder = VerdictEncoder(
        collector_id,
        content=exporter.content,
        only_broken=exporter.verdicts == "broken",
        as_spans="traces" in exporter.signals,
        as_events="logs" in exporter.signals,
        mark=ReturnMark(collector_id, exporter.label).value,
        allowed=AllowList(exporter.keep_attributes),
    )
    prepare = add_openinference if exporter.openinference else None
    otlp = OtlpDestination(exporter.transport(), prepare=prepare)
    name = f"{exporter.label} verdicts"
    destination = _MadeHere(otlp, lambda item: encoder.batches(changes_in(item), item.time_ns))
    feed.start(name)
    return Delivery(name, feed, destination, timeout=exporter.timeout_seconds, edition=feed.edition)


class OwnMetrics(Delivery["_Snapshot", Request]):
    """Sends a snapshot at intervals and at the end. Each has all that earlier ones had."""

    def __init__(
        self, exporter: Exporter, take: Callable[[], list[Export]], collector_id: str
    ) -> None:
        self._mark = ReturnMark(collector_id, exporter.label)
        self._latest = _Latest()
        self._take = take
        self._interval = exporter.own_metrics_seconds
        self._due = time.monotonic() + self._interval
        destination = _MadeHere(OtlpDestination(exporter.transport()), lambda one: one.batches)
        name = f"{exporter.label} metrics"
        super().__init__(name, self._latest, destination, timeout=exporter.timeout_seconds)

    def drain(self, seconds: float, *, again_soon: bool = False) -> bool:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._interval
            self._snap()
        return super().drain(seconds, again_soon=again_soon)

    def finish(self, seconds: float) -> None:
        self._snap()
        super().finish(min(seconds, _LAST_SNAPSHOT_SECONDS))

    def _snap(self) -> None:
        exports = self._take()
        for export in exports:
            self._mark.put_on(export)
        self._latest.put([Made(signal_of(one), one.SerializeToString()) for one in exports])


@dataclass(frozen=True, slots=True)
class _Snapshot:
    offset: int
    time_ns: int
    batches: list[Made]


class _Latest:
    """A source that keeps one entry."""

    def __init__(self) -> None:
        self._snapshot = _Snapshot(0, 0, [])
        self._cursor = 0

    def put(self, batches: list[Made]) -> None:
        self._snapshot = _Snapshot(time.monotonic_ns(), time.time_ns(), batches)

    def cursor(self, _: str) -> int:
        return self._cursor

    def read(self, after: int) -> list[_Snapshot]:
        return [one for one in [self._snapshot] if one.offset > after]

    def advance(self, _: str, offset: int) -> None:
        self._cursor = offset


@dataclass(frozen=True, slots=True)
class _MadeHere:
    otlp: OtlpDestination
    batches_of: Callable[[Any], list[Made]]

    def encode(self, entries: Sequence[Any]) -> list[Request]:
        return self.otlp.encode([one for entry in entries for one in self.batches_of(entry)])

    def send(self, request: Request, timeout: float) -> Outcome[Request]:
        return self.otlp.send(request, timeout)


class _UnlessItLeadsBack:
    """A destination that is held once it is seen to lead back to this collector.

    Its queue waits until a restart, which loses nothing and ends the loop.
    """

    def __init__(self, otlp: OtlpDestination, mark: ReturnMark) -> None:
        self._otlp, self._mark = otlp, mark
        self._since_ns = time.time_ns()  # an earlier loop may have been mended
        self._leads_back = False

    def encode(self, entries: Sequence[Entry]) -> list[Request]:
        fresh = (entry for entry in entries if entry.received_ns > self._since_ns)
        self._leads_back |= any(map(self._mark.is_on, fresh))
        return self._otlp.encode(entries)

    def send(self, request: Request, timeout: float) -> Outcome[Request]:
        if self._leads_back:
            return Retry("it sends our records back to us: set `forward: false`, and restart")
        return self._otlp.send(request, timeout)
