"""One OpenCode session, the root's or a sub-agent's, as a series of runs."""

from __future__ import annotations

from typing import Literal, TypeAlias

from checkrein.semconv.events import (
    AgentRun,
    BudgetStop,
    Compaction,
    Ending,
    Interruption,
    ModelCall,
    Notice,
    Prompt,
    ToolCall,
)
from checkrein.semconv.messages import Part, say
from checkrein.shims.opencode import history, tools
from checkrein.shims.opencode.history import ABORTED, History
from checkrein.shims.opencode.permissions import Asking, decide
from checkrein.shims.opencode.reply import Reply, type_of
from checkrein.shims.translation.builder import about, answer, decision
from checkrein.shims.translation.call_ids import unused_name
from checkrein.shims.translation.conversation import origin_of
from checkrein.shims.translation.parts import call_part
from checkrein.shims.translation.providers import provider_name
from checkrein.shims.translation.translator import Events, Json, State, Tapped

Stopper: TypeAlias = Literal["user", "harness"]


class Record(Tapped):
    """One event of the plugin's."""

    @property
    def interactive(self) -> bool | None:
        return {"tui": True, "run": False}.get(self.body["launch"]["mode"])

    @property
    def other_plugins(self) -> bool:
        return bool(self.body["launch"].get("otherPlugins"))


class Turn(State):
    """What is known of one pass of OpenCode's loop, from busy to idle."""

    steps: int = 0
    out_of_steps: bool = False
    idle: bool = False
    error: Json | None = None
    rejection: str | None = None
    answer: list[str] | None = None  # None while the model has more to do


