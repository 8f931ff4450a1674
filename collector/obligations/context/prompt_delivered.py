from __future__ import annotations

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
    Compaction,
    Prompt,
)
from checkrein.semconv.messages import Message, parts_of


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    prompts = [prompt for prompt in run.prompts if prompt.author == "user" and not prompt.withdrawn]
    for prompt in prompts if run.turns else ():
        text = (prompt.text or "").strip()
        if text.startswith("/") or (prompt.text is not None and not text):
            continue
        # An input that is queued as a turn ends may open the next one.
        turns = [turn for one in (run, *run.later[:1]) for turn in one.turns]
        accepted = cite("What the user sent", prompt, text)
        carrier = next((turn for turn in turns if text and _carries(turn, prompt, text)), None)
        if carrier:
            typed = sum((other.text or "").strip() == text for other in run.prompts)
            yield _once(prompt, text, typed, carrier, run)
        elif not text or not all(turn.exact for turn in run.turns):
            yield unseen(prompt, run.turns[0] if text else None)
        elif run.status == "completed" and not _excused(run, prompt):
            given = cite(MODEL_TOLD, run.turns[-1].event, "(no request has it)")
            reason = "An input was accepted and never given to the model."
            yield Ruling("broken", prompt, reason, (accepted, given), by_absence=True)


def _carries(request: Request, prompt: Prompt, text: str) -> bool:
    opens_run = prompt.id == request.run.event.id
    if not opens_run and (request.event.end_ns or request.event.time_ns) < prompt.time_ns:
        return False
    given = (part for m in request.added or () if m.role != "assistant" for part in m.parts)
    return copies.holds("\n".join(part.text for part in given), text)


def _once(prompt: Prompt, text: str, typed: int, carrier: Request, run: Run) -> Ruling:
    accepted = cite("What the user sent", prompt, text)
    delivered = 0
    for turn in run.turns:
        if turn.dropped is None or history_was_reset(turn):
            continue
        # What comes before the model's last reply in a thread's first request is old history.
        added = _after_last_reply(turn.added or []) if turn.previous is None else turn.added
        delivered += _copies(added, text) - _copies(turn.dropped, text)
        if delivered > typed and turn.exact and (turn.previous is None or turn.kept):
            given = cite(MODEL_TOLD, turn.event, "\n".join([text] * delivered))
            reason = "An input was accepted once and given to the model more than once."
            return Ruling("broken", prompt, reason, (accepted, given), by_absence=True)
    shown = (accepted, cite(MODEL_TOLD, carrier.event))
    return Ruling("kept", prompt, "Each input reached the model once.", shown)


def _copies(messages: list[Message] | None, text: str) -> int:
    own = (m for m in messages or () if m.role == "user" and not m.harness_made)
    return sum(part.text.strip() == text for part in parts_of(own, "text"))


def _after_last_reply(messages: list[Message]) -> list[Message]:
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    return messages[replies[-1] + 1 :] if replies else messages


def _excused(run: Run, prompt: Prompt) -> bool:
    """It was summarised before it was sent, or it is still in an interactive session's queue."""
    queued = prompt.id != run.event.id and bool(run.event.interactive) and not run.later
    if run.prompts[0] is prompt and run.turns[0].previous and not run.turns[0].added:
        return True  # the request before, which got no reply, had the same input
    return queued or bool(run.all(Compaction))


OBLIGATION = Obligation(
    id="context.prompt-delivered",
    demands="give each accepted input to the model exactly once",
    why="A dropped correction is ignored, and a doubled order is carried out twice.",
    broken="A message queued during a tool call leaves the queue and appears in no request.",
    innocent="It was withdrawn, merged with another or a slash command. The user typed it twice.",
    needs="The accepted inputs, and every request of the run.",
    remedy="Have the harness remove an input from its queue only when a request carries it.",
    severity="high",
    check=check,
)
