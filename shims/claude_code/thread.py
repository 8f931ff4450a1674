"""One conversation, the user's or a sub-agent's: its requests, and where its runs begin and end."""

from __future__ import annotations

from collections.abc import Generator

from checkrein.semconv.events import (
    AgentRun,
    BudgetStop,
    Compaction,
    Ending,
    Event,
    Interruption,
    Loss,
    Notice,
    Prompt,
    Source,
)
from checkrein.semconv.messages import Message, parts_of, text_of
from checkrein.shims.claude_code import instructions
from checkrein.shims.claude_code.calls import Calls
from checkrein.shims.claude_code.chain import Chain
from checkrein.shims.claude_code.content import (
    blocks_of,
    is_harness_made,
    is_whole,
    messages_of,
    parts_in,
    text_in,
)
from checkrein.shims.claude_code.history import Said, said_in
from checkrein.shims.claude_code.inputs import Queue
from checkrein.shims.claude_code.jobs import NOTIFICATION, Stopper, TaskEnd
from checkrein.shims.claude_code.requests import Requests
from checkrein.shims.translation.builder import Header, about, answer
from checkrein.shims.translation.loads import Loads
from checkrein.shims.translation.transcripts import MISSING_ROW
from checkrein.shims.translation.translator import Events, Json, State

MAIN = ""
INTERRUPTED = "[Request interrupted by user"
# These become a run only if the model is then asked something.
_COMMANDS = ("<command-name>", "<command-message>", "<bash-input>")
_CAVEATS = ("<local-command-caveat>", "Caveat: The messages below")
_TURN_SOURCES = ("sdk", "repl_main_thread", "agent:")
_TOOL_CHANGES = ("deferred_tools_delta", "mcp_", "plan_mode", "auto_mode", "command_permissions")
_IDENTIFYING = {"id", "time_ns", "parent_id", "parent_call", "interactive", "record"}
_READ_PARTS = {"text", "reasoning", "tool_call"}
_UNREAD_REPLY = "a reply has an unknown shape"
_REMEMBERED = 32
# Rows of one moment reach the file in any order.
_DISORDER_NS = 60 * 10**9


class _Header(Header):
    source: Source


