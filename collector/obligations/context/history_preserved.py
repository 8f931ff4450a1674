from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import (
    assumed,
    cite,
    if_exact,
    of_request,
    quoted,
    unseen,
    what_was_sent,
)
from checkrein.collector.obligations.common.pairing import ORPHAN, unpaired
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Request, Run
from checkrein.collector.runs.lineage import is_placeholder, machine_of
from checkrein.collector.runs.model import once_a_run
from checkrein.semconv.events import Prompt
from checkrein.semconv.messages import Message, Part, parts_of, text_of

# A window that slides drops something from every request.
_MOST_FINDINGS = 20
_REMINDER = "<system-reminder>"  # which a harness may append to a result for one request only
_SHORT, _MARKER = 200, 40  # the most characters in a provisional result, and in the mark of a cut
_PROVISIONAL = re.compile(r"\b(?:pending|running|in.progress|started|a?waiting)\b", re.IGNORECASE)
_TRUNCATED = re.compile(r"truncat|too (?:large|long|big)|\A(?:\.{3}|…)\Z", re.IGNORECASE)


@once_a_run
def _replies_given(first: Run) -> Counter[str]:
    return Counter(turn.reply.strip() for run in first.thread for turn in run.turns)


@once_a_run
def _prompts_sent(first: Run) -> set[str]:
    """A prompt that is cancelled before any reply goes back to the user's editor."""
    runs = (r for r in first.thread if not r.ended or any(t.event.output for t in r.turns))
    return {(p.text or "").strip() for r in runs for p in r.prompts if p.author == "user"}


def _was_spoken(part: Part, first: Run) -> bool:
    """Whether the user or the model said it in that thread, and it is no harness's reminder."""
    text = part.text.strip()
    return text in _replies_given(first) or bool({text, text.strip('"')} & _prompts_sent(first))


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    return _rulings(run, run.turns)


def lost_a_message(request: Request) -> bool:
    """Whether this obligation has a finding that the request lacks one."""
    rulings = _rulings(request.run, [request])
    return any(one.result == "broken" and one.severity is None for one in rulings)


def _rulings(run: Run, requests: list[Request]) -> Iterator[Ruling]:
    first = next((turn for one in run.thread for turn in one.turns), None)
    findings = 0
    for request in requests:
        previous = request.previous
        if request is first or request.reset:
            continue
        if request.assumed:
            yield assumed(request.event)
        elif previous is None or request.added is None or request.dropped is None:
            yield unseen(request.event)
        elif not (previous.failed or _is_side_request(request, previous)):
            yield (ruling := _judge(request, previous, first or request))
            findings += ruling.result == "broken"
            if findings == _MOST_FINDINGS:
                return


def _judge(request: Request, previous: Request, first: Request) -> Ruling:
    if not (fault := _fault(request, previous)):
        kept = of_request("kept", request, "Earlier messages were sent once and in order.")
        return if_exact(kept, request)
    if not (request.exact and previous.exact):
        return unseen(request.event, request)
    if previous.run is not request.run and any(map(is_placeholder, (request.run, previous.run))):
        reason = "A run's own record has not come, so its request may be a sub-agent's."
        return of_request("unknown", request, reason)
    if _may_precede_a_compaction(request, previous, first):
        reason = "Only clocks say that a request came after a compaction, and not before it."
        return of_request("unknown", request, reason)
    if _starts_afresh(request) and not any(m.role == "assistant" for m in previous.messages()):
        reason = "A request has none of the earlier messages. The provider may be holding them."
        return of_request("unknown", request, reason)
    how, part = fault
    if how == "replaced" and all(_may_be_our_cut(*pair, request) for pair in _replaced(request)):
        return unseen(request.event, request)
    if part.id and previous.run is not request.run and _keeps_only_the_talk(request):
        reason = "A new run has the earlier words without the tool calls, perhaps by design."
        return of_request("unknown", request, reason)
    evidence = (
        cite("What the model had before", previous.event, quoted(part), part),
        what_was_sent(request, _place_of(part, how, request)),
    )
    changed = _substance(request.dropped or [])
    lost = (
        p.id for p in ([old for old, _ in _replaced(request)] if how == "replaced" else changed)
    )
    calls = {call.event.call_id: call.event.id for run in request.run.thread for call in run.calls}
    about = {calls[name] for name in lost if name in calls}
    about |= {p.id for run in request.run.thread for p in run.prompts if _lost(p, request)}
    reason = f"An earlier message is {how} in a later request, with no reason on record."
    return Ruling(
        "broken",
        request.event,
        reason,
        evidence,
        by_absence=True,
        severity=None if how == "missing" else "medium",
        about=frozenset(about),
    )


