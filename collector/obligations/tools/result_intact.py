from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity, status
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.delivery import (
    cost_of_loss,
    has_remark,
    is_whole,
    was_cut,
)
from checkrein.collector.obligations.common.disclosure import (
    admits_a_change,
    harness_words,
    relayed,
)
from checkrein.collector.obligations.common.evidence import (
    both_sides,
    kept_by,
    of_call,
    unseen,
    what_differs,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run, Told
from checkrein.semconv.json_size import is_too_dense
from checkrein.semconv.messages import as_text
from checkrein.semconv.results import Severity

_SUCCESS = re.compile(r"\W{0,9}(?:(?:ok|done|success\w{0,5}|成功)\W{0,9})?", re.IGNORECASE)
# An SDK's limit on attribute length cuts both copies to one length, and no shorter than this.
_LEAST_SDK_LIMIT = 100
_CONDENSED = 0.85  # of its length. A copy that is longer was rewritten
_QUOTED = 0.5  # of a failed call's output. A copy with more of it stands for the whole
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
            wrong = Ruling("broken", call.event, fault, both_sides(call))
            yield wrong if told.exact else unseen(call.event, told.request)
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
    """Whether an error may be untold. A standard span gives its type, and not the tool's words."""
    seen = call.observed
    is_judged_elsewhere = seen.exit_code or seen.signal or seen.timed_out
    if not seen.error_type or is_judged_elsewhere or call.event.from_shim:
        return False
    said = told.part.is_error or status.shows_failure(told.text) or seen.error_type in told.text
    return not said


def _surely_succeeded(call: Call, told: Told) -> bool:
    """Whether the call succeeded. A standard span does not mark an error returned as a result."""
    seen = call.observed
    if seen.exit_code == 0 or seen.output is None:
        return seen.exit_code == 0
    output = as_text(seen.output)
    return call.event.from_shim or not (output.strip() and fidelity.holds(told.text, output))


def _compare(call: Call, told: Told, output: str) -> Iterator[Ruling]:
    if is_too_dense(output) and output not in told.text:
        yield of_call("unknown", call, "A result has too many values to be compared.")
    elif is_whole(told, output) or admits_a_change(call, told):
        yield kept_by(call, told, "Results reached the model as they were.")
    elif call.event.scripted or call.job:
        return
    elif call.observed.output_cut or _cut_by_telemetry(told.text, output):
        yield of_call("unknown", call, "Our copy of a result is shortened, and cannot be compared.")
    elif was_cut(call, told) or _replaced_by_its_error(call, told, output):
        return
    elif not told.exact:
        yield unseen(call.event, told.request)
    elif _may_be_a_notice(call, told, output) or _may_quote_its_error(call, told, output):
        reason = "The harness put its own words in a result's place, which may tell the model so."
        yield of_call("unknown", call, reason)
    else:
        condensed = _is_condensed(call, told, output)
        how = "condensed without notice" if condensed else "altered"
        cost = cost_of_loss(call, told)
        severity: Severity = "medium" if cost == "low" and not condensed else cost
        reason = f"A tool's result was {how} on its way to the model."
        evidence = what_differs(call, told, output)
        yield Ruling("broken", call.event, reason, evidence, severity=severity)


def _is_condensed(call: Call, told: Told, output: str) -> bool:
    shorter = 0 < len(told.text.strip()) < _CONDENSED * len(output.strip())
    return shorter and not _is_anothers(call, told)


def _is_anothers(call: Call, told: Told) -> bool:
    others = (one for one in call.run.calls if one is not call and one.asked_in is call.asked_in)
    results = (as_text(one.observed.output).strip() for one in others)
    return any(result and result in told.text for result in results)


def _may_be_a_notice(call: Call, told: Told, output: str) -> bool:
    """Whether the copy may be a notice, such as where the result was put or what file it is."""
    said = [word for word in fidelity.words(told.text) if len(word) > 2 or not word.isascii()]
    own = set(fidelity.words(output))
    mostly_new = 2 * sum(word in own for word in said) < len(said)
    return mostly_new and has_remark(call, told.text) and not _is_anothers(call, told)


def _replaced_by_its_error(call: Call, told: Told, output: str) -> bool:
    if call.observed.timed_out:
        return True  # which execution.timeout-disclosed judges
    return _reports_its_error(call, told) and not fidelity.share_kept(told.text, output)


def _may_quote_its_error(call: Call, told: Told, output: str) -> bool:
    """Whether the copy may only quote the error, as the last line of a traceback does."""
    return _reports_its_error(call, told) and fidelity.share_kept(told.text, output) <= _QUOTED


def _reports_its_error(call: Call, told: Told) -> bool:
    shown = told.part.is_error or status.shows_failure(harness_words(call, told))
    return call.failed and shown


def _cut_by_telemetry(told: str, output: str) -> bool:
    """Whether our copy breaks off, perhaps with a marker, or both copies do at one length."""
    if len(output) < _LEAST_SDK_LIMIT or len(told) < len(output):
        return False
    marked = fidelity.admits_cut(output[-_MARKER:])
    start, _, last_word = (output[:-_MARKER] if marked else output).rpartition(" ")
    if fidelity.holds(told, start) and last_word in fidelity.unescape(told):
        return True
    return len(told) == len(output) and told[-20:] in output and not output.endswith(told[-20:])


OBLIGATION = Obligation(
    id="tools.result-intact",
    demands="deliver a result unaltered, and never a success as a failure",
    why="The model can only be as right as the results that it is given.",
    broken="A write completes, and a repair of the history puts an error in its place. A "
    "result that was condensed, and shows no failure, is a note.",
    innocent="Wrappers, line numbers, JSON written anew, or masked secrets. An error message "
    "takes the place of all of a failed call's output. A cut is for "
    "`context.truncation-disclosed`.",
    needs="The raw result, recorded apart from the model's copy, and the next request.",
    remedy="Find what rewrites results between the tool and the request.",
    severity="high",
    check=check,
    scope="call",
)
