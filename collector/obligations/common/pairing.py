"""Calls and results that a request holds without their other half."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from checkrein.collector.analysis.errors import cause_of
from checkrein.collector.obligations.common.evidence import (
    MODEL_SAID,
    cite,
    quoted,
    unseen,
    what_was_sent,
)
from checkrein.collector.obligations.obligation import Ruling
from checkrein.collector.runs import Request
from checkrein.semconv.messages import Message, Part, parts_of
from checkrein.semconv.results import Severity

ORPHAN = "result without call"  # the aspect of such a ruling. That of the others is a call's id
_QUOTED = 4  # messages


def unpaired(request: Request) -> Iterator[Ruling]:
    """What only a request shows to be unpaired: a call never ran, or one half was lost later."""
    if not request.exact:
        return
    calls = parts_of(request.added, "tool_call")
    if request.dropped:
        calls = _bereft(request) + calls
    results = [part.id for part in parts_of(request.added, "tool_call_response")]
    if [part.id for part in calls] == results:
        return
    yield from _orphans(request, calls)
    asked, answered = Counter(part.id for part in calls), Counter(results)
    for part in calls:
        count = answered[part.id]
        if count == asked[part.id] or (count and asked[part.id] > 1):
            continue  # an id that the model used twice is not the harness's fault
        if part.id and _is_owed(request, part.id):
            evidence = (
                cite(MODEL_SAID, request.event, quoted(part), part),
                what_was_sent(request, from_the_call_on(request, part.id)),
            )
            reason = f"A request held a tool call with {count} results."
            yield Ruling(
                "broken",
                request.event,
                reason,
                evidence,
                part.id,
                by_absence=True,
                severity="medium" if count else None,
            )


def _orphans(request: Request, calls: list[Part]) -> Iterator[Ruling]:
    """Results whose calls are not in the request. One cut makes one finding."""
    sent = {part.id for part in calls}
    results = parts_of(request.added, "tool_call_response")
    alone = [part for part in results if part.id and part.id not in sent]
    if not (alone and request.whole) or request.event.history_note == "held_by_provider":
        return
    if sent - {part.id for part in results}:
        return  # a result under a wrong id is one fault, which its call shows
    messages = request.messages()
    sent = {part.id for one in messages for part in one.parts if part.type != "tool_call_response"}
    removed = {part.id for part in parts_of(request.dropped, "tool_call")}
    alone_before = {part.id for part in parts_of(request.dropped, "tool_call_response")} - removed
    alone = [part for part in alone if part.id not in sent and part.id not in alone_before]
    if not alone:
        return
    event, named = request.event, {part.id for part in alone}
    refused = request.failed and cause_of(event.error_type, event.error) == "rejected_request"
    # Otherwise the provider may hold the calls, or telemetry may leave them out.
    cut_off = not removed.isdisjoint(named) or bool(removed and request.compacted)
    shows_calls = cut_off or any(parts_of(messages, "tool_call"))
    if (refused and shows_calls) or (cut_off and event.grade == "wire"):
        place = next(n for n, one in enumerate(messages) if alone[0] in one.parts)
        shown = what_was_sent(request, messages[max(0, place - 1) : place + 1])
        reason = "A request held a tool's result without its call."
        severity: Severity | None = None if refused else "medium"
        yield Ruling("broken", event, reason, (shown,), ORPHAN, by_absence=True, severity=severity)
    elif cut_off:  # a harness may mend the history as it sends it
        yield unseen(event, request)


def _bereft(request: Request) -> list[Part]:
    """The calls that stayed from the request before, though their results did not."""
    lost = {part.id for part in parts_of(request.dropped, "tool_call_response")}
    lost -= {part.id for part in parts_of(request.dropped, "tool_call")}
    stayed = request.messages()[: -len(request.added or ()) or None] if lost else []
    return [part for part in parts_of(stayed, "tool_call") if part.id in lost]


def _is_owed(request: Request, call_id: str) -> bool:
    """Whether the request should have one result for the call, and no other ruling covers that."""
    run, previous = request.run, request.previous
    known = [c for one in run.thread for c in one.calls if c.event.call_id == call_id]
    if any(call.next_request is request or call.told is None for call in known):
        return False
    if known:  # a harness may mend old history as it sends it
        return request.event.grade == "wire" or request.failed
    if previous and previous.run is run and any(part.id == call_id for part in previous.asked):
        return True
    return request.failed and request.event.grade == "wire"


def from_the_call_on(request: Request, call_id: str | None) -> list[Message]:
    """The place where its result belongs: after the call, or else in what is new."""
    messages = request.added or []
    places = (n for n, m in enumerate(messages) if any(part.id == call_id for part in m.parts))
    return messages[next(places, 0) :][:_QUOTED]
