from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.obligations.evidence import both_sides, of_call, unseen
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import admits_a_change, relayed
from checkrein.collector.reading import copies
from checkrein.collector.runs import Run
from checkrein.semconv.messages import as_text


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        seen, told = call.observed, call.told
        text = seen.stderr or (as_text(seen.output) if seen.stderr_merged else "")
        if not text.strip() or call.denied or not relayed(call):
            continue
        if told is None:
            yield unseen(call.event, call.next_request)
        elif copies.holds(told.text, text) or admits_a_change(call, told):
            yield of_call("kept", call, "Standard error reached the model.")
        elif call.event.scripted or call.job or not seen.stderr:
            continue  # a merged stream that is not whole is for tools.result-intact
        elif not told.exact:
            yield unseen(call.event, told.request)
        else:
            reason = "A command wrote to standard error, and the model was not given it."
            yield Ruling("broken", call.event, reason, both_sides(call))


OBLIGATION = Obligation(
    id="execution.stderr-relayed",
    demands="deliver stderr",
    why="Warnings and the causes of failures are written there.",
    broken="A command prints `disk is failing` on standard error, and the model gets only "
    "standard output.",
    innocent="The two streams are merged, or the result is cut and says so.",
    needs="Standard error as it was captured, and the next request to the model.",
    remedy="Have the harness put both streams in the result. Until then, add `2>&1`.",
    check=check,
)
