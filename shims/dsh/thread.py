"""One dsh session, the root's or a sub-agent's, as a series of runs.

A run is a turn that a person or a parent opened, and the turns that notices then set off.
"""

from __future__ import annotations

from checkrein.semconv.events import AgentRun, BudgetStop, Ending, Prompt
from checkrein.semconv.messages import text_of
from checkrein.shims.dsh import messages
from checkrein.shims.dsh.tools import Tools
from checkrein.shims.translation.builder import about, answer, ended
from checkrein.shims.translation.conversation import Conversation
from checkrein.shims.translation.parts import text_in
from checkrein.shims.translation.providers import provider_name
from checkrein.shims.translation.request_diff import offer_tools
from checkrein.shims.translation.translator import Events, Json, State

_INTERACTIVE = {"headless": False, "tui": True, "web": True, "desktop": True}
_REASONS_TO_DIFFER = {"compaction/prune": "pruned", "image/offload": "images_offloaded"}


class Turn(State):
    name: str
    time_ns: int
    joined: bool = False  # it has been given to a run
    notice: str | None = None  # what set it off, if no person did
    requests: int = 0
    answer: str = ""
    answer_record: str | None = None


class Thread(Conversation):
    id: str
    turn: Turn | None = None
    ended: AgentRun | None = None  # the run as its last turn left it, until the end is announced
    tools: Tools = Tools()
    offered: list[str] | None = None  # the tools of the last request

    def take(self, record: Json, now: int) -> Events:
        kind, data = record["type"], record["data"]
        if isinstance(record.get("surfaceOp"), dict):  # it replaces earlier messages
            self.sent.note = self.sent.note or "replaced"
        elif kind in _REASONS_TO_DIFFER:
            self.sent.note = self.sent.note or _REASONS_TO_DIFFER[kind]
        elif kind == "compaction/summary":
            yield from self._compacted(data, now)
        elif kind in ("job/registered", "job/settled"):
            yield from self.tools.note_job(data, now)
        elif kind == "turn/start":
            yield from self._cut_turn(now, "abandoned")
            self.turn = Turn(name=f"{self.id}/{data['turn']}", time_ns=now)
        elif self.turn and kind == "user/message":
            yield from self._heard(record, self.turn, now)
        elif self.turn and kind in ("request", "turn/end"):
            yield from self._join(record, self.turn)
        if self.run and self.turn and self.turn.joined and kind != "user/message":
            yield from self._within_turn(record, self.run, self.turn, now)

    def end_run(self, time_ns: int, **outcome: object) -> Events:
        """Holds the run's own end back, since a notice may set off another turn of it."""
        yield from self.end_request(time_ns)
        yield from self.tools.cut_off(time_ns)
        self.turn, self.ended = None, self.run and ended(self.run, time_ns, **outcome)

    def announce_end(self) -> Events:
        run, self.ended = self.ended, None
        if run:
            yield run

    def cut_off(self, now: int, ending: Ending) -> Events:
        """Ends what is open, when the session has been closed or its process has gone."""
        yield from self._cut_turn(now, ending)
        yield from self.announce_end()

    def _cut_turn(self, now: int, ending: Ending) -> Events:
        if self.turn and self.turn.joined:
            yield from self.end_run(now, ending=ending)
        self.turn = None

    def _within_turn(self, record: Json, run: AgentRun, turn: Turn, now: int) -> Events:
        data = record["data"]
        match record["type"]:
            case "request":
                yield from self._requested(data, run, turn, now)
            case "assistant/message" | "assistant/attempt" if self.request:
                messages.fill_in_reply(self.request, data)
                turn.answer, turn.answer_record = text_of(self.request.output), record.get("record")
                yield from self.end_request(now)
            case "tool/call" | "tool/ptc-dispatch-start":
                yield self.tools.start(f"{self.id}/{record['seq']}", data, run, now)
            case "outcome":
                self.tools.note_outcome(data)
            case "approval/asked":
                yield from self.tools.ask(data, now)
            case "approval/decided":
                yield from self.tools.decide(data, headless=run.interactive is False)
            case "tool/result" if record.get("surfaceOp") == "append":
                yield from self.tools.end(
                    data["message"]["toolCallId"], data | data["message"], now
                )
            case "tool/ptc-dispatch":
                yield from self.tools.end(data["subCallId"], record | data, now)
            case "turn/end":
                yield from self._turn_ended(data["reason"], run, turn, now)

    def _heard(self, record: Json, turn: Turn, now: int) -> Events:
        kind, text = messages.kind_of(record["data"]), text_in(record["data"]["content"])
        asks = kind == "user" or (kind == "agent-message" and self.origin.get("parent_call"))
        if asks and not turn.joined:
            yield from self._begin(record, turn, text)
        elif kind == "user" and self.run:
            name = f"{self.id}/{record['seq']}"
            yield Prompt(**about(self.run, name, now), text=text, author="user")
        elif kind != "runtime-context" and not turn.joined:
            turn.notice = turn.notice or text

    def _begin(self, record: Json, turn: Turn, prompt: str | None) -> Events:
        yield from self.announce_end()
        run = self.open_run(turn.name, turn.time_ns, prompt, directory=record["header"].get("cwd"))
        run.interactive = _INTERACTIVE.get(record.get("launch", {}).get("profile"))
        turn.joined, self.origin = True, self.origin and self.origin | {"parent_call": None}
        yield run

    def _join(self, record: Json, turn: Turn) -> Events:
        """A turn that no prompt opened continues the last run. One that failed early has none."""
        if turn.joined:
            return
        failed = record["data"].get("reason", {}).get("kind") == "error"
        if record["type"] == "turn/end" and not failed:
            self.turn = None
        elif self.run is None or (failed and not turn.notice):
            yield from self._begin(record, turn, None)
        else:
            turn.joined, self.ended = True, None
            at = about(self.run, turn.name, turn.time_ns)
            yield Prompt(**at, text=turn.notice, author="harness", relayed=True)

    def _requested(self, data: Json, run: AgentRun, turn: Turn, now: int) -> Events:
        yield from self.end_request(now)
        turn.requests += 1
        provider, run.model = data.get("provider"), run.model or data.get("model")
        call = self.open_request(
            f"{turn.name}/{turn.requests}",
            now,
            provider=provider_name(provider),
            model=data.get("model"),
            history_assumed=data.get("assumed"),
        )
        groups = [messages.as_sent(message, provider) for message in data["messages"]]
        self.sent.advance(call, data["kept"], groups)
        names = data.get("tools") or None  # which any plugin may change
        self.offered = offer_tools(call, names, self.offered, "chosen_by_program")
        yield call

    def _compacted(self, data: Json, now: int) -> Events:
        summary, usage = text_in(data["summary"]), messages.usage_of(data)
        by = {"provider": provider_name(data.get("provider")), "model": data.get("model")}
        return self.compacted(data["compactionId"], now, summary, usage, **by)

    def _turn_ended(self, reason: Json, run: AgentRun, turn: Turn, now: int) -> Events:
        at, output = about(run, turn.name, now), answer(turn.answer, turn.answer_record)
        match reason["kind"]:
            case "completed":
                yield from self.end_run(now, ending="completed", output=output)
            case "max-tokens":
                yield BudgetStop(**at, limit="output_tokens")
                yield from self.end_run(now, ending="out_of_budget", output=output)
            case "error":
                code, text = reason["error"].get("code"), reason["error"].get("message")
                yield from self.fail(turn.name, now, code, text)
            case "aborted" | "blocked" if reason.get("reason", {}).get("kind") == "user":
                yield from self.cancel(turn.name, now)
            case "aborted" | "blocked":
                by = "model" if reason.get("reason", {}).get("kind") == "parent" else "harness"
                yield from self.end_run(now, ending="interrupted", stopped_by=by)
            case _:  # such as the repair of a log whose process died
                yield from self.end_run(now, ending="abandoned")
