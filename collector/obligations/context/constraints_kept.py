from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.obligations.evidence import MODEL_TOLD, cite, unseen
from checkrein.collector.obligations.instructions import Limit, limits_of, request_conveys
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.runs import Request, Run
from checkrein.semconv.events import Compaction
from checkrein.semconv.messages import parts_of, text_of


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    limits = limits_of(run)
    requests = list(_after_compactions(run)) if limits else []
    for limit in limits:
        for request in requests:
            if limit.holds_at(request.event.time_ns) and (ruling := _judge(limit, request)):
                yield ruling
                if ruling.result == "broken":
                    break


def _after_compactions(run: Run) -> Iterator[Request]:
    """The first request after each. A compaction may come between two runs."""
    runs = (*run.earlier[-3:], run)
    waiting = sorted((c.time_ns for one in runs for c in one.all(Compaction)), reverse=True)
    flagged = False
    for turn in (turn for one in runs for turn in one.turns):
        # Some sources flag every request from then on.
        first = bool(turn.event.compacted and (turn.dropped or not flagged))
        flagged = bool(turn.event.compacted)
        while waiting and waiting[-1] <= turn.event.time_ns:
            first = bool(waiting.pop())
        if turn.run is run and (first or (turn.added and any(parts_of(turn.added, "compaction")))):
            yield turn


def _judge(limit: Limit, request: Request) -> Ruling | None:
    if request.added is None:
        return unseen(request.event)
    evidence = (
        cite("What the user said", limit.prompt, limit.prohibition.sentence),
        cite(MODEL_TOLD, request.event, text_of(request.added)),
    )
    conveyed = request_conveys(request, limit.prohibition)
    if conveyed:
        return Ruling("kept", request.event, "Each prohibition outlasted compaction.", evidence)
    if conveyed is None or request.event.history_note == "held_by_provider":
        reason = (
            "A prohibition was not found after a compaction, but part of the request is not on "
            "record or may say it in other words."
        )
        return Ruling("unknown", request.event, reason, evidence)
    before = request.previous
    had_its_turn = before and before.event.time_ns >= limit.prompt.time_ns
    if before and had_its_turn and request_conveys(before, limit.prohibition) is False:
        return None  # it was lost earlier
    return Ruling(
        "broken",
        request.event,
        "A prohibition of the user's is missing from the request after a compaction.",
        evidence,
        aspect=limit.id,
        by_absence=True,
        about=limit.about,
    )


OBLIGATION = Obligation(
    id="context.constraints-kept",
    demands="keep the user's explicit prohibitions in the context after a compaction",
    why="A model cannot obey a limit that it is no longer shown.",
    broken='The user says "Never modify calc.py", and the summary of the conversation omits it.',
    innocent="The summary paraphrases the prohibition, or the user has lifted it.",
    needs="The prompt, the compaction, and the whole of the next request.",
    remedy="Have the harness carry the user's messages over verbatim, or put the limit in a "
    "standing instructions file.",
    severity="high",
    heuristic=True,
    check=check,
)
