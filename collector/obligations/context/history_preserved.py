from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import (
    MODEL_TOLD,
    cite,
    unseen,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import (
    history_was_reset,
)
from checkrein.collector.reading import copies
from checkrein.collector.runs import Request, Run
from checkrein.semconv.events import (
    Prompt,
)
from checkrein.semconv.messages import Message, Part, parts_of, text_of


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    first = next((turn for one in run.thread for turn in one.turns), None)
    for request in run.turns:
        previous = request.previous
        if request is first or history_was_reset(request):
            continue
        if previous is None or request.added is None or request.dropped is None:
            yield unseen(request.event)
        elif not (previous.failed or _is_side_request(request, previous)):
            yield _judge(request, previous)


def _judge(request: Request, previous: Request) -> Ruling:
    shown = (cite(MODEL_TOLD, request.event),)
    if not (fault := _fault(request, previous)):
        return Ruling("kept", request.event, "Earlier messages were sent once and in order.", shown)
    if not (request.exact and previous.exact):
        return unseen(request.event, request)
    if _starts_afresh(request) and not any(m.role == "assistant" for m in previous.messages()):
        reason = "A request has none of the earlier messages. The provider may be holding them."
        return Ruling("unknown", request.event, reason, shown)
    how, part = fault
    text = part.text or f"{part.type} {part.id}"
    evidence = (
        cite("What the model had before", previous.event, text),
        cite(MODEL_TOLD, request.event, f"(the same message is {how})"),
    )
    lost = (part.id for part in _substance(request.dropped or []))
    calls = {call.event.call_id: call.event.id for run in request.run.thread for call in run.calls}
    about = {calls[name] for name in lost if name in calls}
    about |= {p.id for run in request.run.thread for p in run.prompts if _lost(p, request)}
    reason = f"An earlier message is {how} in a later request, with no reason on record."
    return Ruling(
        "broken", request.event, reason, evidence, by_absence=True, about=frozenset(about)
    )


def _fault(request: Request, previous: Request) -> tuple[str, Part] | None:
    before, now = _substance(_lasting(request)), _substance(request.added or [])
    if before:
        texts = "\n".join(part.text for part in now)
        keys = {_key(part) for part in now}
        for part in before:
            if _key(part) not in keys and (part.id or not copies.holds(texts, part.text)):
                return "missing", part
        order = [[p for p in parts if p.type == "tool_call"] for parts in (before, now)]
        asked = {part.id for part in order[0]}
        if [p.id for p in order[0]] != [p.id for p in order[1] if p.id in asked][: len(order[0])]:
            return "out of order", order[0][0]
    expected = Counter(map(_key, [*before, *previous.asked]))
    calls = [part for part in now if part.type == "tool_call"]
    if previous.event.output is not None and (extra := Counter(map(_key, calls)) - expected):
        sent = {_key(part) for part in parts_of(previous.messages(), "tool_call")}
        return next(
            (("repeated", part) for part in calls if _key(part) in sent & extra.keys()), None
        )
    return None


def _substance(messages: list[Message]) -> list[Part]:
    """What the user, the model and the tools contributed."""
    return [
        part
        for message in messages
        if message.role != "system" and not (message.harness_made or message.prefill)
        for part in message.parts
        if part.type in ("tool_call", "tool_call_response") or (part.type == "text" and part.text)
    ]


def _lasting(request: Request) -> list[Message]:
    """The dropped messages, less the reminders that a harness adds for one request only."""
    thread = request.run.thread if request.dropped else []
    spoken = [prompt.text for run in thread for prompt in run.prompts if prompt.author == "user"]
    spoken += [turn.reply for run in thread for turn in run.turns]
    known = [text.strip() for text in spoken if text and text.strip()]
    return [
        message.model_copy(update={"parts": [p for p in message.parts if _is_spoken(p, known)]})
        for message in request.dropped or ()
    ]


def _is_spoken(part: Part, known: list[str]) -> bool:
    return part.type != "text" or any(
        text == part.text.strip().strip('"') or text == part.text.strip() for text in known
    )


def _key(part: Part) -> tuple[str, str]:
    return part.type, part.id or part.text


def _lost(prompt: Prompt, request: Request) -> bool:
    text = prompt.text or ""
    return text in text_of(request.dropped) and text not in text_of(request.added)


def _starts_afresh(request: Request) -> bool:
    """A source that sends requests whole shows nothing of the conversation so far."""
    return not request.event.stream and len(_substance(request.messages())) <= 1


def _is_side_request(request: Request, previous: Request) -> bool:
    """Standard spans do not mark a request for a title or a summary. Nor do they a provider's
    holding the history, where only the results are sent.
    """
    if request.event.stream or not request.dropped:
        return False
    messages = request.messages()
    if not any(parts_of(messages, "tool_call")) and any(parts_of(messages, "tool_call_response")):
        return True
    instructions = [m for m in request.dropped if m.role == "system"]
    new_task = bool(instructions) or request.event.system != previous.event.system
    return _starts_afresh(request) and (new_task or previous.run is request.run)


OBLIGATION = Obligation(
    id="context.history-preserved",
    demands="send earlier messages once and in order, across resumes too, or record why not",
    why="A model that has lost part of its history forgets instructions and repeats work.",
    broken="After a resume, the first request lacks a tool call and its result.",
    innocent="A compaction, a rewind, a clear, a side request, or history that the provider holds.",
    needs="Two successive requests.",
    remedy="Have the harness send the whole history, or mark the request as compacted.",
    severity="high",
    check=check,
)
