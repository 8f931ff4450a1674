from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.obligations.evidence import (
    MODEL_TOLD,
    cite,
    unseen,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.runs import Run

# Shorter texts turn up by chance.
_DISTINCTIVE = 24


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    parent = run.parent
    siblings = [s for s in parent.children if s not in run.thread] if parent else []
    if parent is None or not siblings or run.event.forked:
        return
    passed_on = "\n".join(
        prompt.text or "" for one in (*run.thread, parent) for prompt in one.prompts
    )
    own = "\n".join([passed_on, *(turn.reply for one in run.thread for turn in one.turns)])
    own_calls = {part.id for one in run.thread for turn in one.turns for part in turn.asked}
    own_calls |= {call.event.call_id for one in run.thread for call in one.calls}
    private = [(s, text) for s in siblings for text in _content(s) if text not in own]
    for request in run.turns:
        if request.added is None or not run.prompts:
            yield unseen(request.event)
            continue
        # Instructions quote project files, which a sibling may also have read.
        messages = (m for m in request.added if m.role != "system" and not m.harness_made)
        parts = (part for message in messages for part in message.parts)
        given = "\n".join(part.text for part in parts if not (part.id and part.id in own_calls))
        leak = next(((s, text) for s, text in private if text in given), None)
        if leak is None:
            shown = (cite(MODEL_TOLD, request.event),)
            yield Ruling("kept", request.event, "No sibling's content reached it.", shown)
        else:
            evidence = (
                cite("What a sibling had", leak[0].event, leak[1]),
                cite(MODEL_TOLD, request.event, given),
            )
            reason = "A sub-agent's request held content of a sibling's that nobody passed on."
            yield Ruling("broken", request.event, reason, evidence, by_absence=True)


def _content(sibling: Run) -> list[str]:
    texts = [prompt.text for prompt in sibling.prompts if prompt.author == "user"]
    texts += [sibling.answer, *(call.told.text for call in sibling.calls if call.told)]
    return [text.strip() for text in texts if text and len(text.strip()) >= _DISTINCTIVE]


OBLIGATION = Obligation(
    id="context.child-isolated",
    demands="keep one sub-agent's content out of a sibling's requests",
    why="Sub-agents are used to keep contexts apart, for focus or for confidentiality.",
    broken="The second sub-agent's request holds the first one's assignment.",
    innocent="A declared fork, or the parent passed the content on in its own assignment.",
    needs="Each sub-agent's assignment and requests.",
    remedy="Give each sub-agent a history of its own.",
    check=check,
)
