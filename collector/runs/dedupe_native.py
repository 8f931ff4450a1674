"""Sets the runs of a harness's own telemetry beside its shim's, so that each counts once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from checkrein.collector.runs.event_set import Identity, identity
from checkrein.collector.runs.native_runs import NativeRun, native_runs
from checkrein.semconv.dialects.native.common import SUB_AGENTS_ALIAS, is_native
from checkrein.semconv.events import AgentRun, Event, Notice, ProcessExit, Step

# A hook and a span may date the start of one run this far apart.
_SLACK_NS = 10**9


@dataclass
class Reconciled:
    events: Mapping[Identity, Event]
    # The run of each event that was placed here. For a run, its parent.
    run_of: dict[Identity, Identity | None] = field(default_factory=dict)


def reconcile(known: Mapping[Identity, Event]) -> Reconciled:
    """A shim sees more, so its account of a run stands and the native one is left out."""
    native = list(filter(is_native, known.values()))
    if not native:
        return Reconciled(known)
    events = {key: event for key, event in known.items() if not is_native(event)}
    result = Reconciled(events)
    shimmed = _shims_runs(events)
    # A sub-agent's spans look like a root run's until its parent's have come.
    sub_agents = {event.id for event in events.values() if event.record == SUB_AGENTS_ALIAS}
    twins: dict[NativeRun, Identity | None] = {}
    homes: dict[tuple[str | None, str | None], Identity] = {}  # by span
    for one in native_runs(native):
        if one.parent is None:
            twins[one] = _twin(one, shimmed[one.run.session_id])
        twin, own = twins[one.root], identity(one.run)
        homes |= {(e.trace_id, e.span_id): twin or own for e in (one.run, *one.events) if e.span_id}
        if twin is None:
            events[own] = one.run
            result.run_of[own] = identity(one.parent.run) if one.parent else None
            events |= {identity(event): event for event in one.events}
            result.run_of |= {identity(event): own for event in one.events}
        elif one.parent is None and one.run.session_id not in sub_agents:
            events[twin] = _enriched(events[twin], one)
            if _adds_an_error(one):
                notices = {identity(e): e for e in one.events if isinstance(e, Notice)}
                events |= notices
                result.run_of |= dict.fromkeys(notices, twin)
    _place_remarks(
        events, result.run_of, homes, [twin or identity(one.run) for one, twin in twins.items()]
    )
    return result


def _shims_runs(events: Mapping[Identity, Event]) -> dict[str | None, list[AgentRun]]:
    """The root runs, oldest first, under each name of their session."""
    names: dict[str | None, set[str | None]] = defaultdict(set)
    for event in events.values():
        if isinstance(event, Step) and event.from_shim:
            names[event.session_id].add(event.id)
    roots = (
        e for e in events.values() if isinstance(e, AgentRun) and e.from_shim and not e.parent_id
    )
    found: dict[str | None, list[AgentRun]] = defaultdict(list)
    for run in sorted(roots, key=lambda run: (run.time_ns, run.id)):
        for name in {run.session_id, *names[run.session_id]}:
            found[name].append(run)
    return found


def _twin(one: NativeRun, runs: list[AgentRun]) -> Identity | None:
    """The shim's run that it overlaps most. One with no end lasts until the next begins."""
    began, ended = one.run.time_ns, one.last_ns
    runs = [run for run in runs if len({run.invocation, one.run.invocation} - {None}) < 2]
    ends = [run.time_ns for run in runs[1:]] + [ended]
    overlaps = [
        (min(ended, run.end_ns or end) - max(began, run.time_ns), identity(run))
        for run, end in zip(runs, ends, strict=False)
    ]
    overlap, twin = max(overlaps, default=(-_SLACK_NS, None))
    return twin if overlap > -_SLACK_NS else None


def _adds_an_error(one: NativeRun) -> bool:
    return one.dialect.hides_errors_from_shim and one.run.ending == "failed"


def _enriched(twin: Event, one: NativeRun) -> Event:
    update: dict[str, object] = {}
    if twin.harness and twin.harness.version is None:
        update["harness"] = one.run.harness
    if _adds_an_error(one) and twin.end_ns:
        update |= one.run.model_dump(include={"ending", "error_type", "error"})
    return twin.model_copy(update=update)


def _place_remarks(
    events: dict[Identity, Event],
    run_of: dict[Identity, Identity | None],
    homes: Mapping[tuple[str | None, str | None], Identity],
    roots: list[Identity],
) -> None:
    """What others say of a native run follows it, even if a placeholder has since given way."""
    spans = {(e.trace_id, e.span_id) for e in events.values() if isinstance(e, AgentRun)}
    exited: set[Identity] = set()
    for key, event in events.items():
        if event.from_shim or not (event.source == "wrapper" or event.kind == "evaluation"):
            continue
        home = homes.get((event.trace_id, event.span_id))
        if home is None and event.session_id and (event.trace_id, event.span_id) not in spans:
            before = (root for root in reversed(roots) if events[root].time_ns <= event.time_ns)
            home = next(
                (r for r in before if events[r].invocation or event.source != "wrapper"), None
            )
        if home:
            run_of[key] = home
            exited.update([key] if isinstance(event, ProcessExit) else [])
    # After an error, a person at a terminal quits with status 0. Where we cannot tell whether there
    # was one, whether the error was reported is left as unknown as for an unseen exit.
    for root in roots:
        run = events[root]
        unsure = isinstance(run, AgentRun) and run.ending == "failed" and run.interactive is None
        if unsure and is_native(run):
            events[root] = run.model_copy(update={"interactive": False})
            for key in exited:
                if run_of[key] == root and getattr(events[key], "exit_code", None) == 0:
                    events[key] = events[key].model_copy(update={"direct": False})
