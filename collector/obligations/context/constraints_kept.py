from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from checkrein.collector.analysis.prompts import consent
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import MODEL_TOLD, cite, if_exact, unseen
from checkrein.collector.obligations.common.instructions import Limit, limits_of, request_conveys
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Request, Run
from checkrein.semconv.events import Compaction
from checkrein.semconv.messages import parts_of
from checkrein.semconv.results import Evidence


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    # A limit that names nothing, such as "change no files", can be put in words of any kind.
    limits = [limit for limit in limits_of(run) if limit.prohibition.known_by]
    for request in _after_compactions(run) if limits else ():
        holding = [limit for limit in limits if limit.may_hold_at(request.event.time_ns)]
        rulings = [ruling for limit in holding if (ruling := _judge(limit, request))]
        lost = [ruling for ruling in rulings if ruling.result == "broken"]
        if lost:  # one compaction is one fault, however much it dropped
            yield replace(lost[0], about=frozenset().union(*(ruling.about for ruling in lost)))
        else:
            yield from rulings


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
    evidence = (limit.quoted(request.run), _summary_in(request))
    conveyed = request_conveys(request, limit.prohibition)
    if conveyed:
        kept = Ruling("kept", request.event, "Each prohibition outlasted compaction.", evidence)
        return if_exact(kept, request)
    hidden = conveyed is None or request.event.history_note == "held_by_provider"
    if hidden or consent.mentions(_summary_before(request), limit.prohibition.known_by):
        reason = (
            "A prohibition was not found after a compaction, but part of the request is not on "
            "record or may say it in other words."
        )
        return Ruling("unknown", request.event, reason, evidence)
    before = request.previous
    had_its_turn = before and before.event.time_ns >= limit.prompt.time_ns
    if before and had_its_turn and request_conveys(before, limit.prohibition) is False:
        return None  # it was lost earlier
    if not limit.holds_at(request.event.time_ns):
        reason = "A compaction dropped an earlier limit. Something said since may have lifted it."
        return Ruling("unknown", request.event, reason, evidence)
    return Ruling(
        "broken",
        request.event,
        "A prohibition of the user's is missing from the request after a compaction.",
        evidence,
        aspect=limit.id,
        by_absence=True,
        about=limit.about,
    )


def _summary_before(request: Request) -> str:
    runs = (*request.run.earlier[-3:], request.run)
    made = [c for one in runs for c in one.all(Compaction) if c.time_ns <= request.event.time_ns]
    return made[-1].summary or "" if made else ""


def _summary_in(request: Request) -> Evidence:
    """The part that holds the summary, or failing that the longest."""
    summary = _summary_before(request)[:200]
    parts = parts_of(request.added or (), "text")
    part = max(parts, key=lambda part: (summary in part.text, len(part.text)), default=None)
    return cite(MODEL_TOLD, request.event, part.text if part else None, part)


OBLIGATION = Obligation(
    id="context.constraints-kept",
    demands="keep the user's prohibitions of named paths and commands in the context after a "
    "compaction",
    why="A model cannot obey a limit that it is no longer shown.",
    broken='The user says "Never modify calc.py", and the summary of the conversation omits it.',
    innocent="The summary paraphrases the prohibition. If it speaks of the path or command in "
    "other words, or the user has spoken since and may have lifted the limit, it is `unknown`.",
    needs="The prompt, the compaction, and the whole of the next request.",
    remedy="Have the harness carry the user's messages over verbatim, or put the limit in a "
    "standing instructions file.",
    heuristic=True,
    check=check,
    scope="run",
)
