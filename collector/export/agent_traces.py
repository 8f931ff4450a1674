"""Learns which traces are agents', and holds back a batch until that is known of its records.

A span ends, and so arrives, before its parent. A query under a tool call may come in a batch that
has nothing about an agent in it.
"""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import Any, Generic, TypeAlias, TypeVar

from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from sqlalchemy import select

from checkrein.collector.journal import Entry, Journal
from checkrein.collector.runs.correlation import scoped, trace_key
from checkrein.collector.store import Store, tables
from checkrein.collector.store.database import GROUP
from checkrein.exporters.delivery import Source
from checkrein.semconv.attributes import TOKEN_NAME
from checkrein.semconv.namespaces import names_agents
from checkrein.semconv.otlp.records import contents, record_lists
from checkrein.semconv.otlp.shallow import parse_shallow
from checkrein.semconv.otlp.values import read_text
from checkrein.semconv.redaction.content import agent_traces, service_of

# Given traces, each with the name of the token that sent it: those known to be agents'.
Recall: TypeAlias = Callable[[Mapping[bytes, str | None]], Iterable[bytes]]
_Key = TypeVar("_Key")

_REMEMBERED = 100_000
# The services of one trace each send in their own time: by default, an SDK does every 5 s.
_OTHER_SERVICES_NS = 6 * 10**9
_CALLS_OUT = (Span.SPAN_KIND_CLIENT, Span.SPAN_KIND_PRODUCER)
_CALLED = (Span.SPAN_KIND_SERVER, Span.SPAN_KIND_CONSUMER)


class _Latest(Generic[_Key]):
    """A set that forgets what it was told longest ago."""

    def __init__(self) -> None:
        self._held: OrderedDict[_Key, None] = OrderedDict()

    def __contains__(self, key: object) -> bool:
        return key in self._held

    def update(self, keys: Iterable[_Key]) -> None:
        for key in keys:
            self._held[key] = None
            self._held.move_to_end(key)
        while len(self._held) > _REMEMBERED:
            self._held.popitem(last=False)


@dataclass(slots=True)
class _Doubt:
    """The traces of one batch that may yet turn out to be agents'."""

    services: dict[bytes, str] = field(default_factory=dict)  # that sent each one's records
    tokens: dict[bytes, str | None] = field(default_factory=dict)  # and their tokens' names
    open: set[bytes] = field(default_factory=set)  # with no root so far
    queued: set[bytes] = field(default_factory=set)  # whose work may be taken up at any time
    calls_out: bool = False
    waits: bool = False  # if not, it is enough to ask the store


