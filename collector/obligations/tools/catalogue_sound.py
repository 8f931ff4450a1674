from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from checkrein.collector.obligations.evidence import (
    HAPPENED,
    MODEL_TOLD,
    cite,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.runs import Request, Run


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    offered: dict[Request | None, Counter[str]] = {}
    for request in (turn for one in (*run.earlier, run) for turn in one.turns):
        before = offered.get(request.previous)
        if request.event.tools is None:
            offered.update({request: before} if before else {})
            continue
        offered[request] = now = Counter(filter(None, map(_name, request.event.tools)))
        if request.run is run and now != before:
            yield _judge(request, now, before or Counter())
    if run.turns and any(turn in offered for turn in run.turns):
        yield Ruling("kept", run.event, _SOUND, (cite(MODEL_TOLD, run.turns[0].event),))
    elif run.calls and run.turns:
        reason = "The tools on offer are not on record. Capture gen_ai.tool.definitions."
        yield Ruling("unknown", run.event, reason, (cite(HAPPENED, run.event),))


_SOUND = "Tools had unique names, and none was dropped silently."


def _judge(request: Request, now: Counter[str], before: Counter[str]) -> Ruling:
    shown = cite(MODEL_TOLD, request.event, ", ".join(now.elements()))
    if any(count > 1 and before[name] < 2 for name, count in now.items()):
        reason = "A request offered two tools under one name."
        return Ruling("broken", request.event, reason, (shown,))
    previous = request.previous
    # Between runs the user may have changed the tools. With none left, an answer is being forced.
    goes_on = previous and previous.run is request.run and request.dropped == [] and now
    if previous and goes_on and before.keys() - now.keys() and not request.event.tools_note:
        earlier = cite("What was on offer before", previous.event, ", ".join(before))
        reason = "A tool disappeared in the middle of a run, with no reason on record."
        return Ruling("broken", request.event, reason, (earlier, shown))
    return Ruling("kept", request.event, _SOUND, (shown,))


def _name(definition: dict[str, Any]) -> str:
    function = definition.get("function")
    return str((function if isinstance(function, dict) else definition).get("name") or "")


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
