"""One session's records between translating and judging, so that it need not fit in memory."""

from __future__ import annotations

import json
import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

import msgspec
import zstandard
from pydantic import ConfigDict, TypeAdapter, ValidationError

from checkrein.semconv import attributes, ids
from checkrein.semconv.events import AgentRun, Event, Loss, TaggedEvent
from checkrein.semconv.messages import text_of
from checkrein.semconv.redaction.redactor import Redactor
from checkrein.shims.identity.resource import Identity
from checkrein.shims.translation import limits

_LOOSE_BYTES = 8 * 2**20
_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
_EVENT: TypeAdapter[Event] = TypeAdapter(TaggedEvent, config=ConfigDict(defer_build=True))


@dataclass(eq=False)
class Trace:
    """The records of a root run and its sub-agents."""

    id: str | None
    mark: str = ""  # the same in every copy of the run, whichever session holds it
    loose: list[bytes] = field(default_factory=list)  # in memory, and not yet redacted
    spilled: list[tuple[int, int]] = field(default_factory=list)  # offset and length


class SpillFile:
    def __init__(self, redactor: Redactor, scratch: IO[bytes], identity: Identity) -> None:
        self.traces: dict[str | None, Trace] = {}
        self.threads: set[str] = set()  # of its sub-agents
        self.count = self.size = 0  # of all its records, and their bytes before redaction
        self._redactor = redactor
        self._scratch = scratch
        self._identity = identity
        self._resource = {attributes.HOST_NAME: socket.gethostname(), attributes.ORIGIN: "imported"}
        self._spilled_size = 0

    def add(self, event: Event) -> None:
        if isinstance(event, AgentRun):
            # The branch that is checked out today says nothing of a past run.
            checkout = self._identity.checkout_of(str(event.directory))._replace(head="")
            event.resource = self._resource | self._identity.resource(checkout, {})
            self.threads.update(filter(None, [event.id_scope]))
        record = msgspec.json.encode(event)
        if len(record) > limits.MAX_TEXT:
            event = event.model_copy(deep=True)
            limits.shorten(event)
            record = msgspec.json.encode(event)
        self._trace_of(event).loose.append(record)
        self.count += 1
        self.size += len(record)

    def spill_if_large(self) -> None:
        """Move what is in memory to the disk, if that is much."""
        if self.size - self._spilled_size < _LOOSE_BYTES:
            return
        for trace in self.traces.values():
            if trace.loose:
                packed = zstandard.compress(b"\n".join(self._take_loose(trace)), 1)
                trace.spilled.append((self._scratch.seek(0, 2), self._scratch.write(packed)))
        self._spilled_size = self.size

    def records(self, trace: Trace) -> Iterator[bytes]:
        """The trace's records as redacted JSON. They can be read once."""
        for offset, length in trace.spilled:
            self._scratch.seek(offset)
            yield from zstandard.decompress(self._scratch.read(length)).split(b"\n")
        yield from self._take_loose(trace)

    def _take_loose(self, trace: Trace) -> list[bytes]:
        """Redacted, which is quicker for many in a row than for each as it is translated."""
        loose, trace.loose = trace.loose, []
        return list(map(self._redactor.utf8, loose))

    def _trace_of(self, event: Event) -> Trace:
        name = event.trace_id or next(reversed(self.traces), None)
        if name not in self.traces:
            self.traces[name] = Trace(name)
        trace = self.traces[name]
        if isinstance(event, AgentRun) and not trace.mark:
            trace.mark = ids.digest(8, event.id, str(event.time_ns), text_of(event.input))
        return trace


def decode(record: bytes) -> tuple[Event, Event | msgspec.Raw]:
    """The record's event, and what to store: the record as it is, unless it had to be mended."""
    try:
        return _DECODER.decode(record), msgspec.Raw(record)
    except msgspec.DecodeError:
        mended = _mended(record)
        return mended, mended


def _mended(record: bytes) -> Event:
    # Pydantic has the last word on a value that is not plainly right.
    try:
        return _EVENT.validate_json(record)
    except ValidationError:
        where = json.loads(record)
        where |= {"kind": "loss", "reason": "a record has a value of the wrong type"}
        where |= {"id": f"record {where['sequence']}", "end_ns": None}
        return Loss.model_validate({name: where.get(name) for name in Loss.model_fields})
