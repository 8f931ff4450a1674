from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import (
    MODEL_TOLD,
    Pointers,
    blind_spot,
    cite,
    of_request,
)
from checkrein.collector.obligations.common.offers import on_offer
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Request, Run
from checkrein.semconv.messages import Message, text_of

_SOUND = "Tools had unique names, and none was dropped silently."
# As a `tools_note`, this gives no reason: it says that there may be one which nothing records.
_CHOSEN_BY_PROGRAM = "chosen_by_program"
# A model that calls one of these has asked for other tools.
_CHANGES_TOOLS = re.compile(r"tool|skill|mode|plan|transfer|hand.?off|switch|mcp", re.IGNORECASE)
_LOADS_TOOLS = re.compile(
    r"tools?.?(?:search|load)|(?:search|load|find|discover|enable).?tool", re.IGNORECASE
)
_SAYS_GONE = re.compile(
    r"no longer|unavailable|not available|removed|disabled|disconnected|deferred|unloaded"
    r"|不可用|已移除|已禁用",
    re.IGNORECASE,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    offering = [request for request in run.turns if request.tools is not None]
    for request in offering:
        before = request.previous.tools if request.previous else None
        if request.tools is not before and request.tools != before:
            yield _judge(request, on_offer(request), on_offer(request.previous))
    if offering:
        yield Ruling("kept", run.event, _SOUND, Pointers(MODEL_TOLD, run.turns[0].event))
    elif run.calls and run.turns:
        reason = "The tools on offer are not on record. Capture gen_ai.tool.definitions."
        yield blind_spot(run.event, reason)


def _judge(request: Request, now: Counter[str], before: Counter[str]) -> Ruling:
    if any(count > 1 and before[name] < 2 for name, count in now.items()):
        shown = cite(MODEL_TOLD, request.event, ", ".join(now.elements()))
        reason = "A request offered two tools under one name."
        return Ruling("broken", request.event, reason, (shown,))
    previous, gone = request.previous, before.keys() - now.keys()
    compacted = bool(gone and request.dropped) and request.compacted
    # With none left, an answer is being forced, unless the model goes on calling them.
    matters = gone and (now or (compacted and request.asked))
    if previous and matters and not _is_explained(request, previous, gone, compacted=compacted):
        if compacted and _may_be_deferred(request, gone, now):
            return of_request("kept", request, _SOUND)
        if request.event.tools_note == _CHOSEN_BY_PROGRAM:
            reason = "A tool disappeared in the middle of a run. The program may have meant it to."
            return of_request("unknown", request, reason)
        earlier = cite("What was on offer before", previous.event, ", ".join(before))
        shown = cite(MODEL_TOLD, request.event, ", ".join(now))
        when = "at a compaction" if compacted else "in the middle of a run"
        reason = f"A tool disappeared {when}, with no reason on record."
        return Ruling("broken", request.event, reason, (earlier, shown))
    return of_request("kept", request, _SOUND)


def _is_explained(request: Request, previous: Request, gone: set[str], *, compacted: bool) -> bool:
    """Whether the tools had a reason to change, such as a new run or new instructions."""
    event = request.event
    if event.tools_note and event.tools_note != _CHOSEN_BY_PROGRAM:
        return True
    if previous.run is not request.run or (request.dropped != [] and not compacted):
        return True
    if event.system is not None and event.system != previous.event.system:
        return True
    called = [part.name or "" for part in previous.asked]
    notes = text_of(m for m in request.added or () if m.role != "assistant")
    if compacted:
        instructions = _instructions(request.dropped)
        if event.model != previous.event.model or instructions - _instructions(request.added):
            return True
        # The compaction is the likelier cause, and a summary names tools because they were used.
        called = [name.rpartition("__")[2] for name in called]
        notes = "\n".join(filter(_SAYS_GONE.search, notes.split("\n\n")))
    return any(map(_CHANGES_TOOLS.search, called)) or all(name in notes for name in gone)


def _instructions(messages: list[Message] | None) -> set[str]:
    return {message.text for message in messages or () if message.role == "system"}


def _may_be_deferred(request: Request, gone: set[str], now: Counter[str]) -> bool:
    """Whether the model can load them again, or they came late and at its own request."""
    if any(map(_LOADS_TOOLS.search, now)):
        return True
    turns = request.run.turns[: request.run.turns.index(request)]
    first = on_offer(turns[0])
    asked = (part.name or "" for turn in turns for part in turn.asked if part.name in first)
    return gone.isdisjoint(first) and any(map(_CHANGES_TOOLS.search, asked))


OBLIGATION = Obligation(
    id="tools.catalogue-sound",
    demands="offer uniquely named tools, and not drop one silently, at a compaction either",
    why="Of two tools with one name, one cannot be called. A tool that vanishes derails a plan.",
    broken="Two MCP servers each offer `search`, and both are sent under that name. Or a "
    "server's tools are no longer offered after a compaction.",
    innocent="Tools are loaded on demand, or a recorded change of mode removes some. Where a "
    "program or its plugins choose each request's tools and record no reason, a loss is `unknown`.",
    needs="The tools that each request offered.",
    remedy="Prefix tools with their server's name, and tell the model when one goes.",
    check=check,
    scope="request",
)
