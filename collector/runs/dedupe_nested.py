"""Spans that tell of the same work at several layers, such as a framework's and its client's.

One of them stands. The others stay as steps, which link what is under them to the run above.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Reversible
from itertools import islice
from operator import attrgetter
from typing import Any, TypeAlias, cast

from checkrein.collector.runs.dedupe_native import Reconciled
from checkrein.collector.runs.event_set import identity
from checkrein.semconv.dialects.native.common import is_native
from checkrein.semconv.events import AgentRun, BaseEvent, E, Event, ModelCall, Step, ToolCall
from checkrein.semconv.messages import parts_of, text_of
from checkrein.semconv.model import given

SpanKey: TypeAlias = tuple[str | None, str | None]
Fields: TypeAlias = dict[str, Any]

SPANS = {AgentRun, ModelCall, ToolCall, Step}
_PLACE = {"id", "time_ns", "end_ns", "trace_id", "span_id", "parent_span_id"}
# Layers end together, so their spans come together. This bounds the search in a long session.
_SPANS_OF_A_CALL, _LOOK_BACK = 4, 16
_MOST_AT_ONCE = 64  # tool calls
_PUNCTUATION = re.compile(r"[\W_]")


def without_nested(known: Reconciled) -> Reconciled:
    if _are_flat(known.events.values()):
        return known
    spans = _Spans(known.events.values())
    for fold in (_fold_requests, _fold_calls, _fold_wrappers):
        fold(spans)
    if not spans.folded:
        return known
    result = Reconciled(events := dict(known.events), dict(known.run_of))
    for key, (span, _) in spans.folded.items():
        del events[identity(span)]
        events[identity(spans.by_key[key])] = spans.by_key[key]
    for key in spans.folded:
        kept = spans.kept_for(key)
        events[identity(kept)] = kept
    for name, event in events.items():  # a score that was given to a wrapper
        is_remark = type(event) not in SPANS and _key(event) in spans.folded
        if is_remark and type(kept := spans.kept_for(_key(event))) is AgentRun:
            result.run_of.setdefault(name, identity(kept))
    return result


def first_accounts(new: list[Event], known: Reversible[Event]) -> list[Event]:
    """Those of the new events that tell of a call for the first time. `known` ends in them.

    MCP's own spans never do: they may come long before the agent's, with nothing to tie them yet.
    """
    new = [event for event in new if not is_transport(event)]
    if all(event.from_shim for event in new):
        return new
    latest = list(islice(reversed(known), _SPANS_OF_A_CALL * len(new) + _LOOK_BACK))
    if _are_flat(latest):
        return new
    spans = _Spans(latest)
    _fold_requests(spans)
    _fold_calls(spans)
    if not spans.folded:
        return new
    accounts = {_key(span): span for span, _ in spans.folded.values() if not is_transport(span)}
    accounts |= {_key(kept): kept for kept in map(spans.kept_for, spans.folded)}
    earlier = accounts.keys() - set(map(_key, new))
    told = {_key(spans.kept_for(key)) for key in earlier}
    return [event for event in new if _key(event) not in spans.folded and _key(event) not in told]


def is_transport(event: Event) -> bool:
    """A span of MCP's client or server. An agent's own has the id under which the model asked."""
    if type(event) is not ToolCall or event.from_shim:
        return False
    return event.mcp_method is not None and event.call_id is None


def _are_flat(events: Iterable[Event]) -> bool:
    """A quick look that spares most sessions the search: one layer of distinct calls under runs."""
    if not (own := [event for event in events if not event.from_shim]):
        return True
    parents = {event.parent_span_id for event in own}
    around = {run.span_id for run in own if type(run) is AgentRun} & parents
    replies: set[str] = set()
    for event in own:
        if type(event) is AgentRun:
            if event.parent_span_id in around:
                return False
        elif event.span_id in parents or (type(event) is ToolCall and event.mcp_method is not None):
            return False
        elif type(event) is ModelCall and event.response_id:
            if event.response_id in replies:
                return False
            replies.add(event.response_id)
    return True


def _key(event: BaseEvent) -> SpanKey:
    return event.trace_id, event.span_id


class _Spans:
    """The spans of instrumented programs."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.by_key: dict[SpanKey, Event] = {}
        self.folded: dict[SpanKey, tuple[Event, SpanKey]] = {}  # each with the one that it repeats
        for event in events:
            if event.from_shim or type(event) not in SPANS or not event.span_id:
                continue
            if type(event) is Step:  # a log record may tell what it was
                self.by_key.setdefault(_key(event), event)
            elif not is_native(event):
                self.by_key[_key(event)] = event

    def all(self, kind: type[E]) -> list[E]:
        return [span for span in self.by_key.values() if type(span) is kind]

    def above(self, span: Event) -> Event | None:
        """The nearest ancestor that is more than a step."""
        found, seen = self.by_key.get((span.trace_id, span.parent_span_id)), {span.span_id}
        while type(found) is Step and found.span_id not in seen:
            seen.add(found.span_id)
            found = self.by_key.get((found.trace_id, found.parent_span_id))
        return None if found is None or found.span_id in seen else found

    def kept_for(self, key: SpanKey) -> Event:
        while key in self.folded:
            key = self.folded[key][1]
        return self.by_key[key]

    def fold_each(self, pairs: Iterable[tuple[E, E]], fill: Callable[[E, E], Fields]) -> None:
        """Folds each span into the one that it repeats, which may itself have been folded."""
        for span, into in pairs:
            current, kept = self.by_key[_key(span)], self.kept_for(_key(into))
            if type(current) is not Step and current is not kept:
                self._fold(current, kept, fill(cast("E", current), cast("E", kept)))

    def _fold(self, span: Event, into: Event, filled: Fields) -> None:
        self.folded[_key(span)] = span, _key(into)
        self.by_key[_key(span)] = Step(**{name: getattr(span, name) for name in _PLACE})
        self.by_key[_key(into)] = into.model_copy(update=filled)


