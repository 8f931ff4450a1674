"""Claude Code's transcripts and hook events, as events.

The transcripts carry the story. Hooks run ahead of them, so what a hook adds is held until the
rows have caught up with it.
"""

from __future__ import annotations

from functools import partial
from typing import Literal

from checkrein.semconv.events import AgentRun, Ending, Loss, Shutdown, ToolCall
from checkrein.semconv.messages import say
from checkrein.shims.claude_code import jobs, tools
from checkrein.shims.claude_code.calls import Ask, Calls, OpenCall
from checkrein.shims.claude_code.content import blocks_of, text_in
from checkrein.shims.claude_code.history import said_in
from checkrein.shims.claude_code.jobs import NOTIFICATION, Jobs, Stopper, TaskEnd
from checkrein.shims.claude_code.thread import INTERRUPTED, MAIN, Thread
from checkrein.shims.translation.arguments import text_argument
from checkrein.shims.translation.builder import about
from checkrein.shims.translation.transcripts import milliseconds
from checkrein.shims.translation.translator import Events, Json, Row, State, Tapped, Translator

# Rows reach the disk about 100 ms after the fact.
_SETTLE_NS = 10**9
_REMEMBERED = 64
_REMEMBERED_CALLS = 8
_DELEGATING_TOOLS = ("Agent", "Task")
_NAMES_A_CALL = {"tool_use_id", "tool_name"}
_SIGNS_OF_WORK = ("bash_progress", "agent_progress", "mcp_progress")
_ENDINGS: dict[str, Ending] = {
    "completed": "completed",
    "failed": "failed",
    "stopped": "interrupted",
    "lost": "abandoned",
}


class Mark(State):
    """A moment that only a hook records."""

    what: Literal["interrupt", "resume", "leave", "exit"]
    time_ns: int


