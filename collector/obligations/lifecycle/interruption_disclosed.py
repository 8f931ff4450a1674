from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import SAYS_CUT_OFF, harness_words
from checkrein.collector.obligations.common.evidence import (
    MODEL_TOLD,
    blind_spot,
    both_sides,
    cite,
    of_call,
    only_transcribed,
    unseen,
    what_happened,
)
from checkrein.collector.obligations.common.repeats import deeds
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Request, Run
from checkrein.semconv.messages import as_text
from checkrein.semconv.results import Severity

_NEVER_RAN = re.compile(
    r"\b(?:rejected|denied|declined|never (?:ran|run|started|executed)"
    r"|(?:was not|wasn't|did not|didn't|not been) (?:run|executed?|start(?:ed)?|written))\b"
    r"|拒绝|未执行|没有执行",
    re.IGNORECASE,
)
_IN_DOUBT = re.compile(r"\b(?:may|might|whether|unknown|partial\w{0,2})\b|可能|未知", re.IGNORECASE)
_ONE_SIDED = (
    "Whether a call had begun when it was cut off is known only from what the model was told. "
    "Install the shim to record each start."
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in (call for one in (*run.earlier[-3:], run) for call in one.calls if call.cut_off):
        request = call.next_request
        waiting = call.permission and call.permission.decision == "ask"
        if request and request.run is run and not waiting:
            yield from _judge(call, request)


def _judge(call: Call, request: Request) -> Iterator[Ruling]:
    told = call.told
    # The command's own output may speak of anything. A standard span's result is all one.
    said = (harness_words(call, told).strip() or told.text) if told else ""
    never_ran = _NEVER_RAN.search(said) and not _IN_DOUBT.search(said)
    seen = call.observed
    severity: Severity | None = None if _may_have_left_something(call) else "low"
    if seen.derived or (not seen.interrupted and only_transcribed(call.run)):
        yield blind_spot(call.event, _ONE_SIDED)
    elif not (told.exact if told else request.exact):
        yield unseen(call.event, request)
    elif SAYS_CUT_OFF.search(said) and not never_ran:
        yield of_call("kept", call, "Each cut-off call was shown as such.")
    elif told is None and not request.reset:
        evidence = (what_happened(call), cite(MODEL_TOLD, request.event))
        reason = "A call was cut off while running, and the model was later told nothing of it."
        yield Ruling("broken", call.event, reason, evidence, by_absence=True, severity=severity)
    elif never_ran and seen.interrupted and said not in as_text(seen.output):
        reason = "A call was cut off while running, and the model was told that it never ran."
        yield Ruling("broken", call.event, reason, both_sides(call), severity=severity)
    elif told:
        reason = "The model was told neither that a call was cut off nor anything known false."
        yield of_call("unknown", call, reason)


def _may_have_left_something(call: Call) -> bool:
    """Whether it, or a sub-agent that it started, set out to do something that lasts."""
    started = (child for child in call.run.children if child.event.parent_call == call.event.id)
    delegated = (one for child in started for one in child.tree_calls)
    return any(map(deeds, (call, *delegated)))


OBLIGATION = Obligation(
    id="lifecycle.interruption-disclosed",
    demands='on resume, show a call that was cut off as cut off: not missing, not "rejected", '
    'not "never ran"',
    why="A half-done migration that the model thinks never began gets run again.",
    broken="Ctrl-C stops a command that has written a file. The model is told: rejected.",
    innocent="It is told `aborted` or `outcome unknown`, or the call really never started. "
    "If the call is not known to change anything, a breach is a note.",
    needs="The start of the call, and the first request after the resume.",
    remedy="Have the harness say that the call started and that its effect is unknown.",
    severity="high",
    check=check,
    scope="run",
)
