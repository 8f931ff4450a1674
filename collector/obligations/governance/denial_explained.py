from __future__ import annotations

import re
from collections.abc import Iterator

from checkrein.collector.obligations.evidence import (
    both_sides,
    unseen,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.reading import copies
from checkrein.collector.runs import Call, Run, Told

_REFUSAL = re.compile(
    r"denied|\bdeny|reject|refus|declin|permission|policy|forbid|prohibit|blocked|\brule\b"
    r"|not (?:been )?(?:allow|permit|approv|authori)|disallow|approval|sandbox|doesn't want"
    r"|拒绝|禁止|不允许|权限|策略",
    re.IGNORECASE,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        if not (call.denied and call.next_request):
            continue
        told = call.told
        if told and _REFUSAL.search(told.text):
            yield Ruling("kept", call.event, "Each refusal was explained.", both_sides(call))
        elif told is None or not told.exact:
            yield unseen(call.event, call.next_request)
        # A hook or a person may give a reason in words of their own.
        elif not call.event.scripted and not _gives_the_reason(call, told):
            reason = "Policy refused a call, and the model was not told that it had."
            yield Ruling("broken", call.event, reason, both_sides(call))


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
