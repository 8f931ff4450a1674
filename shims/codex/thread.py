"""One rollout, the root conversation's or a sub-agent's: hands each record to what it concerns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from checkrein.semconv.events import Compaction, Event
from checkrein.semconv.messages import Message, say
from checkrein.shims.codex import items
from checkrein.shims.codex.jobs import Jobs
from checkrein.shims.codex.requests import FOREGROUND, Requests
from checkrein.shims.codex.runs import Runs
from checkrein.shims.codex.timeline import MILLISECOND, Record
from checkrein.shims.codex.tools import Tools
from checkrein.shims.translator import Json


class Thread(BaseModel):
    id: str | None = None
    inheriting: bool = False  # the rows so far are a copy of another thread's
    runs: Runs = Runs()
    requests: Requests = Requests()
    tools: Tools = Tools()
    latest_ns: int = 0
    ready_ns: int = 0  # when the context last grew by anything but a reply

    def read(self, record: Record) -> Iterator[Event]:
        if record.kind == "task_started" and self.inheriting:
            # Ids are UUIDv7, which sort by time, and a copied turn is older than its copy's thread.
            self.inheriting = record.body["turn_id"] < (self.id or "")
        if not self.inheriting or record.kind in ("response_item", "compacted"):
            yield from self._dispatch(record)
        self.latest_ns = record.time_ns

    def abandon(self, exit_ns: int | None) -> Iterator[Event]:
        """The process has gone. If it exited in good order, it killed its jobs."""
        yield from self.tools.cut_off(self.latest_ns)
        yield from self.requests.finish(self.latest_ns)
        yield from self.runs.end("abandoned", self.latest_ns)
        if exit_ns:
            yield from self.tools.jobs.stop_all(exit_ns)
        self.tools.jobs = Jobs()

    def _dispatch(self, record: Record) -> Iterable[Event]:
        body, time_ns = record.body, record.time_ns
        match record.kind:
            case "session_meta" if self.id is None:
                self._introduce(body)
            case "turn_context":
                self.requests.model = self.runs.template.model = body.get("model")
                self.tools.directory = self.runs.template.directory = body.get("cwd")
            case "task_started" if not self._reviewing or self.runs.was_left_open(body):
                return self._turn_started(record)
            case "user_message":
                return self.runs.prompted(say("user", body.get("message") or ""), time_ns)
            case "item_completed":
                return self._item_completed(record)
            case "response_item":
                return self._context_grew(record)
            case "token_usage_record":
                return self._usage_recorded(record)
            case "token_count" if self.requests.open and self.requests.open.output:
                # The only mark of a reply's end in older rollouts, or if a provider gives no usage.
                usage = (body.get("info") or {}).get("last_token_usage")
                return self.requests.answered(usage, None, time_ns)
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
            case "PostModelRequest" if self.runs.latest:
                return self.requests.ended(record, self.runs.latest.id)
            case "PreToolUse":
                return self.tools.about_to_run(body, time_ns)
            case "PermissionRequest":
                return self.tools.approval_asked(body, time_ns)
            case "PostToolUse":
                self.tools.has_run(body, time_ns)
        return ()

    @property
    def _reviewing(self) -> bool:
        return self.runs.turn is not None and self.runs.turn.reviews

    def _introduce(self, meta: Json) -> None:
        self.id, self.inheriting = meta["id"], bool(meta.get("forked_from_id"))
        self.runs.introduce(meta)
        self.requests.provider, self.tools.directory = meta.get("model_provider"), meta.get("cwd")
        if meta.get("history_base"):  # its beginning is a part of another rollout
            self.requests.history.incomplete = True
            self.requests.history.note = "fork" if self.inheriting else "rewind"

    def _turn_started(self, row: Record) -> Iterator[Event]:
        if self.runs.turn:
            yield from self.abandon(None)
        self.runs.start_turn(row.body, row.time_ns)
        self.requests.enter_turn(row.body["turn_id"])
        self.ready_ns = row.time_ns

    def _begin_request(self, time_ns: int, *, compacts: bool, attempt: int = 1) -> Iterator[Event]:
        yield from self.requests.finish(time_ns)
        if not (self.runs.current or compacts):
            unsent = self.requests.history.unsent
            yield from self.runs.went_on(unsent[-1].message if unsent else None, time_ns)
        if self.runs.turn and (run := self.runs.latest):
            yield self.requests.begin(time_ns, run.id, compacts=compacts, attempt=attempt)

    def _request_sent(self, hook: Record) -> Iterator[Event]:
        kind, turn = hook.body.get("kind"), self.runs.turn
        if turn and turn.id == hook.body.get("turn_id") and kind in FOREGROUND:
            compacts, attempt = FOREGROUND[kind], hook.body.get("attempt_number") or 1
            # A hook may be dated before the prompt's row. Then the reply will begin the request.
            if turn.in_run or compacts or attempt > 1:
                yield from self._begin_request(hook.time_ns, compacts=compacts, attempt=attempt)

    def _usage_recorded(self, row: Record) -> Iterator[Event]:
        response = row.body.get("response_id")
        if response is None or response != self.requests.side_response:
            if not self.requests.open:  # the reply left no row
                yield from self._begin_request(self.ready_ns, compacts=not self.runs.current)
            yield from self.requests.answered(row.body.get("usage"), response, row.time_ns)

    def _context_grew(self, row: Record) -> Iterator[Event]:
        if self.runs.turn and not self._reviewing and items.is_reply(row.body):
            yield from self._replied(row)
            return
        message = self.requests.history.add(row.body, row.metadata.get("history_sequence"))
        self.ready_ns = row.time_ns
        if message is None or self.inheriting:
            return
        if message.role == "tool":
            yield from self.tools.answered(message.parts[0], row.time_ns)
        elif message.role == "assistant":
            self.requests.last_reply = message.text  # a review's findings
        elif self.runs.is_child and not self.runs.current and items.is_task(row.body):
            message.harness_made = None
            yield from self.runs.prompted(message, row.time_ns)
        elif message.harness_made:
            yield from self.tools.reminded(message.text, row.time_ns)

    def _replied(self, row: Record) -> Iterator[Event]:
        if not self.requests.open:
            compacts = bool(row.metadata.get("compaction_output"))
            yield from self._begin_request(self.ready_ns, compacts=compacts)
        message = self.requests.add_reply(row)
        if message and self.runs.latest and row.body["type"] in items.CALLS:
            yield from self.tools.called(message.parts[0], row.time_ns, self.runs.latest.id)

    def _item_completed(self, row: Record) -> Iterable[Event]:
        item, time_ns = row.body["item"], row.time_ns
        if item["type"] == "UserMessage":
            self.ready_ns = time_ns
            return self.runs.prompted(Message(role="user", parts=items.parts_of(item)), time_ns)
        if item["type"] == "EnteredReviewMode":
            self.requests.enter_turn(row.body["turn_id"])
            task = item.get("user_facing_hint") or ""
            return self.runs.start_review(row.body["turn_id"], task, time_ns)
        started_ns = int(row.body.get("started_at_ms") or 0) * MILLISECOND or time_ns
        return self.tools.carried_out(item, started_ns, time_ns, idle=self.runs.turn is None)

    def _compacted(self, row: Record) -> Iterator[Event]:
        yield from self.requests.compacted(row)
        self.ready_ns = row.time_ns
        if run := self.runs.latest:
            yield Compaction(
                id=row.body.get("window_id") or f"{run.id}:{row.line}",
                time_ns=row.time_ns,
                run_id=run.id,
                summary=row.body.get("message") or None,
            )

    def _turn_completed(self, row: Record) -> Iterator[Event]:
        requests, error, time_ns = self.requests, row.body.get("error"), row.time_ns
        if error and self.runs.current and not self._reviewing:
            if not requests.open and (
                requests.last is None or self.ready_ns > requests.last.time_ns
            ):
                yield from self._begin_request(self.ready_ns, compacts=False)
            yield from requests.blame(error.get("message") or "", time_ns)
        yield from requests.finish(time_ns)
        yield from self.tools.left_running(time_ns)
        if error:
            yield from self.runs.fail(error, time_ns)
        else:
            answer = row.body.get("last_agent_message") or requests.last_reply
            yield from self.runs.complete(answer, time_ns)

    def _turn_aborted(self, row: Record) -> Iterator[Event]:
        yield from self.tools.cut_off(row.time_ns)
        yield from self.requests.finish(row.time_ns)
        yield from self.runs.abort(row.body.get("reason"), row.time_ns)
