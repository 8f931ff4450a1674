"""What each request should have read from the provider's prompt cache, going by usage."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from checkrein.collector.runs import Request, Run
from checkrein.collector.runs.model import once_a_run
from checkrein.semconv.events import ModelCall, Usage
from checkrein.semconv.results import WasteCause

# Tokens. Providers cache no short prompt, and an automatic cache may lag by a block or two.
LEAST_LOSS = 2048
_BLOCK = 128
_FARTHEST = 256  # requests to look back over
_MINUTE_NS = 60 * 10**9
_HALF_AN_HOUR = re.compile(r"gpt-(?:5\.[6-9]|[6-9])")
_COMPACTIONS = (None, "compaction", "pruned", "replaced", "context_edit")
_NEW_CONTEXTS = ("clear", "fresh_start", "composed_by_graph")
_NO_USAGE = Usage()


class Reuse(Struct, frozen=True):
    """A request, and the latest one before it that left enough in the cache to matter."""

    request: Request
    before: Request
    place: int  # among its run's turns
    lost: int | None  # tokens that it could have read, and did not. None: its usage does not say

    def cause(self) -> WasteCause | None:
        """Why the cache was lost. None if the request is not the same context again."""
        now, then = self.request.event, self.before.event
        if now.history_note in _NEW_CONTEXTS:
            return None
        if now.compacted or (now.history_note in _COMPACTIONS and self.request.reset):
            return "compaction"
        if not self._goes_on():
            return None
        if now.time_ns - then.time_ns > self._lifetime_ns():
            return "cache_expired"
        if _is_another_model(now, then):
            return "model_changed"
        return None if now.history_note in ("rewind", "fork") else "cache_missed"

    def earlier(self) -> Iterator[Request]:
        return _earlier(self.request, self.place)

    def _goes_on(self) -> bool:
        # Standard spans mark neither a side request nor a new conversation.
        now, then = self.request.event, self.before.event
        if 2 * (usage_of(self.request).input_tokens or 0) < cached_by(self.before):
            return False
        if now.from_shim:
            return True
        if now.time_ns < (then.end_ns or 0):  # the cache may not have been written yet
            return False
        if not now.input or now.base or now.history_note:
            return True
        return any(message.role == "assistant" for message in now.input)

    def _lifetime_ns(self) -> int:
        """The least that the provider promises, from the start of the last request."""
        if _HALF_AN_HOUR.search(_model(self.before.event)):
            return 30 * _MINUTE_NS
        writes = (one for one in map(usage_of, self.earlier()) if one.cache_write_tokens)
        return (60 if next(writes, _NO_USAGE).cache_write_1h_tokens else 5) * _MINUTE_NS


@once_a_run
def reuses(run: Run) -> list[Reuse]:
    """A run's first request follows the last of the run before it."""
    found = []
    for place, request in enumerate(run.turns):
        usage = request.event.usage
        if usage is None or (sent := usage.input_tokens or 0) < LEAST_LOSS:
            continue
        by_time = place and request.event.input is None
        before = run.turns[place - 1] if by_time else request.previous
        if not (before and _is_metered(before)):
            before = next(filter(_is_metered, _earlier(request, place)), None)
        if before is None:
            continue
        if usage.cache_read_tokens is None and not usage.cache_write_tokens:
            found.append(Reuse(request, before, place, None))
        elif (cached := cached_by(before)) >= LEAST_LOSS:
            lost = min(cached, sent) - (usage.cache_read_tokens or 0)
            found.append(Reuse(request, before, place, lost if lost >= LEAST_LOSS else 0))
    return found


def usage_of(request: Request) -> Usage:
    return request.event.usage or _NO_USAGE


def cached_by(request: Request) -> int:
    """How many of its tokens were in the cache after it."""
    usage = usage_of(request)
    if counts_writes(request):
        return (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return (usage.input_tokens or 0) // _BLOCK * _BLOCK


def counts_writes(request: Request) -> bool:
    """Whether the provider counts cache writes. Most but Claude cache every prompt silently."""
    return bool(usage_of(request).cache_write_tokens) or "claude" in _model(request.event)


def _is_metered(request: Request) -> bool:
    return bool((usage := request.event.usage) and usage.input_tokens)


def _earlier(request: Request, place: int) -> Iterator[Request]:
    """The turns that led to it, latest first: by their content, or without that by time."""
    by_content = request.event.input is not None
    return islice(ancestors(request) if by_content else _by_time(request.run, place), _FARTHEST)


def ancestors(request: Request) -> Iterator[Request]:
    while request.previous:
        yield (request := request.previous)


def _by_time(run: Run, place: int) -> Iterator[Request]:
    yield from map(run.turns.__getitem__, reversed(range(place)))
    for earlier in reversed(run.earlier):
        yield from reversed(earlier.turns)


def _model(call: ModelCall) -> str:
    return (call.response_model or call.model or "").lower()


def _is_another_model(now: ModelCall, then: ModelCall) -> bool:
    names = ("provider", "model", "response_model")
    pairs = ((getattr(now, name), getattr(then, name)) for name in names)
    return any(one and other and one != other for one, other in pairs)