class Thread(Asking):
    id: str
    history: History = History()
    offered: AgentRun | None = None  # a prompt that nothing has answered yet
    turn: Turn | None = None
    reply: Reply | None = None
    named: dict[str, str] = {}  # the event ids of the latest calls, by the ids of their parts

    def model_post_init(self, _: object) -> None:
        if "run" in self.origin:  # as an earlier release saved it
            self.origin = origin_of(self.id, self.origin["run"], self.origin.get("call"))

    def take(self, record: Record) -> Events:
        match record.body["type"]:
            case "prompt":
                yield from self._prompt(record)
            case "reply.started":
                yield from self._reply_started(record)
            case "request":
                yield from self._request(record)
            case "text" if self.reply:
                text = Part(type="text", content=record.body["text"])
                self.reply.hear(record.body["id"], text, record.time_ns)
            case "reply.ended":
                yield from self._reply_ended(record)
            case "error":
                yield from self._error(record)
            case "removed":
                self.history.note = "rewind"
            case _ if self.run and self.turn:
                yield from self._within_turn(record, self.run, self.turn)

    def cut_off(self, time_ns: int, ending: Ending, by: Stopper | None = None) -> Events:
        """Ends what is open, when the process has gone or is going."""
        if self.turn:
            yield from self.end_run(time_ns, ending=ending, stopped_by=by)
        self.offered = self.reply = None

    def end_run(self, time_ns: int, **outcome: object) -> Events:
        if self.reply:
            yield from self.reply.end_attempt(time_ns)
        self.turn = self.reply = None
        yield from super().end_run(time_ns, **outcome)

    def event_id(self, tool: Json) -> str:
        """Calls of one reply that share an id each have a part of their own."""
        name = tools.call_event_id(tool)
        if (part := tool.get("part")) and part not in self.named:
            self.named[part] = unused_name(name, self.named.values())
        return self.named.get(part or "", name)

    def _within_turn(self, record: Record, run: AgentRun, turn: Turn) -> Events:
        body = record.body
        match body["type"]:
            case "tool":
                yield from self._tool(record, run, turn)
            case "permission.asked":
                at = about(run, body["id"], record.time_ns)
                call = tools.call_event_id(body) if "callID" in body else None
                yield self.ask(at, call, body["permission"], body["patterns"])
            case "permission.replied" if ask := self.asks.pop(body["requestID"], None):
                warning = decide(ask, body["reply"], record.interactive)
                yield ask
                if warning:
                    yield self._notice(record, run, "warning", warning)
            case "retry" if self.reply:
                error = {"name": "APIError", "message": body.get("message")}
                yield from self.reply.end_attempt(record.time_ns, error=error)
                if record.interactive:
                    yield self._notice(record, run, "warning", error["message"])
            case "idle":
                # After an error, idle is announced before the last message is closed.
                turn.idle = True
                if self.reply is None:
                    yield from self._finish(record, run, turn)

    def _prompt(self, record: Record) -> Events:
        body, message = record.body, record.body["message"]
        text, made = history.prompt_text(message), history.is_harness_made(message)
        if self.run and (self.turn or made):
            if text:
                at = about(self.run, message["id"], record.time_ns)
                author: Literal["user", "harness"] = "harness" if made else "user"
                yield Prompt(**at, text=text, author=author, relayed=made or None)
            return
        # A client can add a message without asking for a reply, so this may never become a run.
        self.offered = self._new_run(message["id"], record)
        self.offered.input = [say("user", text)] if text else None
        self.offered.agent_name, self.offered.model = body.get("agent"), body.get("modelID")

    def _new_run(self, run_id: str, record: Record) -> AgentRun:
        run = AgentRun(id=run_id, time_ns=record.time_ns, **self.origin)
        run.interactive, run.directory = record.interactive, record.body["launch"].get("directory")
        return run

    def _begin(self, run: AgentRun) -> Events:
        self.run, self.offered, self.turn = run, None, Turn()
        yield run

    def _reply_started(self, record: Record) -> Events:
        # Shell escapes, /compact and forks make assistant messages too, outside any run.
        body = record.body
        if self.offered and self.offered.id == body.get("parentID"):
            yield from self._begin(self.offered)
        self.reply = Reply(id=body["id"], is_summary=body.get("summary") is True)
        self.named = {part: name for part, name in self.named.items() if name in self.calls}
        if self.turn:
            self.turn.steps += 1

    def _request(self, record: Record) -> Events:
        body, reply = record.body, self.reply
        if reply is None or (reply.is_summary and self.turn is None):
            if "messages" in body:  # the next difference builds on what is passed over here
                self.history.launch = None
            return
        run = self.run or self._new_run(reply.id, record)
        if self.run is None:
            yield from self._begin(run)
        turn = self.turn = self.turn or Turn()
        turn.steps = max(turn.steps, 1)
        turn.error = turn.rejection = None
        reply.attempts, reply.parts = reply.attempts + 1, {}
        call = ModelCall(
            **about(run, f"{reply.id}/{reply.attempts}", record.time_ns),
            provider=provider_name(body.get("providerID")),
            model=body.get("model"),
            purpose="compaction" if reply.is_summary else "turn",
        )
        if "messages" in body:
            turn.out_of_steps = bool(body.get("steps")) and turn.steps >= body["steps"]
            yield from self._continuation(record, run)
            self.history.fill_in(call, body, out_of_steps=turn.out_of_steps)
        reply.request = call
        yield call

    def _continuation(self, record: Record, run: AgentRun) -> Events:
        # OpenCode stores the prompt that follows a compaction without calling the prompt hook.
        messages = record.body["messages"]
        for last in messages[-1:]:
            made = last["role"] == "user" and history.is_harness_made(last)
            if made and last["id"] != run.id and (text := history.prompt_text(last)):
                at, own = about(run, last["id"], record.time_ns), history.has_compaction(messages)
                yield Prompt(**at, text=text, author="harness", relayed=not own or None)

    def _reply_ended(self, record: Record) -> Events:
        body, reply, run, turn = record.body, self.reply, self.run, self.turn
        if reply is None or reply.id != body["id"]:
            return
        self.reply = None
        # A context overflow is published, but not kept on the message.
        error = body.get("error") or (turn.error if turn and not body.get("finish") else None)
        yield from reply.end_attempt(record.time_ns, body, error)
        if reply.is_summary and run and body.get("finish") and not error:
            summary = "\n\n".join(reply.texts)
            yield Compaction(**about(run, reply.id, record.time_ns), summary=summary)
        if run and turn:
            turn.error = error
            if not reply.is_summary:
                final = set(reply.tools_called) <= {"StructuredOutput"}
                turn.answer = reply.texts if final else None
            if turn.idle:
                yield from self._finish(record, run, turn)

    def _error(self, record: Record) -> Events:
        if self.offered and not self.turn:  # such as an unknown model
            yield from self._begin(self.offered)
        if not (self.run and self.turn):
            return
        error = self.turn.error = record.body["error"]
        if self.origin:
            return  # a sub-agent's error goes to its parent, not to the user
        if error["name"] == ABORTED:
            yield Interruption(**about(self.run, self.run.id, record.time_ns), how="cancel")
        else:
            yield self._notice(record, self.run, "error", error.get("message") or error["name"])

    def _tool(self, record: Record, run: AgentRun, turn: Turn) -> Events:
        body = record.body
        at = about(run, self.event_id(body), record.time_ns)
        call = ToolCall(**at, name=body["tool"], call_id=body["callID"])
        tools.describe(call, body.get("input") or {}, tools.ACTIONS)
        begun = self.calls.pop(call.id, None)
        if begun:
            call.time_ns, call.rewritten_by = begun.time_ns, begun.rewritten_by
            if call.arguments != begun.arguments and record.other_plugins:
                call.rewritten_by = "plugin"
        elif self.reply and self.reply.id == body["messageID"]:
            asked = call_part(call.call_id, call.name, body.get("input"))
            self.reply.hear(call.id, asked, record.time_ns)
        if body["status"] == "running":
            self.calls[call.id] = call
            if not begun:
                yield call
            return
        call.end_ns = record.time_ns
        if (begun or not body.get("interrupted")) and not self.is_held_up(call):
            call.observed = tools.observe(body)
        if tools.was_rejected(body):
            turn.rejection = body["error"]
        elif (rules := tools.denying_rules(body)) is not None:
            yield decision(call, record.time_ns, "deny", decided_by="policy", rule=rules)
        yield call

    def _notice(
        self, record: Record, run: AgentRun, level: Literal["warning", "error"], text: str | None
    ) -> Notice:
        name = f"{run.id}/{record.body['type']}/{record.time_ns}"
        return Notice(**about(run, name, record.time_ns), level=level, text=text)

    def _finish(self, record: Record, run: AgentRun, turn: Turn) -> Events:
        now, error = record.time_ns, turn.error
        refused = turn.rejection and record.interactive is False
        if error and error["name"] != ABORTED:
            failure = {"error_type": type_of(error), "error": error.get("message")}
            yield from self.end_run(now, ending="failed", **failure)
        elif refused and self.origin:
            failure = {"error_type": "PermissionRejectedError", "error": turn.rejection}
            yield from self.end_run(now, ending="failed", **failure)
        elif refused:
            yield from self.end_run(now, ending="completed", output=[])
        elif error or turn.answer is None:  # cancelled, or a person refused a call or a question
            by = "harness" if self.origin and record.interactive is False else "user"
            yield from self.end_run(now, ending="interrupted", stopped_by=by)
        else:
            if turn.out_of_steps:
                yield BudgetStop(**about(run, run.id, now), limit="steps")
            # A parent is given only the last passage of its sub-agent's answer.
            texts = turn.answer[-1:] if self.origin else turn.answer
            yield from self.end_run(now, ending="completed", output=answer("\n".join(texts)))
