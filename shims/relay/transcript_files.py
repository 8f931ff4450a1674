"""Translates transcripts that no tap announced: sessions that are over."""

from __future__ import annotations

import errno
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from checkrein.semconv.otlp.values import Export
from checkrein.shims import registry
from checkrein.shims.relay.coverage import CountedSession, Coverage
from checkrein.shims.translation import transcripts
from checkrein.shims.translation.translator import Json

_ROWS_TO_TELL_BY = 30


@dataclass(frozen=True)
class Transcript:
    harness: str
    session_id: str
    path: Path


def identify(path: Path) -> Transcript | None:
    """Whose transcript the file is, if anyone's."""
    first = list(islice(transcripts.follow(path, transcripts.FileOffset()), _ROWS_TO_TELL_BY))
    if first == [f"{transcripts.DAMAGED}{path}"]:
        raise OSError(errno.EBADMSG, "its compressed data is damaged")
    rows = [row.body for row in first if not isinstance(row, str)]
    found: dict[bool | None, Transcript] = {}  # by whether the harness says that it owns the file
    for shim in registry.shims():
        own = rows if any(map(shim.translator.recognises, rows)) else []
        if session_id := next(filter(None, map(shim.translator.session_of, own)), None):
            transcript = Transcript(shim.name, session_id, transcripts.stored_path(path.absolute()))
            found.setdefault(shim.translator.owns(path, _bodies(path)), transcript)
    return found.get(True) or found.get(None)


def _bodies(path: Path) -> Iterator[Json]:
    rows = transcripts.follow(path, transcripts.FileOffset())
    return (row.body for row in rows if not isinstance(row, str))


def translate(
    found: Iterable[Transcript], counted: Callable[[Transcript, Coverage], None] = lambda *_: None
) -> Iterator[Export]:
    """Translates the files. `counted` gets a session's first file, and how much was understood."""
    sessions: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for transcript in dict.fromkeys(found):
        sessions[transcript.harness, transcript.session_id].append(transcript.path)
    for (harness, session_id), paths in sessions.items():
        session = CountedSession(harness, session_id)
        # A sub-agent's file lies deeper than its parent's, or is named after a later time.
        paths.sort(key=lambda path: (len(path.parts), path))
        for path in paths:
            session.follow(str(transcripts.plain_path(path)))
        ended_ns = max(path.stat().st_mtime_ns for path in paths)
        session.catch_up(ended_ns)
        for name, place in session.checkpoint.places.items():
            if (file := Path(name)).is_file() and transcripts.is_torn(file, place):
                session.lose_row(transcripts.TORN)
        session.close(ended_ns)
        session.finish_count()
        counted(Transcript(harness, session_id, paths[0]), session.coverage)
        yield from session.drain()
