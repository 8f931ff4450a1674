"""A session of trajectories as events, and those as OTLP.

A converter wrote each trajectory, and may have reworded or left out anything. So every request is
`approximate`, and proves nothing about the harness either way.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from checkrein.collector.receivers.atif import calls
from checkrein.collector.receivers.atif.files import Session, Thread
from checkrein.collector.receivers.atif.model import Result, Step, Use, text_of
from checkrein.semconv import attributes, encoding, ids
from checkrein.semconv.events import (
    AgentRun,
    Ending,
    Event,
    Loss,
    ModelCall,
    Observed,
    Permission,
    Prompt,
    ToolCall,
    Usage,
)
from checkrein.semconv.messages import Message, Part, say
from checkrein.semconv.otlp.values import Export
from checkrein.shims.translation import limits
from checkrein.shims.translation.parts import call_part, model_output, tool_result

_TICK_NS = 1000
_ENDINGS: dict[str, Ending] = {
    "completed": "completed",
    "failed": "failed",
    "out_of_budget": "out_of_budget",
    "interrupted": "interrupted",
    "cancelled": "interrupted",
}


def exports_of(session: Session) -> list[Export]:
    times = (step.timestamp for step in session.thread.steps if step.timestamp)
    began = next(times, None)
    log = _Log(int(began.timestamp() * 1e9) if began else session.path.stat().st_mtime_ns)
    _Reader(session.thread, log).read()
    spans, logs, agents = [], [], {}
    trace_of: dict[str | None, str] = {}
    for number, event in enumerate(log.events, 1):
        event.session_id, event.source = session.id, "transcript"
        event.stream, event.sequence = "atif", number
        if isinstance(event, AgentRun):
            trace_of[event.id] = trace_of.get(event.parent_id) or ids.trace_id(session.id, event.id)
            agents[event.id] = event.agent_name
        _place(event, trace_of[event.run_id or event.id])
        limits.shorten(event)
        if isinstance(event, AgentRun | ModelCall | ToolCall) and event.end_ns:
            spans.append(encoding.as_span(event, agents.get(event.run_id or "")))
        else:
            logs.append(encoding.as_log(event))
    agent = session.thread.agent
    resource = {attributes.SERVICE_NAME: agent.name, attributes.SERVICE_VERSION: agent.version}
    known = {name: value for name, value in resource.items() if value and value != "unknown"}
    return encoding.envelopes(known, spans, logs)


def _place(event: Event, trace_id: str) -> None:
    session, above = event.session_id, event.run_id or getattr(event, "parent_id", None)
    event.trace_id, run_span = trace_id, above and ids.span_id(session, "run", above)
    if isinstance(event, AgentRun | ModelCall | ToolCall):
        event.span_id, event.parent_span_id = ids.span_id(session, event.kind, event.id), run_span
    else:
        event.span_id = run_span


@dataclass
class _Log:
    """Times are optional and coarse, so the order of steps decides."""

    now_ns: int
    events: list[Event] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def tick(self, step: Step | None = None) -> int:
        stated = int(step.timestamp.timestamp() * 1e9) if step and step.timestamp else 0
        self.now_ns = max(self.now_ns + _TICK_NS, stated)
        return self.now_ns


class _Reader:
    def __init__(self, thread: Thread, log: _Log, **origin: str | None) -> None:
        self._thread, self._log, self._origin = thread, log, origin
        self._run: AgentRun | None = None
        self._unsent: list[Message] = []
        self._previous: ModelCall | None = None
        self._answer: str | None = None  # of the latest reply, if that could end the run
        self._after_summary = False

    def read(self) -> None:
        for step in self._thread.steps:
            if step.source == "agent":
                self._agent_step(step)
            else:
                self._input_step(step)
            for child in self._thread.children.get(id(step), ()):
                _Reader(child, self._log, parent_id=self._current(step).id).read()
        if self._run and self._thread.incomplete:
            reason = "a trajectory that it refers to could not be read"
            self._log.events.append(Loss(**self._head(self._thread.steps[-1]), reason=reason))
        if self._thread.status not in (None, "completed"):
            self._answer = None
        if self._run and (ending := _ENDINGS.get(str(self._thread.status))):
            self._run.end_ns, self._run.ending = self._log.tick(), ending
            if ending == "failed":
                told = self._thread.error, self._thread.steps[-1].says("error_type")
                self._run.error, self._run.error_type = (str(one) if one else None for one in told)
        self._end_run()

    def _head(self, step: Step) -> dict[str, Any]:
        run, name = self._current(step), str(next(self._log.numbers))
        return {
            "id": name,
            "run_id": run.id,
            "time_ns": self._log.tick(step),
            "record": step.record,
        }

    def _current(self, step: Step) -> AgentRun:
        if self._run is None:
            agent = self._thread.agent
            fields = {"id": str(next(self._log.numbers)), "time_ns": self._log.tick(step)}
            about = {"agent_name": agent.name, "model": agent.model_name, "record": step.record}
            self._run = AgentRun.model_validate(fields | about | self._origin)
            self._run.ending_assumed = True
            self._origin.setdefault("thread_id", self._run.parent_id and self._run.id)
            self._run.thread_id = self._origin["thread_id"]
            self._log.events.append(self._run)
        return self._run

    def _end_run(self) -> None:
        # No ending is on record. A run that does not stop at an answer is left without one.
        if self._run and self._answer is not None:
            self._run.end_ns, self._run.ending = self._log.tick(), "completed"
            self._run.output = [say("assistant", self._answer)] if self._answer else None
        self._run = self._answer = None

    def _input_step(self, step: Step) -> None:
        text = text_of(step.message)
        by_user = step.source == "user" and not self._after_summary
        self._after_summary = bool(step.says("context_management"))
        if by_user and self._answer is not None:
            self._end_run()
        for result in step.results:  # agents that the harness ran for itself, as for a summary
            for helper in self._thread.children.get(id(result), ()):
                for one in (one for one in helper.steps if one.source == "agent"):
                    self._request(one, helper, purpose="side")
        if not text:
            return
        message = say(step.source, text)
        message.harness_made = None if by_user else True
        self._unsent.append(message)
        if by_user and self._run is None:
            self._current(step).input = [message]
        elif by_user:
            self._log.events.append(Prompt(**self._head(step), text=text, author="user"))

    def _agent_step(self, step: Step) -> None:
        if step.says("purpose") in ("compaction", "side"):
            self._request(step, self._thread, purpose=step.says("purpose"))
            return
        if step.says("error_type"):  # how the harness dealt with the failure is not on record
            self._request(step, self._thread, purpose="side")
            self._answer = None
            return
        text, uses = text_of(step.message) or "", list(calls.with_results(step))
        if step.llm_call_count != 0:
            self._turn(step, text)
        for use, result in uses:
            self._call(step, use, result)
        paired = {id(result) for _, result in uses}
        for result in (one for one in step.results if id(one) not in paired):
            self._delegate(step, result, None)
            if said := text_of(result.content):
                self._unsent.append(say("user", said).model_copy(update={"harness_made": True}))
        self._answer = _answer_in(step, text)

    def _turn(self, step: Step, text: str) -> None:
        parts = [Part(type="text", content=text, record=step.record)] if text else []
        for use in step.tool_calls or ():
            parts.append(call_part(use.tool_call_id, use.function_name, use.arguments, step.record))
        request, previous = self._request(step, self._thread), self._previous
        request.grade, request.history_assumed, request.input = "approximate", True, self._unsent
        if previous:
            request.base = previous.id
            request.kept = (previous.kept or 0) + len(previous.input or ())
        self._unsent = model_output(parts)
        request.output, self._previous = list(self._unsent) or None, request

    def _request(self, step: Step, thread: Thread, **fields: Any) -> ModelCall:
        model = step.model_name or thread.agent.model_name
        request = ModelCall(**self._head(step), model=model, usage=_usage(step), **fields)
        request.end_ns = self._log.tick()
        self._log.events.append(request)
        return request

    def _call(self, step: Step, use: Use, result: Result | None) -> None:
        named = {"name": use.function_name, "call_id": use.tool_call_id, "arguments": use.arguments}
        call = ToolCall(**self._head(step), **named, **calls.describe(use))
        self._log.events.append(call)
        extra = (result and result.extra) or {}
        if extra.get("denied") is True:
            refusal = Permission(**self._head(step), call=call.id, decision="deny", derived=True)
            self._log.events.append(refusal)
        elif result or step.results:
            call.observed = Observed(**calls.observed(result, is_shell=call.action == "shell"))
        if result:
            self._delegate(step, result, call)
        call.end_ns = self._log.tick()
        told = text_of(result.content) if result and extra.get("told") is not False else None
        if told is not None:
            self._unsent.append(tool_result(call.call_id, told, record=step.record))

    def _delegate(self, step: Step, result: Result, call: ToolCall | None) -> None:
        for child in self._thread.children.get(id(result), ()):
            if call:
                call.action = "delegate"
            origin = {"parent_id": self._current(step).id, "parent_call": call.id if call else None}
            _Reader(child, self._log, **origin).read()


def _answer_in(step: Step, text: str) -> str | None:
    """The step's answer: None if the agent goes on, and empty if its words are not on record."""
    for use in step.tool_calls or ():
        if calls.describe(use)["action"] == "answer":
            given = use.arguments if isinstance(use.arguments, dict) else {}
            said = given.get("message") or given.get("answer")
            return said if isinstance(said, str) else text
    return None if step.tool_calls or step.results else text


def _usage(step: Step) -> Usage | None:
    if (metrics := step.metrics) is None:
        return None
    extra = metrics.extra or {}
    by_lifetime = extra.get("cache_creation")
    written = {
        "cache_write_tokens": extra.get("cache_creation_input_tokens"),
        "cache_write_1h_tokens": isinstance(by_lifetime, dict)
        and by_lifetime.get("ephemeral_1h_input_tokens"),
    }
    return Usage(
        input_tokens=metrics.prompt_tokens,
        cache_read_tokens=metrics.cached_tokens,
        output_tokens=metrics.completion_tokens,
        **{name: n for name, n in written.items() if type(n) is int and 0 <= n < 2**48},
    )
