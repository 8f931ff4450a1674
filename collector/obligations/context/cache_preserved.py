from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from checkrein.collector.base.cached import cached_property
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import (
    HAPPENED,
    MODEL_TOLD,
    assumed,
    blind_spot,
    cite,
    of_request,
    unseen,
)
from checkrein.collector.obligations.common.prefix_changes import Change, change_in, is_all_seen
from checkrein.collector.obligations.common.prompt_cache import (
    LEAST_LOSS,
    Reuse,
    cached_by,
    counts_writes,
    reuses,
    usage_of,
)
from checkrein.collector.obligations.context import history_preserved, instructions_delivered
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.tools import call_answered, catalogue_sound
from checkrein.collector.runs import Request, Run

_GRAVER = (history_preserved, instructions_delivered, call_answered, catalogue_sound)
_LEAST_CACHED = 1024
_NOTEWORTHY = 10_000  # tokens. A smaller loss is a note
_NO_REASON = (None, "new_context", "chosen_by_program")
_NO_COUNTS = (
    "Usage does not say what was read from the prompt cache. "
    "It takes gen_ai.usage.cache_read.input_tokens."
)
_WHAT = {"tools": "the tools", "system": "the system instructions", "messages": "a message"}


class _Graver:
    """The findings of other obligations that a changed request can break."""

    def __init__(self, run: Run, policy: Policy) -> None:
        self._run, self._policy = run, policy

    @cached_property
    def subjects(self) -> set[str]:
        rulings = (ruling for one in _GRAVER for ruling in one.check(self._run, self._policy))
        return {ruling.subject.id for ruling in rulings if ruling.result == "broken"}


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    graver, found = _Graver(run, policy), set[str]()
    for reuse in reuses(run):
        request = reuse.request
        if reuse.lost is None:
            yield blind_spot(request.event, _NO_COUNTS)
        elif not _has_a_cache(reuse):
            continue
        elif not reuse.lost:
            if request.exact and not request.assumed:
                yield of_request("kept", request, "Requests read what was in the prompt cache.")
        elif reuse.cause() == "cache_missed":
            for ruling in _judge(reuse, graver):
                # One habit, such as a clock in the instructions, spoils every request.
                if ruling.result != "broken" or f"{ruling.aspect} {ruling.severity}" not in found:
                    found.add(f"{ruling.aspect} {ruling.severity}")
                    yield ruling


def _has_a_cache(reuse: Reuse) -> bool:
    """Where writes are not counted, only a read shows that."""
    reads = (usage_of(one).cache_read_tokens or 0 for one in (reuse.before, reuse.request))
    return counts_writes(reuse.before) or max(reads) >= _LEAST_CACHED


def _judge(reuse: Reuse, graver: _Graver) -> Iterator[Ruling]:
    request = reuse.request
    attempts = [request, *takewhile(lambda one: one is not reuse.before, reuse.earlier())]
    if any(one.event.history_note not in (None, "held_by_provider") for one in attempts):
        return
    change = next(filter(None, map(change_in, attempts)), None)
    if change is None:
        yield _unchanged(request, attempts)
    elif _most_that_it_cost(change, reuse) < LEAST_LOSS:
        reason = "A request lost more of the prompt cache than a change at its end explains."
        yield of_request("unknown", request, reason)
    elif graver.subjects.isdisjoint(one.event.id for one in attempts):
        yield _broken(reuse, change)


def _unchanged(request: Request, attempts: list[Request]) -> Ruling:
    if all(map(is_all_seen, attempts)):
        return of_request("kept", request, "The provider missed a prefix that had not changed.")
    if request.assumed:
        return assumed(request.event)
    if not request.exact:
        return unseen(request.event, request)
    reason = "A live prompt cache was lost. What is on record of the request does not show why."
    return of_request("unknown", request, reason)


def _most_that_it_cost(change: Change, reuse: Reuse) -> int:
    # In tokens. A provider may miss by itself, just when a harness withdraws a last reminder.
    dropped, automatic = change.request.dropped, not counts_writes(reuse.before)
    if change.what != "messages" or change.request.event.prefix_changes or not dropped:
        return cached_by(reuse.before)
    reminders = all(message.harness_made or message.role == "system" for message in dropped)
    if reminders or (automatic and len(dropped) == 1):
        return sum(len(part.text) for message in dropped for part in message.parts)
    kept = change.request.kept
    intact = (one for one in reuse.earlier() if one.kept + len(one.added or ()) <= kept)
    spared = next(filter(None, map(cached_by, intact)), 0) if automatic else 0
    return cached_by(reuse.before) - spared


def _broken(reuse: Reuse, change: Change) -> Ruling:
    now, then, lost = reuse.request.event, reuse.before.event, reuse.lost or 0
    counts = (
        f"in the cache: {cached_by(reuse.before):,} tokens\n"
        f"read {max(0, now.time_ns - then.time_ns) / 1e9:,.0f} s later: "
        f"{usage_of(reuse.request).cache_read_tokens or 0:,}"
    )
    evidence = (
        cite("What the model had before", then, change.was),
        cite(MODEL_TOLD, change.request.event, change.now),
        cite(HAPPENED, now, counts),
    )
    explained = change.what == "tools" and change.request.event.tools_note not in _NO_REASON
    return Ruling(
        "broken",
        now,
        f"The harness changed {_WHAT[change.what]} that it had already sent, and {lost:,} tokens "
        "of a live prompt cache were paid for again.",
        evidence,
        aspect=change.what,
        by_absence=True,  # of a compaction or a request in between
        severity="low" if explained or lost < _NOTEWORTHY else None,
    )


OBLIGATION = Obligation(
    id="context.cache-preserved",
    demands="not change what it already sent, so that a live prompt cache is lost",
    why="A provider caches a request's exact beginning. After a change, all that follows it costs "
    "up to twenty times as much.",
    broken="Ten seconds after the last request, a resume sends an early message in another form, "
    "and 100,000 tokens are written to the cache again. A loss of under 10,000 tokens is a note, "
    "as is one from a change of tools with a recorded reason.",
    innocent="The cache expired. A compaction, a rewind or a change of model. The same prefix, "
    "which the provider missed.",
    needs="Two successive requests or their hashes, and usage that counts cached tokens.",
    remedy="Only append to a conversation. Keep clocks and the like out of the instructions, and "
    "the tools in one order.",
    check=check,
    experimental=True,
    scope="request",
)
