"""Builds the events of a run that are the same in every harness."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypedDict

from checkrein.semconv.events import (
    AgentRun,
    E,
    Job,
    ModelCall,
    Observed,
    Permission,
    Source,
    ToolCall,
)
from checkrein.semconv.messages import Message, Part
from checkrein.shims.translation.translator import Events


class Header(TypedDict):
    id: str
    run_id: str | None
    time_ns: int


def about(run: AgentRun | None, name: str, time_ns: int) -> Header:
    """What every event in a run begins with: `Notice(**about(run, name, now), text=text)`."""
    return {"id": name, "run_id": run.id if run else None, "time_ns": time_ns}


def quote(role: str, text: str, record: str | None) -> Message:
    """A message of one text, which is in the row `record`."""
    return Message(role=role, parts=[Part(type="text", content=text, record=record)])


def answer(text: str | None, record: str | None = None) -> list[Message]:
    """A run's `output`. With no text, the run is known to have given no answer."""
    return [quote("assistant", text, record)] if text else []


def decision(call: ToolCall, time_ns: int, verdict: str, **fields: Any) -> Permission:
    """A permission for the call. It has the call's id, so a later decision amends an `ask`."""
    names = {"id": call.id, "run_id": call.run_id, "call": call.id}
    return Permission.model_validate(names | {"time_ns": time_ns, "decision": verdict} | fields)


def job_of(call: ToolCall, name: str, time_ns: int) -> Job:
    """A command that goes on after its call has returned."""
    return Job(id=name, run_id=call.run_id, time_ns=time_ns, call=call.id, state="running")


def interrupted() -> Observed:
    return Observed(interrupted=True, error_type="interrupted")


def ended(event: E, time_ns: int, **outcome: object) -> E:
    """A copy that is over. It does not end before it began, even if the clock was set back."""
    return event.model_copy(update={"end_ns": max(time_ns, event.time_ns), **outcome})


def cut_off(unfinished: Iterable[ModelCall | ToolCall], time_ns: int) -> Events:
    """End the requests and the calls that the end of their run finds under way."""
    for call in unfinished:
        outcome = {"observed": interrupted()} if isinstance(call, ToolCall) else {}
        yield ended(call, time_ns, **outcome)


def from_source(source: Source, events: Events, record: str | None = None) -> Events:
    """Name the channel, and the raw record of the events that name none."""
    for event in events:
        event.source, event.record = source, event.record or record
        yield event
