"""Dialects map spans and log records to the evaluation schema, one module each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from checkrein.semconv import attributes
from checkrein.semconv.dialects import genai, harnesses, openinference, openllmetry, shim
from checkrein.semconv.dialects.records import Record, records_of, steps_of
from checkrein.semconv.events import Event
from checkrein.semconv.namespaces import names_agents
from checkrein.semconv.otlp import Export

# The first dialect that reads anything in a record has it.
DIALECTS: tuple[Callable[[Record], Iterable[Event]], ...] = (
    shim.read,
    openinference.read,
    openllmetry.read,
    genai.read,
)


def events_of(export: Export, noise: Counter[str] | None = None) -> Iterator[Event]:
    """What the batch says about agents.

    A known harness's other records are only counted in `noise`, by service name. Anyone else's
    other spans are steps.
    """
    for dialect, part in harnesses.by_dialect(export):
        yield from harnesses.read(dialect, part, noise) if dialect else _standard(part)


def _standard(export: Export) -> Iterator[Event]:
    if not names_agents(export.SerializeToString()):
        yield from steps_of(export)
        return
    for record in records_of(export):
        if attributes.VERDICT_ID in record.attributes:
            continue  # a collector's conclusion is no evidence
        for read in DIALECTS:
            if events := list(read(record)):
                yield from events
                break
        else:
            yield from record.as_step()
