"""One Collie run, from its hooks. They name no conversation, so each run is a session."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from checkrein.semconv.events import AgentRun, Event, ModelCall, Notice
from checkrein.semconv.messages import Message, Part, say
from checkrein.shims.collie import tools
from checkrein.shims.translation.builder import about, answer, decision, from_source
from checkrein.shims.translation.parts import call_part, model_output, tool_result
from checkrein.shims.translation.request_diff import fill_request
from checkrein.shims.translation.translator import Events, Json, Tapped, Translator

_RUN = "run"


class CollieTranslator(Translator):
    """Translates hooks. No hook marks a model call, but each names its turn, which is one reply."""

    run: AgentRun | None = None
    provider: str | None = None
    last_ns: int = 0
    calls: int = 0
    turn: int | None = None
    request: ModelCall | None = None  # that of `turn`, until the turn is over
    sent: int = 0  # how many messages that request held
    reply: list[Part] = []
    results: list[Message] = []
    answer: str | None = None

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        hook = body.get("event")
        if not isinstance(hook, dict) or "run_id" not in hook:
            return None
        identity = f"{body.get('origin')}\n{hook.get('cwd')}\n{hook['run_id']}"
        return hashlib.blake2b(identity.encode(errors="replace"), digest_size=16).hexdigest()

    def tapped(self, event: Tapped) -> Iterable[Event]:
        now = max(event.time_ns, self.last_ns + 2)
        return from_source("hook", self._take(event.body["event"], now))

    def close(self, time_ns: int) -> Iterable[Event]:
        if self.run and self.run.end_ns is None:
            yield from self._end_turn(whole=False)
            self.run.ending, self.run.end_ns = "abandoned", max(time_ns, self.last_ns)
            yield self.run

    def _take(self, hook: Json, now: int) -> Events:
        if self.run is None:
            self.provider, self.last_ns = hook.get("provider"), now - 2
            self.run = AgentRun(
                id=_RUN, time_ns=self.last_ns, model=hook.get("model"), directory=hook.get("cwd")
            )
            yield self.run
        match hook["hook_event_name"]:
            case "UserPromptSubmit" if isinstance(hook.get("prompt"), str):
                self.run.input = [say("user", hook["prompt"])]
                yield self.run
            case "PostToolUse" | "PostToolUseFailure":
                yield from self._enter_turn(hook, self.run, now)
                yield from self._tool(hook, now)
            case "Stop":
                yield from self._enter_turn(hook, self.run, now)
                yield from self._stop(hook, self.run)
            case "SessionEnd":
                yield from self._end(hook, self.run, now)
        self.last_ns = now

    def _enter_turn(self, hook: Json, run: AgentRun, now: int) -> Events:
        if hook["turn"] == self.turn:
            return
        yield from self._end_turn(whole=True)
        replied = [*model_output(self.reply), *self.results]
        added = replied if self.turn is not None else run.input or []
        self.request = ModelCall(
            **about(run, f"turn/{hook['turn']}", self.last_ns + 1),
            end_ns=now - 1,
            provider=self.provider,
            model=run.model,
            history_assumed=True,
        )
        base = None if self.turn is None else f"turn/{self.turn}"
        # Collie shortens old results and adds nudges, and tells no hook.
        fill_request(self.request, base, self.sent, added, exact=False)
        self.turn, self.sent = hook["turn"], self.sent + len(added)
        self.reply, self.results, self.answer = [], [], None

    def _end_turn(self, *, whole: bool) -> Events:
        """A last reply that no Stop hook showed may hold an answer, so it is left unknown."""
        request, self.request = self.request, None
        if request:
            if whole and self.reply:
                request.output = model_output(self.reply)
            yield request

    def _tool(self, hook: Json, now: int) -> Events:
        self.calls += 1
        call = tools.describe(hook, about(self.run, f"call/{self.calls}", now))
        if call.name == "execute_code":
            # The turn's earlier calls may be the script's own, whose results the model never saw.
            self.reply, self.results = [], []
        self.reply.append(call_part(call.id, call.name, call.arguments))
        self.results.append(tool_result(call.id, hook.get("tool_response")))
        if (rule := tools.denial(hook)) is not None:
            yield decision(call, now, "deny", rule=rule, derived=True)
        yield call

    def _stop(self, hook: Json, run: AgentRun) -> Events:
        # Collie replaces an empty answer with one that no hook is shown.
        self.answer = hook.get("answer") or None
        self.reply = [Part(type="text", content=self.answer)] if self.answer else []
        yield from self._end_turn(whole=True)
        if self.answer and run.ending in ("completed", "out_of_budget"):
            # This hook is spooled in the background, and the end overtook it.
            run.ending, run.output = "completed", answer(self.answer)
            yield run

    def _end(self, hook: Json, run: AgentRun, now: int) -> Events:
        yield from self._end_turn(whole=False)
        run.end_ns, error = now, hook.get("error")
        if error == "canceled by user":
            run.ending, run.stopped_by = "interrupted", "user"
        elif error:
            run.ending, run.error_type, run.error = "failed", "error", error
            yield Notice(**about(run, _RUN, now), level="error", text=error)
        elif self.answer or hook.get("success"):
            run.ending = "completed"
            run.output = answer(self.answer) or None
        else:
            run.ending = "out_of_budget"  # Collie's only way to fall short without an error
        yield run
