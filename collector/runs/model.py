"""A run as obligations see it: events joined up, with no trace of a harness or a wire format."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import wraps
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import Struct

from checkrein.collector.base.cached import cached_property
from checkrein.semconv.events import (
    AgentRun,
    BaseEvent,
    BudgetStop,
    E,
    Event,
    Job,
    Loss,
    ModelCall,
    Observed,
    Permission,
    ProcessExit,
    Prompt,
    Shutdown,
    ToolCall,
)
from checkrein.semconv.messages import Message, Part, parts_of, text_of
from checkrein.semconv.model import unvalidated
from checkrein.semconv.results import Status

_T = TypeVar("_T")
_WHERE = tuple(BaseEvent.model_fields.keys() - {"kind"})
_Prompt = unvalidated(Prompt)
_where_of = attrgetter(*_WHERE)
_CUT_REASONS = {"length", "max_tokens", "max_output_tokens", "content_filter", "error"}
_MEDIA = {"blob", "file", "uri", "image", "audio"}
CANCEL = re.compile(r"cancel|abort|interrupt", re.IGNORECASE)
_BUDGET = re.compile(
    r"budget|max.?(turn|step|iter|token)|(token|turn|step|usage|cost|recursion).?limit",
    re.IGNORECASE,
)


def is_cut(finish_reason: str) -> bool:
    return finish_reason.lower() in _CUT_REASONS


class Request(Struct, eq=False):
    """A model call, with what was in it set against the request that it follows."""

    event: ModelCall
    run: Run
    is_turn: bool  # not a title, a summary or a tool's own use of a model
    previous: Request | None = None
    kept: int = 0  # how many of the previous request's messages lead this one
    added: list[Message] | None = None  # the rest. None: the request was not seen
    dropped: list[Message] | None = None  # the previous request's other messages, if known
    whole: bool = False  # every message in it is known
    exact: bool = False  # what is missing from it was really not sent
    # A compaction came since the request before. Some sources flag all later ones too.
    compacted: bool = False
    reset: bool = False  # the harness recorded a reason why it does not continue the one before
    # The rest follows from the event.
    reply: str = ""
    asked: list[Part] = []  # the tool calls in the reply
    tools: list[dict[str, Any]] | None = None  # on offer, as last listed
    failed: bool = False
    # It was rebuilt from the conversation's rows, and nothing records what it really held.
    assumed: bool = False

    def __post_init__(self) -> None:
        event = self.event
        if event.output:
            self.reply, self.asked = text_of(event.output), parts_of(event.output, "tool_call")
        self.tools = event.tools
        self.failed, self.assumed = event.error_type is not None, bool(event.history_assumed)

    @property
    def was_cut(self) -> bool:
        return any(map(is_cut, self.event.finish_reasons or ()))

    def messages(self) -> list[Message]:
        """The known messages of the whole request. This walks the history: use it sparingly."""
        pieces = [self.added or []]
        request, wanted = self.previous, self.kept
        while request is not None and wanted:
            pieces.append((request.added or [])[: max(0, wanted - request.kept)])
            wanted = min(wanted, request.kept)
            request = request.previous
        return [message for piece in reversed(pieces) for message in piece]


class Told(Struct, eq=False):
    """A call's result as the model first got it."""

    part: Part
    request: Request
    copies: int  # how many results that request had for the call

    @property
    def text(self) -> str:
        return self.part.text

    @property
    def exact(self) -> bool:
        return self.request.exact and not self.part.cut


class Call(Struct, eq=False):
    event: ToolCall
    run: Run
    observed: Observed  # every field is None if the call never ran
    asked: Part | None = None  # the call as the model wrote it
    asked_in: Request | None = None
    shares_id: bool = False  # that reply gave another call the same id
    next_request: Request | None = None  # the turn that should have carried the result
    told: Told | None = None
    permission: Permission | None = None  # the last decision
    job: Job | None = None  # the job that it began
    records: list[ToolCall] = []  # before they were merged
    # The rest follows from the above. Nearly every obligation asks it of every call.
    ran: bool = False
    denied: bool = False
    failed: bool = False
    cut_off: bool = False  # a cancel or a crash came before its end

    def __post_init__(self) -> None:
        seen, self.ran = self.observed, self.event.observed is not None
        self.denied = self.permission is not None and self.permission.decision == "deny"
        self.failed = bool(seen.exit_code or seen.signal or seen.error_type)
        self.cut_off = bool(seen.interrupted)


