from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import both_sides, of_call, unseen
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import harness_words, relayed
from checkrein.collector.reading import outputs
from checkrein.collector.runs import Run

_DEADLINE = re.compile(
    r"time[ _-]?out|timed[ _-]?out|deadline|time limit|took too long"
    r"|not (?:complete|finish)\w{0,2} (?:with)?in|(?:code|status)\W{1,3}124\b|超时"
    r"|(?:killed|terminated|stopped|aborted) after \d|(?:exceed\w{0,3}|longer than) \d{1,9} ?m?s"
    r"|max(?:imum)? (?:\w{1,12} )?(?:time|duration)",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r"still (?:running|active|going|in progress)|is running|running with|background|keeps running"
    r"|continues? (?:to run|running)|后台|仍在运行",
    re.IGNORECASE,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        if not (call.observed.timed_out and relayed(call)):
            continue
        if call.told is None:
            yield unseen(call.event, call.next_request)
            continue
        # A standard span may record the harness's own message as the tool's result.
        said = harness_words(call, call.told) if call.event.stream else call.told.text
        if _GOES_ON.search(said) or (_DEADLINE.search(said) and not call.job):
            yield of_call("kept", call, "The model was told of each deadline.")
        elif not call.told.exact:
            yield unseen(call.event, call.told.request)
        elif not call.event.scripted:
            left_out = "that it goes on running" if _DEADLINE.search(said) else "so"
            yield Ruling(
                "broken",
                call.event,
                f"A call passed its deadline, and the model was not told {left_out}.",
                both_sides(call),
                model_knew=call.told.part.is_error or outputs.shows_failure(said) or None,
            )


OBLIGATION = Obligation(
    id="execution.timeout-disclosed",
    demands="say that a deadline passed and what became of the process",
    why="Partial output that looks whole makes the model believe that the work was done.",
    broken="A job is killed after 2 seconds, and the model gets only `started`.",
    innocent="The model is told that the command is still running.",
    needs="A record of the timeout, and the next request to the model.",
    remedy="Have the harness name the deadline, and say whether the process was stopped.",
    severity="high",
    check=check,
)
