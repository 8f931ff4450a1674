"""What only the probe knows, as amendments to the shim's events: the wire and the true outcomes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from signal import Signals
from typing import Any

from checkrein.collector.probe import requests
from checkrein.collector.probe.script import Exchange
from checkrein.collector.probe.steps import Cut, Do, Json, Say, Scenario
from checkrein.collector.runs import Call, EventSet, Request, Run
from checkrein.semconv.events import (
    BaseEvent,
    Event,
    Job,
    ModelCall,
    Observed,
    Permission,
    ToolCall,
)
from checkrein.semconv.messages import encodable

# The request's number, and the call's place in the reply.
_CALL_ID = re.compile(r"(?<!\d)(\d+)x(\d+)$")
_PLACE = {"id", "session_id", "run_id", "stream", "time_ns", "trace_id", "span_id"}


def amendments(
    recorded: EventSet,
    runs: Sequence[Run],
    scenario: Scenario,
    log: Sequence[Exchange],
    received: Mapping[str, Sequence[Json]],
) -> list[Event]:
    """Events for what the probe knows and the shim may not.

    They are numbered on from the shim's last record, so that their fields win the merge.
    """
    calls = [call for run in runs for call in run.calls]
    events: list[Event] = [*_wire(runs, log), *_outcomes(calls, log, received)]
    events += _denials(calls, scenario.deny)
    last: dict[str | None, int] = {}
    for record in recorded.records():
        last[record.stream] = max(last.get(record.stream, 0), record.sequence or 0)
    for event in events:
        event.sequence = last[event.stream] = last[event.stream] + 1
    return events


def _amending(event: BaseEvent) -> dict[str, Any]:
    return event.model_dump(include=_PLACE) | {"source": "probe"}


def _wire(runs: Sequence[Run], log: Sequence[Exchange]) -> Iterator[ModelCall]:
    """The requests as the scripted model received them.

    A shim's requests are differences from each other, so a thread gets the wire whole or not.
    """
    ids = [call.event.call_id for run in runs for call in run.calls]
    ids += [part.id for run in runs for turn in run.turns for part in turn.asked]
    known = {found[0]: name for name in ids if name and (found := _CALL_ID.search(name))}
    for thread in (run.thread for run in runs if run is run.thread[0]):
        turns = sorted((t for run in thread for t in run.turns), key=lambda t: t.event.time_ns)
        for voice in _voices(thread[0], log):
            if pairs := _aligned(turns, [exchange for exchange in log if exchange.voice == voice]):
                yield from (_as_sent(turn, exchange, known) for turn, exchange in pairs)
                break


def _voices(run: Run, log: Sequence[Exchange]) -> list[str | None]:
    """Whose steps the run may have been served."""
    if run.parent is None:
        return [None]
    children = [voice for voice in dict.fromkeys(exchange.voice for exchange in log) if voice]
    given = "\n".join(prompt.text or "" for prompt in run.prompts)
    return [*([voice for voice in children if voice in given] or children)]


def _aligned(turns: list[Request], log: list[Exchange]) -> list[tuple[Request, Exchange]]:
    """Pairs each turn with its exchange. Some may be left over, as a shim may miss a retry."""
    remaining = iter(log)
    found = [(turn, next((e for e in remaining if _is_record_of(turn, e)), None)) for turn in turns]
    pairs = [(turn, exchange) for turn, exchange in found if exchange]
    return pairs if len(pairs) == len(turns) else []


def _is_record_of(turn: Request, exchange: Exchange) -> bool:
    step = exchange.step
    if asked := [found for part in turn.asked if (found := _CALL_ID.search(part.id or ""))]:
        return int(asked[0][1]) == exchange.number
    if turn.failed:
        return not isinstance(step, Do | Say) or (isinstance(step, Say) and step.stop == "length")
    if turn.event.output is None:
        return not exchange.side
    return isinstance(step, Say | Cut) and turn.reply.strip() == step.text.strip()


def _as_sent(turn: Request, exchange: Exchange, known_ids: Mapping[str, str]) -> ModelCall:
    request = encodable(exchange.request)
    messages = requests.messages(request)
    for part in (part for message in messages for part in message.parts):
        if found := _CALL_ID.search(part.id or ""):  # a harness may respell ids as it sends them
            part.id = known_ids.get(found[0], part.id)
    return ModelCall(
        **_amending(turn.event),
        record=f"request {exchange.number}",
        grade="wire",
        kept=0,
        input=messages,
        system=requests.instructions(request),
        tools=requests.tool_names(request),
    )


def never_ran(runs: Sequence[Run], scenario: Scenario, log: Sequence[Exchange]) -> Call | None:
    """A call that the scenario needs, and that the harness refused."""
    for call, kind, given in _as_planned([call for run in runs for call in run.calls], log):
        # Some harnesses can forbid one program only by forbidding much else.
        expected = scenario.deny and ("truth" not in given or _runs(call, scenario.deny))
        answered = call.told and not (call.ran or call.cut_off or scenario.max_turns)
        # A `tool` step may be malformed on purpose, and then an error is the right answer.
        if not expected and (call.denied or (answered and call.event.command and kind != "raw")):
            return call
    return None


def finished_too_soon(runs: Sequence[Run]) -> bool:
    """Whether the work in the background was over before the model was asked for its answer."""
    root = runs[0]
    asked_ns = next((t.event.time_ns for t in root.turns if t.reply and not t.asked), 0)
    ends = [job.end_ns for job in root.all(Job) if job.state == "finished"]
    ends += [child.event.end_ns for child in root.children if child.status == "completed"]
    return any(end_ns and end_ns < asked_ns for end_ns in ends)


def _as_planned(calls: Sequence[Call], log: Sequence[Exchange]) -> Iterator[tuple[Call, str, Json]]:
    """Each call with its step's kind and keys, which are empty if it was not scripted."""
    planned = {
        (exchange.number, place): action
        for exchange in log
        if isinstance(exchange.step, Do)
        for place, action in enumerate(exchange.step.actions)
    }
    for call in calls:
        found = _CALL_ID.search(call.event.call_id or "")
        kind, given = planned.get((int(found[1]), int(found[2])), ("", {})) if found else ("", {})
        yield call, kind, given


