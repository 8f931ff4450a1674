from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import given_text
from checkrein.collector.obligations.common.evidence import (
    MODEL_TOLD,
    Pointers,
    blind_spot,
    cite,
    if_exact,
    unseen,
    what_was_sent,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Request, Run
from checkrein.semconv.events import Compaction, Prompt
from checkrein.semconv.messages import Message, parts_of

_SENT = "What the user sent"
_COMMANDS = ("/", "!")  # for the harness and for the shell
_ITS_OWN_REQUEST = (
    "A prompt and its delivery are one row of the transcript, so a loss would not show. "
    "It takes a source that records each request, as gen_ai.input.messages does."
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    prompts = [prompt for prompt in run.prompts if prompt.author == "user" and not prompt.withdrawn]
    if not (prompts and run.turns):
        return
    if all(turn.added is None for turn in run.turns):
        yield from map(unseen, prompts)
        return
    # Inputs that are queued as a turn ends may each open one of the next.
    runs = [run, *run.later[: len(prompts)]]
    turns = [turn for one in runs for turn in one.turns]
    # A request that builds on one that we never saw may have had the input from there.
    exact = all(turn.exact and turn.dropped is not None for turn in turns)
    doubled, assumed = _doubled(run), any(turn.assumed for turn in run.turns)
    for prompt in prompts:
        text = (prompt.text or "").strip()
        if prompt.text is None:
            yield unseen(prompt)
        elif not text or text.startswith(_COMMANDS):
            continue
        elif carrier := next((t for t in _candidates(run, prompt, turns) if _has(t, text)), None):
            if _is_its_own_request(run, prompt, carrier, assumed=assumed or carrier.assumed):
                yield blind_spot(prompt, _ITS_OWN_REQUEST)
            elif text in doubled:
                yield _given_twice(prompt, text, doubled.pop(text))
            else:
                shown = Pointers(_SENT, prompt, MODEL_TOLD, carrier.event)
                kept = Ruling("kept", prompt, "Each input reached the model once.", shown)
                yield if_exact(kept, carrier)
        elif not exact or _has_cut_copies(run, turns):
            yield unseen(prompt, run.turns[0])
        elif run.status == "completed" and not _excused(run, prompt, runs[-1]):
            yield _never_given(run, prompt, next(_candidates(run, prompt, turns), run.turns[-1]))


def _given_twice(prompt: Prompt, text: str, request: Request) -> Ruling:
    holding = [message for message in request.messages() if text in _user_texts([message])]
    evidence = (cite(_SENT, prompt, text), what_was_sent(request, holding[-2:]))
    reason = "An input was accepted once and given to the model more than once."
    return Ruling("broken", prompt, reason, evidence, by_absence=True, severity="medium")


def _never_given(run: Run, prompt: Prompt, due: Request) -> Ruling:
    new = _after_last_reply(due.added or [])
    typed = [(one.text or "").strip() for one in run.prompts]
    if any(not any(fidelity.holds(one, text) for one in typed) for text in _user_texts(new)):
        reason = "A request has other words in an input's place. The harness may have expanded it."
        return Ruling("unknown", prompt, reason, Pointers(_SENT, prompt, MODEL_TOLD, due.event))
    evidence = (cite(_SENT, prompt, prompt.text), what_was_sent(due, new or due.messages()[-1:]))
    reason = "An input was accepted and never given to the model."
    return Ruling("broken", prompt, reason, evidence, by_absence=True)


def _is_its_own_request(run: Run, prompt: Prompt, carrier: Request, *, assumed: bool) -> bool:
    """Whether the prompt and the request are one record.

    Then a second row with the same words is as much a second input as a second delivery.
    """
    opening = parts_of(run.event.input, "text") if prompt.id == run.event.id else []
    given = parts_of(carrier.added, "text")
    if any(part is other for part in opening for other in given):
        return True  # the run's input was read from the request
    rows = {None, prompt.record, *(part.record for part in opening)}
    own = (part for part in given if part.record in rows)
    return assumed and any(fidelity.holds(part.text, prompt.text or "") for part in own)


def _candidates(run: Run, prompt: Prompt, turns: list[Request]) -> Iterator[Request]:
    """The requests that may carry it. A workflow may hand its input straight to a sub-agent."""
    first = 0
    if prompt.id != run.event.id:
        first = bisect_left(run.turns, prompt.time_ns, key=lambda turn: turn.event.time_ns)
        if first and (run.turns[first - 1].event.end_ns or 0) >= prompt.time_ns:
            first -= 1
    yield from map(turns.__getitem__, range(first, len(turns)))
    yield from (turn for child in run.children for turn in child.turns)


def _has(request: Request, text: str) -> bool:
    return fidelity.holds(given_text(request), text)


def _has_cut_copies(run: Run, turns: list[Request]) -> bool:
    lists = (run.event.input, *(turn.added for turn in turns))
    return any(part.cut for messages in lists for part in parts_of(messages, "text"))


def _doubled(run: Run) -> dict[str, Request]:
    """The texts given to the model more often than they were accepted, and where that happened."""
    runs = [run, *(one for one in run.later[:1] if one.prompts)]
    accepted = [prompt for one in runs for prompt in one.prompts]
    accepted += [prompt for one in run.earlier[-3:] for prompt in one.all(Prompt)]
    # An input that got no reply is still to be sent, and the user may well type it again.
    unanswered = takewhile(lambda one: not _was_answered(one), reversed(run.earlier))
    accepted += [prompt for one in unanswered for prompt in one.prompts[:1]]
    typed = Counter((prompt.text or "").strip() for prompt in accepted)
    delivered: Counter[str] = Counter()
    found: dict[str, Request] = {}
    for turn in (turn for one in runs for turn in one.turns):
        if turn.dropped is None:
            continue
        added, dropped = _user_texts(turn.added), _user_texts(turn.dropped) if turn.dropped else []
        if not (added or dropped) or turn.reset:
            continue
        if turn.previous is None:  # what comes before the model's last reply is old history
            added = _user_texts(_after_last_reply(turn.added or []))
        delivered.update(added)
        delivered.subtract(dropped)
        if turn.exact and (turn.previous is None or turn.kept):
            found = {text: turn for text in added if delivered[text] > typed[text] > 0} | found
    return found


def _was_answered(run: Run) -> bool:
    return any(turn.event.output and not turn.failed for turn in run.turns)


def _user_texts(messages: list[Message] | None) -> list[str]:
    own = [m for m in messages or () if m.role == "user" and not m.harness_made]
    return [part.text.strip() for part in parts_of(own, "text")] if own else []


def _after_last_reply(messages: list[Message]) -> list[Message]:
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    return messages[replies[-1] + 1 :] if replies else messages


def _excused(run: Run, prompt: Prompt, last_chance: Run) -> bool:
    """Whether it was summarised before it was sent, or still waits in a session's queue."""
    waiting = bool(run.event.interactive) if last_chance is run else not last_chance.ended
    queued = prompt.id != run.event.id and waiting
    if run.prompts[0] is prompt and run.turns[0].previous and not run.turns[0].added:
        return True  # the request before, which got no reply, had the same input
    return queued or bool(run.all(Compaction))


OBLIGATION = Obligation(
    id="context.prompt-delivered",
    demands="give each accepted input to the model exactly once",
    why="A dropped correction is ignored, and a doubled order is carried out twice.",
    broken="A message queued during a tool call leaves the queue and appears in no request. "
    "An input that is given twice is of medium severity.",
    innocent="It was withdrawn, merged with another or a slash command. The user typed it twice, "
    "as after a cancel or an error.",
    needs="The accepted inputs, and every request of the run, each from a record of its own.",
    remedy="Have the harness remove an input from its queue only when a request carries it.",
    severity="high",
    check=check,
    scope="run",
)
