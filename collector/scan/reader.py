"""Translates, redacts and judges past sessions, each into a file. It never opens the store."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Raw, json

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.evaluation.parts import fullness, in_parts
from checkrein.collector.runs import EventSet
from checkrein.collector.runs.correlation import part_id, session_key
from checkrein.collector.scan.owners import Claim, Owners
from checkrein.collector.scan.spill import SpillFile, Trace, decode
from checkrein.collector.service.known_secrets import known_secrets
from checkrein.collector.store.packing import pack_events
from checkrein.collector.store.writer import in_chunks
from checkrein.semconv.events import Event
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.shims.home import Home
from checkrein.shims.identity.resource import Identity
from checkrein.shims.relay.backfill import PastSession, Reading
from checkrein.shims.relay.coverage import Coverage

_GROWTH = 4  # allows for redaction, which puts long placeholders for short secrets


@dataclass(frozen=True)
class Contents:
    """What a session turned out to hold."""

    coverage: Coverage
    own: dict[str, list[str | None]]  # the ids of the traces that count as its own, by their marks
    threads: set[str]  # of its sub-agents
    left_out: bool


@dataclass(frozen=True)
class PackedPart:
    case_id: str
    evidence: list[bytes]
    reports: bytes  # as JSON


def claim_of(past: PastSession) -> Claim:
    return Claim(past.updated_ns, session_key(past.id))


@dataclass
class Reader:
    """Reads past sessions, each named by its place in `sessions`. Each worker gets a copy."""

    home: Home
    config: Config
    owners: Owners
    sessions: list[PastSession]
    folder: Path

    def read(self, number: int) -> None:
        if (result := self.folder / str(number)).exists():
            return
        past, unfinished = self.sessions[number], result.with_suffix(".part")
        with tempfile.TemporaryFile(dir=self.folder) as scratch, unfinished.open("wb") as file:
            identity = Identity(self.home)
            spill, claim = SpillFile(self._redactor, scratch, identity), claim_of(past)
            reading = Reading(past, spill.add, identity)
            for _ in reading.steps():
                spill.spill_if_large()
            if left_out := reading.checkpoint.left_out:
                spill.traces.clear()
            own = [t for t in spill.traces.values() if t.mark and self.owners.allows(t.mark, claim)]
            contents = Contents(reading.coverage, {}, spill.threads, left_out)
            for trace in own:
                contents.own.setdefault(trace.mark, []).append(trace.id)
            pickle.dump(contents, file)
            for part in self._judged(claim.key, spill, own) if own else ():
                pickle.dump(part, file)
        unfinished.rename(result)

    def take(self, number: int) -> tuple[Contents, Iterator[PackedPart]]:
        """What `read` made. Its file goes once the last part has been taken."""
        path = self.folder / str(number)
        with path.open("rb") as file:
            return pickle.load(file), _parts_in(path, file.tell())

    def _judged(self, key: str, spill: SpillFile, own: list[Trace]) -> Iterator[PackedPart]:
        if fullness(spill.count, spill.size * _GROWTH) < 1:
            # Most sessions are one part, and their records are stored without encoding them again.
            decoded = [decode(record) for trace in own for record in spill.records(trace)]
            events = EventSet(event for event, _ in decoded)
            yield self._packed(key, events, (stored for _, stored in decoded))
            return
        traces = ([event for event, _ in map(decode, spill.records(trace))] for trace in own)
        for name, events in in_parts(traces):
            part = self._packed(part_id(key, name) if name else key, events, events.records())
            del events  # before the next part is loaded
            yield part

    def _packed(self, case_id: str, events: EventSet, records: Iterable[Event | Raw]) -> PackedPart:
        evidence = [pack_events(chunk) for _, chunk in in_chunks(case_id, records)]
        return PackedPart(case_id, evidence, json.encode(self._evaluator.reports(events)))

    @cached_property
    def _redactor(self) -> Redactor:
        return known_secrets(self.home, self.config).redactor

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.config)


def _parts_in(path: Path, offset: int) -> Iterator[PackedPart]:
    with path.open("rb") as file:
        file.seek(offset)
        while file.peek(1):
            yield pickle.load(file)
    path.unlink()
