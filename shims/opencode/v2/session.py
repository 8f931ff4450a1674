"""One OpenCode 2 session, the root's or a sub-agent's, as a series of runs."""

from __future__ import annotations

from checkrein.semconv.events import AgentRun, BudgetStop, Job, Notice, Prompt, ToolCall
from checkrein.semconv.messages import Part
from checkrein.shims.opencode.permissions import Asking, decide
from checkrein.shims.opencode.reply import usage_of
from checkrein.shims.opencode.thread import Record
from checkrein.shims.opencode.tools import describe
from checkrein.shims.opencode.v2 import messages, tools
from checkrein.shims.translation.builder import about, answer, decision, ended, job_of
from checkrein.shims.translation.parts import call_part, model_output
from checkrein.shims.translation.providers import finish_reasons, provider_name
from checkrein.shims.translation.translator import Events, Json


def call_name(body: Json) -> str:
    """A unique name for a call. Some providers number their calls afresh in each reply."""
    return f"{body['reply']}/{body['id']}"


class Session(Asking):
    busy: bool = False
    attempts: int = 0  # at the reply under way
    said: list[Part] = []  # in that attempt
    final: str | None = None  # the answer. None while the model has more to do
    out_of_steps: bool = False
    jobs: dict[str, Job] = {}

    def take(self, record: Record) -> Events:
        body, now = record.body, record.time_ns
        match body["type"]:
            case "user":
                yield from self._prompt(record)
            case "synthetic" if self.run:
                at = about(self.run, body["id"], now)
                yield Prompt(**at, text=body["text"], author="harness", relayed=True)
            case "job" if job := self.jobs.pop(body["shellID"], None):
                state = "finished" if body.get("state") == "completed" else "stopped"
                yield ended(job, now, state=state, exit_code=body.get("exit"))
            case "request":
                yield from self._request(record)
            case "text":
                self.said.append(Part(type="text", content=body["text"]))
            case "streamed" if self.request:
                self.request.end_ns = now  # a reply is closed only once its tools have run
            case "reply":
                yield from self._reply(record)
                self.attempts = 0
            case "retry":
                yield from self._reply(record)
                if record.interactive:
                    yield from self._warn(record, body["error"]["message"])
            case "compacted":
                usage, model = usage_of(body.get("tokens") or {}), _model(body)
                yield from self.compacted(f"compaction/{now}", now, body["summary"], usage, **model)
            case "reverted":
                self.sent.note = "rewind"
            case _ if self.run and self.busy:
                yield from self._within_run(record, self.run)

    def end_run(self, time_ns: int, **outcome: object) -> Events:
        if not (self.run and self.busy):
            return
        self.busy, self.attempts = False, 0
        if self.run.parent_call and self.run.detached and outcome["ending"] != "abandoned":
            outcome["detached"] = False
        yield from super().end_run(time_ns, **outcome)

    def _within_run(self, record: Record, run: AgentRun) -> Events:
        body = record.body
        match body["type"]:
            case "call":
                yield self._call(record)
            case "result":
                yield from self._result(record)
            case "asked":
                at = about(run, body["ask"], record.time_ns)
                call = call_name(body) if "id" in body else None
                yield self.ask(at, call, body["action"], body["resources"])
            case "answered" if ask := self.asks.get(body["ask"]):
                warning = decide(ask, body["answer"], record.interactive)
                yield ask
                if ask.decision == "allow":  # a refusal holds its call up until the result
                    del self.asks[ask.id]
                elif warning:
                    yield from self._warn(record, warning)
            case "idle":
                yield from self._idle(record, run)

    def _begin(self, record: Record, name: str, prompt: str | None) -> AgentRun:
        self.busy, self.final = True, None
        place = {"interactive": record.interactive, "directory": record.body["launch"]["directory"]}
        return self.open_run(name, record.time_ns, prompt, **place)

    def _prompt(self, record: Record) -> Events:
        body, now = record.body, record.time_ns
        if self.busy and self.final is None:
            yield Prompt(**about(self.run, body["id"], now), text=body["text"], author="user")
            return
        # A queued prompt follows an answer with no pause between.
        yield from self.end_run(now, ending="completed", output=answer(self.final))
        yield self._begin(record, body["id"], body["text"])

    def _request(self, record: Record) -> Events:
        body, now = record.body, record.time_ns
        yield from self.end_request(now)
        run = self.run or self._begin(record, body["reply"], None)
        if run.model is None:
            run.agent_name, run.model = body.get("agent"), _model(body)["model"]
            yield run
        # A notification wakes the model, and the latest run goes on.
        self.busy, self.final, self.said = True, None, []
        self.attempts += 1
        call = self.open_request(f"{body['reply']}/{self.attempts}", now, **_model(body))
        if "messages" in body:
            self.sent.advance(call, body["kept"], [*map(messages.messages_of, body["messages"])])
            call.history_assumed = body["launch"].get("past")
            if body.get("approximate") and call.grade:
                call.grade = "approximate"
            self.out_of_steps = any(map(messages.is_step_limit, body["messages"][-1:]))
            self.sent.note = "step_limit" if self.out_of_steps else None
        yield call

    def _reply(self, record: Record) -> Events:
        body, call, self.request = record.body, self.request, None
        if call is None:
            return
        said = [part for part in self.said if part.type != "text" or part.text]
        finish, error = str(body.get("finish") or ""), body.get("error")
        if said or not error:
            call.output = model_output(said)
        call.usage = usage_of(body.get("tokens") or {})
        if finish and finish != "error":
            call.finish_reasons = finish_reasons(finish)
        elif error and not tools.was_cut_off(error):
            call.error_type, call.error = error["type"], error["message"]
            call.finish_reasons = ["error"]
        if not error and all(part.type == "text" for part in said):
            self.final = "\n".join(part.text for part in said)
        yield ended(call, call.end_ns or record.time_ns)

    def _call(self, record: Record) -> ToolCall:
        body, name = record.body, call_name(record.body)
        call = self.open_call(name, name, record.time_ns, name=body.get("name"), call_id=body["id"])
        describe(call, body.get("input") or {}, tools.ACTIONS)
        self.said.append(call_part(call.call_id, call.name, body.get("input")))
        return call

    def _result(self, record: Record) -> Events:
        body, now = record.body, record.time_ns
        if not (called := call_name(body) in self.calls):  # its arguments never came whole
            self._call(Record(body | {"input": None}, now))
        call = self.calls.pop(call_name(body))
        if isinstance(given := body.get("input"), dict) and given != call.arguments:
            describe(call, given, tools.ACTIONS)
            call.rewritten_by = "plugin"  # OpenCode's own repairs are plugins too
        held_up = self.is_held_up(call)
        self.asks = {name: ask for name, ask in self.asks.items() if ask.call != call.id}
        if called and not held_up:
            call.observed = tools.observe(call, body)
        if not held_up and (error := body.get("error")) and error["type"] == tools.REFUSED:
            by = "policy" if error["message"].startswith(tools.DENIED_BY_RULE) else None
            yield decision(call, now, "deny", decided_by=by, rule=body.get("rule"))
        yield ended(call, now)
        if body["notes"].get("status") == "running" and (name := body["notes"].get("shellID")):
            self.jobs[name] = job_of(call, name, now)
            # A shared server goes on with it when its client exits, so only its end is news.
            if not body["launch"].get("shared"):
                yield self.jobs[name]

    def _warn(self, record: Record, text: str) -> Events:
        name = f"{record.body['type']}/{record.time_ns}"
        yield Notice(**about(self.run, name, record.time_ns), level="warning", text=text)

    def _idle(self, record: Record, run: AgentRun) -> Events:
        body, now = record.body, record.time_ns
        if body["outcome"] == "failed":
            error = body.get("error") or {}
            yield from self.fail(f"error/{now}", now, error.get("type"), error.get("message"))
        elif body["outcome"] == "interrupted" and body.get("reason") == "user" and not self.origin:
            yield from self.cancel(run.id, now)
        elif body["outcome"] == "interrupted":
            by = {None: None, "user": "user"}.get(body.get("reason"), "harness")
            yield from self.end_run(now, ending="interrupted", stopped_by=by)
        else:
            if self.out_of_steps:
                yield BudgetStop(**about(run, run.id, now), limit="steps")
            yield from self.end_run(now, ending="completed", output=answer(self.final))


def _model(body: Json) -> Json:
    model = body.get("model") or {}
    return {"provider": provider_name(model.get("providerID")), "model": model.get("id")}