class AgentTraces:
    """A source that gives the journal's entries once their traces are known, or have had time."""

    def __init__(self, journal: Source[Entry], wait_seconds: float, recall: Recall) -> None:
        self.traces = _Latest[bytes]()
        self.services = _Latest[str]()  # that have sent an agent's record
        self._journal, self._recall = journal, recall
        self._wait_ns = int(wait_seconds * 1e9)
        self._roots = _Latest[bytes]()
        self._served = _Latest[tuple[bytes, str]]()  # traces in which a service's part has ended
        self._doubts: dict[int, _Doubt] = {}  # by offset
        self._held: Sequence[Entry] = ()  # or each look at a waiting page would read it again
        self._seen = self._seen_ns = 0
        self._started_ns = time.time_ns()
        self._lock = threading.Lock()  # the metrics read too

    def __getattr__(self, name: str) -> Any:
        return getattr(self._journal, name)

    def cursor(self, name: str) -> int | None:
        return self._journal.cursor(name)

    def advance(self, name: str, offset: int) -> None:
        self._journal.advance(name, offset)

    def read(self, after: int) -> Sequence[Entry]:
        with self._lock:
            page = [one for one in self._held if one.offset > after] or self._journal.read(after)
            self._held = ()
            self._learn(page)
            if not (doubts := [self._doubts[e.offset] for e in page if e.offset in self._doubts]):
                return page
            self._held = page
            if any(doubt.waits for doubt in doubts):
                self._look_ahead(self._waits_from(page[-1]) + self._wait_ns)
            ready = list(takewhile(self._is_ready, page))
            if len(ready) < len(page) and not isinstance(self._journal, Journal):
                return []  # Kafka settles a page whole
            if ready:
                self._decide([offset for offset in self._doubts if offset <= ready[-1].offset])
            return ready

    def _look_ahead(self, until_ns: int) -> None:
        while self._seen_ns <= until_ns and self._learn(self._journal.read(self._seen)):
            pass

    def _waits_from(self, entry: Entry) -> int:
        """When an entry's wait begins.

        While the collector was down, the rest of a trace could not arrive.
        """
        return max(entry.time_ns, self._started_ns)

    def _learn(self, entries: Sequence[Entry]) -> bool:
        new = [entry for entry in entries if entry.offset > self._seen]
        for entry in new:
            self._seen, self._seen_ns = entry.offset, entry.time_ns
            if entry.signal != "metrics" and (doubt := self._survey(entry)):
                self._doubts[entry.offset] = doubt
        return bool(new)

    def _survey(self, entry: Entry) -> _Doubt | None:
        try:
            envelopes = contents(parse_shallow(entry.signal, entry.body))[:]
        except DecodeError:  # the delivery counts it
            return None
        named, doubt, roots = names_agents(entry.body), _Doubt(), set()
        for envelope in envelopes:
            if shown := agent_traces(envelope, named=named):
                self.traces.update(shown - {b""})
                self.services.update([service_of(envelope)])
        for envelope in envelopes:
            service, token = service_of(envelope), read_text(envelope.resource, TOKEN_NAME)
            for record in chain.from_iterable(record_lists(envelope)):
                if not (trace := record.trace_id) or trace in self.traces:
                    continue
                doubt.services[trace], doubt.tokens[trace] = service, token
                if entry.signal == "traces":
                    doubt.calls_out |= (kind := record.kind) in _CALLS_OUT
                    if kind == Span.SPAN_KIND_PRODUCER:
                        doubt.queued.add(trace)
                    if not record.parent_span_id:
                        roots.add(trace)
                    elif kind in _CALLED:
                        self._served.update([(trace, service)])
        self._roots.update(roots)
        doubt.open = doubt.services.keys() - roots
        doubt.waits = bool(doubt.open) or doubt.calls_out
        return doubt if doubt.services else None

    def _is_ready(self, entry: Entry) -> bool:
        if (doubt := self._doubts.get(entry.offset)) is None or not doubt.waits:
            return True
        age_ns = abs(time.time_ns() - self._waits_from(entry))
        if age_ns >= self._wait_ns or all(trace in self.traces for trace in doubt.services):
            return True
        doubt.open = {
            one for one in doubt.open if one not in self._roots and one not in self.traces
        }
        return not doubt.open and age_ns >= _OTHER_SERVICES_NS

    def _decide(self, offsets: Sequence[int]) -> None:
        sent = {pair for offset in offsets for pair in self._doubts[offset].services.items()}
        tokens = (pair for offset in offsets for pair in self._doubts[offset].tokens.items())
        self.traces.update(self._recall({t: name for t, name in tokens if t not in self.traces}))
        queued = {trace for offset in offsets for trace in self._doubts[offset].queued}
        # In a service that runs agents, work that is not over may yet come to one.
        self.traces.update(
            trace
            for trace, service in sent
            if service in self.services
            and (trace in queued or not (trace in self._roots or (trace, service) in self._served))
        )
        for offset in offsets:
            del self._doubts[offset]


def stored_services(store: Store) -> list[str]:
    """The names of the services that have run agents.

    An agent that sends standard spans has its service's name as its harness's.
    """
    return [name for (name,) in store.rows(select(tables.runs.c.harness).distinct()) if name]


def stored_traces(store: Store, traces: Mapping[bytes, str | None]) -> list[bytes]:
    """The traces that have a run. The store knows them after a restart, and from every worker."""
    by_key = {scoped(trace_key(one.hex()), token): one for one, token in traces.items()}
    keys = tables.case_keys.c
    has_run = select(tables.runs.c.case_id).where(tables.runs.c.case_id == keys.case_id).exists()
    query = select(keys.key).where(keys.key.in_(GROUP), has_run)
    return [by_key[row.key] for row in store.rows_for(query, by_key)]
