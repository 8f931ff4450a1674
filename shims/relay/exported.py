"""Translates the JSON documents that harnesses' export commands write."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from checkrein.semconv.otlp.values import Export
from checkrein.shims import registry
from checkrein.shims.relay.coverage import CountedSession, Coverage
from checkrein.shims.relay.transcript_files import Transcript
from checkrein.shims.translation.translator import Row


def is_export(document: object) -> bool:
    return isinstance(document, dict) and any(shim.is_export(document) for shim in registry.shims())


def translate(
    documents: Sequence[Row], counted: Callable[[Transcript, Coverage], None]
) -> Iterator[Export]:
    """Translates exported sessions. `counted` gets each one's file, and how much was understood."""
    for shim in registry.shims() if documents else ():
        own = [document for document in documents if shim.is_export(document.body)]
        for path, stored in shim.exported_sessions(own):
            session = CountedSession(shim.name, stored.session_id)
            for record in stored.records():
                session.take_stored(record)
            session.close(stored.updated_ns)
            session.finish_count()
            counted(Transcript(shim.name, stored.session_id, Path(path)), session.coverage)
            yield from session.drain()
