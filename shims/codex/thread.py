"""One rollout, the root conversation's or a sub-agent's: hands each record to what it concerns."""

from __future__ import annotations

from collections.abc import Iterable

from checkrein.semconv.events import Compaction, Event, Loss
from checkrein.semconv.messages import Message, say
from checkrein.shims.codex import items, legacy
from checkrein.shims.codex.instructions import AgentsMd
from checkrein.shims.codex.jobs import Jobs
from checkrein.shims.codex.requests import FOREGROUND, Requests
from checkrein.shims.codex.runs import Runs, Turn
from checkrein.shims.codex.timeline import GAP, MILLISECOND, Record
from checkrein.shims.codex.tools import Tools
from checkrein.shims.translation.builder import about, quote
from checkrein.shims.translation.translator import Events, Json, State

# These errors answer a request of the user's, and the turn goes on.
_HARMLESS_ERRORS = ("thread_rollback_failed", "active_turn_not_steerable")
# Only a rollout that records the end of every command has these.
_MODERN_ITEMS = ("UserMessage", "AgentMessage", "CommandExecution")
_COPYING_NS = 1000 * MILLISECOND
_UUID_LENGTH = 36
_INHERITED = ("response_item", "compacted", "thread_settings_applied", GAP)


class Thread(State):
    id: str | None = None
    inheriting: bool = False  # the rows so far are a copy of another thread's
    unmarked: bool = False  # no row has marked the start of a turn, as in the oldest rollouts
    runs: Runs = Runs()
    requests: Requests = Requests()
    tools: Tools = Tools()
    agents_md: AgentsMd = AgentsMd()
    latest_ns: int = 0
    active_ns: int = 0  # as `latest_ns`, but for the messages that lead up to a prompt
    ready_ns: int = 0  # when the context last grew by anything but a reply

    def read(self, record: Record) -> Events:
        self.unmarked &= record.kind != "task_started"
        if record.kind == "task_started" and self.inheriting:
            # Ids are UUIDv7, which sort by time, and a copied turn is older than its copy's thread.
            self.inheriting = record.body["turn_id"] < (self.id or "")
        elif self.inheriting and self.unmarked:  # a copy is written in one go
            self.inheriting = record.time_ns < self.latest_ns + _COPYING_NS
        if not self.inheriting or record.kind in _INHERITED:
            yield from self._dispatch(record)
        self.latest_ns = record.time_ns
        if record.body.get("role") not in ("user", "developer"):
            self.active_ns = record.time_ns

    def abandon(self, exit_ns: int | None) -> Events:
        """Ends what is open when the process has gone. An orderly exit killed its jobs."""
        yield from self._end_unmarked(self.latest_ns)
        jobs, self.tools.jobs = self.tools.jobs, Jobs()
        if not self.runs.template.interactive:
            yield from jobs.lose_sight(self.latest_ns)
        if exit_ns:
            yield from jobs.stop_all(exit_ns)

    def _end_unmarked(self, time_ns: int) -> Events:
        """Ends a turn that no row ends, as after a kill or in a copy that a Stop hook takes."""
        turn = self.runs.turn
        yield from self.tools.cut_off(time_ns)
        if turn and (turn.error or self.requests.final):
            yield from self._turn_completed({}, time_ns)
        elif turn:
            yield from self._finish_request(time_ns)
            yield from self.runs.end("abandoned", time_ns)

    def _finish_request(self, time_ns: int) -> Events:
        self.requests.history.cut_off()
        return self.requests.finish(time_ns)

    def _dispatch(self, record: Record) -> Iterable[Event]:
        body, time_ns = record.body, record.time_ns
        match record.kind:
            case "session_meta" if self.id is None:
                self._introduce(body)
            case "turn_context":
                self.requests.model = self.runs.template.model = body.get("model")
                self.tools.directory = self.runs.template.directory = body.get("cwd")
                self.agents_md.read(record, self.id)
            case "thread_settings_applied":
                self.requests.service_tier = body.get("thread_settings", {}).get("service_tier")
            case "world_state":
                self.agents_md.read(record, self.id)
            case "task_started" if not self._reviewing or self.runs.was_left_open(body):
                return self._turn_started(record)
            case "task_started" if self.runs.turn:
                self.runs.turn.awaits_reviewer = False
            case "user_message":
                return self._prompted(say("user", body.get("message") or ""), record)
            case "entered_review_mode":
                return self._review_started(record, body)
            case "error" if self.runs.turn:
                if not any(kind in str(body.get("codex_error_info")) for kind in _HARMLESS_ERRORS):
                    self.runs.turn.error = body | {"record": record.place}
            case "item_completed":
                return self._item_completed(record)
            case "response_item" if not items.is_understood(body):
                kind = str(body.get("type"))[:40]
                return self._lose(record, f"an item of type `{kind}` is not read")
            case "response_item":
                return self._context_grew(record)
            case "token_usage_record":
                return self._usage_recorded(record)
            case "token_count" if self.requests.open and self.requests.open.output:
                # The only mark of a reply's end in older rollouts, or if a provider gives no usage.
                usage = self.requests.new_usage(body.get("info") or {})
                return self.requests.answered(usage, None, time_ns)
            case "compacted":
                return self._compacted(record)
            case "thread_rolled_back":
                self.requests.history.rewind(body["num_turns"])
            case "task_complete":
                return self._turn_completed(body, time_ns)
            case "turn_aborted":
                return self._turn_aborted(record)
            case "PreModelRequest":
                return self._request_sent(record)
            case "PostModelRequest" if self.runs.latest:
                return self.requests.ended(record, self.runs.latest.id)
            case "PreToolUse":
                return self.tools.about_to_run(body, time_ns)
            case "PermissionRequest":
                return self.tools.approval_asked(body, time_ns)
            case "PostToolUse":
                self.tools.has_run(body, time_ns)
            case kind if kind == GAP:
                return self._lose(record, body["reason"])
            case kind if item := legacy.as_item(kind, body):
                return self.tools.carried_out(item, record, idle=self.runs.turn is None)
        return ()

    @property
    def _reviewing(self) -> bool:
        return self.runs.turn is not None and self.runs.turn.reviews

    def _introduce(self, meta: Json) -> None:
        self.id, self.inheriting = meta["id"], bool(meta.get("forked_from_id"))
        self.unmarked = True
        self.runs.introduce(meta)
        self.requests.provider, self.tools.directory = meta.get("model_provider"), meta.get("cwd")
        if meta.get("history_base"):  # its beginning is a part of another rollout
            self.requests.history.incomplete = True
            self.requests.history.note = "fork" if self.inheriting else "rewind"

    def _lose(self, row: Record, reason: str) -> Events:
        self.requests.history.incomplete = True
        yield Loss(**about(self.runs.latest, f"{self.id}:{row.line}", row.time_ns), reason=reason)

    def _turn_started(self, row: Record) -> Events:
        if self.runs.turn:
            yield from self.abandon(None)
        self.runs.start_turn(self._new_turn(row), row.body)

    def _new_turn(self, row: Record) -> Turn:
        # Older turns have no id, or a number that starts over with each process.
        name = str(row.body.get("turn_id"))
        if len(name) < _UUID_LENGTH:
            name = f"{self.id}:{row.line}"
        self.requests.enter_turn(name)
        self.ready_ns = row.time_ns
        return Turn(id=name, time_ns=row.time_ns)

    def _prompted(self, message: Message, row: Record) -> Events:
        if self._reviewing and not self.requests.final:
            return  # a copy of the reviewer's
        if self.unmarked:
            yield from self._end_unmarked(self.active_ns)
            self.runs.start_turn(self._new_turn(row), {})
        self.ready_ns, self.requests.final = row.time_ns, False
        self.requests.history.typed(message.text)
        if self.runs.is_child and self.runs.latest:
            self.runs.template.detached = True  # Codex announces only the first task's result
        yield from self.runs.prompted(items.found_at(message, row.place), row.time_ns)

    def _review_started(self, row: Record, review: Json) -> Events:
        if self.runs.current:
            yield from self._end_unmarked(self.latest_ns)
        turn = self._new_turn(row)
        turn.awaits_reviewer = review is row.body
        task = quote("user", review.get("user_facing_hint") or "", row.place)
        yield from self.runs.start_review(turn, task)

    def _begin_request(self, time_ns: int, *, compacts: bool, attempt: int = 1) -> Events:
        yield from self.requests.finish(time_ns)
        self.requests.history.incomplete |= self.id is None  # some rows may be another's
        if not (self.runs.current or compacts):
            unsent = self.requests.history.unsent
            yield from self.runs.went_on(unsent[-1].message if unsent else None, time_ns)
        if self.runs.turn and (run := self.runs.latest):
            yield self.requests.begin(time_ns, run.id, compacts=compacts, attempt=attempt)
            yield from self._instructions_due()

    def _instructions_due(self) -> Iterable[Event]:
        # A request's hook may come before the rows of what it held, but its reply does not.
        request = self.requests.open
        is_due = request and request.purpose == "turn" and not request.output
        return self.agents_md.due_in(request) if request and is_due else ()

    def _request_sent(self, hook: Record) -> Events:
        kind, turn = hook.body.get("kind"), self.runs.turn
        if turn and turn.id == hook.body.get("turn_id") and kind in FOREGROUND:
            compacts, attempt = FOREGROUND[kind], hook.body.get("attempt_number") or 1
            # A hook may be dated before the prompt's row. Then the reply will begin the request.
            if turn.in_run or compacts or attempt > 1:
                yield from self._begin_request(hook.time_ns, compacts=compacts, attempt=attempt)

    def _usage_recorded(self, row: Record) -> Events:
        response = row.body.get("response_id")
        if response is None or response != self.requests.side_response:
            if not self.requests.open:  # the reply left no row
                yield from self._begin_request(self.ready_ns, compacts=not self.runs.current)
            yield from self.requests.answered(row.body.get("usage"), response, row.time_ns)

    def _context_grew(self, row: Record) -> Events:
        if self.runs.turn and not self._reviewing and items.is_reply(row.body):
            yield from self._replied(row)
            return
        message = self.requests.history.add(row)
        self.ready_ns = row.time_ns
        if message is None or self.inheriting:
            return
        if message.role == "tool":
            yield from self.tools.answered(message.parts[0], row.time_ns)
        elif message.role == "assistant":
            self.requests.reviewed(message.text, row.place)
        elif self.runs.is_child and not self.runs.current and items.is_task(row.body):
            message.harness_made = None
            yield from self.runs.prompted(message, row.time_ns)
        elif message.harness_made:
            yield from self.tools.reminded(message.text, row.time_ns)

    def _replied(self, row: Record) -> Events:
        if not self.requests.open:
            compacts = bool(row.metadata.get("compaction_output"))
            yield from self._begin_request(self.ready_ns, compacts=compacts)
        yield from self._instructions_due()
        message = self.requests.add_reply(row)
        if self.runs.turn:
            self.runs.turn.error = None
        if message and self.runs.latest and row.body["type"] in items.CALLS:
            yield from self.tools.called(message.parts[0], row, self.runs.latest.id)

    def _item_completed(self, row: Record) -> Iterable[Event]:
        item = row.body["item"]
        self.tools.jobs.ends_recorded |= item["type"] in _MODERN_ITEMS
        if item["type"] == "UserMessage":
            return self._prompted(Message(role="user", parts=items.parts_of(item)), row)
        if item["type"] == "EnteredReviewMode":
            return self._review_started(row, item)
        return self.tools.carried_out(item, row, idle=self.runs.turn is None)

    def _compacted(self, row: Record) -> Events:
        yield from self.requests.compacted(row)
        self.ready_ns = row.time_ns
        if run := self.runs.latest:
            window = row.body.get("window_id")  # once a number, which each thread counted
            name = window if isinstance(window, str) else f"{run.id}:{row.line}"
            summary = row.body.get("message") or None
            yield Compaction(**about(run, name, row.time_ns), summary=summary)

    def _turn_completed(self, body: Json, time_ns: int) -> Events:
        requests, turn, answer = self.requests, self.runs.turn, body.get("last_agent_message")
        answered = answer or requests.final
        error = body.get("error") or (turn.error if turn and not answered else None)
        asked = self.runs.current is not None and not self._reviewing
        cut_short = asked and not answered and requests.owes_reply(self.ready_ns)
        if error and asked:
            if cut_short and not requests.open:
                yield from self._begin_request(self.ready_ns, compacts=False)
            yield from requests.blame(error.get("message") or "", time_ns)
        yield from self._finish_request(time_ns) if cut_short else requests.finish(time_ns)
        yield from self.tools.left_running(time_ns)
        if error:
            yield from self.runs.fail(error, time_ns)
        elif cut_short and not self.tools.jobs.ends_recorded:
            # Most older rollouts leave out the error that the user was shown.
            yield from self.runs.end("abandoned", time_ns)
        else:
            reply = say("assistant", answer or requests.last_reply)
            said = reply.text in requests.last_reply
            items.found_at(reply, requests.last_reply_record if said else None)
            yield from self.runs.complete(reply, time_ns)

    def _turn_aborted(self, row: Record) -> Events:
        yield from self.tools.cut_off(row.time_ns)
        yield from self._finish_request(row.time_ns)
        yield from self.runs.abort(row.body.get("reason"), row.time_ns)