def _runs(call: Call, program: str | None) -> bool:
    return (call.event.command or "").split()[:1] == [program]


def _outcomes(
    calls: Sequence[Call], log: Sequence[Exchange], received: Mapping[str, Sequence[Json]]
) -> Iterator[ToolCall]:
    waiting = {name: iter(logged) for name, logged in received.items()}
    for call, kind, given in _as_planned(calls, log):
        if call.denied or not call.ran:
            continue
        if kind == "mcp" and (logged := next(waiting.get(given["name"], iter(())), None)):
            observed = Observed(output=logged["output"])
            yield ToolCall(
                **_amending(call.event), arguments=logged["arguments"], observed=observed
            )
        elif "truth" in given and _went_as_planned(call, truth := Observed(**given["truth"])):
            if truth.signal and call.observed.exit_code == 0:  # which the merge would keep
                truth.exit_code = -Signals[truth.signal]
            yield ToolCall(**_amending(call.event), observed=truth)


def _went_as_planned(call: Call, truth: Observed) -> bool:
    """Whether the command ran to its planned end, with nothing to stop it or bar its start."""
    seen = call.observed
    if call.job or call.cut_off or seen.timed_out or call.event.action != "shell":
        return False
    if truth.signal or not call.failed:
        return True
    return bool(truth.exit_code) and seen.exit_code in (None, truth.exit_code)


def _denials(calls: Sequence[Call], forbidden: str | None) -> Iterator[Permission]:
    """The denials that the probe's own rule calls for, even if the harness never made them."""
    for call in calls:
        if _runs(call, forbidden) and not call.denied:
            where: dict[str, Any] = _amending(call.event) | {"id": f"probe:{call.event.id}"}
            where["time_ns"] = call.event.end_ns or call.event.time_ns  # the last decision stands
            yield Permission(**where, call=call.event.id, decision="deny", decided_by="policy")
