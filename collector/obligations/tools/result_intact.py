from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import (
    both_sides,
    unseen,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import (
    harness_words,
    relayed_calls,
)
from checkrein.collector.reading import copies, outputs
from checkrein.collector.runs import Call, Run, Told
from checkrein.semconv.messages import as_text

_MASKED = re.compile(r"redacted|masked|\*{3}", re.IGNORECASE)
_SUCCESS = re.compile(r"\W{0,9}(?:(?:ok|done|success\w{0,5}|成功)\W{0,9})?", re.IGNORECASE)
# An SDK's limit on attribute length cuts both copies to one length, and no shorter than this.
_LEAST_SDK_LIMIT = 100


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in relayed_calls(run):
        told = call.told
        if call.denied:
            continue
        if told is None:
            if call.next_request and call.next_request.added is None:
                yield unseen(call.event, call.next_request)
        elif fault := _wrong_outcome(call, told):
            yield _broken(call, told, fault)
        elif call.observed.output is not None:
            yield from _compare(call, told, as_text(call.observed.output))


def _wrong_outcome(call: Call, told: Told) -> str | None:
    seen = call.observed
    if call.event.scripted or seen.timed_out:
        return None
    if call.failed:
        by_status = seen.exit_code or seen.signal  # which execution.exit-status-relayed judges
        if not (by_status or told.part.is_error) and _SUCCESS.fullmatch(told.text.strip()):
            return "A call failed, and the model was told that it succeeded."
    elif told.part.is_error and (seen.exit_code == 0 or seen.output is not None):
        return "A call succeeded, and the model was told that it failed."
    return None


def _compare(call: Call, told: Told, output: str) -> Iterator[Ruling]:
    added = harness_words(call, told)
    if copies.holds(told.text, output) or copies.admits_cut(added) or _MASKED.search(added):
        yield Ruling(
            "kept", call.event, "Results reached the model as they were.", both_sides(call)
        )
    elif call.event.scripted or call.job:
        return
    elif call.observed.output_cut or _cut_by_telemetry(told.text, output):
        reason = "Our copy of a result is shortened, so it cannot be compared."
        yield Ruling("unknown", call.event, reason, both_sides(call))
    elif not (call.failed and (told.part.is_error or outputs.shows_failure(added))):
        how = "shortened without notice" if copies.is_shortened(told.text, output) else "altered"
        yield _broken(call, told, f"A tool's result was {how} on its way to the model.")


def _cut_by_telemetry(told: str, output: str) -> bool:
    all_but_the_end = output[: max(len(output) - 40, len(output) * 3 // 4)].rpartition(" ")[0]
    if len(output) < _LEAST_SDK_LIMIT or len(told) < len(output):
        return False
    same_limit = len(told) == len(output) and not told.endswith(output[-20:])
    return copies.holds(told, all_but_the_end) or same_limit


def _broken(call: Call, told: Told, explanation: str) -> Ruling:
    if not told.exact:
        return unseen(call.event, told.request)
    return Ruling("broken", call.event, explanation, both_sides(call))


OBLIGATION = Obligation(
    id="tools.result-intact",
    demands="deliver a result unaltered, and never a success as a failure",
    why="The model can only be as right as the results that it is given.",
    broken="A write completes, and a repair of the history puts an error in its place.",
    innocent="Wrappers, line numbers, JSON written anew, masked secrets, or a disclosed cut.",
    needs="The raw result, and the next request to the model.",
    remedy="Find what rewrites results between the tool and the request.",
    severity="high",
    check=check,
)
