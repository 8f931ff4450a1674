"""Events and reports as the store keeps them: compressed JSON of the public schema."""

from __future__ import annotations

import zstandard
from pydantic import ConfigDict, TypeAdapter

from checkrein.semconv.events import Event, TaggedEvent
from checkrein.semconv.results import RunReport

_EVENTS = TypeAdapter(list[TaggedEvent], config=ConfigDict(defer_build=True))


def pack_events(events: list[Event]) -> bytes:
    return zstandard.compress(_EVENTS.dump_json(events, exclude_none=True))


def unpack_events(packed: bytes) -> list[Event]:
    return _EVENTS.validate_json(zstandard.decompress(packed))


def pack_report(report: RunReport) -> bytes:
    return zstandard.compress(report.model_dump_json(exclude_defaults=True).encode())


def unpack_report(packed: bytes) -> RunReport:
    return RunReport.model_validate_json(zstandard.decompress(packed))