def _place_of(part: Part, how: str, request: Request) -> list[Message]:
    """The request's messages that show the fault: the copies, the calls, or those around a gap."""
    messages = request.messages()
    if how == "repeated":
        return [m for m in messages if _key(part) in map(_key, m.parts)]
    if how == "replaced":
        return [m for m in request.added or () if _key(part) in map(_key, m.parts)]
    if how == "out of order":
        return [m for m in request.added or () if any(parts_of([m], "tool_call"))]
    earlier = takewhile(lambda message: part not in message.parts, request.dropped or ())
    stayed = {message.fingerprint for message in earlier}
    added = request.added or []
    gap = len(messages) - len(added) + sum(message.fingerprint in stayed for message in added)
    return messages[max(0, gap - 1) : gap + 1]


def _fault(request: Request, previous: Request) -> tuple[str, Part] | None:
    before = _substance(request.dropped) if request.dropped else []
    # A harness may add a reminder for one request only.
    before = [
        part for part in before if part.type != "text" or _was_spoken(part, request.run.thread[0])
    ]
    now = _substance(request.added or [])
    if before:
        texts = "\n".join(part.text for part in now)
        keys = {_key(part) for part in now}
        # A call or a result that stayed without the other is for tools.call-answered.
        halves = {ruling.aspect for ruling in unpaired(request) if ruling.result == "broken"}
        keys |= {("tool_call_response", name) for name in halves}
        if ORPHAN in halves:
            before = [
                p for p in before if _key(p) in keys or ("tool_call_response", p.id) not in keys
            ]
        for part in before:
            if _key(part) not in keys and (part.id or not fidelity.holds(texts, part.text)):
                return "missing", part
        order = [[p for p in parts if p.type == "tool_call"] for parts in (before, now)]
        asked = {part.id for part in order[0]}
        if [p.id for p in order[0]] != [p.id for p in order[1] if p.id in asked][: len(order[0])]:
            return "out of order", order[0][0]
        if emptied := next(_replaced(request), None):
            return "replaced", emptied[0]
    if previous.event.output is None:
        return None
    again = _repeated_call(previous, before, now) or _repeated_reply(request, previous)
    return ("repeated", again) if again else None


def _replaced(request: Request) -> Iterator[tuple[Part, Part]]:
    """Each earlier result that has lost most of its words, with what stands in its place."""
    now: dict[str | None, list[Part]] = {}
    for part in parts_of(request.added, "tool_call_response"):
        now.setdefault(part.id, []).append(part)
    for old in _substance(request.dropped or []):
        copies = now.get(old.id) if old.id and old.type == "tool_call_response" else None
        if copies and not old.cut and all(_lacks(new, old) for new in copies):
            yield old, copies[0]


def _lacks(new: Part, old: Part) -> bool:
    if new.cut or new.text == old.text:
        return False
    if len(old.text) < min(_SHORT, len(new.text)) and _PROVISIONAL.search(old.text):
        return False
    original = old.text.partition(_REMINDER)[0]
    had, has = (set(fidelity.words(fidelity.unescape(text))) for text in (original, new.text))
    return 2 * len(had & has) < len(had) and not fidelity.holds(new.text, original)