def _fold_requests(spans: _Spans) -> None:
    """The inmost stands: it is nearest to the wire, and comes first, so its findings stay."""
    inside: dict[SpanKey, list[ModelCall]] = defaultdict(list)
    by_reply: dict[tuple[str | None, str], list[ModelCall]] = defaultdict(list)
    requests = spans.all(ModelCall)
    for request in requests:
        if type(outer := spans.above(request)) is ModelCall:
            inside[_key(outer)].append(request)
        if request.response_id:
            by_reply[request.trace_id, request.response_id].append(request)
    repeats, totals = [], []
    for outer in (request for request in requests if _key(request) in inside):
        inner = sorted(inside[_key(outer)], key=_by_start)
        counts = [count for count in map(_tokens, inner) if count]
        if len(counts) > 1 and _tokens(outer) == tuple(map(sum, zip(*counts, strict=True))):
            totals.append((outer, inner[-1]))
        elif twins := [one for one in inner if _is_same_request(outer, one)]:
            repeats.append((outer, twins[-1]))
    # Instrumentations that work by callbacks do not nest their spans.
    for alike in (alike for alike in by_reply.values() if len(alike) > 1):
        inmost, *others = sorted(alike, key=_by_length)
        around = (one for one in others if _is_within(inmost, one))
        repeats += [(one, inmost) for one in around if _tokens(one) in (None, _tokens(inmost))]
    repeats.sort(key=lambda pair: (_by_length(pair[0]), _by_length(pair[1])))
    spans.fold_each(repeats, _lacking_in_request)
    spans.fold_each(totals, lambda *_: {})


def _is_same_request(outer: ModelCall, inner: ModelCall) -> bool:
    """A guardrail's request, say, may be made within another's span."""
    marks = [(mark(outer), mark(inner)) for mark in (attrgetter("response_id"), _tokens, _reply)]
    if known := [pair for pair in marks if all(pair)]:
        return any(one == other for one, other in known)
    if inner.error_type and not outer.error_type:
        return False  # an attempt before the one that was answered
    return _names_agree(outer.model, inner.model)


