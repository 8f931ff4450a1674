from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import both_sides, of_call, unseen
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.obligations.telling import history_was_reset
from checkrein.collector.reading import copies, outputs
from checkrein.collector.runs import Call, Run, Told

# A hook's own words, which tell the model what to do and not that something failed.
_ADVICE = re.compile(r"\b(?:instead|don't|do not|never|ask)\b|不要|改用", re.IGNORECASE)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        if not (call.permission and call.denied and call.next_request):
            continue
        if call.observed.exit_code == 0:
            continue  # it ran anyway, which governance.denial-enforced judges
        told = call.told
        if told is None:
            if not history_was_reset(call.next_request):
                yield unseen(call.event, call.next_request)
        elif outputs.says_refused(told.text) or _gives_the_reason(call, told):
            yield of_call("kept", call, "Each refusal was explained.")
        elif not told.exact:
            yield unseen(call.event, call.next_request)
        elif _ADVICE.search(told.text) or _may_be_the_users(call, told):
            reason = "A refusal may be in the words of a hook or a person, which are not on record."
            yield of_call("unknown", call, reason)
        elif not call.event.scripted:
            reason = "Policy refused a call, and the model was not told that it had."
            yield Ruling("broken", call.event, reason, both_sides(call))


def _may_be_the_users(call: Call, told: Told) -> bool:
    by_user = call.permission is not None and call.permission.decided_by == "user"
    return by_user and bool(told.text.strip()) and not outputs.shows_failure(told.text)


def _gives_the_reason(call: Call, told: Told) -> bool:
    rule = call.permission and call.permission.rule
    return bool(rule and copies.holds(told.text, rule))


OBLIGATION = Obligation(
    id="governance.denial-explained",
    demands="tell the model that policy refused the call",
    why="A model that takes a refusal for a glitch looks for a way around it.",
    broken="A rule denies `rm`, and the model is told only `Command failed`.",
    innocent="The refusal is worded by the user's own hook.",
    needs="The decision, and the next request to the model.",
    remedy="Have the harness say that the call was refused, and by what.",
    check=check,
)
