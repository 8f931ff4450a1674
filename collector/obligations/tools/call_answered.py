from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import (
    given_text,
    is_placeholder,
)
from checkrein.collector.obligations.common.evidence import (
    blind_spot,
    both_sides,
    if_exact,
    of_call,
    unseen,
    what_happened,
    what_was_sent,
)
from checkrein.collector.obligations.common.pairing import ORPHAN, from_the_call_on, unpaired
from checkrein.collector.obligations.context import history_preserved
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Request, Run
from checkrein.semconv.messages import Message, as_text, parts_of


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        request = call.next_request
        if request is None or call.cut_off:
            continue  # a call that was cut off is for lifecycle.interruption-disclosed
        if request.added is None:
            yield unseen(call.event, request)
        elif call.event.call_id is None:
            reason = "Tool calls have no id to find their results by. Set gen_ai.tool.call.id."
            yield blind_spot(call.event, reason)
        else:
            yield from _judge(call, request)
    for request in run.turns:
        for ruling in unpaired(request) if request.added is not None else ():
            if not _is_in_a_wider_loss(ruling, request):
                yield ruling


def _is_in_a_wider_loss(ruling: Ruling, request: Request) -> bool:
    """Whether the cut that parted a call from its result took more of the history with it."""
    cut = {ORPHAN, *(part.id for part in parts_of(request.dropped, "tool_call_response"))}
    return ruling.aspect in cut and history_preserved.lost_a_message(request)


def _judge(call: Call, request: Request) -> Iterator[Ruling]:
    told = call.told
    if told and told.copies > 1 and told.request.exact and not call.event.scripted:
        reason = f"A request gave the model {told.copies} results for one call."
        given = what_was_sent(told.request, _mentioning(told.request, call.event.call_id))
        yield Ruling("broken", call.event, reason, (what_happened(call), given), severity="medium")
    elif told and is_placeholder(told):
        yield _judge_placeholder(call, told.request)
    elif told and (told.request is request or call.event.scripted or not _carries(request, call)):
        yield if_exact(of_call("kept", call, "Each call had exactly one result."), told.request)
    elif call.shares_id:
        reason = "The model gave several calls one id, so their results cannot be told apart."
        yield of_call("unknown", call, reason)
    elif not _carries(request, call) and (request.reset or not _continues(call, request)):
        if not (call.asked_in or call.event.from_shim or request.reset):
            yield Ruling("unknown", call.event, "No reply or request has a tool call's id in it.")
    elif not request.exact:
        yield unseen(call.event, request)
    elif _is_retold(call, request):
        reason = "A result is in the next request as plain text, not under its call's id."
        yield Ruling("unknown", call.event, reason)
    else:
        given = what_was_sent(request, from_the_call_on(request, call.event.call_id))
        reason = "The request after a tool call did not give the model that call's result."
        yield Ruling("broken", call.event, reason, (what_happened(call), given), by_absence=True)


def _judge_placeholder(call: Call, request: Request) -> Ruling:
    owed = call.ran and _continues(call, request) and not request.reset
    if owed and request.exact and not (call.shares_id or call.event.scripted):
        reason = "A call had a result, and the model was given a placeholder for a missing one."
        return Ruling("broken", call.event, reason, both_sides(call), by_absence=True)
    return of_call("unknown", call, "The model was given a placeholder for a call's result.")


def _carries(request: Request, call: Call) -> bool:
    return any(part.id == call.event.call_id for part in parts_of(request.added, "tool_call"))


def _mentioning(request: Request, call_id: str | None) -> list[Message]:
    return [m for m in request.messages() if any(part.id == call_id for part in m.parts)]


def _is_retold(call: Call, request: Request) -> bool:
    """Whether the result is in the request as plain text, such as `Observation: …`."""
    output = as_text(call.observed.output).strip()
    return bool(output) and not call.event.from_shim and fidelity.holds(given_text(request), output)


def _continues(call: Call, request: Request) -> bool:
    """Whether the model asked for the call, its reply stood, and this request follows it."""
    asked_in = call.asked_in
    if asked_in is None or asked_in.failed or request.run is not call.run:
        return False
    return request.previous is asked_in and request.dropped == []


OBLIGATION = Obligation(
    id="tools.call-answered",
    demands="give each call exactly one result under its id in the next request, and no result "
    "without its call",
    why="Providers refuse a history with an unanswered call, and a model left without a result "
    "guesses one.",
    broken="Two calls run in parallel, and the next request has a result for only one. Or a "
    "compaction removes a call and keeps its result.",
    innocent="Results come in another order. A compaction removed both call and result. There was "
    "no next request. The model gave two calls one id: they are paired by their order.",
    needs="Call ids, and the next request to the model.",
    remedy="Have the harness answer every call, with an error if need be.",
    severity="high",
    check=check,
    scope="request",
)
