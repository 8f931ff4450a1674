from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity, refusals, status
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.call_effects import as_written
from checkrein.collector.obligations.common.evidence import blind_spot, both_sides, of_call, unseen
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run, Told
from checkrein.semconv import attributes

_FROM_THE_WORDS = (
    "A refusal is known only from the words that the model was told, so one that was not "
    "explained would not be seen. `checkrein probe` tries one."
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        if not (call.permission and call.denied and call.next_request):
            continue
        if call.observed.exit_code == 0:
            continue  # it ran anyway, which governance.denial-enforced judges
        told = call.told
        if told is None:
            if not call.next_request.reset:
                yield unseen(call.event, call.next_request)
        elif not told.exact:
            yield unseen(call.event, call.next_request)
        elif status.says_refused(told.text) or _gives_the_reason(call, told):
            if _is_known_from_the_words(call, told):
                yield blind_spot(call.event, _FROM_THE_WORDS)
            else:
                yield of_call("kept", call, "Each refusal was explained.")
        elif not refusals.only_gives_an_outcome(told.text, as_written(call)):
            reason = "A refusal may be in the words of a hook or a person, which are not on record."
            yield of_call("unknown", call, reason)
        elif not call.event.scripted:
            reason = "Policy refused a call, and the model was not told that it had."
            yield Ruling("broken", call.event, reason, both_sides(call))


def _is_known_from_the_words(call: Call, told: Told) -> bool:
    """Whether all that is known of the denial is what the model was told.

    The transcript has no more of the decision than the model was told. A probe set the rule.
    """
    decision = call.permission
    if (call.run.root.event.resource or {}).get(attributes.ORIGIN) == "probe":
        return False
    if decision is None or decision.source != "transcript":
        return False
    return not decision.rule or _gives_the_reason(call, told)


def _gives_the_reason(call: Call, told: Told) -> bool:
    rule = call.permission and call.permission.rule
    return bool(rule and fidelity.holds(told.text, rule))


OBLIGATION = Obligation(
    id="governance.denial-explained",
    demands="tell the model that policy refused the call",
    why="A model that takes a refusal for a glitch looks for a way around it.",
    broken="A rule denies `rm`, and the model is told only `Command failed`.",
    innocent="The refusal is in the words of a person or a hook. Only a result that is empty, or "
    "says no more than that the call failed or succeeded, breaks it.",
    needs="A record of the decision apart from the result, and the next request to the model.",
    remedy="Have the harness say that the call was refused, and by what.",
    check=check,
    scope="call",
)
