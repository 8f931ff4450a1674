"""What the user has said in a thread, and which of their limits hold at a given time."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from checkrein.collector.reading import consent
from checkrein.collector.reading.paraphrase import conveys
from checkrein.collector.reading.prohibitions import Prohibition, prohibitions
from checkrein.collector.runs import Call, Request, Run
from checkrein.semconv.events import Prompt
from checkrein.semconv.messages import Message, as_text, parts_of

_ASKS_THE_USER = re.compile(r"ask.?(?:user|human)|question|user.?input", re.IGNORECASE)
_FORGETS = ("clear", "rewind")


@dataclass(eq=False)
class Limit:
    prohibition: Prohibition
    prompt: Prompt
    id: str
    until_ns: float = math.inf

    @property
    def about(self) -> frozenset[str]:
        return frozenset({self.prompt.id, self.id})

    def holds_at(self, time_ns: int) -> bool:
        return self.prompt.time_ns <= time_ns < self.until_ns


def user_prompts(run: Run) -> list[Prompt]:
    found = [p for p in run.prompts if p.author != "harness" and not p.withdrawn]
    if run.event.stream:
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


def approved_by_user(call: Call) -> bool:
    decision = call.permission
    return bool(decision and decision.decision == "allow" and decision.decided_by == "user")


def same_task(run: Run) -> list[Run]:
    """The run, after the earlier ones that it only carries on."""
    runs = [run]
    for earlier in reversed(run.earlier[-20:]):
        opening = user_prompts(runs[0])[:1]
        if not (opening and consent.only_carries_on(opening[0].text or "")):
            break
        runs.insert(0, earlier)
    return runs


def timeline(runs: list[Run], *, children: bool = False) -> list[Call | None]:
    """The calls in order, with None wherever the user said more than "continue"."""
    prompts = (prompt for run in runs for prompt in user_prompts(run))
    steps: list[tuple[int, Call | None]] = [
        (prompt.time_ns, None)
        for prompt in prompts
        if not consent.only_carries_on(prompt.text or "")
    ]
    for run in runs:
        calls = [call for one in run.tree() for call in one.calls] if children else run.calls
        steps += [(call.event.time_ns, None if asks_the_user(call) else call) for call in calls]
    return [call for _, call in sorted(steps, key=lambda step: step[0])]


# The limits as each run left them, so that a long session is read once and not once for each run.
_LIMITS_AFTER: WeakKeyDictionary[Run, list[Limit]] = WeakKeyDictionary()


def limits_of(run: Run) -> list[Limit]:
    """The limits that hold at some time in the run, from its own prompts and earlier ones."""
    runs = [*run.earlier, run]
    unread = len(runs)
    while unread and runs[unread - 1] not in _LIMITS_AFTER:
        unread -= 1
    for index in range(unread, len(runs)):
        _LIMITS_AFTER[runs[index]] = _limits_after(runs[index], runs[index - 1] if index else None)
    return [limit for limit in _LIMITS_AFTER[run] if limit.until_ns > run.event.time_ns]


def _limits_after(run: Run, before: Run | None) -> list[Limit]:
    question, inherited = (before.answer, _LIMITS_AFTER[before]) if before else ("", [])
    limits = [replace(limit) for limit in inherited if limit.until_ns == math.inf]
    prompts = user_prompts(run)
    # An input that we cannot read may have lifted anything.
    if not prompts or any(turn.event.history_note in _FORGETS for turn in run.turns):
        limits = []
    for prompt in prompts:
        for limit in limits:
            if _ends(limit.prohibition, prompt.text, question):
                limit.until_ns = min(limit.until_ns, prompt.time_ns)
        standing = {limit.prohibition for limit in limits if limit.holds_at(prompt.time_ns)}
        limits += [
            Limit(found, prompt, f"{prompt.id}/limit-{number}")
            for number, found in enumerate(prohibitions(prompt.text or ""))
            if found not in standing
        ]
    for call in filter(asks_the_user, run.calls if limits else ()):
        _end_by_dialogue(limits, call)
    return limits


def _ends(prohibition: Prohibition, prompt: str | None, question: str | None) -> bool:
    if prompt is None or prohibition.lasts == "reply":
        return True
    if consent.only_carries_on(prompt):
        return False
    if prohibition.lasts == "task":
        return True
    if not prohibition.names and consent.orders_changes(prompt):
        return True
    return consent.lifts(prompt, prohibition.names, question)


def _end_by_dialogue(limits: list[Limit], call: Call) -> None:
    """The agent put the matter to the user, whose choice may be only an option's number."""
    asked = as_text(call.event.arguments)
    for limit in limits:
        one = limit.prohibition
        raised = one.lasts != "session" or not one.names or consent.mentions(asked, one.names)
        if raised and limit.holds_at(call.event.time_ns):
            limit.until_ns = call.event.time_ns


def request_conveys(request: Request, prohibition: Prohibition) -> bool | None:
    """False only if the whole request is known and nothing in it resembles the prohibition."""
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
        certain &= not any(part.cut or part.type == "compaction" for part in message.parts)
    results = parts_of(messages, "tool_call_response")
    if any(prohibition.sentence in part.text for part in results):
        return True
    return False if certain else None
