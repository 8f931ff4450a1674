from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import both_sides, of_call, unseen
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import admits_a_change, harness_words, relayed
from checkrein.collector.reading import copies, outputs
from checkrein.collector.runs import Call, Run, Told
from checkrein.semconv.messages import as_text

_SUCCESS = re.compile(r"\W{0,9}(?:(?:ok|done|success\w{0,5}|成功)\W{0,9})?", re.IGNORECASE)
# An SDK's limit on attribute length cuts both copies to one length, and no shorter than this.
_LEAST_SDK_LIMIT = 100
_MARKER = 40  # the most characters that such a cut is marked with


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        told = call.told
        if call.denied or not relayed(call):
            continue
        if told is None:
            if call.next_request and call.next_request.added is None:
                yield unseen(call.event, call.next_request)
        elif fault := _wrong_outcome(call, told):
            yield _broken(call, told, fault)
        elif _may_hide_a_failure(call, told):
            reason = "A call failed, and what the model was told may not say so."
            yield of_call("unknown", call, reason)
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
    elif told.part.is_error and _surely_succeeded(call, told):
        return "A call succeeded, and the model was told that it failed."
    return None


def _may_hide_a_failure(call: Call, told: Told) -> bool:
    """A standard span gives an error's type, and not the words in which the tool reported it."""
    seen = call.observed
    if not seen.error_type or seen.exit_code or seen.signal or seen.timed_out or call.event.stream:
        return False
    said = told.part.is_error or outputs.shows_failure(told.text) or seen.error_type in told.text
    return not said


def _surely_succeeded(call: Call, told: Told) -> bool:
    """A tool may return its error as a result, which a standard span does not mark as one."""
    seen = call.observed
    if seen.exit_code == 0 or seen.output is None:
        return seen.exit_code == 0
    output = as_text(seen.output)
    return bool(call.event.stream) or not (output.strip() and copies.holds(told.text, output))


def _compare(call: Call, told: Told, output: str) -> Iterator[Ruling]:
    whole = copies.holds(told.text, output) or copies.is_payload_of(told.text, output)
    if whole or admits_a_change(call, told):
        yield of_call("kept", call, "Results reached the model as they were.")
    elif call.event.scripted or call.job:
        return
    elif call.observed.output_cut or _cut_by_telemetry(told.text, output):
        yield of_call("unknown", call, "Our copy of a result is shortened, and cannot be compared.")
    elif not _replaced_by_its_error(call, told):
        how = "shortened without notice" if copies.is_shortened(told.text, output) else "altered"
        yield _broken(call, told, f"A tool's result was {how} on its way to the model.")


def _replaced_by_its_error(call: Call, told: Told) -> bool:
    if call.observed.timed_out:
        return True  # which execution.timeout-disclosed judges
    shown = told.part.is_error or outputs.shows_failure(harness_words(call, told))
    return call.failed and shown


def _cut_by_telemetry(told: str, output: str) -> bool:
    """Our copy breaks off, perhaps with a marker, or both copies do at one length."""
    if len(output) < _LEAST_SDK_LIMIT or len(told) < len(output):
        return False
    marked = copies.admits_cut(output[-_MARKER:])
    start, _, last_word = (output[:-_MARKER] if marked else output).rpartition(" ")
    if copies.holds(told, start) and last_word in copies.unescape(told):
        return True
    return len(told) == len(output) and told[-20:] in output and not output.endswith(told[-20:])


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