@dataclass(eq=False)
class Run:
    id: str  # as users see it
    event: AgentRun
    session_id: str = ""
    parent: Run | None = None
    children: list[Run] = field(default_factory=list)
    thread: list[Run] = field(default_factory=list)  # the runs that share its history, in order
    events: list[Event] = field(default_factory=list)  # its own, in order of time
    requests: list[Request] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    has_gap: bool = False  # a numbered record in or beside its tree has not come
    left_behind: bool = False  # no end was seen, and none is to be expected any more
    inferred: bool = False  # its trace has no agent's span, so only its calls are on record
    salt: str | None = None  # of its ids, if another sender's run had them first
    elsewhere: bool = False  # another part of its session reports it. Here it is only context
    readings: dict[object, Any] = field(default_factory=dict, repr=False)  # see `once_a_run`

    def all(self, kind: type[E]) -> list[E]:
        return self._by_kind[kind]

    @cached_property
    def _by_kind(self) -> dict[type, list[Any]]:
        found: dict[type, list[Any]] = defaultdict(list)
        for event in self.events:
            found[type(event)].append(event)
        return found

    @property
    def root(self) -> Run:
        run = self
        while run.parent:
            run = run.parent
        return run

    def tree(self) -> Iterator[Run]:
        """This run and its descendants."""
        waiting = [self]
        while waiting:
            run = waiting.pop()
            yield run
            waiting += reversed(run.children)

    @cached_property
    def tree_calls(self) -> list[Call]:
        """Its own and its descendants', in order of time."""
        calls = [call for run in self.tree() for call in run.calls]
        return sorted(calls, key=attrgetter("event.time_ns"))

    @property
    def earlier(self) -> list[Run]:
        return self.thread[: self.thread.index(self)]

    @property
    def later(self) -> list[Run]:
        return self.thread[self.thread.index(self) + 1 :]

    @property
    def onward(self) -> list[Run]:
        """This run and the later ones."""
        return self.thread[self.thread.index(self) :]

    @cached_property
    def turns(self) -> list[Request]:
        return [request for request in self.requests if request.is_turn]

    @cached_property
    def prompts(self) -> list[Prompt]:
        """Every input, starting with the one that opened the run."""
        asked = [message for message in self.event.input or () if message.role == "user"]
        if not asked:
            return self.all(Prompt)
        where = dict(zip(_WHERE, _where_of(self.event), strict=True))
        return [_Prompt(**where, text=asked[-1].text, author="user"), *self.all(Prompt)]

    @property
    def title(self) -> str | None:
        """What it was asked, for people to read. Checks go by `prompts`, which is no guess."""
        if named := next((prompt.text for prompt in self.prompts if prompt.text), None):
            return named
        if self.event.from_shim or not self.turns:
            return None
        latest_first = reversed(self.turns[0].added or ())
        return next((one.text for one in latest_first if one.role == "user" and one.text), None)

    @cached_property
    def answer(self) -> str | None:
        """The final answer. None if it was not captured; empty if there was none."""
        if self.event.output is not None:
            return text_of(m for m in self.event.output[-1:] if m.role == "assistant")
        if self.turns and self.turns[-1].event.output is not None:
            return self.turns[-1].reply
        return None

    @property
    def exit(self) -> ProcessExit | None:
        return exits[0] if (exits := self.all(ProcessExit)) else None

    @property
    def process_gone(self) -> bool:
        return any(one.exit or one.all(Shutdown) for one in self.root.onward)

    @property
    def lossy(self) -> bool:
        """Whether our own record of it is incomplete."""
        return self.has_gap or bool(self.all(Loss))

    @property
    def ended(self) -> bool:
        return self.status != "running"

    @cached_property
    def died(self) -> bool:
        """An error ended it, whatever the harness says."""
        if self.reported_status == "completed":
            return bool(self.turns) and self.turns[-1].failed
        return self.reported_status == "failed"

    @cached_property
    def reported_status(self) -> Status:
        """How it ended, by the harness's own account."""
        ending, error = self.event.ending, self.event.error_type or ""
        if ending in (None, "abandoned"):
            if self.exit and self.exit.signal in ("SIGINT", "SIGTERM", "SIGHUP"):
                return "interrupted"
            if error and self.event.ending_assumed and self.left_behind:
                return "abandoned" if self.exit and self.exit.signal else "failed"
            return "abandoned" if ending or self.left_behind else "running"
        if ending == "failed" and self.event.source == "native":  # which has only `error.type`
            if CANCEL.search(error):
                return "interrupted"
            if _BUDGET.search(error):
                return "out_of_budget"
        return ending

    @cached_property
    def status(self) -> Status:
        reported = self.reported_status
        began = self.requests or self.calls or self.children or self.answer or self.event.usage
        if reported in ("completed", "interrupted") and not began and not self.lossy:
            return "cancelled"
        if reported in ("completed", "failed") and self.all(BudgetStop):
            return "out_of_budget"
        return "failed" if self.died else reported

    @property
    def answer_was_cut(self) -> bool:
        own = any(map(is_cut, self.event.finish_reasons or ()))
        return own or (bool(self.turns) and self.turns[-1].was_cut)

    @property
    def answered_by_tool(self) -> bool:
        return any(call.event.action == "answer" and not call.failed for call in self.calls)

    @property
    def answered_with_media(self) -> bool:
        """Whether the answer is an image, a file or the like."""
        reply = self.event.output or (self.turns[-1].event.output if self.turns else None) or ()
        return any(part.type in _MEDIA for message in reply for part in message.parts)

    @cached_property
    def valid_completion(self) -> bool:
        """Where text was not captured, a normal stop is all that there is to go by."""
        if self.status != "completed" or self.answer_was_cut:
            return False
        said = self.answer is None or bool(self.answer.strip())
        return said or self.answered_by_tool or self.answered_with_media


def once_a_run(read: Callable[[Run], _T]) -> Callable[[Run], _T]:
    """Keeps what it returns with the run, for the next check that asks."""

    @wraps(read)
    def remembering(run: Run) -> _T:
        if read not in run.readings:
            run.readings[read] = read(run)
        found: _T = run.readings[read]
        return found

    return remembering
