"""Puts together the records of one run of Gemini CLI, which share no ids.

A call's own log record has its end. A record with no end is a piece: the request that a model call
sent, a tool's result, or the news that a result was cut. A piece that fits no call is left out.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from checkrein.semconv.events import Event, ModelCall, Observed, ToolCall
from checkrein.semconv.messages import Message, Part, parts_of
from checkrein.semconv.model import given

SHELL = "run_shell_command"
# The lines that close the result of a command that ran to its end.
_CLOSING = re.compile(r"^(Exit Code|Signal|Error|Process Group PGID): ", re.MULTILINE)
_CLOSING_SIZE = 400


def join(events: list[Event]) -> list[Event]:
    requests = [e for e in events if isinstance(e, ModelCall) and e.purpose is None]
    turns = _with_requests(requests)
    starts = [turn.time_ns for turn in turns]
    rounds: dict[int, list[ToolCall]] = defaultdict(list)  # by the number of turns before
    for event in events:
        if isinstance(event, ToolCall):
            rounds[bisect_right(starts, event.time_ns)].append(event)
    joined: list[Event] = []
    for number, records in rounds.items():
        following = (turns[number].input if number < len(turns) else None) or []
        asked: list[Part] = []
        if number:
            turns[number - 1] = _with_ids(turns[number - 1], following)
            asked = list(parts_of(turns[number - 1].output, "tool_call"))
        calls = _identified([one for one in records if one.end_ns], asked)
        calls += _twins(calls, asked, following)
        for piece in (one for one in records if not one.end_ns):
            _add(piece, calls)
        joined += (_with_status(call, following) for call in calls)
    joined += turns
    whole = {(event.kind, event.id): event for event in joined}
    kept = (e for e in events if e.end_ns or not isinstance(e, ModelCall | ToolCall))
    return [*(whole.pop((event.kind, event.id), event) for event in kept), *whole.values()]


def _with_requests(records: list[ModelCall]) -> list[ModelCall]:
    # A request is logged just before its call is timed.
    turns = [one for one in records if one.end_ns]
    ends = [turn.end_ns or 0 for turn in turns]
    for piece in records:
        if not piece.end_ns and (place := bisect_right(ends, piece.time_ns)) < len(turns):
            sent = {"input": piece.input, "grade": piece.grade}
            turns[place] = turns[place].model_copy(update=sent)
    return turns


def _with_ids(turn: ModelCall, following: Sequence[Message]) -> ModelCall:
    """Where the model gave its calls no ids, the next request has those that they were given."""
    said = [message for message in following if message.role == "assistant"][-1:]
    asked, resent = list(parts_of(turn.output, "tool_call")), list(parts_of(said, "tool_call"))
    alike = [(p.name, p.arguments) for p in asked] == [(p.name, p.arguments) for p in resent]
    if not alike or all(part.id for part in asked):
        return turn
    reply = Message(role="assistant", parts=[*parts_of(turn.output, "text"), *resent])
    return turn.model_copy(update={"output": [reply]})


def _identified(calls: list[ToolCall], asked: list[Part]) -> list[ToolCall]:
    # Each takes the id of the first call that the model wrote with its name and arguments.
    free: dict[str | None, list[Part]] = defaultdict(list)
    for part in asked:
        free[part.name].append(part)
    found = []
    for call in sorted(calls, key=lambda call: call.end_ns or 0):  # as the model wrote them
        named = free[call.name]
        place = next((n for n, part in enumerate(named) if part.arguments == call.arguments), None)
        call_id = None if place is None else named.pop(place).id
        found.append(call.model_copy(update={"call_id": call_id}))
    return found


def _twins(calls: list[ToolCall], asked: list[Part], following: list[Message]) -> list[ToolCall]:
    # Like calls that took equally long leave equal records, which read as one sent twice.
    answered = {part.id for part in parts_of(following[-1:], "tool_call_response")}
    unlogged = answered - {None, *(call.call_id for call in calls)}
    twins = []
    for part in (one for one in asked if one.id in unlogged):
        alike = (one for one in calls if (one.name, one.arguments) == (part.name, part.arguments))
        if (call := next(alike, None)) and call.observed:
            # Its record may also be lost, so how the other ended says nothing of it.
            own = {"id": f"{call.id}:{part.id}", "call_id": part.id, "observed": Observed()}
            twins.append(call.model_copy(update=own))
    return twins


def _add(piece: ToolCall, calls: list[ToolCall]) -> None:
    """Times say nothing here: calls that ran together are all logged when the last has ended."""
    named = ((place, call) for place, call in enumerate(calls) if call.name == piece.name)
    places = [place for place, call in named if piece.call_id in (None, call.call_id)]
    if len(places) == 1 and piece.observed:
        calls[places[0]] = _observing(calls[places[0]], piece.observed)


def _with_status(call: ToolCall, following: Sequence[Message]) -> ToolCall:
    # No status is logged for 0, but neither is one for a signal, a timeout or a background job.
    seen = call.observed
    if call.name != SHELL or not call.call_id or not seen or seen.exit_code or seen.error_type:
        return call
    results = parts_of(following[-1:], "tool_call_response")
    told = next((part.text for part in results if part.id == call.call_id), "")
    exited_well = _CLOSING.findall(told[-_CLOSING_SIZE:]) == ["Process Group PGID"]
    return _observing(call, Observed(exit_code=0)) if exited_well else call


def _observing(call: ToolCall, more: Observed) -> ToolCall:
    observed = call.observed and call.observed.model_copy(update=given(more))
    return call.model_copy(update={"observed": observed})
