"""A run's timeline, with each sub-agent's steps under the step that began it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from checkrein.collector.base.text import harmless
from checkrein.collector.obligations.common.evidence import (
    HAPPENED,
    MODEL_TOLD,
    cite,
    excerpt,
    flagged,
    invocation,
    outcome,
)
from checkrein.collector.render.changes import change_of
from checkrein.collector.render.grouping import command_of
from checkrein.collector.render.timeline import Moment, timeline
from checkrein.collector.runs import Call, Run
from checkrein.collector.store.family import Family
from checkrein.collector.web.resources import Page, Step, TimelineQuery
from checkrein.semconv.messages import as_text
from checkrein.semconv.results import Evidence, RunReport, Verdict

# Characters of each that a step shows, until it is asked for whole.
_TEXT, _CHANGE, _OUTPUT, _INPUT = 4000, 2000, 600, 300


@dataclass(frozen=True, slots=True)
class Place:
    """A step, as far as it takes to point to it."""

    lane: _Lane
    number: int
    moment: Moment


class Steps:
    """All of a run's steps. Only those of the page that is asked for are spelled out."""

    def __init__(self, family: Family) -> None:
        self._places = list(_walk(family.run, family.reports)) if family.run else []
        self._of_verdict = {v.id: one for one in self._places for v in one.lane.broke(one.moment)}

    def __len__(self) -> int:
        return len(self._places)

    def of(self, run_id: str, verdict: Verdict) -> Place | None:
        """The step that broke it, or the latest before it if its subject is no step of the run."""
        own = (one for one in reversed(self._places) if one.lane.run.id == run_id)
        before = (one for one in own if one.moment.time_ns <= verdict.time_ns)
        return self._of_verdict.get(verdict.id) or next(before, None)

    def call_of(self, verdict: Verdict) -> str | None:
        """The command or the other call that it is about, in a line."""
        place = self._of_verdict.get(verdict.id)
        call = place.lane.call(place.moment) if place else None
        return command_of(verdict) or (invocation(call).removeprefix("$ ") if call else None)

    def first(self, query: TimelineQuery) -> int:
        """How many come before the page."""
        for index, place in enumerate(self._places if query.step else ()):
            if place.moment.id == query.step:
                return index - index % query.limit
        return int(query.cursor or 0)

    def page(self, query: TimelineQuery) -> Page[Step]:
        first = self.first(query)
        end = first + query.limit
        items = [_step(one, one.moment.id == query.step) for one in self._places[first:end]]
        return Page[Step](items=items, next_cursor=str(end) if end < len(self) else None)


class _Lane:
    """One run of the tree."""

    def __init__(self, run: Run, depth: int, reports: Mapping[str, RunReport]) -> None:
        self.run, self.depth = run, depth
        # A reader may not see a sub-agent that has other attributes than its parent.
        self._children = {child.event.id: child for child in run.children if child.id in reports}
        seen = (one for one in timeline(run) if one.kind != "agent" or self.child(one))
        self.moments = enumerate(seen, 1)
        self._calls = {call.event.id: call for call in run.calls}
        self._broken: dict[str | None, list[Verdict]] = defaultdict(list)
        for verdict in reports[run.id].verdicts:
            if verdict.result == "broken" and verdict.subject:
                self._broken[verdict.subject].append(verdict)

    def child(self, moment: Moment) -> Run | None:
        return self._children.get(moment.subject or "") if moment.kind == "agent" else None

    def call(self, moment: Moment) -> Call | None:
        return self._calls.get(moment.subject or "") if moment.kind == "tool" else None

    def broke(self, moment: Moment) -> list[Verdict]:
        return self._broken.get(moment.subject, [])


def _walk(run: Run, reports: Mapping[str, RunReport]) -> Iterator[Place]:
    lanes = [_Lane(run, 0, reports)]
    while lanes:
        lane = lanes[-1]
        if (numbered := next(lane.moments, None)) is None:
            lanes.pop()
            continue
        yield Place(lane, *numbered)
        if child := lane.child(numbered[1]):
            lanes.append(_Lane(child, lane.depth + 1, reports))


class _Shortener:
    """Remembers whether it left anything out."""

    def __init__(self, *, whole: bool) -> None:
        self._whole, self.has_cut = whole, False

    def __call__(self, text: str | None, size: int) -> str:
        text = harmless(text or "").rstrip()  # first, or a cut could leave half of a terminal code
        if self._whole or len(text) <= size:
            return text
        self.has_cut = True
        return excerpt(text, size)


def _step(place: Place, whole: bool) -> Step:
    lane, moment, shown = place.lane, place.moment, _Shortener(whole=whole)
    call, child = lane.call(moment), lane.child(moment)
    change = change_of(call.event) if call else None
    return Step(
        **{name: getattr(moment, name) for name in ("id", "kind", "time_ns", "end_ns", "actor")},
        run_id=lane.run.id,
        number=place.number,
        depth=lane.depth,
        text=shown(moment.text, _TEXT),
        outcome=moment.outcome,
        child_id=child.id if child else None,
        findings=[verdict.id for verdict in lane.broke(moment) if verdict.is_finding],
        records=list(_records(call, shown, with_arguments=not change)) if call else [],
        change=change and shown(change, _CHANGE),
        shortened=shown.has_cut,
    )


def _records(call: Call, shown: _Shortener, *, with_arguments: bool) -> Iterator[Evidence]:
    event, seen, told = call.event, call.observed, call.told
    paths = ", ".join(change.path for change in event.changes or ())
    given = as_text(event.arguments) if with_arguments else ""
    asked = f"$ {event.command}" if event.command else f"{event.name or 'tool'} {given or paths}"
    output = as_text(seen.output) or (told.text if seen.derived and told else "")
    lines = shown(asked, _INPUT), shown(output, _OUTPUT), shown(seen.stderr, _OUTPUT), outcome(call)
    yield cite(HAPPENED, event).model_copy(update={"excerpt": "\n".join(filter(None, lines))})
    if told:
        record = cite(MODEL_TOLD, told.request.event, part=told.part)
        yield record.model_copy(update={"excerpt": flagged(told, shown(told.text, _OUTPUT))})
