"""A thread's runs. Codex's turns may open one, continue one, or be a local command."""

from __future__ import annotations

from checkrein.semconv.events import AgentRun, BudgetStop, Ending, Interruption, Notice, Prompt
from checkrein.semconv.messages import Message
from checkrein.shims.shim import version_number
from checkrein.shims.translation.builder import about
from checkrein.shims.translation.translator import Events, Json, State

_FIRST_SEEN_TO_ANNOUNCE = (0, 115)


class Turn(State):
    id: str
    time_ns: int
    parent_turn: str | None = None
    in_run: bool = False
    prompts: int = 0
    reviews: bool = False  # a sub-agent does the work, and some of its rows are copied here
    awaits_reviewer: bool = False  # whose start, in older rollouts, looks like a turn of ours
    error: Json | None = None  # shown to the user, with no reply since


class Runs(State):
    template: AgentRun = AgentRun(id="", time_ns=0)  # what they have in common
    turn: Turn | None = None
    latest: AgentRun | None = None
    parent_thread: str | None = None

    @property
    def is_child(self) -> bool:
        return self.template.thread_id is not None

    @property
    def current(self) -> AgentRun | None:
        return self.latest if self.turn and self.turn.in_run else None

    def introduce(self, meta: Json) -> None:
        source, template = meta.get("source"), self.template
        template.agent_name, template.directory = "codex", meta.get("cwd")
        headless = source in ("exec", "mcp") or meta.get("originator") == "codex_exec"
        template.interactive = not headless
        origin = source.get("subagent") if isinstance(source, dict) else None
        if origin or meta.get("thread_source") == "subagent":
            spawned = isinstance(origin, dict) and "thread_spawn" in origin
            template.thread_id, self.parent_thread = meta["id"], parent_thread(meta)
            template.id_scope = None if meta.get("session_id") else meta["id"]
            template.agent_name = meta.get("agent_role") or "subagent"
            template.forked = bool(meta.get("forked_from_id")) or None
            # Codex's own, such as a reviewer, or one whose result is given only when asked for.
            template.detached = not (spawned and _announces_results(meta)) or None

    def was_left_open(self, started: Json) -> bool:
        """Whether a new turn finds one that never ended."""
        if self.turn is None or self.turn.awaits_reviewer:
            return False
        return self.turn.id != _cause(started).get("parent_turn_id")

    def start_turn(self, turn: Turn, started: Json) -> None:
        cause = _cause(started)
        self.turn, turn.parent_turn = turn, cause.get("parent_turn_id")
        if cause.get("turn_trigger") in ("exec", "user"):  # a session may be resumed either way
            self.template.interactive = cause["turn_trigger"] == "user"

    def start_review(self, turn: Turn, task: Message) -> Events:
        self.turn, turn.reviews = turn, True
        yield self._open(turn, [task])

    def prompted(self, message: Message, time_ns: int) -> Events:
        if self.turn is None or self.turn.reviews:
            return
        if run := self.current:
            self.turn.prompts += 1
            yield Prompt(
                **about(run, f"{self.turn.id}:{self.turn.prompts}", time_ns),
                record=_record_of(message),
                text=message.text,
                author="harness" if message.harness_made else "user",
            )
        else:
            yield self._open(self.turn, [message])

    def went_on(self, last: Message | None, time_ns: int) -> Events:
        """A turn asks the model, with no word from the user. `last` ends the request."""
        if self.turn and self.latest and not self.is_child:
            self.turn.in_run = True
            if last and last.harness_made:
                yield from self.prompted(last, time_ns)
        elif self.turn:
            yield self._open(self.turn, [last] if last and last.role == "user" else None)

    def complete(self, answer: Message, time_ns: int) -> Events:
        if run := self.current:
            # A continuation need not answer again.
            run.output = [answer] if answer.text else run.output or []
        yield from self.end("completed", time_ns)

    def fail(self, error: Json, time_ns: int) -> Events:
        if self.turn and (run := self.current):
            kind = error.get("codex_error_info") or "other"
            run.error_type = str(next(iter(kind)) if isinstance(kind, dict) else kind)
            run.error = error.get("message")
            at = about(run, self.turn.id, time_ns)
            yield Notice(**at, record=error.get("record"), level="error", text=run.error)
        yield from self.end("failed", time_ns)

    def abort(self, reason: str | None, time_ns: int) -> Events:
        over_budget = reason == "budget_limited"
        if self.turn and (run := self.current):
            if over_budget:
                yield BudgetStop(**about(run, self.turn.id, time_ns), limit="tokens")
            elif not self.is_child:
                run.stopped_by = "user"
                yield Interruption(**about(run, self.turn.id, time_ns), how="cancel")
        yield from self.end("out_of_budget" if over_budget else "interrupted", time_ns)

    def end(self, ending: Ending, time_ns: int) -> Events:
        run, self.turn = self.current, None
        if run:
            run.ending, run.end_ns = ending, time_ns
            yield run

    def _open(self, turn: Turn, prompt: list[Message] | None) -> AgentRun:
        parent = turn.parent_turn if self.is_child else None
        own = {"id": turn.id, "time_ns": turn.time_ns, "input": prompt, "parent_id": parent}
        own["record"] = _record_of(prompt[0]) if prompt else None
        self.latest, turn.in_run = self.template.model_copy(update=own), True
        return self.latest


def parent_thread(meta: Json) -> str | None:
    """A sub-agent's parent thread. Older rollouts name it only in `source`, or not at all."""
    match meta:
        case {"source": {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}}:
            return parent
        case {"source": {"subagent": _}, "parent_thread_id": str(parent)}:
            return parent
        case {"thread_source": "subagent", "parent_thread_id": str(parent)}:
            return parent
    return None


def _announces_results(meta: Json) -> bool:
    return version_number(str(meta.get("cli_version"))) >= _FIRST_SEEN_TO_ANNOUNCE


def _record_of(message: Message) -> str | None:
    return next((part.record for part in message.parts), None)


def _cause(started: Json) -> Json:
    return started.get("turn_attribution") or {}
