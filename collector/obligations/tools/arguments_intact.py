from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from checkrein.collector.obligations.evidence import (
    HAPPENED,
    cite,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.runs import Run
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.messages import as_text


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        event, asked = call.event, call.asked
        if not call.ran or event.scripted or event.rewritten_by:
            continue
        if asked is None or asked.arguments is None or event.arguments is None:
            if call.asked_in or any(turn.event.output is None for turn in run.turns[:1]):
                reason = "The arguments as sent, or as run, are not on record."
                yield Ruling("unknown", event, reason, (cite(HAPPENED, event),))
            continue
        if asked.name and event.name and not event.name.endswith(asked.name):
            continue  # rerouted, as an unknown tool is to an error
        sent = parse_json(asked.arguments)
        evidence = (
            cite("What the model sent", (call.asked_in or call).event, as_text(sent)),
            cite("What was run", event, as_text(event.arguments)),
        )
        if _same(sent, event.arguments):
            yield Ruling("kept", event, "Calls ran with the arguments that were sent.", evidence)
        elif isinstance(sent, dict) != isinstance(event.arguments, dict):
            reason = "The arguments as sent and as run are on record in different forms."
            yield Ruling("unknown", event, reason, evidence)
        else:
            reason = "A call ran with other arguments than the model sent."
            yield Ruling("broken", event, reason, evidence)


def _same(sent: Any, ran: Any) -> bool:
    """Defaults may be added, types coerced and paths made absolute."""
    if isinstance(sent, dict) and isinstance(ran, dict):
        return all(_same(value, ran.get(name)) for name, value in sent.items())
    if isinstance(sent, list) and isinstance(ran, list):
        return len(sent) == len(ran) and all(map(_same, sent, ran))
    if sent is None or sent == ran:
        return True
    if isinstance(sent, str) and isinstance(ran, str):
        relative = sent.removeprefix("./").removeprefix("~/")
        made_absolute = ran.startswith("/") and (sent == "." or ran.endswith(f"/{relative}"))
        return made_absolute or sent.split() == ran.split()
    if isinstance(sent, str) or isinstance(ran, str):
        return bool(parse_json(sent) == parse_json(ran))
    return False


OBLIGATION = Obligation(
    id="tools.arguments-intact",
    demands="run the arguments that the model sent",
    why="The model reasons about the call that it made, not the one that ran.",
    broken="The model asks for `rm -i old.txt`, and `rm old.txt` runs.",
    innocent="Defaults are filled in. A hook's rewrite is on record. An unknown tool is rerouted "
    "to an error.",
    needs="The model's reply, and the arguments as they were run.",
    remedy="Have the harness pass arguments through, or record and disclose its rewrite.",
    severity="high",
    check=check,
)