class ClaudeCodeTranslator(Translator, State):
    main: Thread = Thread()
    agents: dict[str, Thread] = {}
    calls: Calls = Calls()
    jobs: Jobs = Jobs()
    marks: list[Mark] = []
    # Sub-agents that a hook has named, perhaps before any row has.
    announced: list[str] = []
    # Calls that ended without naming their sub-agent, as a failed or a cancelled one does.
    unnamed: list[tuple[ToolCall, TaskEnd]] = []
    agent_stops: dict[str, int] = {}
    causes: dict[str, str] = {}  # the run that started each recent task
    waits_for_tasks: bool = False
    stem: str = ""  # the main transcript's path, which is also the folder of the sub-agents'
    lines_read: int = 0  # of that transcript, which comes again from the top if it is moved
    last_ns: int = 0
    begun_ns: int = 0  # earlier rows are copies from the session that this one is a fork of

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        return body.get("session_id") or body.get("sessionId")

    @classmethod
    def recognises(cls, row: Json) -> bool:
        return {"parentUuid", "sessionId", "uuid", "isSidechain"} <= row.keys()

    def tapped(self, event: Tapped) -> Events:
        body, time_ns = event.body, event.time_ns
        agent = body.get("agent_id") or MAIN
        if (path := body.get("transcript_path")) and path not in self.transcripts:
            self.transcripts.append(path)
        match body.get("hook_event_name"):
            case "PostToolUse" | "PostToolUseFailure" if body.keys() >= _NAMES_A_CALL:
                self.calls.hear(body["tool_use_id"], tools.outcome_in_hook(body))
            case "PermissionRequest" if "tool_name" in body:
                name, arguments = body["tool_name"], body.get("tool_input")
                ask = Ask(thread=agent, name=name, arguments=arguments, time_ns=time_ns)
                self.calls.asks.append(ask)
            case "SubagentStart" if agent not in self.agents:
                self.announced.append(agent)
            case "SubagentStop":
                self.agent_stops[agent] = time_ns
            case "Stop":
                self.waits_for_tasks = bool(body.get("background_tasks"))
            case "Interrupt" if agent == MAIN:  # earlier installs have this hook
                self.marks.append(Mark(what="interrupt", time_ns=time_ns))
            case "SessionStart" if body.get("source") == "resume":
                self.marks.append(Mark(what="resume", time_ns=time_ns))
            case "SessionStart" if body.get("source") == "fork":
                self.begun_ns = time_ns
            case "SessionEnd":
                # After /clear and /resume the process lives on, and so does its background work.
                lives_on = body.get("reason") in ("clear", "resume")
                self.marks.append(Mark(what="leave" if lives_on else "exit", time_ns=time_ns))
        yield from ()

    def row(self, row: Row) -> Events:
        body = row.body
        self.version = body.get("version") or self.version
        time_ns = self.last_ns = _time_of(body) or self.last_ns
        thread = self.main
        if "/subagents/agent-" in row.path:
            agent = row.path.rpartition("/agent-")[2].removesuffix(".jsonl")
            yield from self._adopt(agent, body)
            if agent not in self.agents:
                if row.line == 1 and not self.lines_read:
                    reason = "a sub-agent's transcript has no session's transcript beside it"
                    yield Loss(id=agent, source="transcript", time_ns=time_ns, reason=reason)
                return
            thread = self.agents[agent]
        elif body.get("isSidechain") or row.line <= self.lines_read:
            return
        else:
            self.stem, self.lines_read = row.path.removesuffix(".jsonl"), row.line
        if self._is_copy(body, time_ns):
            if body.get("type") in ("user", "assistant"):
                thread.requests.history.add(said_in(body, row.record))
            return
        if thread.repeats(body, time_ns):
            return
        if thread is self.main and body.get("type") in ("assistant", "user"):
            yield from self._apply_cancels(time_ns - _SETTLE_NS)
        match body.get("type"):
            case "call-started" if "toolUseId" in body:
                self.calls.started.append(body["toolUseId"])
            case "progress" if (body.get("data") or {}).get("type") in _SIGNS_OF_WORK:
                if entry := self.calls.open.get(body.get("parentToolUseID", "")):
                    entry.progressed = True
            case "queue-operation" if body.get("operation") == "enqueue":
                self.begun_ns = self.begun_ns or _time_of(body) or 0
                yield from self._notified(text_in(body.get("content")), time_ns)
            case "attachment" if body["attachment"].get("type") == "queued_command":
                yield from self._notified(text_in(body["attachment"].get("prompt")), time_ns)
            case "user":
                yield from self._user_row(thread, body, time_ns)
        yield from thread.take(body, time_ns, row.record, self.calls)

    def caught_up(self, now_ns: int) -> Events:
        settled_ns = now_ns - _SETTLE_NS
        yield from self.calls.match_asks(now_ns)
        yield from self._end_agents(settled_ns)
        delegating = self.unnamed or self.calls.running(*_DELEGATING_TOOLS)
        if delegating and self._follow(self.announced):
            return  # a sub-agent in the foreground, whose rows the next pass brings
        yield from self._apply_marks(settled_ns)
        yield from self._end_agents(settled_ns)
        waits = self.waits_for_tasks and self.main.ending == "completed"
        if self.main.stopped and self.main.last_ns <= settled_ns and not waits:
            yield from self.main.end(self.calls)
        self.calls.forget_leftovers()
        self.announced = [name for name in self.announced[-_REMEMBERED:] if name not in self.agents]
        del self.unnamed[:-_REMEMBERED_CALLS]
        self.causes = dict(list(self.causes.items())[-_REMEMBERED:])
        self.agent_stops = dict(list(self.agent_stops.items())[-_REMEMBERED:])

    def close(self, time_ns: int) -> Events:
        end_ns = max([time_ns, self.last_ns, *(mark.time_ns for mark in self.marks)])
        yield from self._end_agents(end_ns)
        yield from self._apply_marks(end_ns)
        yield from self._end_agents(end_ns)
        for agent in self.agents.values():
            yield from self._end_agent(agent)
        yield from self.main.end(self.calls)

    def _is_copy(self, row: Json, time_ns: int) -> bool:
        before_the_start = self.main.run is None and "uuid" in row and time_ns < self.begun_ns
        return before_the_start or bool(row.get("forkedFrom"))

    def _user_row(self, thread: Thread, row: Json, time_ns: int) -> Events:
        blocks = blocks_of(row["message"].get("content"))
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            if entry := self.calls.answered_by(row, block):
                yield from self._result(thread, entry, row, block, time_ns)
        text = text_in(blocks)
        # Results and the notice of a cancel can be written after the hook of the exit.
        if thread is self.main and not (results or text.startswith(INTERRUPTED)):
            yield from self._apply_marks(time_ns)
        yield from self._notified(text, time_ns)
        if thread is self.main and text.startswith(NOTIFICATION):
            for task in jobs.tasks_in(text)[:1]:
                thread.return_to(self.causes.get(task), time_ns)

    def _result(
        self, thread: Thread, entry: OpenCall, row: Json, block: Json, time_ns: int
    ) -> Events:
        call = entry.call
        if row.get("toolCallEnded") == "end_unknown":  # written by the next process
            yield from self._apply_marks(time_ns)
            yield from thread.end(self.calls)
        outcome = yield from self.calls.end(entry, row, block, time_ns)
        if outcome is None or outcome.is_teammate:
            return
        observed = outcome.observed
        if (task := outcome.job or outcome.agent) and thread is self.main:
            self.causes[task] = str(call.run_id)
        if outcome.job:
            yield from self.jobs.begin(outcome.job, call, doomed=outcome.job_is_doomed)
        if outcome.agent:
            yield from self._delegate(outcome.agent, call)
        if call.name in (*_DELEGATING_TOOLS, "Skill") and not outcome.agent_goes_on:
            end = TaskEnd(task="", time_ns=time_ns, status="completed")
            if observed.interrupted or observed.error_type:
                end.status = "stopped" if observed.interrupted else "failed"
            if agent := self._agent_of(call):
                agent.reported_end = end
            elif call.action == "delegate":
                self.unnamed.append((call, end))
        elif observed.error_type or observed.interrupted:
            return
        elif call.name in tools.STOP_TOOLS and (task := tools.task_of(call)):
            yield from self._task_ended(
                TaskEnd(task=task, time_ns=time_ns, status="stopped", stopped_by="model")
            )
        elif call.job_id and observed.exit_code is not None:
            code = observed.exit_code
            yield from self._task_ended(
                TaskEnd(task=call.job_id, time_ns=time_ns, status="completed", exit_code=code)
            )
        elif call.job_id and outcome.task_status in ("completed", "failed"):
            yield from self._task_ended(
                TaskEnd(task=call.job_id, time_ns=time_ns, status=outcome.task_status)
            )
        elif call.action == "answer":
            thread.ending = "completed"

    def _delegate(self, agent: str, call: ToolCall) -> Events:
        if agent in self.agents or not agent.replace("-", "").replace("_", "").isalnum():
            return
        self._follow([agent])
        self.agents[agent] = Thread(name=agent)
        given = partial(text_argument, call.arguments)
        kind, brief = given("subagent_type"), given("prompt")
        yield from self.agents[agent].begin(
            AgentRun(
                id=agent,
                source="transcript",
                record=call.record,
                time_ns=call.time_ns,
                parent_id=call.run_id,
                parent_call=call.id,
                thread_id=agent,
                agent_name=kind or given("skill") or "general-purpose",
                forked=kind == "fork" or None,
                interactive=self.main.run.interactive if self.main.run else None,
                input=[say("user", brief)] if brief else None,
            )
        )

    def _adopt(self, agent: str, row: Json) -> Events:
        """A foreground call names its sub-agent only at the end, so match them by the brief."""
        if agent in self.agents or row.get("type") != "user":
            return
        brief = text_in(row["message"].get("content"))
        running = [(entry.call, None) for entry in self.calls.running(*_DELEGATING_TOOLS)]
        for call, end in [*self.unnamed, *running]:
            prompt = text_argument(call.arguments, "prompt")
            if prompt and prompt in brief and not self._agent_of(call):
                yield from self._delegate(agent, call)
                self.agents[agent].reported_end = end
                return

    def _agent_of(self, call: ToolCall) -> Thread | None:
        agents = self.agents.values()
        return next((one for one in agents if one.run and one.run.parent_call == call.id), None)

    def _follow(self, agents: list[str]) -> bool:
        paths = [f"{self.stem}/subagents/agent-{agent}.jsonl" for agent in agents]
        new = [path for path in paths if path not in self.transcripts]
        self.transcripts += new
        return bool(new)

    def _notified(self, text: str, time_ns: int) -> Events:
        if not text.startswith(NOTIFICATION):
            return
        stopping = [tools.task_of(entry.call) for entry in self.calls.running(*tools.STOP_TOOLS)]
        for end in jobs.ends_in(text, time_ns):
            if end.status == "stopped" and end.task in stopping:
                end.stopped_by = "model"
            yield from self._task_ended(end)

    def _task_ended(self, end: TaskEnd) -> Events:
        if agent := self.agents.get(end.task):
            earlier = agent.reported_end
            # The notification that follows the model's own stop does not say whose it was.
            if not (earlier and earlier.stopped_by == "model" and end.status == "stopped"):
                agent.reported_end = end
        else:
            yield from self.jobs.end(end)

    def _end_agents(self, until_ns: int) -> Events:
        for name, agent in self.agents.items():
            if not agent.working:
                continue
            end, stop_ns = agent.reported_end, self.agent_stops.get(name, 0)
            request_ns = agent.requests.call.time_ns if agent.requests.call else 0
            if end and request_ns <= end.time_ns <= until_ns:
                if end.status == "completed":
                    agent.requests.reply_was_empty()
                yield from self._end_agent(agent, _ENDINGS[end.status], end.stopped_by)
            elif agent.ending and request_ns < stop_ns <= until_ns:
                yield from self._end_agent(agent)
            if not agent.working:
                agent.requests.history.blobs.clear()
                agent.requests.history.recent.clear()
                agent.requests.names.used.clear()
                agent.chain.recent.clear()

    def _end_agent(
        self, agent: Thread, otherwise: Ending = "abandoned", stopped_by: Stopper | None = None
    ) -> Events:
        if agent.run and agent.working and not agent.tip:
            end_ns = agent.reported_end.time_ns if agent.reported_end else 0
            agent.last_ns = max(agent.last_ns, end_ns)
            at = about(agent.run, agent.name, agent.run.time_ns)
            yield Loss(**at, source="transcript", reason="the sub-agent's transcript is missing")
        yield from agent.end(self.calls, otherwise, stopped_by)

    def _apply_cancels(self, until_ns: int) -> Events:
        # A cancel goes before the rows of the work that ignored it, however late they are read.
        marks = self.marks
        while marks and marks[0].what == "interrupt" and marks[0].time_ns <= until_ns:
            yield from self._apply(marks.pop(0))

    def _apply_marks(self, until_ns: int) -> Events:
        while self.marks and self.marks[0].time_ns <= until_ns:
            yield from self._apply(self.marks.pop(0))

    def _apply(self, mark: Mark) -> Events:
        if mark.what == "interrupt":
            if self.main.ending is None:
                yield from self.main.interrupt(mark.time_ns, "hook")
        elif mark.what == "resume":
            if mark.time_ns > self.main.last_ns:
                yield from self.main.end(self.calls)
                yield from self._end_tasks(TaskEnd(task="", time_ns=mark.time_ns, status="lost"))
        else:
            yield from self._session_ended(mark)

    def _session_ended(self, mark: Mark) -> Events:
        if self.main.working and self.main.ending is None:
            self.main.last_ns = max(self.main.last_ns, mark.time_ns)
        gave_up = self.main.ending in ("failed", "out_of_budget")
        yield from self.main.end(self.calls, "interrupted")
        if mark.what == "exit" and self.main.run:
            # Headless, the harness waits for its tasks, and at a terminal it asks. So a stop that
            # its rows do not claim was a signal or an answer of the user's.
            stopper: Stopper = "harness" if gave_up else "user"
            yield from self._end_tasks(
                TaskEnd(task="", time_ns=mark.time_ns, status="stopped", stopped_by=stopper)
            )
            yield Shutdown(**about(self.main.run, str(mark.time_ns), mark.time_ns), source="hook")

    def _end_tasks(self, end: TaskEnd) -> Events:
        agents = [name for name, a in self.agents.items() if a.working and not a.reported_end]
        for task in [*self.jobs.running, *agents]:
            yield from self._task_ended(end.model_copy(update={"task": task}))


def _time_of(row: Json) -> int | None:
    stamp = row.get("timestamp")
    return milliseconds(stamp) * 10**6 if isinstance(stamp, str) else None
