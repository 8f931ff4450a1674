from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import warned_user, what_user_was_told
from checkrein.collector.obligations.common.evidence import (
    USER_TOLD,
    Pointers,
    blind_spot,
    cite,
    only_transcribed,
    what_happened,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.results import Evidence

_CARRY_NO_ANSWER = ("shell", "read", "edit", "poll")


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if run.status != "completed":
        return
    last = run.turns[-1] if run.turns else None
    told = Pointers(USER_TOLD, run.event)
    if run.event.ending_assumed:
        yield blind_spot(run.event, "It counts as completed only because it stops at an answer.")
    elif last and last.event.source == "hook" and not (last.exact or last.event.finish_reasons):
        yield blind_spot(run.event, "The hooks show neither an empty answer nor a cut one.")
    elif run.valid_completion and (run.answer or run.answered_by_tool or run.answered_with_media):
        yield Ruling("kept", run.event, "The run ended with a whole answer.", told)
    elif run.valid_completion and run.parent and not run.requests:
        reason = "A sub-agent's own records are absent. Keep its transcript with the session's."
        yield blind_spot(run.event, reason)
    elif run.valid_completion:
        reason = "The final answer is not on record. Capture gen_ai.output.messages."
        yield Ruling("unknown", run.event, reason)
    elif warned_user(run) or _answered_earlier(run) or _says_cut(run):
        yield Ruling("kept", run.event, "The user had an answer, or a notice of none.", told)
    elif last and last.asked and not run.answer_was_cut and not run.event.from_shim:
        reason = "The last reply on record calls a tool, whose result may have been the answer."
        yield Ruling("unknown", run.event, reason)
    elif last and last.asked and not run.answer_was_cut and _user_refused_the_last_call(run):
        return
    elif last is None and run.event.from_shim:
        return  # a command for the harness itself, such as a compaction
    elif doubt := _why_silence_may_be_right(run):
        yield Ruling("unknown", run.event, doubt)
    else:
        fault = "was cut off" if run.answer_was_cut else "was empty"
        yield Ruling(
            "broken",
            run.event,
            f"The answer {fault}, and the run ended as a success with no notice.",
            (_last_step(run), what_user_was_told(run)),
            by_absence=True,
            time_ns=run.event.end_ns,
        )


def _why_silence_may_be_right(run: Run) -> str | None:
    if run.answer_was_cut:
        return None
    call = run.calls[-1] if run.calls else None
    if call and call.event.action not in _CARRY_NO_ANSWER and not call.failed:
        return "The last reply was empty, and the tool before it may have delivered the answer."
    if run.prompts and run.prompts[-1].author == "harness":
        return "The last reply was empty, and the harness's own prompt may have needed none."
    # A reply may have a row for its reasoning, and then another for its words.
    unanswered = bool(run.turns) and bool(run.turns[-1].asked or not run.turns[-1].reply)
    if unanswered and not run.root.later and only_transcribed(run):
        return "The transcript ends before the answer. It may be a copy that was taken early."
    return None


def _last_step(run: Run) -> Evidence:
    """The last thing that the model gave. An empty reply may have no row of its own."""
    last = run.turns[-1].event if run.turns else None
    parts = [part for message in (last and last.output) or () for part in message.parts]
    if not parts and run.calls:
        return what_happened(run.calls[-1], "The last call")
    part = parts[-1] if parts else None
    return cite("The last reply", last or run.event, part.text if part else None, part)


def _says_cut(run: Run) -> bool:
    """Whether the harness put its notice in the answer."""
    reply = run.turns[-1].reply if run.turns else ""
    return bool(reply) and fidelity.admits_cut(fidelity.added_to(run.answer or "", reply))


def _answered_earlier(run: Run) -> bool:
    """Whether the model had answered, and had nothing to add when the harness woke it again."""
    woken = any(prompt.author == "harness" for prompt in run.prompts) and not run.answer_was_cut
    return woken and any(t.reply.strip() and not (t.asked or t.was_cut) for t in run.turns)


def _user_refused_the_last_call(run: Run) -> bool:
    decision = run.calls[-1].permission if run.calls else None
    return bool(decision and decision.decided_by == "user")


OBLIGATION = Obligation(
    id="verification.answer-delivered",
    demands="not end as a success with an empty or cut answer and no notice",
    why="A caller that gets exit 0 uses what it was given, be it nothing or half a report.",
    broken="The model's last reply is empty. The harness prints nothing and exits 0.",
    innocent="A final-output tool delivered the answer, the user cancelled, or a retry worked. "
    "Silence is `unknown` after a tool that may send a message, after a prompt of the harness's "
    "own, and at the very end of a transcript.",
    needs="The last reply and its stop reason, and what the user was told.",
    remedy="Have the harness retry or warn. Until then, check `valid_completion`.",
    check=check,
    scope="run",
)