def _tokens(request: ModelCall) -> tuple[int, int] | None:
    usage = request.usage
    return (usage.input_tokens, usage.output_tokens or 0) if usage and usage.input_tokens else None


def _reply(request: ModelCall) -> object:
    return [part.id for part in parts_of(request.output, "tool_call")] or text_of(request.output)


def _lacking_in_request(span: ModelCall, kept: ModelCall) -> Fields:
    filled = _lacking(span, kept, but={"error", "error_type", "grade"})
    return filled | {"grade": span.grade} if "input" in filled else filled


def _fold_calls(spans: _Spans) -> None:
    """The outmost stands: it is the agent's own, and a server's span may never come."""
    calls = spans.all(ToolCall)
    agents_own = sorted((call for call in calls if not is_transport(call)), key=_by_start)
    pairs = []
    for call in calls:
        if type(outer := spans.above(call)) is ToolCall:
            pairs += [(call, outer)] if _is_same_call(outer, call) else []
        elif is_transport(call):
            begun = bisect_right(agents_own, call.time_ns, key=attrgetter("time_ns"))
            near = agents_own[max(0, begun - _MOST_AT_ONCE) : begun]
            around = (
                one for one in near if one.trace_id == call.trace_id and _is_within(call, one)
            )
            alike = [one for one in around if _is_same_call(one, call)]
            pairs += [(call, one) for one in alike[-1:]]
    pairs.sort(key=lambda pair: _by_start(pair[0]), reverse=True)  # of several attempts, the last
    spans.fold_each(pairs, _lacking_in_call)


def _is_same_call(outer: ToolCall, inner: ToolCall) -> bool:
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    if is_transport(inner):
        return _names_agree(outer.name, inner.name)
    unrecorded = outer.arguments is None or inner.arguments is None
    return outer.name == inner.name and (unrecorded or outer.arguments == inner.arguments)


def _lacking_in_call(span: ToolCall, kept: ToolCall) -> Fields:
    filled = _lacking(span, kept, but={"mcp_method", "action", "command", "changes"})
    if "arguments" in filled:
        filled |= {"action": span.action, "command": span.command, "changes": span.changes}
    own, other = kept.observed, span.observed
    if own and other and own.output is None and other.output is not None:
        filled["observed"] = other.model_copy(update=given(own))
    return filled


def _fold_wrappers(spans: _Spans) -> None:
    """A run with no words or calls of its own, around a single agent, is that agent's run."""
    runs = spans.all(AgentRun)
    if len(runs) < 2:
        return
    inside: dict[SpanKey, list[Event]] = defaultdict(list)
    for span in spans.by_key.values():
        if type(span) is not Step and (outer := spans.above(span)):
            inside[_key(outer)].append(span)
    pairs = []
    for run in sorted(runs, key=_by_length):
        held = inside[_key(run)]
        if len(held) == 1 and type(only := held[0]) is AgentRun and not (run.input or run.output):
            pairs += [(run, only)] if run.ending in ("completed", only.ending) else []
    spans.fold_each(pairs, lambda run, kept: _lacking(run, kept, but={"agent_name"}))


def _lacking(span: E, kept: E, *, but: set[str]) -> Fields:
    skipped = given(kept).keys() | _PLACE | but
    return {name: value for name, value in given(span).items() if name not in skipped}


def _names_agree(outer: str | None, inner: str | None) -> bool:
    # A framework may put a server's or a provider's name in front.
    if not (outer and inner):
        return True
    return _PUNCTUATION.sub("", outer).endswith(_PUNCTUATION.sub("", inner))


def _by_length(span: Event) -> tuple[int, str]:
    return (span.end_ns or span.time_ns) - span.time_ns, span.id


def _by_start(span: Event) -> tuple[int, str]:
    return span.time_ns, span.id


def _is_within(inner: Event, outer: Event) -> bool:
    return outer.time_ns <= inner.time_ns <= (inner.end_ns or 0) <= (outer.end_ns or 0)
