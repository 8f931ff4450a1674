"""One Pi session, the root's or a sub-agent's, as a series of runs.

Ids come from what the extension and the transcript both know, so the two describe the same events.
"""

from __future__ import annotations

from typing import Literal

from checkrein.semconv.events import AgentRun, Ending, Observed, Prompt, ToolCall
from checkrein.semconv.messages import Part
from checkrein.shims.pi import messages, tools
from checkrein.shims.translation.builder import about, answer, decision
from checkrein.shims.translation.call_ids import names_of, unused_name
from checkrein.shims.translation.conversation import Conversation
from checkrein.shims.translation.providers import provider_name
from checkrein.shims.translation.request_diff import offer_tools
from checkrein.shims.translation.translator import Events, Json, State

_INTERACTIVE = {"tui": True, "print": False, "json": False}


class Reply(State):
    """The model's latest."""

    stop: str | None
    text: str
    error: str | None
    timestamp: int | None
    timed: bool  # releases before 1.1 record no durations, so a refusal looks like a failure
    withdrawn: bool = False
    record: str | None = None


class Thread(Conversation):
    prefix: str = ""  # of a sub-agent's ids
    due_ns: int | None = None  # when the call that started it returned, if it has been silent since
    busy: bool = False
    nudge: str | None = None  # an extension's message that has not led to a request yet
    nudge_record: str | None = None
    requests: int = 0
    reply: Reply | None = None
    offered: list[str] | None = None  # the tools of the last request
    has_files: bool = False  # the system prompt holds instructions files
    begun: list[str] = []  # the names of the latest reply's calls

    def take(self, body: Json, now: int) -> Events:
        self.due_ns = None
        match body["type"]:
            case "message" if body["message"]["role"] == "assistant":
                yield from self._replied(body["message"], now)
            case "message":
                yield from self._prompted(body, now)
            case "request":
                yield from self._requested(body, now)
            case "tool.started" if self.run and self.busy:
                yield self._tool_started(body, self.run, now)
            case "tool.ended" if waiting := names_of(body["toolCallId"], self.calls):
                yield from self._tool_ended(self.calls.pop(waiting[0]), body, now)
            case "compaction":
                name, model = f"{self.prefix}{body['id']}", self.run and self.run.model
                usage = messages.usage_of(body)
                yield from self.compacted(name, now, body.get("summary"), usage, model=model)
            case "rewind":
                self.sent.note = "rewind"
            case "edit":
                self.sent.note = self.sent.note or "context_edit"
                if self.reply and self.reply.timestamp == body.get("target"):
                    self.reply.withdrawn = True
            case "settled" if self.run and self.busy:
                yield from self._settled(body, self.run, now)

    def cut_off(self, now: int, ending: Ending) -> Events:
        """Ends what is open, when the process has gone or is going."""
        if self.busy:
            yield from self.end_run(self.due_ns or now, ending=ending)

    def end_run(self, time_ns: int, **outcome: object) -> Events:
        self.busy, self.reply = False, None
        return super().end_run(time_ns, **outcome)

    def _prompted(self, body: Json, now: int) -> Events:
        message = body["message"]
        text, typed = messages.text_in(message), message["role"] == "user"
        name = f"{self.prefix}{message.get('timestamp', now)}"
        if self.run and self.busy:
            author: Literal["user", "harness"] = "user" if typed else "harness"
            name = f"{name}/{self.requests}"
            yield Prompt(
                **about(self.run, name, now), text=text, author=author, relayed=not typed or None
            )
        elif typed:
            yield self._begin(name, body, now, text)
        else:
            self.nudge, self.nudge_record = text, body.get("record")

    def _begin(self, name: str, body: Json, now: int, prompt: str | None) -> AgentRun:
        self.busy, self.requests, self.reply, self.nudge = True, 0, None, None
        interactive = _INTERACTIVE.get(body["launch"].get("mode"))
        directory = body["launch"].get("directory")
        return self.open_run(name, now, prompt, interactive=interactive, directory=directory)

    def _requested(self, body: Json, now: int) -> Events:
        yield from self.end_request(now)
        nudge, self.nudge = self.nudge, None
        run = self.run or self._begin(f"{self.prefix}{now}", body, now, None)
        if not self.requests:
            run.model = body.get("model")
            yield run
        self.busy, self.reply, self.requests = True, None, self.requests + 1
        name, self.begun = f"{run.id}/{self.requests}", []
        if nudge:
            at = about(run, name, now)
            yield Prompt(**at, record=self.nudge_record, text=nudge, author="harness", relayed=True)
        call = self.open_request(
            name,
            now,
            provider=provider_name(body.get("provider")),
            model=body.get("model"),
            history_assumed=body["launch"].get("past"),
        )
        groups = [messages.as_sent(group, body.get("api")) for group in body["groups"]]
        self.sent.advance(call, body["kept"], groups)
        if (files := body.get("files")) or (files == "" and self.has_files):
            call.system, self.has_files = [Part(type="text", content=files)], bool(files)
        # A change is declared in a system message.
        self.offered = offer_tools(call, body["tools"] or None, self.offered, "declared")
        yield call

    def _replied(self, message: Json, now: int) -> Events:
        if not self.busy:
            return
        self.reply = Reply(
            stop=messages.stop_of(message),
            text=messages.text_in(message),
            error=message.get("errorMessage"),
            timestamp=message.get("timestamp"),
            timed="durationMs" in message,
            record=message.get("record"),
        )
        if self.request:
            messages.fill_in_reply(self.request, message)
            yield from self.end_request(now)

    def _tool_started(self, body: Json, run: AgentRun, now: int) -> ToolCall:
        script = self.calls.get(body.get("parentToolCallId", ""))
        name = unused_name(body["toolCallId"], self.begun)
        self.begun.append(name)
        call = self.open_call(
            name,
            f"{run.id}/{self.requests}/{name}",  # some providers number each reply's calls afresh
            now,
            name=body["toolName"],
            call_id=script.call_id if script else body["toolCallId"],
            scripted=True if script else None,
        )
        tools.describe(call, body.get("args"))
        return call

    def _tool_ended(self, call: ToolCall, body: Json, now: int) -> Events:
        call.end_ns, call.record = max(now, call.time_ns), body.get("record")
        if names_of(body["toolCallId"], self.begun)[1:] and not body["launch"].get("past"):
            # Results are stored in the order of their calls, but announced as each one ends.
            yield call.model_copy(update={"observed": Observed()})
            return
        if "rewritten" in body:
            tools.describe(call, body["rewritten"])
            call.rewritten_by = "an extension, or Pi's repair of arguments"
        if self.reply and self.reply.timed and tools.was_blocked(body):
            headless = self.run and self.run.interactive is False
            by = "policy" if headless else None  # the extension may have asked
            rule = messages.text_in(body)
            yield decision(call, now, "deny", decided_by=by, rule=rule, derived=True)
        else:
            call.observed = tools.observe(call, body)
            if body.get("terminate") and call.action == "other":
                call.action = "answer"
        yield call

    def _settled(self, body: Json, run: AgentRun, now: int) -> Events:
        reply, name = self.reply, f"{run.id}/{self.requests}"
        if body.get("aborted") or (reply and reply.stop == "aborted"):
            yield from self.cancel(run.id, now)
        elif reply is None:
            yield from self.end_run(now, ending="abandoned")
        elif reply.stop == "error":
            yield from self.fail(name, now, "provider_error", reply.error)
        else:
            # `--print` shows only what is still in the context when the run has ended.
            hidden = reply.withdrawn and body["launch"].get("mode") == "print"
            if reply.stop == "length" and not hidden:
                yield from self.show_error(name, now, "The reply was cut off at the output limit.")
            shown = None if hidden or reply.stop == "toolUse" else reply.text
            yield from self.end_run(now, ending="completed", output=answer(shown, reply.record))