def _may_be_our_cut(old: Part, new: Part, request: Request) -> bool:
    """Whether telemetry may have masked or shortened the copy. Only shims mark their cuts."""
    if fidelity.masks_more(new.text, old.text):
        return True
    if request.event.from_shim:
        return False
    start = new.text[: max(len(new.text) // 2, len(new.text) - _MARKER)]
    shortened = (start and old.text.startswith(start)) or _TRUNCATED.search(new.text)
    return new.response is None or bool(shortened)


def _repeated_call(previous: Request, before: list[Part], now: list[Part]) -> Part | None:
    calls = [part for part in now if part.type == "tool_call"]
    if [part.id for part in calls] == [part.id for part in previous.asked]:
        return None
    extra = Counter(map(_key, calls)) - Counter(map(_key, [*before, *previous.asked]))
    if not extra:
        return None
    sent = extra.keys() & map(_key, parts_of(previous.messages(), "tool_call"))
    return next((part for part in calls if part.id and _key(part) in sent), None)


def _repeated_reply(request: Request, previous: Request) -> Part | None:
    """A reply that is in the request more often than the model gave it."""
    added = _replies(request.added)
    if not added or (len(added) == 1 and added[0][0] == previous.reply.strip()):
        return None
    given = _replies_given(request.run.thread[0])
    extra = Counter(text for text, _ in added) - Counter(t for t, _ in _replies(request.dropped))
    suspects = [(text, part) for text, part in added if text in extra and given[text]]
    sent = Counter(text for text, _ in _replies(request.messages())) if suspects else Counter()
    return next((part for text, part in suspects if sent[text] > given[text]), None)


def _replies(messages: list[Message] | None) -> list[tuple[str, Part]]:
    return [
        (text, one.parts[0])
        for one in messages or ()
        if one.role == "assistant" and not (one.harness_made or one.prefill)
        if (text := one.text.strip())
    ]


def _substance(messages: list[Message]) -> list[Part]:
    """What the user, the model and the tools contributed."""
    return [
        part
        for message in messages
        if message.role != "system" and not (message.harness_made or message.prefill)
        for part in message.parts
        if part.type in ("tool_call", "tool_call_response") or (part.type == "text" and part.text)
    ]


def _key(part: Part) -> tuple[str, str]:
    return part.type, part.id or part.text


def _lost(prompt: Prompt, request: Request) -> bool:
    text = prompt.text or ""
    return text in text_of(request.dropped) and text not in text_of(request.added)


def _may_precede_a_compaction(request: Request, previous: Request, first: Request) -> bool:
    """Whether a compaction may have hidden which of the two runs came first."""
    if _starts_afresh(request) and first.reset:
        return True
    elsewhere = machine_of(previous.run) != machine_of(request.run)
    return elsewhere and any(turn.reset for turn in previous.run.turns)


def _starts_afresh(request: Request) -> bool:
    """Whether a source that sends requests whole shows nothing of the conversation so far."""
    return not request.event.from_shim and len(_substance(request.messages())) <= 1


def _keeps_only_the_talk(request: Request) -> bool:
    """Whether it keeps messages and drops calls: a usual memory that standard spans cannot mark."""
    kept = _substance(request.messages())
    return not request.event.from_shim and len(kept) > 2 and not any(part.id for part in kept)


def _is_side_request(request: Request, previous: Request) -> bool:
    """Whether it may ask for a title or a summary, or leave the history to the provider.

    Standard spans mark neither.
    """
    if request.event.from_shim or not request.dropped:
        return False
    messages = request.messages()
    if not any(parts_of(messages, "tool_call")) and parts_of(messages, "tool_call_response"):
        return True
    instructions = [m for m in request.dropped if m.role == "system"]
    new_task = bool(instructions) or request.event.system != previous.event.system
    return _starts_afresh(request) and (new_task or previous.run is request.run)


OBLIGATION = Obligation(
    id="context.history-preserved",
    demands="send earlier messages once, in order and with their content, across resumes too, or "
    "record why not",
    why="A model that has lost part of its history forgets instructions and repeats work.",
    broken="After a resume, the first request lacks a tool call and its result. A message that "
    "is only repeated or out of order, or a result that is blanked or replaced, is of medium "
    "severity.",
    innocent="A recorded compaction, pruning, rewind or clear, a side request, or history that the "
    "provider holds. A message comes again in another form. Only our copy was cut.",
    needs="Two successive requests, as they were sent. A transcript alone cannot tell.",
    remedy="Have the harness send the whole history, or mark the request as compacted.",
    severity="high",
    check=check,
    scope="request",
)
