"""One invocation of a graph as a run. A pause for a person does not end it."""

from __future__ import annotations

from typing import Any

from checkrein.semconv.events import (
    AgentRun,
    BudgetStop,
    Compaction,
    Interruption,
    ModelCall,
    Observed,
    Permission,
    ToolCall,
)
from checkrein.semconv.messages import Message, as_text
from checkrein.shims.deepagents import messages, tools
from checkrein.shims.translation.builder import about, answer, cut_off, ended
from checkrein.shims.translation.providers import finish_reasons, provider_name
from checkrein.shims.translation.request_diff import fill_request, offer_tools
from checkrein.shims.translation.translator import Events, Json, State

_LIMITS = {
    "GraphRecursionError": "steps",
    "ModelCallLimitExceededError": "model calls",
    "ToolCallLimitExceededError": "tool calls",
}


class Graph(State):
    run: AgentRun
    place: str = ""  # a sub-agent's place in the checkpoint, by which a resume finds it again
    hand_built: bool = False  # its nodes compose each request as they please
    paused: bool = False
    history_note: str | None = None  # for the next request
    offered: list[str] | None = None
    last_reply: str | None = None
    requests: dict[str, ModelCall] = {}
    asked: list[ToolCall] = []  # by the model, and not yet begun
    refused: list[ToolCall] = []  # of the latest reply, in case one runs all the same
    running: dict[str, ToolCall] = {}
    reviews: dict[str, list[str | None]] = {}  # each interrupt's calls, in its order
    cancelled: bool = False

    def take(self, body: Json) -> Events:
        match body["type"]:
            case "request":
                yield from self._request(body)
            case "reply" if body["id"] in self.requests:
                yield from self._reply(self.requests.pop(body["id"]), body)
            case "tool.start":
                yield self._tool_started(body)
            case "tool.end" if body["id"] in self.running:
                yield from self._tool_ended(self.running.pop(body["id"]), body)
            case "pause":
                yield from self._pause(body)
            case "cancel":
                yield from self._cancel(body["at"], "SIGINT")
            case "graph.end" if "error" in body:
                yield from self._raised(body["error"], body["at"])
            case "graph.end" if not self.paused:
                yield from self.end(body["at"], ending="completed", output=self._answer(body))

    def decide(self, resume: Any, time_ns: int) -> Events:
        """Records the user's decisions. `resume` answers the one interrupt, or each by its id."""
        for name, calls in self.reviews.items():
            answer = resume.get(name, resume) if isinstance(resume, dict) else None
            decisions = answer.get("decisions") if isinstance(answer, dict) else None
            for call, decision in zip(calls, decisions or (), strict=False):
                if call:
                    allowed = decision["type"] in ("approve", "edit")
                    verdict = {"decision": "allow" if allowed else "deny", "decided_by": "user"}
                    yield self._permission(call, time_ns, **verdict)
                    yield from () if allowed else self._refuse(call, time_ns)
        self.reviews = {}

    def end(self, time_ns: int, **outcome: object) -> Events:
        yield from cut_off([*self.requests.values(), *self.running.values()], time_ns)
        self.requests, self.running = {}, {}
        yield ended(self.run, time_ns, **outcome)

    def _request(self, body: Json) -> Events:
        call = ModelCall(
            **about(self.run, body["id"], body["at"]),
            provider=provider_name(body.get("provider")),
            model=body.get("model"),
            purpose="compaction" if body.get("source") == "summarization" else "side",
        )
        if "messages" in body:
            yield from self._answered_without_a_tool(body)
            self._fill_in_turn(call, body)
        yield call
        self.requests[call.id] = call.model_copy(update={"input": None, "tools": None})

    def _fill_in_turn(self, call: ModelCall, body: Json) -> None:
        added = [messages.message(one, call.provider) for one in body["messages"]]
        base = body["base"] if body["kept"] else None
        fill_request(call, base, body["kept"], added, note=self.history_note)
        call.purpose, self.history_note = "turn", None
        if any(one.get("source") == "summarization" for one in body["messages"]):
            call.compacted = True
        elif self.hand_built and (body["dropped"] or not body["kept"]):
            call.history_note = "composed_by_graph"
        self.offered = offer_tools(call, body["tools"], self.offered, "chosen_by_program")

    def _answered_without_a_tool(self, body: Json) -> Events:
        # The tool does not exist, or the program ran plain code that LangChain never saw.
        results = {one["call_id"]: one for one in body["messages"] if "call_id" in one}
        for call in [call for call in self.asked if call.call_id in results]:
            self.asked.remove(call)
            call.end_ns = body["at"]
            call.observed = None if results[call.call_id].get("failed") else Observed(derived=True)
            yield call

    def _reply(self, call: ModelCall, body: Json) -> Events:
        call.end_ns = now = body["at"]
        if error := body.get("error"):
            if not tools.CANCELS.intersection(error["kinds"]):
                call.error_type, call.error = error["kinds"][0], error.get("message")
            yield call
            return
        said = body["message"]
        call.output, call.usage = [messages.message(said)], messages.usage(body)
        call.finish_reasons = finish_reasons(str(body.get("finish", "")).lower())
        call.response_id, call.response_model = body.get("response_id"), body.get("response_model")
        yield call
        if call.purpose == "compaction":
            yield Compaction(**about(self.run, call.id, now), summary=said["text"])
        elif call.purpose == "turn":
            self.last_reply, self.refused = said["text"], []
            wishes = [
                tools.describe(
                    self._call(f"{call.id}/{n}", now, one["name"], one["id"]), one["args"]
                )
                for n, one in enumerate(said.get("calls", ()))
            ]
            self.asked = wishes or self.asked

    def _call(self, name: str, time_ns: int, tool: str | None, call_id: str | None) -> ToolCall:
        return ToolCall(**about(self.run, name, time_ns), name=tool, call_id=call_id)

    def _tool_started(self, body: Json) -> ToolCall:
        call = self._call(body["id"], body["at"], body.get("name"), body.get("call_id"))
        if asked := self._asking(call.call_id, call.name, body.get("args")):
            self.asked.remove(asked)
            call.id, call.call_id = asked.id, asked.call_id
            if asked.arguments != body.get("args"):
                call.rewritten_by = asked.rewritten_by
        elif call.call_id:
            call.id = next((c.id for c in self.refused if c.call_id == call.call_id), call.id)
        call = self.running[body["id"]] = tools.describe(call, body.get("args"))
        return call

    def _asking(self, call_id: str | None, name: str | None, arguments: Any) -> ToolCall | None:
        """A node that calls a tool by hand may not pass the id on, and a provider may reuse one."""
        named = [call for call in self.asked if call_id and call.call_id == call_id]
        among = named if call_id else self.asked
        alike = [call for call in among if (call.name, call.arguments) == (name, arguments)]
        return next(iter(alike or named), None)

    def _tool_ended(self, call: ToolCall, body: Json) -> Events:
        if "interrupts" in body.get("error", {}):
            self.asked.append(call)  # it starts again after the pause
            return
        call.end_ns, call.observed = body["at"], tools.observe(call, body)
        call.changes = tools.changes(call, body.get("on_disk"))
        yield call

    def _pause(self, body: Json) -> Events:
        self.paused = True
        for call in self.asked:
            call.rewritten_by = "reviewer"  # should its arguments turn out to differ
        for interrupt in body["interrupts"]:
            waiting, calls = list(self.asked), self.reviews.setdefault(str(interrupt["id"]), [])
            for action in interrupt["actions"] or ():
                wanted = (action.get("name"), action.get("args"))
                found = next((c for c in waiting if (c.name, c.arguments) == wanted), None)
                calls.append(found.id if found else None)
                if found:
                    waiting.remove(found)
                    yield self._permission(found.id, body["at"], decision="ask")

    def _permission(self, call: str, time_ns: int, **fields: Any) -> Permission:
        return Permission(**about(self.run, call, time_ns), call=call, **fields)

    def _refuse(self, name: str, time_ns: int) -> Events:
        for call in [call for call in self.asked if call.id == name]:
            self.asked.remove(call)
            self.refused.append(call)
            call.end_ns, call.changes, call.rewritten_by = time_ns, tools.changes(call, None), None
            yield call

    def _cancel(self, time_ns: int, how: str) -> Events:
        if not self.cancelled:
            self.cancelled = True
            yield Interruption(**about(self.run, self.run.id, time_ns), how=how)

    def _raised(self, error: Json, now: int) -> Events:
        kinds = error["kinds"]
        self.paused = "GraphInterrupt" in kinds
        if self.paused:
            return
        if tools.CANCELS.intersection(kinds):
            yield from self._cancel(now, "SIGINT" if "KeyboardInterrupt" in kinds else "cancel")
            yield from self.end(now, ending="interrupted")
        elif "ParentCommand" in kinds:  # it handed over to another agent
            handed_over = answer(self.last_reply or "(handed over)")
            yield from self.end(now, ending="completed", output=handed_over)
        else:
            if limit := _LIMITS.get(kinds[0]):
                yield BudgetStop(**about(self.run, self.run.id, now), limit=limit)
            failure = {"error_type": kinds[0], "error": error.get("message")}
            yield from self.end(now, ending="out_of_budget" if limit else "failed", **failure)

    def _answer(self, body: Json) -> list[Message] | None:
        """What the caller got: a declared result, the last message, or else the graph's state."""
        last, result = body.get("last"), body.get("result")
        if last is None:
            text = self.last_reply or (as_text(result) if self.last_reply == "" else None)
        elif result is not None:
            text = as_text(result)
        elif last["role"] in ("assistant", "tool"):
            text = last["text"] or as_text(last.get("calls"))
        else:
            text = None
        return None if text is None else answer(text)
