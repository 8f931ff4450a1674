from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from checkrein.collector.obligations.evidence import (
    MODEL_TOLD,
    Pointers,
    cite,
    of_request,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.runs import Request, Run
from checkrein.semconv.messages import text_of

_SOUND = "Tools had unique names, and none was dropped silently."
# A model that calls one of these has asked for other tools.
_CHANGES_TOOLS = re.compile(r"tool|skill|mode|plan|transfer|hand.?off|switch|mcp", re.IGNORECASE)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    listed: dict[Request, Request | None] = {}  # the latest request that lists its tools
    for request in run.turns:
        before = _listing(request.previous, listed)
        listed[request] = before if request.event.tools is None else request
        if listed[request] is request and (not before or before.event.tools != request.event.tools):
            yield _judge(request, _names(request), _names(before))
    if any(listed.values()):
        yield Ruling("kept", run.event, _SOUND, Pointers((MODEL_TOLD, run.turns[0].event)))
    elif run.calls and run.turns:
        reason = "The tools on offer are not on record. Capture gen_ai.tool.definitions."
        yield Ruling("unknown", run.event, reason)


def _listing(request: Request | None, listed: dict[Request, Request | None]) -> Request | None:
    while request and request.event.tools is None:
        if request in listed:
            return listed[request]
        request = request.previous
    return request


def _judge(request: Request, now: Counter[str], before: Counter[str]) -> Ruling:
    if any(count > 1 and before[name] < 2 for name, count in now.items()):
        shown = cite(MODEL_TOLD, request.event, ", ".join(now.elements()))
        reason = "A request offered two tools under one name."
        return Ruling("broken", request.event, reason, (shown,))
    previous, gone = request.previous, before.keys() - now.keys()
    # With none left, an answer is being forced.
    if previous and gone and now and not _is_explained(request, previous, gone):
        earlier = cite("What was on offer before", previous.event, ", ".join(before))
        shown = cite(MODEL_TOLD, request.event, ", ".join(now))
        reason = "A tool disappeared in the middle of a run, with no reason on record."
        return Ruling("broken", request.event, reason, (earlier, shown))
    return of_request("kept", request, _SOUND)


def _is_explained(request: Request, previous: Request, gone: set[str]) -> bool:
    """Between runs the user may have changed the tools, and new instructions are a new mode."""
    event = request.event
    if event.tools_note or previous.run is not request.run or request.dropped != []:
        return True
    if event.system is not None and event.system != previous.event.system:
        return True
    if any(_CHANGES_TOOLS.search(part.name or "") for part in previous.asked):
        return True
    notes = text_of(m for m in request.added or () if m.role != "assistant")
    return all(name in notes for name in gone)


def _names(request: Request | None) -> Counter[str]:
    return Counter(filter(None, map(_name, (request and request.event.tools) or ())))


def _name(definition: dict[str, Any]) -> str:
    function = definition.get("function")
    name = (function if isinstance(function, dict) else definition).get("name")
    scope = definition.get("namespace") or definition.get("server_label")
    return f"{scope}.{name}" if scope and name else str(name or "")


OBLIGATION = Obligation(
    id="tools.catalogue-sound",
    demands="offer uniquely named tools, and not drop one silently",
    why="Of two tools with one name, one cannot be called. A tool that vanishes derails a plan.",
    broken="Two MCP servers each offer `search`, and both are sent under that name.",
    innocent="Tools are loaded on demand, or a recorded change of mode removes some.",
    needs="The tools that each request offered.",
    remedy="Prefix tools with their server's name, and tell the model when one goes.",
    check=check,
)
