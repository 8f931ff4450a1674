"""Which run each event belongs to: by its run id, else by its span's ancestry, else by time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from checkrein.collector.base.cached import cached_property
from checkrein.collector.runs.agentless import asks_for_a_tool, ended_with, is_plain_chat
from checkrein.collector.runs.dedupe_native import Reconciled
from checkrein.collector.runs.dedupe_nested import SPANS, SpanKey, is_transport
from checkrein.collector.runs.event_set import Identity, identity, scope
from checkrein.semconv.events import AgentRun, Evaluation, Event, ModelCall, Step, ToolCall


class Placement:
    def __init__(self, known: Reconciled) -> None:
        self._events, self._placed = known.events, known.run_of
        self.runs = {key: event for key, event in known.events.items() if type(event) is AgentRun}
        self.inferred: set[Identity] = set()
        self._seen_runs = sorted(self.runs.values(), key=lambda run: (run.time_ns, run.id))

    @cached_property
    def _spans(self) -> dict[SpanKey, Event]:
        return {(e.trace_id, e.span_id): e for e in self._events.values() if type(e) in SPANS}

    @cached_property
    def _replies(self) -> dict[str | None, ModelCall]:
        return {e.response_id: e for e in self._events.values() if type(e) is ModelCall}

    def homes_of(self, events: list[Event], *, silent: bool) -> list[Identity | None]:
        """The run of each of the events, which are in order of time."""
        homes = list(map(self.run_of, events))
        if len(self.runs) > len(self._seen_runs):
            self._review_placeholders(events, homes, silent=silent)
        homeless = [e for e, home in zip(events, homes, strict=True) if home is None]
        if all(type(event) is AgentRun for event in homeless):
            return homes
        self._infer_runs(homeless)
        return [home or self.run_of(event) for event, home in zip(events, homes, strict=True)]

    def _review_placeholders(
        self, events: list[Event], homes: list[Identity | None], *, silent: bool
    ) -> None:
        """Where a trace has only model calls, the missing span may be no agent's, or a caller's."""
        with_agents = {event.trace_id for event in events if type(event) in (AgentRun, ToolCall)}
        traces: dict[str | None, list[ModelCall]] = defaultdict(list)
        held: dict[Identity, list[ModelCall]] = defaultdict(list)
        for call, home in zip(events, homes, strict=True):
            if type(call) is ModelCall and not call.from_shim and call.trace_id not in with_agents:
                traces[call.trace_id].append(call)
                if home and home not in self._events:
                    held[home].append(call)
        for key, calls in held.items():
            last = calls[-1]
            self.inferred.add(key)
            if is_plain_chat(traces[last.trace_id]):
                del self.runs[key]
            elif silent and not (asks_for_a_tool(last) or last.invocation):
                self.runs[key] = ended_with(self.runs[key], last, last.end_ns)

    def _infer_runs(self, homeless: list[Event]) -> None:
        """Model calls under a trace's root span and outside any agent's are a run of their own.

        No agent's span can still come between them and the root. The run has the id of the
        placeholder that waited for that span.
        """
        under: dict[Identity, list[ModelCall]] = defaultdict(list)
        for call in homeless:
            is_span = type(call) is ModelCall and call.end_ns and not call.from_shim
            if is_span and not self._runs_around(call):
                under[_run_at(self._top(call))].append(cast("ModelCall", call))
        for key, calls in under.items():
            if not is_plain_chat(calls):
                root = self._top(calls[0])
                self.inferred.add(self._placeholder_for(key, calls[0], root.span_id))
                self.runs[key] = ended_with(self.runs[key], calls[-1], root.end_ns)

    def _top(self, event: Event) -> Event:
        return [event, *self._ancestors(event)][-1]

    def _runs_around(self, event: Event) -> list[AgentRun]:
        runs = self._runs_by_trace.get(event.trace_id, ())
        return [run for run in runs if run.time_ns <= event.time_ns <= (run.end_ns or 0)]

    @cached_property
    def _runs_by_trace(self) -> dict[str | None, list[AgentRun]]:
        found: dict[str | None, list[AgentRun]] = defaultdict(list)
        for run in self._seen_runs:
            found[run.trace_id].append(run)
        return found

    def run_of(self, event: Event) -> Identity | None:
        """The event's run, or a run's parent. One whose span is yet to come gets a placeholder."""
        if self._placed and identity(event) in self._placed:
            return self._placed[identity(event)]
        if event.from_shim:
            return self._as_stated(event)
        if run := self._run_just_above(event):
            return identity(run)
        if type(event) is Evaluation and event.span_id is None and event.response_id:
            reply = self._replies.get(event.response_id)
            return self.run_of(reply) if reply else None
        return self._by_ancestry(event)

    def _as_stated(self, event: Event) -> Identity | None:
        if type(event) is AgentRun:
            return (event.session_id, "run", event.parent_id) if event.parent_id else None
        if event.run_id:
            return self._placeholder_for((event.session_id, "run", event.run_id), event)
        return self._by_time(event, [r for r in self._seen_runs if scope(r) == scope(event)])

    def enclosing_call(self, event: Event) -> ToolCall | None:
        """The tool call that the event's span is inside, within its own run."""
        if self._placed and identity(event) in self._placed:
            return None
        for above in () if self._run_just_above(event) else self._ancestors(event):
            if type(above) is not Step:
                return above if type(above) is ToolCall else None
        return None

    def _run_just_above(self, event: Event) -> AgentRun | None:
        """The run directly above the span. Most have one, and then need no walk."""
        above = self._spans.get((event.trace_id, event.parent_span_id))
        is_child = type(event) in SPANS and event.parent_span_id not in (None, event.span_id)
        return above if is_child and type(above) is AgentRun else None

    def _ancestors(self, event: Event) -> Iterator[Event]:
        is_span = type(event) in SPANS
        above, seen = (event.parent_span_id, {event.span_id}) if is_span else (event.span_id, set())
        while above and above not in seen and (span := self._spans.get((event.trace_id, above))):
            yield span
            seen.add(above)
            above = span.parent_span_id

    def _by_ancestry(self, event: Event) -> Identity | None:
        top = event
        for top in self._ancestors(event):
            if type(top) is AgentRun:
                return identity(top)
            if top.from_shim or identity(top) in self._placed:
                return self.run_of(top)
        if isinstance(event, AgentRun | Step) or type(top) not in SPANS:
            return None
        if top.parent_span_id is None:  # a model used outside any agent
            is_inferred = _run_at(top) in self.inferred and not self._runs_around(event)
            return _run_at(top) if is_inferred else None
        awaited = (None, "run", f"{event.trace_id}:{top.parent_span_id}")
        if is_transport(event):  # what it waits for is likely the agent's own span of the call
            return awaited if awaited in self.runs else None
        around = self._runs_around(event)
        if len(around) == 1 and around[0].parent_span_id is None:  # a span in between was lost
            return identity(around[0])
        return self._placeholder_for(awaited, event, top.parent_span_id)

    @staticmethod
    def _by_time(event: Event, runs: list[AgentRun]) -> Identity | None:
        begun = [run for run in runs if run.parent_id is None and run.time_ns <= event.time_ns]
        return identity(begun[-1]) if begun else None

    def _placeholder_for(self, key: Identity, event: Event, span_id: str | None = None) -> Identity:
        # Events are placed in order of time, so the placeholder begins with the first.
        if key not in self.runs:
            shared = {"session_id", "harness", "invocation", "source", "stream", "trace_id"}
            known = {name: getattr(event, name) for name in shared}
            self.runs[key] = AgentRun(id=key[2], time_ns=event.time_ns, span_id=span_id, **known)
        return key


def _run_at(span: Event) -> Identity:
    return None, "run", f"{span.trace_id}:{span.span_id}"