class Thread(State):
    name: str = MAIN  # or the sub-agent's id
    requests: Requests = Requests()
    run: AgentRun | None = None  # the latest
    working: bool = False  # that run is under way
    asked: bool = False  # it has made a request
    ending: Ending | None = None  # how it ends if nothing more happens
    stopped: bool = False  # the harness has ended the turn
    last_ns: int = 0
    command: AgentRun | None = None  # see _COMMANDS
    broken_off: list[str] = []  # runs that did not complete, which nothing continues
    tip: list[str] = []  # the rows from the last message on: a prompt elsewhere is a rewind
    chain: Chain = Chain()
    compaction: Compaction | None = None
    reported_end: TaskEnd | None = None  # of a sub-agent, from outside its own transcript
    # A request between turns, which reached the disk before the prompt that it answers.
    early_request: tuple[Json, int] | None = None
    early_record: str | None = None
    record: str | None = None  # the row being read
    openings: dict[str, str | None] = {}  # the row that opened each recent run
    continued: bool = False  # the run had ended, and the harness has prompted it again
    local_command: AgentRun | None = None  # it has printed its output, and may still prompt
    queue: Queue = Queue()
    loads: Loads = Loads()
    replied_ns: int = 0
    repeating: bool = False
    lacks_last_row: bool = False  # the turn's end follows a row that is not in the file

    def repeats(self, row: Json, time_ns: int) -> bool:
        """Whether a row is a second copy: the harness may write a whole conversation out again.

        The copy goes back both in time and in the chain. A rewind or a clock does only one.
        Progress and results hang off their own call, and may be written late.
        """
        if "uuid" not in row:
            return False
        if self.repeating:
            self.repeating = time_ns <= self.replied_ns or row["uuid"] in self.tip
        elif self.tip and row.get("type") != "progress" and "sourceToolAssistantUUID" not in row:
            long_past = time_ns < self.replied_ns - _DISORDER_NS
            self.repeating = long_past and row.get("parentUuid") not in self.tip
        return self.repeating or self.chain.has(row)

    def take(self, row: Json, time_ns: int, record: str, calls: Calls) -> Events:
        self.record = record
        if "parentUuid" in row:
            self.chain.add(row)
        if row.get("type") == "assistant":
            self.lacks_last_row = False
        elif _marks_a_stop(row) and row.get("parentUuid") not in self.tip:
            self.lacks_last_row = True
        if row.get("type") in ("api-request", "assistant", "system"):
            yield from self._release_request()
        match row.get("type"):
            case "api-request-blob":
                self.requests.history.add_blob(row, record)
            case "queue-operation":
                self.queue.take(row, time_ns, record)
            case "api-request-shape":
                self.requests.add_shape(row)
            case "api-request" if _logs_a_turn(row):
                self.early_request, self.early_record = (row, time_ns), record
                if self.name != MAIN or self.command or (self.working and not self.stopped):
                    yield from self._release_request()
            case "assistant":
                yield from self._assistant(row, time_ns, calls)
            case "user":
                yield from self._user(row, time_ns, calls)
                yield from self._release_request()
            case "attachment":
                yield from self._attachment(row, time_ns, calls)
            case "system":
                yield from self._system(row, time_ns, calls)
            case "mode" | "permission-mode":
                self.requests.tools_note = "mode"
        if "parentUuid" in row:
            self.tip = [*([] if row["type"] in ("user", "assistant") else self.tip), row["uuid"]]
            del self.tip[1:-_REMEMBERED]

    def _release_request(self) -> Events:
        if self.early_request:
            (row, time_ns), self.early_request = self.early_request, None
            run = yield from self._work(row["id"], time_ns)
            run.model = run.model or row.get("params", {}).get("model")
            yield from self.requests.begin(row, run.id, time_ns, self.early_record)
            assert self.requests.call
            yield from self.loads.due_in(self.requests.call)

    def begin(self, run: AgentRun) -> Events:
        self.run, self.command, self.last_ns = run, None, run.time_ns
        self.working, self.asked, self.ending, self.stopped = True, False, None, False
        self.continued, self.local_command, self.lacks_last_row = False, None, False
        self.openings = dict([*self.openings.items(), (run.id, run.record)][-_REMEMBERED:])
        yield run

    def return_to(self, run_id: str | None, time_ns: int) -> None:
        """Between turns, let a notification continue the run that started its task."""
        if self.run and not self.working and run_id not in (None, self.run.id, *self.broken_off):
            self.run = AgentRun(id=str(run_id), time_ns=time_ns, interactive=self.run.interactive)
            self.run.record = self.openings.get(self.run.id)

    def interrupt(self, time_ns: int, source: Source) -> Events:
        if self.run and self.working and time_ns >= self.run.time_ns:
            self.ending, self.stopped, self.run.stopped_by = "interrupted", True, "user"
            self.last_ns = max(self.last_ns, time_ns)
            header = self._header(self.run.id, time_ns)
            header["source"] = source
            yield Interruption(**header, how="cancel")

    def end(
        self, calls: Calls, otherwise: Ending = "abandoned", stopped_by: Stopper | None = None
    ) -> Events:
        """End the run as its rows say it ended, and if they do not, as the caller does."""
        if self.run is None or not self.working:
            return
        if self.lacks_last_row and self.ending == "completed":
            yield from self._lose_answer(self.run.id)
        run, last = self.run, self.requests.call
        if self.ending is None or (self.ending == "interrupted" and stopped_by == "model"):
            run.stopped_by = stopped_by
        run.ending, run.end_ns = self.ending or otherwise, self.last_ns
        if run.ending == "completed" and last and last.output is not None:
            run.output = self._answer_in(last.output)
            kinds = {part.type for message in last.output for part in message.parts}
            if not run.output and kinds - _READ_PARTS:  # the answer may be in one of them
                yield Loss(**self._header(last.id, self.last_ns), reason=_UNREAD_REPLY)
        if run.ending != "completed":
            self.broken_off = [*self.broken_off[-_REMEMBERED:], run.id]
        yield from self.requests.end(self.last_ns)
        yield from calls.cut_off(self.name, self.last_ns)
        yield run
        # A continuation amends the run, and need not repeat the rest.
        self.run = AgentRun(**{name: getattr(run, name) for name in _IDENTIFYING})
        self.working = False

    def _lose_answer(self, run_id: str) -> Events:
        # Some versions show the user a final text and leave its row out of the transcript.
        name, last = f"{run_id}.answer", self.requests.call
        if last is None or any(parts_of(last.output, "tool_call")):
            model = last.model if last else None
            yield from self.requests.infer(name, model, run_id, self.last_ns, None)
        elif text_of(last.output).strip():
            return
        else:
            last.output = None
        reason = "the transcript lacks a turn's last row"
        yield Loss(**self._header(f"{name}.{self.last_ns}", self.last_ns), reason=reason)

    def _answer_in(self, reply: list[Message]) -> list[Message] | None:
        """The reply's answer. None leaves the last one, or the one before a continuation."""
        if text := text_of(reply):
            longest = max(parts_of(reply, "text"), key=lambda part: len(part.text))
            return answer(text, longest.record)
        if any(parts_of(reply, "tool_call")):
            return [] if self.continued else None
        return None if self.continued else []  # a notification may need no answer

    def _work(self, cause: str, time_ns: int) -> Generator[Event, None, AgentRun]:
        """The run in which the model is at work: that under way, one that goes on, or a new one."""
        if self.command:
            yield from self.begin(self.command)
        elif self.run is None or (self.name == MAIN and self.run.id in self.broken_off):
            interactive = self.run.interactive if self.run else None
            run = AgentRun(id=cause, source="transcript", time_ns=time_ns, interactive=interactive)
            run.record = self.record
            yield from self.begin(run)
        elif self.stopped or not self.working:
            self.continued = True
        assert self.run
        self.working, self.asked, self.ending, self.stopped = True, True, None, False
        self.last_ns = max(self.last_ns, time_ns)
        return self.run

    def _assistant(self, row: Json, time_ns: int, calls: Calls) -> Events:
        if not is_whole(message := row.get("message", {})):
            yield Loss(**self._header(row["uuid"], time_ns), reason=_UNREAD_REPLY)
            return
        if row.get("isApiErrorMessage"):
            yield from self._fatal_error(row, time_ns, calls)
            return
        said = said_in(row, self.record)
        if message.get("model") != "<synthetic>":
            if not self.requests.is_reply(row):
                yield from self._infer_request(message["id"], message.get("model"), time_ns)
            yield from self._reply(row, time_ns, calls)
            if self.chain.take_gap():
                yield Loss(**self._header(row["uuid"], time_ns), reason=MISSING_ROW)
        self.requests.history.add(said)

    def _infer_request(self, name: str, model: str | None, time_ns: int) -> Events:
        asked_ns = self.command.time_ns if self.command else self.last_ns
        asked_ns = asked_ns if self.working or self.command else time_ns
        run = yield from self._work(name, asked_ns)
        run.model = run.model or model
        call = yield from self.requests.infer(name, model, run.id, asked_ns, self.record)
        yield from self.loads.due_in(call, off_record=True)  # no message row holds them
        for one in self.queue.unshown(time_ns):
            call.grade = "approximate"  # it may have held an input that no row shows
            if one.typed:
                header = self._header(str(one.record), asked_ns)
                yield Prompt(**header, record=one.record, text=one.typed, author="user")

    def _reply(self, row: Json, time_ns: int, calls: Calls) -> Events:
        if self.requests.call and self.requests.call.output is None:
            calls.pass_over(self.name)
        self.requests.add_reply(row, time_ns, self.record)
        self.replied_ns = time_ns
        self.last_ns = max(self.last_ns, time_ns)
        call = self.requests.call
        assert call
        for block in blocks_of(row["message"].get("content")):
            if block.get("type") == "tool_use":
                yield calls.begin(row, block, self.name, str(call.run_id), time_ns)
        # Older versions leave the stop reason out.
        spoke = text_of(call.output).strip()
        answered = call.finish_reasons == ["stop"] or (not call.finish_reasons and spoke)
        acted = any(parts_of(call.output, "tool_call"))
        self.ending = "completed" if answered and not acted else None

    def _fatal_error(self, row: Json, time_ns: int, calls: Calls) -> Events:
        text = text_in(row["message"].get("content"))
        error_type = str(row.get("apiErrorType") or row.get("error") or "unknown")
        if self.requests.history.awaits_a_reply:
            yield from self._infer_request(row["uuid"], None, time_ns)
        run = yield from self._work(row["uuid"], time_ns)
        self.requests.fail(error_type, text, time_ns)
        self.ending, run.error_type, run.error = "failed", error_type, text
        yield Notice(**self._header(row["uuid"], time_ns), level="error", text=text)
        yield from self.end(calls)

    def _user(self, row: Json, time_ns: int, calls: Calls) -> Events:
        said = said_in(row, self.record)
        text = text_in(said.blocks)
        if said.is_result:
            if self.working and row.get("toolCallEnded") != "end_unknown":
                self.last_ns = max(self.last_ns, time_ns)
        elif "toolUseResult" in row:
            yield Loss(**self._header(row["uuid"], time_ns), reason="a result has an unknown shape")
            return
        elif row.get("isCompactSummary"):
            if self.compaction:
                yield self.compaction.model_copy(update={"summary": text, "record": None})
                self.compaction = None
            elif self.requests.history.sent:  # the row of the boundary was not read
                self.requests.history.compact()
        elif text.startswith(INTERRUPTED) and row.get("interruptedBySystem"):
            if self.run and self.working:
                self.ending, self.stopped, self.run.stopped_by = "interrupted", True, "harness"
                self.last_ns = max(self.last_ns, time_ns)
        elif text.startswith(INTERRUPTED):
            if self.command:  # it had gone to the model
                yield from self.begin(self.command)
            yield from self.interrupt(time_ns, "transcript")
            if self.name == MAIN:  # a sub-agent's parent has yet to say who stopped it
                yield from self.end(calls)
        elif text.startswith("<local-command-stdout>"):
            self.command, self.local_command = None, self.command
        elif row.get("isMeta") and not text.startswith(NOTIFICATION):
            if "previous response had no visible output" in text:
                self.requests.reply_was_empty()
            if self.local_command and not text.startswith(_CAVEATS):
                self.command, self.local_command = self.local_command, None
        elif not text.startswith(("<bash-stdout>", "<bash-stderr>", "<local-command-")):
            yield from self._prompt(row, said, time_ns, calls)
        self.requests.history.add(said)

    def _prompt(self, row: Json, said: Said, time_ns: int, calls: Calls) -> Events:
        text, history = text_in(said.blocks), self.requests.history
        # What follows the caveat was for the harness, such as a command that it does not know.
        local = any(text_in(last.blocks).startswith(_CAVEATS) for last in history.unsent[-1:])
        rewound = bool(self.tip) and row.get("parentUuid") not in self.tip
        if rewound:
            history.note = history.note or "rewind"
        if (rewound or row.get("parentUuid") not in history.branches) and "parentUuid" in row:
            said.follows = row["parentUuid"] or "start"
            history.branch_at(said.follows)
        self.command = self.local_command = None
        self.queue.unshown(time_ns)  # what left the queue between turns joined none
        if self.name != MAIN and not self.asked:
            return  # the sub-agent's brief, which its run already has
        if self.name != MAIN or is_harness_made(row, text):
            yield from self._work(row["uuid"], time_ns)
            yield Prompt(**self._header(row["uuid"], time_ns), text=text, author="harness")
        elif self.working and not (self.asked or self.stopped or rewound):
            yield Prompt(**self._header(row["uuid"], time_ns), text=text, author="user")
        else:
            # A cancel before the first word of the reply takes the prompt back, and leaves no row.
            if rewound and not self.ending:
                yield from self.interrupt(self.last_ns, "transcript")
            yield from self.end(calls)
            run = _run_opened_by(row, said, time_ns)
            if local or text.startswith(_COMMANDS):
                self.command = run
            else:
                yield from self.begin(run)

    def _attachment(self, row: Json, time_ns: int, calls: Calls) -> Events:
        attachment = row["attachment"]
        kind = attachment.get("type", "")
        header = self._header(row["uuid"], max(time_ns, self.last_ns))
        if kind.startswith(_TOOL_CHANGES):
            self.requests.tools_note = kind
        elif kind in instructions.ATTACHMENTS:
            instructions.read(row, self.record, self.loads)
        elif kind == "queued_command":
            blocks = blocks_of(attachment.get("prompt"))
            text = text_in(blocks)
            by_harness = self.name != MAIN or is_harness_made(attachment, text)
            records = [self.record] * len(blocks)
            said = Said(role="user", blocks=blocks, records=records, harness_made=by_harness)
            self.requests.history.add(said)
            self.queue.show(text)
            if self.working:
                yield Prompt(**header, text=text, author="harness" if by_harness else "user")
        elif kind == "max_turns_reached" and self.working:
            self.ending, self.last_ns = "out_of_budget", header["time_ns"]
            yield BudgetStop(**header, limit="turns")
            yield from self.end(calls)
        elif kind == "hook_system_message" and attachment.get("hookEvent") == "PreToolUse":
            yield Notice(**header, level="warning", text=attachment.get("content"))
        elif kind == "hook_stopped_continuation" and self.working:
            self.last_ns = header["time_ns"]
            yield Notice(**header, level="warning", text=attachment.get("message"))
            yield from self.end(calls, "interrupted", "harness")

    def _system(self, row: Json, time_ns: int, calls: Calls) -> Events:
        header = self._header(row["uuid"], time_ns)
        match row.get("subtype"):
            case "compact_boundary":
                self.requests.history.compact()
                self.loads.compacted()
                self.loads.doubt_all(row["uuid"], self.record)
                self.compaction = Compaction(**header)
                yield self.compaction
            case "microcompact_boundary":
                self.requests.history.note = "pruned"
            case "local_command":
                self.command = None
            case "api_error":
                error = row.get("error") or {}
                error_type = str(error.get("status") or "connection_error")
                self.requests.fail(error_type, error.get("formatted"), time_ns)
            case "stop_hook_summary" if row.get("hookErrors"):
                pass  # a hook of the user's may have sent the model back to work
            case "stop_hook_summary" | "turn_duration":
                yield from self._turn_ended(row, time_ns, calls)
            case _ if row.get("level") in ("warning", "error") and self.run:
                yield Notice(**header, level=row["level"], text=row.get("content"))

    def _turn_ended(self, row: Json, time_ns: int, calls: Calls) -> Events:
        if self.run and self.working and self.asked:
            self.requests.reply_was_empty()
            self.ending, self.stopped = self.ending or "completed", True
            self.last_ns = max(self.last_ns, time_ns)
            if self.run.interactive is None and row["subtype"] == "turn_duration":
                self.run.interactive = True  # only the terminal writes this row
            # A headless run waits for its background work. And the reply's last row may be late.
            if self.run.interactive and not self.lacks_last_row:
                yield from self.end(calls)

    def _header(self, name: str, time_ns: int) -> _Header:
        return {**about(self.run, name, time_ns), "source": "transcript"}


def _logs_a_turn(request: Json) -> bool:
    """A row that lacks any of these is passed over, and the message rows stand in."""
    whole = request.keys() >= {"id", "keep", "tail"}
    return whole and bool(request.get("querySource", "sdk").startswith(_TURN_SOURCES))


def _marks_a_stop(row: Json) -> bool:
    hook = row.get("data", {}).get("hookEvent") if row.get("type") == "progress" else None
    return hook == "Stop" or row.get("subtype") in ("stop_hook_summary", "turn_duration")


def _run_opened_by(row: Json, said: Said, time_ns: int) -> AgentRun:
    entrypoint = row.get("entrypoint")
    headless = entrypoint and (
        entrypoint.startswith("sdk") or (entrypoint == "cli" and row.get("promptSource") == "sdk")
    )
    return AgentRun(
        id=row["uuid"],
        source="transcript",
        time_ns=time_ns,
        record=next(iter(said.records), None),
        agent_name="claude-code",
        interactive=not headless if entrypoint else None,
        directory=row.get("cwd"),
        # The run names the row. Its input must be the same in a fork's copy of the file.
        input=messages_of("user", parts_in(said.blocks, None)),
    )
