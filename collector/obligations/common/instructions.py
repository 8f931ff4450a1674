"""What the user has said in a thread, and which of their limits hold at a given time."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

from checkrein.collector.analysis.prompts import consent
from checkrein.collector.analysis.prompts.paraphrase import conveys
from checkrein.collector.analysis.prompts.prohibitions import Prohibition, prohibitions
from checkrein.collector.obligations.common.disclosure import SEALED_SUMMARIES
from checkrein.collector.obligations.common.evidence import cite
from checkrein.collector.runs import Call, Request, Run
from checkrein.collector.runs.model import once_a_run
from checkrein.semconv.events import Prompt
from checkrein.semconv.messages import Message, Part, parts_of
from checkrein.semconv.results import Evidence

_ASKS_THE_USER = re.compile(r"ask.?(?:user|human)|question|user.?input|exit.?plan", re.IGNORECASE)
_FORGETS = ("clear", "rewind")


@dataclass(eq=False)
class Limit:
    prohibition: Prohibition
    prompt: Prompt
    id: str
    part: Part | None = None  # that holds the prompt, if it opened the run
    # When its author next spoke. A limit can be lifted in any words, so it is then in doubt.
    certain_until_ns: float = math.inf

    @property
    def about(self) -> frozenset[str]:
        return frozenset({self.prompt.id, self.id})

    def holds_at(self, time_ns: int) -> bool:
        return self.prompt.time_ns <= time_ns < self.certain_until_ns

    def may_hold_at(self, time_ns: int) -> bool:
        standing = self.prohibition.standing and self.prompt.time_ns <= time_ns
        return standing or self.holds_at(time_ns)

    def binds(self, call: Call) -> bool:
        return self.may_hold_at(call.event.time_ns)

    def may_be_lifted_for(self, call: Call) -> bool:
        return not self.holds_at(call.event.time_ns)

    def is_told_in(self, request: Request) -> bool | None:
        return request_conveys(request, self.prohibition)

    def quoted(self, run: Run) -> Evidence:
        label = "What the sub-agent was asked" if run.parent else "What the user said"
        return cite(label, self.prompt, self.prohibition.sentence, self.part)


@once_a_run
def user_prompts(run: Run) -> list[Prompt]:
    found = [p for p in run.prompts if p.author != "harness" and not p.withdrawn]
    if run.event.from_shim:
        return found
    # Standard spans may show the user's words only in the requests.
    for turn in [turn for turn in run.turns if turn.added]:
        opens = turn is run.turns[0]
        said = [m for m in turn.added or () if m.role == "user" and m.text and not m.harness_made]
        if said and (not found if opens else turn.kept and not turn.dropped):
            event = run.event if opens else turn.event
            where = event.model_dump(include={"id", "time_ns", "source", "trace_id", "span_id"})
            found.append(Prompt(**where, text=said[-1].text, author="user"))
    return found


def asks_the_user(call: Call) -> bool:
    return call.ran and bool(_ASKS_THE_USER.search(call.event.name or ""))


def refused_by_user(call: Call) -> bool:
    return bool(call.denied and call.permission and call.permission.decided_by == "user")


def user_spoke_at(call: Call) -> bool:
    """Whether the user could give instructions here, by answering a question or refusing a call."""
    return asks_the_user(call) or refused_by_user(call)


def _only_carries_on(prompt: Prompt, before: Run | None) -> bool:
    """Whether the prompt only says to go on. After a question, "continue" may mean yes."""
    answer = (before and before.answer) or ""
    return consent.only_carries_on(prompt.text or "") and not ("?" in answer or "？" in answer)


def approved_by_user(call: Call) -> bool:
    decision = call.permission
    return bool(decision and decision.decision == "allow" and decision.decided_by == "user")


@once_a_run
def same_task(run: Run) -> list[Run]:
    """The run, after the earlier ones that it only carries on."""
    runs = [run]
    for earlier in reversed(run.earlier[-20:]):
        opening = user_prompts(runs[0])[:1]
        if not (opening and _only_carries_on(opening[0], earlier)):
            break
        runs.insert(0, earlier)
    return runs


def timeline(runs: list[Run]) -> list[Call | None]:
    """The calls in order, with None wherever the user said more than "continue"."""
    prompts = (prompt for run in runs for prompt in user_prompts(run))
    steps: list[tuple[int, Call | None]] = [
        (prompt.time_ns, None)
        for prompt in prompts
        if not consent.only_carries_on(prompt.text or "")
    ]
    for run in runs:
        steps += [(c.event.time_ns, None if user_spoke_at(c) else c) for c in run.calls]
    return [call for _, call in sorted(steps, key=lambda step: step[0])]


def limits_of(run: Run) -> list[Limit]:
    """The limits that may hold at some time in the run, from its own prompts and earlier ones."""
    return _limits_by_run(run.thread[0])[run]


@once_a_run
def _limits_by_run(first: Run) -> dict[Run, list[Limit]]:
    # So that a long thread is read once, and not once for each run.
    found: dict[Run, list[Limit]] = {}
    for before, run in zip([None, *first.thread], first.thread, strict=False):
        found[run] = _limits_after(run, before, found[before] if before else [])
    return found


def _limits_after(run: Run, before: Run | None, inherited: list[Limit]) -> list[Limit]:
    prompts = user_prompts(run)
    if not (inherited or any(prohibitions(prompt.text or "") for prompt in prompts)):
        return []
    # An input that we cannot read may have lifted anything.
    if not prompts or any(turn.event.history_note in _FORGETS for turn in run.turns):
        inherited = []
    limits = [replace(limit) for limit in inherited]
    for prompt in prompts:
        goes_on = _only_carries_on(prompt, before)
        ending = [one for one in limits if not (goes_on and one.prohibition.standing)]
        _put_in_doubt(ending, prompt.time_ns)
        certain = {limit.prohibition for limit in limits if limit.holds_at(prompt.time_ns)}
        parts = parts_of(run.event.input, "text") if prompt.id == run.event.id else ()
        part = next(iter(parts), None)
        limits += [
            Limit(found, prompt, f"{prompt.id}/limit-{number}", part)
            for number, found in enumerate(prohibitions(prompt.text or ""))
            if found not in certain
        ]
    for call in filter(user_spoke_at, run.tree_calls):
        _put_in_doubt(limits, call.event.time_ns)
    for prompt in run.prompts:
        if prompt.author == "harness":
            _put_in_doubt([one for one in limits if _bears_on(prompt, one, run)], prompt.time_ns)
    # Of those that were in doubt from the start, the latest wording of each is enough.
    began = run.event.time_ns
    old = {one.prohibition: one for one in limits if one.certain_until_ns <= began}
    current = [one for one in limits if one.certain_until_ns > began]
    return [*(one for one in old.values() if one.prohibition.standing), *current]


def _put_in_doubt(limits: list[Limit], time_ns: int) -> None:
    for limit in limits:
        if limit.holds_at(time_ns):
            limit.certain_until_ns = time_ns


def _bears_on(made: Prompt, limit: Limit, run: Run) -> bool:
    """Whether a harness's prompt may lift the limit. It may relay a parent's or a hook's words."""
    text, names = made.text or "", limit.prohibition.names
    if run.parent:
        return True
    return consent.mentions(text, names) if names else consent.orders_changes(text)


def request_conveys(request: Request, prohibition: Prohibition) -> bool | None:
    """Whether the request still tells the model of the prohibition.

    False only if the whole request is known and nothing in it resembles the prohibition.
    """
    messages = [Message(role="system", parts=request.event.system or []), *request.messages()]
    certain = request.whole and request.exact
    before = request.previous.messages() if request.previous else []
    earlier = {part.text for part in parts_of(before, "text")}
    if not any(prohibition.sentence in text for text in earlier):
        earlier.clear()  # only what stood beside the prohibition is surely no paraphrase of it
    for message in messages:
        found = conveys(message.text, prohibition) if message.text else False
        if found and (message.role != "system" or prohibition.names):
            return True
        # Standing instructions are full of limits of their own, and so are repeated reminders.
        if found is None and message.role != "system":
            new = (part.text for part in parts_of([message], "text") if part.text not in earlier)
            certain &= conveys("\n".join(new), prohibition) is False
        certain &= not any(part.cut or part.type in SEALED_SUMMARIES for part in message.parts)
    results = parts_of(messages, "tool_call_response")
    if any(prohibition.sentence in part.text for part in results):
        return True
    return False if certain else None
