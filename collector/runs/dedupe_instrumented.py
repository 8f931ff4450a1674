"""Sets an instrumentation's spans beside a shim's account of the same work, so that it counts once.

A shim that runs inside the program names the trace that was going on, in a step of its own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from checkrein.collector.runs.dedupe_native import Reconciled
from checkrein.collector.runs.event_set import identity
from checkrein.semconv.events import AgentRun, Event, ModelCall, Step, ToolCall


def without_repeats(known: Reconciled) -> Reconciled:
    """A repeated span stays as a step, so that a score given to it reaches the shim's run."""
    has_steps = Step in map(type, known.events.values())
    if not (shimmed := has_steps and _runs_by_trace(known.events.values())):
        return known
    result = Reconciled(events := dict(known.events), dict(known.run_of))
    spans = [e for e in events.values() if e.trace_id in shimmed and not e.from_shim]
    twins = {
        identity(span): run
        for span in spans
        for run in shimmed[span.trace_id]
        if _is_during(span, run)
    }
    others = [e for e in spans if isinstance(e, ModelCall | ToolCall) and identity(e) not in twins]
    for span in spans:
        if isinstance(span, AgentRun) and identity(span) not in twins:
            # One around the shim's run is the same run, unless it has made calls of its own.
            inside = [run for run in shimmed[span.trace_id] if _is_during(run, span)]
            if inside and not any(_is_during(call, span) for call in others):
                twins[identity(span)] = inside[0]
        if isinstance(span, AgentRun | ModelCall | ToolCall) and identity(span) in twins:
            step = Step(**span.model_dump(include={"id", "time_ns", "trace_id", "span_id"}))
            del events[identity(span)]
            events[identity(step)] = step
            result.run_of[identity(step)] = identity(twins[identity(span)])
    return result


def _runs_by_trace(events: Iterable[Event]) -> dict[str | None, list[AgentRun]]:
    """Each step belongs to the last root run that had begun in its session."""
    found: dict[str | None, list[AgentRun]] = defaultdict(list)
    latest: dict[str | None, AgentRun] = {}
    own = (e for e in events if e.from_shim and isinstance(e, AgentRun | Step))
    for event in sorted(own, key=lambda event: (event.time_ns, event.kind, event.id)):
        if isinstance(event, AgentRun) and not event.parent_id:
            latest[event.session_id] = event
        elif isinstance(event, Step) and event.trace_id and event.session_id in latest:
            found[event.trace_id].append(latest[event.session_id])
    return found


def _is_during(event: Event, run: AgentRun) -> bool:
    return run.time_ns <= event.time_ns <= (run.end_ns or event.time_ns)
