"""One OpenClaw session as a series of runs. A run is one or more attempts at its prompt."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pydantic import PrivateAttr

from checkrein.semconv.events import (
    AgentRun,
    Compaction,
    Loss,
    Notice,
    Observed,
    Prompt,
    Shutdown,
    ToolCall,
)
from checkrein.semconv.messages import say
from checkrein.shims.openclaw import endings, history, masks, tools, transcript
from checkrein.shims.openclaw.history import History
from checkrein.shims.openclaw.jobs import Jobs
from checkrein.shims.openclaw.requests import Requests
from checkrein.shims.pi.transcript import is_header
from checkrein.shims.translation.builder import about, cut_off, decision, from_source
from checkrein.shims.translation.call_ids import names_of, unused_name
from checkrein.shims.translation.plugin_translator import PluginTranslator
from checkrein.shims.translation.transcripts import unknown_format
from checkrein.shims.translation.translator import Events, Json, Row

_PAST = {"launch": {"id": "past", "past": True}}


class OpenClawTranslator(PluginTranslator):
    run: AgentRun | None = None  # the latest, which has `end_ns` once it is over
    prompt: str | None = None  # the attempt's, until its first request
    history: History = History()
    requests: Requests = Requests()
    calls: dict[str, ToolCall] = {}  # the open ones, by name
    printed: list[ToolCall] = []  # commands, until their results are stored
    jobs: Jobs = Jobs()
    hears_diagnostics: bool = False
    # The plugin gives all that is stored, so a stored session is read only when over, in one go.
    _reader: transcript.Reader | None = PrivateAttr(default_factory=transcript.Reader)

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        return body["id"] if cls.recognises(body) else body.get("session")

    @classmethod
    def recognises(cls, row: Json) -> bool:
        return is_header(row)

    @classmethod
    def owns(cls, path: Path, rows: Iterable[Json]) -> bool:
        return transcript.is_among_sessions(path) or any(map(transcript.is_marked, rows))

    def row(self, row: Row) -> Events:
        if self.recognises(row.body):
            yield from self._finish_file()
            loss = unknown_format(row, transcript.NEWEST_FORMAT)
            self._reader = None if loss else transcript.Reader(row.body)
            yield from filter(None, [loss])
        elif self._reader:
            yield from self._replay(self._reader.read(row))

    def close(self, time_ns: int) -> Events:
        yield from self._finish_file()
        yield from self.abandon(self.last_ns)

    def _finish_file(self) -> Events:
        if self._reader:
            yield from self._replay(self._reader.finish())

    def _replay(self, bodies: Iterable[Json]) -> Events:
        for body in bodies:
            yield from from_source("transcript", self.take(body | _PAST), body["record"])

    def take(self, body: Json) -> Events:
        now = body["at"] * 10**6
        if body["launch"]["id"] != self.launch:
            self.jobs, self.hears_diagnostics = Jobs(), False
        yield from self.heard_from(body["launch"])
        # Diagnostics come late, with their own time. Everything else is in the order of its times.
        if not body["type"].startswith(("model.call.", "exec.")):
            now = self.last_ns = max(now, self.last_ns + 1)
        if body["type"] == "attempt":
            yield from self._attempt(body, now)
        elif self.run and body.get("runId", self.run.id) == self.run.id:
            yield from self._beside_run(body, self.run, now)
            if self.run.end_ns is None:
                yield from self._within_run(body, self.run, now)
        if body.get("lost"):
            yield self._loss("the plugin could not spool an event", now)

    def _beside_run(self, body: Json, run: AgentRun, now: int) -> Events:
        # These may come after the run's end.
        match body["type"]:
            case "message" if body["message"].get("model") == history.NOTICE:
                text = history.text_in(body["message"])
                yield Notice(**about(run, f"{run.id}/{now}", now), text=text)
            case "model.call.completed" | "model.call.error":
                self.hears_diagnostics = True
                yield from self.requests.reported(body, run.id)
            case "exec.process.completed":
                self.jobs.early += [body] if self.calls else []
                answered = run.end_ns is not None or self.requests.answer is not None
                yield from self.jobs.process_ended(body, answered=answered)
            case "compaction":
                self.requests.compacting = body["phase"] == "start"
                if body["phase"] == "end" and body.get("completed"):
                    self.history.compact()
            case "compacted" if body.get("compactedCount"):
                self.history.compact()
            case "exit":
                yield from self.abandon(now)
                if self.jobs.running and not self.hears_diagnostics:
                    yield self._loss("with diagnostics off, the end of a job is not reported", now)
                yield Shutdown(**about(run, body["launch"]["id"], now))

    def _within_run(self, body: Json, run: AgentRun, now: int) -> Events:
        match body["type"]:
            case "request":
                self.prompt = None
                yield from self.requests.begin(body, run.id, now, self.history)
            case "response":
                yield from self.requests.responded(body, now)
            case "message" if not history.is_own(body["message"]):
                yield from self._message(body["message"], run, now)
            case "prompt":
                yield _prompt(body["message"], run, now)
            case "tool.started":
                call = self.calls[self._begin_call(body["toolCallId"], run, now)]
                tools.describe(call, body["name"], body.get("args"))
                self.jobs.call_started(call)
                yield call
            case "tool.ended":
                yield from self._tool_ended(body, run, now)
            case "lifecycle" if body["phase"] in ("end", "error"):
                yield from self._settle(now)
                yield from endings.end(run, body, self.requests, now)

    def _attempt(self, body: Json, now: int) -> Events:
        retry = self.run is not None and self.run.id == body["runId"]
        if not retry:
            yield from self.abandon(now)
            self.requests, self.printed = Requests(), []
        self.history.restart(body["kept"], body["messages"])
        prompt = history.user_message(
            body.get("prompt") or "", body.get("record"), harness_made=retry
        )
        self.prompt = None if retry else prompt.text
        self.requests.attempted = False
        if prompt.text:
            self.history.append(prompt)
        if self.run and retry:
            self.run.end_ns = None
            at = about(self.run, f"{self.run.id}/{now}", now)
            yield Prompt(**at, text=prompt.text, author="harness")
        else:
            self.run = AgentRun(
                id=body["runId"],
                time_ns=now,
                agent_name=body.get("agentId"),
                model=body.get("model"),
                directory=body.get("workspaceDir"),
                interactive=False if body["launch"].get("oneShot") else None,
                input=[say("user", prompt.text)] if prompt.text else None,
            )
            yield self.run
        summaries = [one for one in body["messages"] if one["role"] == "compactionSummary"]
        if summaries and self.history.compacted:  # no event of the compaction itself has its text
            text, record = map(summaries[-1].get, ("summary", "record"))
            yield Compaction(**about(self.run, str(now), now), summary=text, record=record)

    def _message(self, stored: Json, run: AgentRun, now: int) -> Events:
        if stored["role"] == "user" and not self.requests.attempted:
            yield from self._accepted(history.text_in(stored), run)
            return
        if stored["role"] == "assistant":
            yield from self.requests.replied(stored, run.id, now, self.history)
        elif stored["role"] == "user":
            yield _prompt(stored, run, now)
        elif stored["role"] == "toolResult":
            yield from self._masked(stored)
        self.history.store(stored)

    def _masked(self, result: Json) -> Events:
        call = next((one for one in self.printed if one.call_id == result["toolCallId"]), None)
        if call and call.observed:
            self.printed.remove(call)
            output = masks.masked_alike(call.observed.output, history.text_in(result))
            if output != call.observed.output:
                yield call.model_copy(update={"observed": Observed(output=output)})

    def _accepted(self, text: str, run: AgentRun) -> Events:
        """The prompt as it is stored. Commands and channels reword it for the model on purpose."""
        if self.prompt is not None and text and text != self.prompt:
            self.history.doubtful |= text not in self.prompt
            run.input = [say("user", text)]
            yield run

    def _begin_call(self, call_id: str, run: AgentRun, now: int) -> str:
        """The name of the call, which is a new one if the last reply asked for one more."""
        name, requests = call_id, self.requests
        if call_id in requests.unbegun:
            requests.unbegun.remove(call_id)
            requests.begun.append(name := unused_name(call_id, requests.begun))
        elif call_id in self.calls:
            return call_id
        # Some providers number their calls afresh in each reply.
        call = ToolCall(**about(run, f"{run.id}/{requests.count}/{name}", now))
        if call_id in self.history.spellings.values():
            call.call_id = call_id
        elif outer := next((one for one in self.calls if f":{one}:" in call_id), None):
            call.call_id, call.scripted = outer, True  # such as through the `tool_call` tool
        self.calls[name] = call
        return name

    def _tool_ended(self, body: Json, run: AgentRun, now: int) -> Events:
        call_id = body["toolCallId"]
        names = names_of(call_id, self.calls) or [self._begin_call(call_id, run, now)]
        alike = (name for name in names if self.calls[name].arguments == body.get("params"))
        call = self.calls.pop(next(alike, names[0]))
        asked = call.arguments
        tools.describe(call, body["toolName"], body.get("params"))
        if asked is not None and call.arguments != asked:
            call.rewritten_by = "plugin"
        call.end_ns, call.observed, call.record = now, tools.observe(body), body.get("record")
        if call.observed and call.observed.output:
            self.printed.append(call)
        rule = tools.denial(body)
        if rule is not None:
            yield decision(call, now, "deny", decided_by="policy", rule=rule, derived=True)
        elif tools.awaits_approval(body):
            yield decision(call, now, "ask", derived=True)
        yield call
        yield from self.jobs.call_ended(call, body["details"], now)
        if not self.calls:
            self.jobs.early = []

    def _settle(self, now: int) -> Events:
        yield from self.requests.flush(now)
        yield from cut_off(self.calls.values(), now)
        self.calls, self.printed = {}, []

    def abandon(self, time_ns: int) -> Events:
        if self.run and self.run.end_ns is None:
            yield from self._settle(time_ns)
            self.run.ending, self.run.end_ns = "abandoned", time_ns
            yield self.run

    def _loss(self, reason: str, now: int) -> Loss:
        return Loss(**about(self.run, str(now), now), reason=reason)


def _prompt(stored: Json, run: AgentRun, now: int) -> Prompt:
    return Prompt(
        **about(run, f"{run.id}/{now}", now),
        text=history.user_message(history.text_in(stored), None).text,
        author="harness" if history.is_harness_made(stored) else "user",
    )
