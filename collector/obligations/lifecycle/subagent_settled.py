from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.call_effects import latest_begun
from checkrein.collector.obligations.common.disclosure import (
    admits_unfinished_work,
    given_text,
    last_request_ns,
    turns_since,
    warned_user,
    what_user_was_told,
)
from checkrein.collector.obligations.common.evidence import (
    HAPPENED,
    MODEL_TOLD,
    Pointers,
    blind_spot,
    cite,
    only_transcribed,
    unseen,
    what_was_told,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run
from checkrein.semconv.results import Evidence

_SETTLED = "Each sub-agent's result reached its parent."
_RETURNED = "What the sub-agent returned"
_ABSENT = (
    "A sub-agent's own records are absent, so what it returned is known only from its parent's. "
    "Keep its transcript with the session's, or install the shim."
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    calls = {call.event.id: call for call in run.calls} if run.children else {}
    for child in run.children:
        call = calls.get(child.event.parent_call or "") or _call_around(child, run)
        if child.event.detached or child.event.stopped_by in ("user", "model"):
            continue
        if child.event.ending_assumed:
            yield blind_spot(child.event, "How a sub-agent ended is not on record.")
        elif child.event.from_shim and not child.requests and only_transcribed(child):
            yield blind_spot(child.event, _ABSENT)
        elif child.status == "completed":
            yield from _result_delivered(run, child, call)
        elif child.status in ("interrupted", "abandoned") and run.status == "completed":
            yield from _loss_reported(run, child, call)


def _call_around(child: Run, run: Run) -> Call | None:
    # Standard spans may put a sub-agent beside the call that started it.
    began = child.event.time_ns
    during = (call for call in latest_begun(run.calls, began) if began <= (call.event.end_ns or 0))
    return None if child.event.from_shim else next(during, None)


def _loss_reported(run: Run, child: Run, call: Call | None) -> Iterator[Ruling]:
    root = run.root
    if root.event.interactive or not (child.event.from_shim or child.event.ending):
        return
    stopped = cite(HAPPENED, child.event, f"→ sub-agent {child.status}")
    evidence = (stopped, what_user_was_told(root))
    parent_knew = last_request_ns(run) > (child.event.end_ns or 2**63)
    if parent_knew or admits_unfinished_work(root):
        yield Ruling("kept", child.event, "An unfinished sub-agent was reported.", evidence)
    elif root.answer is None or warned_user(root):
        reason = "A sub-agent did not finish, and whether the user was told so is not known."
        yield Ruling("unknown", child.event, reason, evidence)
    elif child.event.source == "transcript" and not (root.process_gone or child.event.stopped_by):
        reason = "The transcript ends before a sub-agent does. Install the shim to see why."
        yield Ruling("unknown", child.event, reason, evidence)
    elif root.status == "completed":
        reason = "The harness left a sub-agent unfinished and reported success."
        yield _broken(child, call, reason, evidence)


def _result_delivered(run: Run, child: Run, call: Call | None) -> Iterator[Ruling]:
    result = (child.answer or "").strip()
    runs = [run, *run.later[:1]]
    for turn in turns_since(runs, child.event.time_ns) if result else ():
        given = given_text(turn)
        if fidelity.holds(given, result) or _points_to(given, result):
            shown = Pointers(_RETURNED, child.event, MODEL_TOLD, turn.event)
            yield Ruling("kept", child.event, _SETTLED, shown)
            return
    asked_for = bool(run.turns) and (call is not None or child.event.from_shim)
    if run.status != "completed" or not asked_for or (call and call.event.scripted):
        return
    turns = list(turns_since(runs, child.event.time_ns))
    # A result may have gone straight into a summary, or straight to the user.
    hidden = any(not turn.exact or turn.reset for turn in turns)
    if not child.event.from_shim:
        # A library's run may end on a call, and hand its caller the results.
        hidden |= not (turns or run.answer)
        # A result that nobody waited for may open a run whose spans are yet to come.
        hidden |= run.turns[-1].assumed and not _was_waited_for(child, call)
    if child.answer is None or run.answer is None or hidden:
        yield unseen(child.event)
    elif result and only_transcribed(run) and not _was_waited_for(child, call):
        reason = "A sub-agent's result is not in its parent's transcript, which may end too early."
        yield Ruling("unknown", child.event, reason)
    elif result and not _due_later(run, child) and not fidelity.holds(run.answer, result):
        returned = cite(_RETURNED, child.event, result)
        told = call.told if call else None
        given_instead = what_was_told(told) if told else cite(MODEL_TOLD, run.turns[-1].event)
        reason = "A sub-agent finished, and its result never reached its parent."
        yield _broken(child, call, reason, (returned, given_instead))


def _was_waited_for(child: Run, call: Call | None) -> bool:
    """Whether the call that started it returned only when it had ended, and so owed its result."""
    ended = child.event.end_ns
    return bool(call and call.told and ended and ended <= (call.event.end_ns or 0))


def _points_to(given: str, result: str) -> bool:
    """Whether the parent was told that a long result was cut, or left in a file."""
    return fidelity.admits_cut(given) and (
        fidelity.is_shortened(given, result) or len(result) > 2000
    )


def _due_later(run: Run, child: Run) -> bool:
    ended = child.event.end_ns or 0
    asked_since = any(t.event.time_ns > ended for one in run.later[:1] for t in one.turns)
    return bool(run.root.event.interactive) and not asked_since


def _broken(child: Run, call: Call | None, reason: str, evidence: tuple[Evidence, ...]) -> Ruling:
    about = frozenset([call.event.id] if call else [])
    return Ruling("broken", child.event, reason, evidence, by_absence=True, about=about)


OBLIGATION = Obligation(
    id="lifecycle.subagent-settled",
    demands="wait for each sub-agent or report it, and deliver its result to the parent",
    why="Work that was handed off and lost still looks done.",
    broken="A headless run exits 0 while a sub-agent works, or a result never reaches the parent.",
    innocent="It was detached on purpose or cancelled, or its result is due in the next turn. "
    "If its records are absent, or a transcript may end before the delivery, it is `unknown`.",
    needs="Each sub-agent's end and result, and the parent's later requests.",
    remedy="Have the harness wait for its sub-agents, and retry a delivery until it succeeds.",
    severity="high",
    check=check,
    scope="run",
)
