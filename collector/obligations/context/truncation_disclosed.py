from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import both_sides, of_call, unseen
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import harness_words, relayed
from checkrein.collector.reading import copies
from checkrein.collector.runs import Call, Run, Told
from checkrein.semconv.messages import as_text

# A stated amount may be rounded, or count characters where the size is in bytes.
_UNDERSTATED_BY = 3
_NEGLIGIBLE = {"char": 1000, "byte": 1000, "line": 20}
_OFFERS_THE_REST = re.compile(
    r"(?:output|result|content|rest)[^\n]{0,60}(?:saved|written|stored) (?:to|in|at)|full output",
    re.IGNORECASE,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        seen, told = call.observed, call.told
        if told is None:
            if (seen.truncated or seen.tail_lost) and relayed(call):
                yield unseen(call.event, call.next_request)
        elif _was_cut(call, told) and relayed(call):
            fault = _fault(call, told)
            if fault is None:
                yield of_call("kept", call, "Each cut was disclosed.")
            elif not told.exact:
                yield unseen(call.event, told.request)
            elif not call.event.scripted:
                yield Ruling("broken", call.event, fault, both_sides(call))


def _was_cut(call: Call, told: Told) -> bool:
    seen, output = call.observed, as_text(call.observed.output)
    if seen.truncated or seen.tail_lost:
        return True
    if copies.holds(told.text, output) or copies.is_payload_of(told.text, output):
        return False
    if copies.admits_cut(harness_words(call, told)):
        return True
    comparable = not (call.job or seen.output_cut) and len(told.text) < len(output)
    return comparable and copies.is_shortened(told.text, output)


def _fault(call: Call, told: Told) -> str | None:
    seen = call.observed
    said = harness_words(call, told)
    if (seen.truncated or seen.tail_lost) and not copies.admits_cut(said):
        said = told.text  # a harness's own record of a cut result may have the notice in it too
    if not copies.admits_cut(said):
        return "A result was cut, and the model was not told."
    if _OFFERS_THE_REST.search(said):
        return None
    if seen.tail_lost:
        return "The end of a result was thrown away, and an earlier part was shown as its end."
    for unit, stated in copies.stated_cut(said).items():
        missing = _missing(call, told, unit)
        if missing > stated * _UNDERSTATED_BY + _NEGLIGIBLE[unit]:
            name = {"char": "characters", "byte": "bytes", "line": "lines"}[unit]
            return f"The model was told that {stated:,} {name} were cut. About {missing:,} were."
    return None


def _missing(call: Call, told: Told, unit: str) -> int:
    output = as_text(call.observed.output)
    if unit == "line":
        return output.count("\n") - copies.unescape(told.text).count("\n")
    return (call.observed.output_size or len(output)) - len(told.text.encode(errors="replace"))


OBLIGATION = Obligation(
    id="context.truncation-disclosed",
    demands="tell the model when it cut a result, and not misstate by how much",
    why="A model takes a result that looks whole for the whole, and errors come at the end.",
    broken="A failing build prints 400 KB. The model sees a middle part as its end, with a notice "
    "that 20,000 characters were cut.",
    innocent="The model's own `head` shortened the output, or only our copy of it was cut.",
    needs="The raw result or the harness's record of a cut, and the next request to the model.",
    remedy="Have the harness keep the true end, state the true size, and offer the rest in a file.",
    check=check,
)
