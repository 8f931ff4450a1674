"""One conversation, the user's or a sub-agent's: its requests, and where its runs begin and end."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TypedDict

from pydantic import BaseModel

from checkrein.semconv.events import (
    AgentRun,
    BudgetStop,
    Compaction,
    Ending,
    Event,
    Interruption,
    Notice,
    Prompt,
    Source,
)
from checkrein.semconv.messages import parts_of, say, text_of
from checkrein.shims.claude_code.calls import Calls
from checkrein.shims.claude_code.content import blocks_of, messages_of, text_in
from checkrein.shims.claude_code.history import Said, said_in
from checkrein.shims.claude_code.jobs import NOTIFICATION, Stopper, TaskEnd
from checkrein.shims.claude_code.requests import Requests
from checkrein.shims.translator import Json

MAIN = ""
INTERRUPTED = "[Request interrupted by user"
# These become a run only if the model is then asked something.
_COMMANDS = ("<command-name>", "<command-message>", "<bash-input>")
_TURN_SOURCES = ("sdk", "repl_main_thread", "agent:")
_TOOL_CHANGES = ("deferred_tools_delta", "mcp_", "plan_mode", "auto_mode", "command_permissions")
_IDENTIFYING = {"id", "time_ns", "parent_id", "parent_call", "interactive"}
_REMEMBERED = 32


class _Header(TypedDict):
    id: str
    run_id: str | None
    source: Source
    time_ns: int


class Thread(BaseModel):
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
    compaction: Compaction | None = None
    reported_end: TaskEnd | None = None  # of a sub-agent, from outside its own transcript
    # A request between turns, which reached the disk before the prompt that it answers.
    early_request: tuple[Json, int] | None = None

    def take(self, row: Json, time_ns: int, calls: Calls) -> Iterator[Event]:
        if row.get("type") in ("api-request", "assistant", "system"):
            yield from self._release_request()
        match row.get("type"):
            case "api-request-blob":
                self.requests.history.add_blob(row)
            case "api-request-shape":
                self.requests.add_shape(row)
            case "api-request" if row.get("querySource", "sdk").startswith(_TURN_SOURCES):
                self.early_request = row, time_ns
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
            earlier = [] if row["type"] in ("user", "assistant") else self.tip[-_REMEMBERED:]
            self.tip = [*earlier, row["uuid"]]

    def _release_request(self) -> Iterator[Event]:
        if self.early_request:
            (row, time_ns), self.early_request = self.early_request, None
            run = yield from self._work(row["id"], time_ns)
            run.model = run.model or row.get("params", {}).get("model")
            yield from self.requests.begin(row, run.id, time_ns)

    def begin(self, run: AgentRun) -> Iterator[Event]:
        self.run, self.command, self.last_ns = run, None, run.time_ns
        self.working, self.asked, self.ending, self.stopped = True, False, None, False
        yield run

    def return_to(self, run_id: str | None, time_ns: int) -> None:
        """Between turns, let a notification continue the run that started its task."""
        if self.run and not self.working and run_id not in (None, self.run.id, *self.broken_off):
            self.run = AgentRun(id=str(run_id), time_ns=time_ns, interactive=self.run.interactive)

    def interrupt(self, time_ns: int, source: Source) -> Iterator[Event]:
        if self.run and self.working and time_ns >= self.run.time_ns:
            self.ending, self.stopped, self.run.stopped_by = "interrupted", True, "user"
            self.last_ns = max(self.last_ns, time_ns)
            header = self._header(self.run.id, time_ns)
            header["source"] = source
            yield Interruption(**header, how="cancel")

    def end(
        self, calls: Calls, otherwise: Ending = "abandoned", stopped_by: Stopper | None = None
    ) -> Iterator[Event]:
        """End the run as its rows say it ended, and if they do not, as the caller does."""
        if self.run is None or not self.working:
            return
        run, last = self.run, self.requests.call
        if self.ending is None or (self.ending == "interrupted" and stopped_by == "model"):
            run.stopped_by = stopped_by
        run.ending, run.end_ns = self.ending or otherwise, self.last_ns
        if run.ending == "completed" and last and last.output is not None:
            answer = text_of(last.output)
            if answer or not any(parts_of(last.output, "tool_call")):
                run.output = [say("assistant", answer)] if answer else []
        if run.ending != "completed":
            self.broken_off = [*self.broken_off[-_REMEMBERED:], run.id]
        yield from self.requests.end(self.last_ns)
        yield from calls.cut_off(self.name, self.last_ns)
        yield run
        # A continuation amends the run, and need not repeat the rest.
        self.run = AgentRun(**run.model_dump(include=_IDENTIFYING))
        self.working = False

    def _work(self, cause: str, time_ns: int) -> Generator[Event, None, AgentRun]:
        """The model is at work: in the run under way, in one that goes on, or in a new one."""
        if self.command:
            yield from self.begin(self.command)
        elif self.run is None or (self.name == MAIN and self.run.id in self.broken_off):
            interactive = self.run.interactive if self.run else None
            run = AgentRun(id=cause, source="transcript", time_ns=time_ns, interactive=interactive)
            yield from self.begin(run)
        assert self.run
        self.working, self.asked, self.ending, self.stopped = True, True, None, False
        self.last_ns = max(self.last_ns, time_ns)
        return self.run

    def _assistant(self, row: Json, time_ns: int, calls: Calls) -> Iterator[Event]:
        message = row["message"]
        if row.get("isApiErrorMessage"):
            yield from self._fatal_error(row, time_ns, calls)
            return
        if message.get("model") != "<synthetic>":
            if not self.requests.is_reply(row):
                asked_ns = self.command.time_ns if self.command else self.last_ns
                asked_ns = asked_ns if self.working or self.command else time_ns
                run = yield from self._work(message["id"], asked_ns)
                run.model = run.model or message.get("model")
                yield from self.requests.infer(row, run.id, asked_ns)
            yield from self._reply(message, time_ns, calls)
        self.requests.history.add(said_in(row))

    def _reply(self, message: Json, time_ns: int, calls: Calls) -> Iterator[Event]:
        self.requests.add_reply(message, time_ns)
        self.last_ns = max(self.last_ns, time_ns)
        call = self.requests.call
        assert call
        for block in blocks_of(message.get("content")):
            if block.get("type") == "tool_use":
                yield calls.begin(block, self.name, str(call.run_id), time_ns)
        # Older versions leave the stop reason out.
        answered = call.finish_reasons == ["stop"] or (not call.finish_reasons and call.output)
        acted = any(parts_of(call.output, "tool_call"))
        self.ending = "completed" if answered and not acted else None

    def _fatal_error(self, row: Json, time_ns: int, calls: Calls) -> Iterator[Event]:
        text = text_in(row["message"].get("content"))
        error_type = str(row.get("apiErrorType") or row.get("error") or "unknown")
        run = yield from self._work(row["uuid"], time_ns)
        self.requests.fail(error_type, text, time_ns)
        self.ending, run.error_type, run.error = "failed", error_type, text
        yield Notice(**self._header(row["uuid"], time_ns), level="error", text=text)
        yield from self.end(calls)

    def _user(self, row: Json, time_ns: int, calls: Calls) -> Iterator[Event]:
        said = said_in(row)
        text = text_in(said.blocks)
        if said.is_result:
            if self.working and row.get("toolCallEnded") != "end_unknown":
                self.last_ns = max(self.last_ns, time_ns)
        elif row.get("isCompactSummary"):
            if self.compaction:
                yield self.compaction.model_copy(update={"summary": text})
                self.compaction = None
        elif text.startswith(INTERRUPTED) and row.get("interruptedBySystem"):
            if self.run and self.working:
                self.ending, self.stopped, self.run.stopped_by = "interrupted", True, "harness"
                self.last_ns = max(self.last_ns, time_ns)
        elif text.startswith(INTERRUPTED):
            yield from self.interrupt(time_ns, "transcript")
            if self.name == MAIN:  # a sub-agent's parent has yet to say who stopped it
                yield from self.end(calls)
        elif text.startswith("<local-command-stdout>"):
            self.command = None
        elif row.get("isMeta") and not text.startswith(NOTIFICATION):
            if "previous response had no visible output" in text:
                self.requests.reply_was_empty()
        elif not text.startswith(("<bash-stdout>", "<local-command-")):
            yield from self._prompt(row, text, time_ns, calls)
        self.requests.history.add(said)

    def _prompt(self, row: Json, text: str, time_ns: int, calls: Calls) -> Iterator[Event]:
        rewound = bool(self.tip) and row.get("parentUuid") not in self.tip
        if rewound:
            self.requests.history.note = self.requests.history.note or "rewind"
        self.command = None
        if self.name != MAIN and not self.asked:
            return  # the sub-agent's brief, which its run already has
        if self.name != MAIN or _is_from_harness(row, text):
            yield from self._work(row["uuid"], time_ns)
            yield Prompt(**self._header(row["uuid"], time_ns), text=text, author="harness")
        elif self.working and not (self.asked or self.stopped or rewound):
            yield Prompt(**self._header(row["uuid"], time_ns), text=text, author="user")
        else:
            # A cancel before the first word of the reply takes the prompt back, and leaves no row.
            if rewound and not self.ending:
                yield from self.interrupt(self.last_ns, "transcript")
            yield from self.end(calls)
            run = _run_opened_by(row, time_ns)
            if text.startswith(_COMMANDS):
                self.command = run
            else:
                yield from self.begin(run)

    def _attachment(self, row: Json, time_ns: int, calls: Calls) -> Iterator[Event]:
        attachment = row["attachment"]
        kind = attachment.get("type", "")
        header = self._header(row["uuid"], max(time_ns, self.last_ns))
        if kind.startswith(_TOOL_CHANGES):
            self.requests.tools_note = kind
        elif kind == "queued_command":
            blocks = blocks_of(attachment.get("prompt"))
            text = text_in(blocks)
            by_harness = self.name != MAIN or _is_from_harness(attachment, text)
            self.requests.history.add(Said(role="user", blocks=blocks, harness_made=by_harness))
            if self.working:
                yield Prompt(**header, text=text, author="harness" if by_harness else "user")
        elif kind == "max_turns_reached" and self.working:
            self.ending, self.last_ns = "out_of_budget", header["time_ns"]
            yield BudgetStop(**header, limit="turns")
            yield from self.end(calls)
        elif kind == "hook_stopped_continuation" and self.working:
            self.last_ns = header["time_ns"]
            yield Notice(**header, level="warning", text=attachment.get("message"))
            yield from self.end(calls, "interrupted", "harness")

    def _system(self, row: Json, time_ns: int, calls: Calls) -> Iterator[Event]:
        header = self._header(row["uuid"], time_ns)
        match row.get("subtype"):
            case "compact_boundary":
                self.requests.history.compact()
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
                yield from self._turn_ended(time_ns, calls)
            case _ if row.get("level") in ("warning", "error") and self.run:
                yield Notice(**header, level=row["level"], text=row.get("content"))

    def _turn_ended(self, time_ns: int, calls: Calls) -> Iterator[Event]:
        if self.run and self.working and self.asked:
            self.requests.reply_was_empty()
            self.ending, self.stopped = self.ending or "completed", True
            self.last_ns = max(self.last_ns, time_ns)
            if self.run.interactive:  # a headless run waits for its background work
                yield from self.end(calls)

    def _header(self, name: str, time_ns: int) -> _Header:
        run_id = self.run.id if self.run else None
        return {"id": name, "run_id": run_id, "source": "transcript", "time_ns": time_ns}


def _is_from_harness(record: Json, text: str) -> bool:
    origin = (record.get("origin") or {}).get("kind")
    return (
        origin == "task-notification" or text.startswith(NOTIFICATION) or bool(record.get("isMeta"))
    )


def _run_opened_by(row: Json, time_ns: int) -> AgentRun:
    entrypoint = row.get("entrypoint")
    headless = entrypoint and (
        entrypoint.startswith("sdk") or (entrypoint == "cli" and row.get("promptSource") == "sdk")
    )
    return AgentRun(
        id=row["uuid"],
        source="transcript",
        time_ns=time_ns,
        agent_name="claude-code",
        interactive=not headless if entrypoint else None,
        directory=row.get("cwd"),
        input=messages_of("user", row["message"]["content"]),
    )
