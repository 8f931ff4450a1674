"""One rollout: the root conversation or a sub-agent's, and the runs in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from checkrein.semconv.events import (
    AgentRun,
    BudgetStop,
    Compaction,
    Ending,
    Event,
    Interruption,
    ModelCall,
    Notice,
    Prompt,
)
from checkrein.semconv.messages import Message, say
from checkrein.shims.codex import items
from checkrein.shims.codex.requests import Requests, describe_failure, usage_of
from checkrein.shims.codex.timeline import MILLISECOND, Record
from checkrein.shims.codex.tools import Tools
from checkrein.shims.translator import Json


class Turn(BaseModel):
    """Codex's unit of work. It may open a run, continue one, or be a local command."""

    id: str
    time_ns: int
    parent_turn: str | None = None
    in_run: bool = False
    prompts: int = 0


class Thread(BaseModel):
    id: str | None = None
    is_child: bool = False
    template: AgentRun = AgentRun(id="", time_ns=0)  # what its runs have in common
    inheriting: bool = False  # the rows so far are a copy of another thread's
    turn: Turn | None = None
    run: AgentRun | None = None  # the latest
    requests: Requests = Requests()
    tools: Tools = Tools()
    side_response: str | None = None
    latest_ns: int = 0
    ready_ns: int = 0  # when the context last grew by anything but a reply

    def read(self, record: Record) -> Iterator[Event]:
        if record.kind == "task_started" and self.inheriting:
            # Ids are UUIDv7, which sort by time, and a copied turn is older than its copy's thread.
            self.inheriting = record.body["turn_id"] < (self.id or "")
        if not self.inheriting or record.kind in ("response_item", "compacted"):
            yield from self._dispatch(record)
        self.latest_ns = record.time_ns

    def abandon(self) -> Iterator[Event]:
        """The process has gone."""
        yield from self.tools.cut_off(self.latest_ns)
        yield from self._end_turn("abandoned", self.latest_ns)

    def _dispatch(self, record: Record) -> Iterable[Event]:
        body, time_ns = record.body, record.time_ns
        match record.kind:
            case "session_meta" if self.id is None:
                self._introduce(body)
            case "turn_context":
                self.requests.model = self.template.model = body.get("model")
                self.tools.directory = self.template.directory = body.get("cwd")
            case "task_started":
                return self._start_turn(record)
            case "user_message":
                return self._prompted(say("user", body.get("message") or ""), time_ns)
            case "item_completed":
                return self._item_completed(record)
            case "response_item":
                return self._context_grew(record)
            case "token_usage_record":
                return self._usage_recorded(record)
            case "token_count" if self.requests.open and self.requests.open.output:
                # The only mark of a reply's end in older rollouts, or if a provider gives no usage.
                usage = (body.get("info") or {}).get("last_token_usage")
                self.requests.succeed(usage, None, self.ready_ns if usage is None else time_ns)
                return self.requests.finish(time_ns)
            case "compacted":
                return self._compacted(record)
            case "thread_rolled_back":
                self.requests.history.rewind(body["num_turns"])
            case "task_complete":
                return self._turn_completed(record)
            case "turn_aborted":
                return self._turn_aborted(record)
            case "PreModelRequest":
                return self._request_sent(record)
            case "PostModelRequest":
                return self._request_ended(record)
            case "PreToolUse":
                return self.tools.about_to_run(body, time_ns)
            case "PermissionRequest":
                return self.tools.approval_asked(body, time_ns)
            case "PostToolUse":
                self.tools.has_run(body, time_ns)
        return ()

    def _introduce(self, meta: Json) -> None:
        source, template = meta.get("source"), self.template
        self.id, self.inheriting = meta["id"], bool(meta.get("forked_from_id"))
        self.requests.provider = meta.get("model_provider")
        self.requests.history.incomplete = bool(meta.get("history_base"))
        self.tools.directory = template.directory = meta.get("cwd")
        template.agent_name = "codex"
        template.interactive = source != "mcp" and meta.get("originator") != "codex_exec"
        template.interactive &= source != "exec"
        if isinstance(source, dict) and (origin := source.get("subagent")):
            spawned = isinstance(origin, dict) and "thread_spawn" in origin
            self.is_child, template.thread_id = True, self.id
            template.agent_name = meta.get("agent_role") or "subagent"
            template.forked = self.inheriting or None
            template.detached = not spawned or None  # Codex's own, such as a reviewer

    def _start_turn(self, record: Record) -> Iterator[Event]:
        if self.turn:
            yield from self.abandon()
        cause = record.body.get("turn_attribution") or {}
        self.turn = Turn(
            id=record.body["turn_id"],
            time_ns=record.time_ns,
            parent_turn=cause.get("parent_turn_id"),
        )
        self.requests.enter_turn(self.turn.id)
        if cause.get("turn_trigger") in ("exec", "user"):  # a session may be resumed either way
            self.template.interactive = cause["turn_trigger"] == "user"

    def _prompted(self, message: Message, time_ns: int) -> Iterator[Event]:
        turn = self.turn
        if turn and turn.in_run and self.run:
            yield self._prompt(turn, self.run, message, time_ns)
        elif turn:
            yield self._open_run(turn, [message])

    def _prompt(self, turn: Turn, run: AgentRun, message: Message, time_ns: int) -> Prompt:
        turn.prompts += 1
        return Prompt(
            id=f"{turn.id}:{turn.prompts}",
            time_ns=time_ns,
            run_id=run.id,
            text=message.text,
            author="harness" if message.harness_made else "user",
        )

    def _open_run(self, turn: Turn, prompt: list[Message] | None) -> AgentRun:
        parent = turn.parent_turn if self.is_child else None
        own = {"id": turn.id, "time_ns": turn.time_ns, "input": prompt, "parent_id": parent}
        self.run, turn.in_run = self.template.model_copy(update=own), True
        return self.run

    def _begin_request(self, time_ns: int, *, compacts: bool, attempt: int = 1) -> Iterator[Event]:
        yield from self.requests.finish(time_ns)
        turn = self.turn
        if turn and not turn.in_run and not compacts:  # Codex went on with no word from the user
            unsent = [entry.message for entry in self.requests.history.unsent[-1:]]
            if self.run and not self.is_child:
                turn.in_run = True
                for message in unsent:
                    if message.harness_made:
                        yield self._prompt(turn, self.run, message, time_ns)
            else:
                yield self._open_run(turn, unsent or None)
        if turn and self.run:
            yield self.requests.begin(time_ns, self.run.id, compacts=compacts, attempt=attempt)

    def _request_sent(self, hook: Record) -> Iterator[Event]:
        kind, turn = hook.body.get("kind"), self.turn
        compacts = kind == "foreground_compaction"
        if turn and turn.id == hook.body.get("turn_id") and (compacts or kind == "sampling"):
            attempt = hook.body.get("attempt_number") or 1
            # A hook may be dated before the prompt's row. Then the reply will begin the request.
            if turn.in_run or compacts or attempt > 1:
                yield from self._begin_request(hook.time_ns, compacts=compacts, attempt=attempt)

    def _request_ended(self, hook: Record) -> Iterator[Event]:
        body, kind = hook.body, str(hook.body.get("kind"))
        error = (body.get("error") or "failed") if body.get("status") == "failed" else None
        if kind in ("sampling", "foreground_compaction"):
            if error:
                self.requests.fail(error, hook.time_ns)
            elif body.get("status") == "completed":
                self.requests.succeed(
                    body.get("token_usage"), body.get("response_id"), hook.time_ns
                )
        elif self.run:
            self.side_response = body.get("response_id")
            call = ModelCall(
                id=f"{body.get('request_id')}.{body.get('attempt_number')}",
                time_ns=hook.time_ns,
                end_ns=hook.time_ns,
                run_id=self.run.id,
                provider=self.requests.provider,
                model=body.get("model"),
                purpose="compaction" if "compaction" in kind else "side",
                usage=usage_of(body.get("token_usage")),
            )
            if error:
                describe_failure(call, error)
            yield call

    def _usage_recorded(self, record: Record) -> Iterator[Event]:
        response = record.body.get("response_id")
        if response is None or response != self.side_response:
            if not self.requests.open:
                yield from self._begin_request(self.ready_ns, compacts=not self._in_run)
            self.requests.succeed(record.body.get("usage"), response, record.time_ns)
            yield from self.requests.finish(record.time_ns)

    @property
    def _in_run(self) -> bool:
        return self.turn is not None and self.turn.in_run

    def _context_grew(self, record: Record) -> Iterator[Event]:
        item, history = record.body, self.requests.history
        if self.turn and items.is_reply(item):
            yield from self._replied(record)
            return
        message = history.add(item, record.metadata.get("history_sequence"))
        self.ready_ns = record.time_ns
        if message is None or self.inheriting:
            return
        if message.role == "tool":
            yield from self.tools.answered(message.parts[0], record.time_ns)
        elif item["type"] == "agent_message" and self.is_child and not self._in_run:
            if "NEW_TASK" in message.text.partition("\n")[0]:
                message.harness_made = None
                yield from self._prompted(message, record.time_ns)
        elif message.harness_made:
            yield from self.tools.reminded(message.text, record.time_ns)

    def _replied(self, record: Record) -> Iterator[Event]:
        requests, metadata = self.requests, record.metadata
        compacts = bool(metadata.get("compaction_output"))
        if not requests.open:
            yield from self._begin_request(self.ready_ns or record.time_ns, compacts=compacts)
        elif requests.open.purpose == "turn" and not requests.open.output:
            requests.history.send_late(requests.open, metadata.get("sampled_through_sequence", 0))
        message = requests.history.add(record.body, metadata.get("history_sequence"))
        requests.add_reply(message)
        if message and self.run and record.body["type"] in items.CALLS:
            yield from self.tools.called(message.parts[0], record.time_ns, self.run.id)

    def _item_completed(self, record: Record) -> Iterable[Event]:
        item, time_ns = record.body["item"], record.time_ns
        if item["type"] == "UserMessage":
            self.ready_ns = time_ns
            return self._prompted(Message(role="user", parts=items.parts_of(item)), time_ns)
        started_ns = (record.body.get("started_at_ms") or 0) * MILLISECOND or time_ns
        return self.tools.carried_out(item, started_ns, time_ns, idle=self.turn is None)

    def _compacted(self, record: Record) -> Iterator[Event]:
        body, last = record.body, self.requests.last
        if self.requests.open and self.requests.open.purpose == "compaction":
            yield from self.requests.finish(record.time_ns)
        response = body.get("compaction_response_id")
        if last and response and last.response_id == response and last.purpose == "turn":
            yield last.model_copy(update={"purpose": "compaction"})
        self.requests.history.replace(body.get("replacement_history"))
        self.ready_ns = record.time_ns
        if self.run:
            yield Compaction(
                id=f"{self.id}:{record.line}",
                time_ns=record.time_ns,
                run_id=self.run.id,
                summary=body.get("message") or None,
            )

    def _turn_completed(self, record: Record) -> Iterator[Event]:
        error, time_ns = record.body.get("error"), record.time_ns
        if error and self._in_run:
            yield from self._blame_request(error.get("message") or "", time_ns)
        yield from self.requests.finish(time_ns)
        if not (self.turn and self.turn.in_run and self.run):
            self.turn = None
            return
        run = self.run
        if error:
            info = error.get("codex_error_info") or "other"
            run.error_type = str(next(iter(info)) if isinstance(info, dict) else info)
            run.error = error.get("message")
            yield Notice(
                id=self.turn.id, time_ns=time_ns, run_id=run.id, level="error", text=run.error
            )
        elif answer := record.body.get("last_agent_message") or self.requests.last_reply:
            run.output = [say("assistant", answer)]
        else:
            run.output = run.output or []  # a continuation need not answer again
        yield from self._end_turn("failed" if error else "completed", time_ns)

    def _blame_request(self, error: str, time_ns: int) -> Iterator[Event]:
        """Without hooks, the error that ended a turn is all that shows a request to have failed."""
        requests, last = self.requests, self.requests.last
        if requests.open is None and last and last.finish_reasons != ["tool_call"]:
            if "Incomplete response" in error:
                describe_failure(last, error)
                yield last
            return
        if requests.open is None:
            yield from self._begin_request(self.ready_ns, compacts=False)
        if requests.open and not requests.open.error:
            requests.fail(error, time_ns)

    def _turn_aborted(self, record: Record) -> Iterator[Event]:
        time_ns, turn, run = record.time_ns, self.turn, self.run
        over_budget = record.body.get("reason") == "budget_limited"
        yield from self.tools.cut_off(time_ns)
        if turn and turn.in_run and run:
            if over_budget:
                yield BudgetStop(id=turn.id, time_ns=time_ns, run_id=run.id, limit="tokens")
            elif not self.is_child:
                run.stopped_by = "user"
                yield Interruption(id=turn.id, time_ns=time_ns, run_id=run.id, how="cancel")
        yield from self._end_turn("out_of_budget" if over_budget else "interrupted", time_ns)

    def _end_turn(self, ending: Ending, time_ns: int) -> Iterator[Event]:
        yield from self.requests.finish(time_ns)
        if self._in_run and self.run:
            self.run.ending, self.run.end_ns = ending, time_ns
            self.turn = None
            yield self.run
        self.turn = None
