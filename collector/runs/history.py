"""Works out what each request of one thread kept, dropped and added."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass

from checkrein.collector.runs.model import Request, Run
from checkrein.semconv.dialects.native.common import is_native
from checkrein.semconv.events import Compaction
from checkrein.semconv.messages import Message, parts_of

# An agent with only standard spans may talk to a model about several things in turn.
_OPEN_LINES = 4
_RUNS_BETWEEN = 20  # that may lie between two requests, having made none of their own


@dataclass
class _Line:
    """The messages of `request`: first some that were not seen, then `known`."""

    request: Request
    unseen: int
    known: list[Message]


def trace_history(turns: list[Request]) -> None:
    lines: list[_Line] = []  # the latest last
    by_id: dict[str, Request] = {}
    for request in turns:
        if request.event.input is None:
            continue
        if request.event.base and request.event.kept:
            line = _continue(request, lines[-1] if lines else None, by_id.get(request.event.base))
            lines[-1:] = [line]
        else:
            _start_over(request, lines)
        if request.dropped and is_native(request.event):
            request.dropped = None  # such telemetry does not record a rewind, a clear or a pruning
        request.exact = request.event.grade != "approximate"
        by_id[request.event.id] = request


def mark_resets(thread: list[Run]) -> None:
    """Marks the requests that start afresh. Call it once the thread's history is traced."""
    has_records = any(run.all(Compaction) for run in thread)
    for run in thread:
        for request in run.requests:
            event = request.event
            is_marked = bool(event.compacted or parts_of(request.added, "compaction"))
            request.compacted = is_marked or (has_records and _follows_a_compaction(request))
            request.reset = request.compacted or bool(event.history_note)


def _follows_a_compaction(request: Request) -> bool:
    runs, previous = [request.run], request.previous
    if previous and previous.run is not request.run:  # a compaction may be a run of its own
        runs += [previous.run, *request.run.earlier[-_RUNS_BETWEEN:]]
    since = previous.event.time_ns if previous else 0
    for found in (run.all(Compaction) for run in runs):
        index = bisect_left(found, since, key=lambda compaction: compaction.time_ns)
        if index < len(found) and found[index].time_ns <= request.event.time_ns:
            return True
    return False


def _continue(request: Request, latest: _Line | None, base: Request | None) -> _Line:
    """The request came as a difference from `base`."""
    kept, added = request.event.kept or 0, request.event.input or []
    if base is None:
        request.added, request.kept = added, kept
        return _Line(request, kept, list(added))
    if latest and latest.request is not base and base.whole:
        return _follow(request, latest, 0, base.messages()[:kept] + added)
    if latest is None or latest.request is not base:
        known = base.messages()
        latest = _Line(base, base.kept + len(base.added or ()) - len(known), known)
    return _follow(request, latest, kept, added)


def _start_over(request: Request, lines: list[_Line]) -> None:
    """The request came whole. It follows the open line that it has most in common with."""
    messages = request.event.input or []
    if not lines:
        request.added, request.dropped, request.whole = messages, [], True
        lines.append(_Line(request, 0, list(messages)))
        return
    line = max(reversed(lines), key=lambda line: _shared(line.known, messages))
    if _shared(line.known, messages) > _instructions(messages) or request.event.from_shim:
        lines.remove(line)
    else:
        line = _Line(line.request, line.unseen, list(line.known))  # the original stays open
    lines.append(_follow(request, line, 0, messages))
    del lines[:-_OPEN_LINES]


def _follow(request: Request, line: _Line, kept: int, added: list[Message]) -> _Line:
    """Move the line on to the request, which keeps its first `kept` messages."""
    start = kept - line.unseen
    if 0 <= start <= len(line.known):
        same = _shared(line.known[start:], added) if start < len(line.known) else 0
        request.dropped = line.known[start + same :]
        request.kept, request.added = kept + same, added[same:]
        line.known[start + same :] = request.added
    else:
        request.kept, request.added = kept, added
        line.unseen, line.known = kept, list(added)
    request.previous, request.whole = line.request, line.unseen == 0
    if request.tools is None:
        request.tools = line.request.tools
    line.request = request
    return line


def _shared(one: list[Message], other: list[Message]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    differing = (index for index, (a, b) in pairs if a.fingerprint != b.fingerprint)
    return next(differing, min(len(one), len(other)))


def _instructions(messages: list[Message]) -> int:
    return next((i for i, message in enumerate(messages) if message.role != "system"), 0)
