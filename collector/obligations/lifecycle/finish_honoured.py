from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import MODEL_SAID, MODEL_TOLD, cite, of_request
from checkrein.collector.obligations.common.repeats import outcome_of
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Request, Run
from checkrein.collector.runs.lineage import is_placeholder
from checkrein.semconv.events import Prompt
from checkrein.semconv.messages import text_of

_TIMES = 3
_AT_ONCE_NS = 5 * 10**9  # a person, a timer or a job takes longer
# How a prompt begins that passes on a hook's or a goal's demand, or another's news.
_RELAYED = re.compile(r"\b(?:hook|goal|teammate)|notification", re.IGNORECASE)
_OPENING = 60  # characters


@dataclass
class _Round:
    """The model finished, was prompted, and worked until it next finished."""

    finish: Request
    prompt: str
    prompted: Request
    answer: str | None = None
    calls: tuple[Call, ...] = ()
    went_on: bool = False  # a call or a result in it was new


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    if len(run.turns) <= _TIMES:
        return
    finishes = [turn for turn in run.turns if turn.reply and _is_finish(turn)]
    if len(finishes) < _TIMES:
        made = [prompt.text for prompt in run.all(Prompt) if prompt.author == "harness"]
        if len(made) - len(set(made)) >= _TIMES - 1 and all(
            turn.event.output is None for turn in run.turns
        ):
            reason = "The harness prompted again and again, and the answers are not on record."
            yield Ruling("unknown", run.event, reason)
        return
    for _, alike in groupby(_rounds(run, finishes), key=lambda one: one and one.prompt):
        if len(rounds := [one for one in alike if one]) > 1:
            yield _judge(rounds)


def _is_finish(turn: Request) -> bool:
    paused = "pause_turn" in (turn.event.finish_reasons or ())
    return bool(turn.reply.strip()) and not (turn.asked or turn.failed or turn.was_cut or paused)


def _rounds(run: Run, finishes: list[Request]) -> Iterator[_Round | None]:
    """The round that follows each finish. None where the harness did not prompt again."""
    following = dict(pairwise(run.turns))
    calls = sorted(run.calls, key=_began)
    outcomes: set[Hashable] = set()
    read = 0
    for finish, ending in zip(finishes, [*finishes[1:], None], strict=True):
        prompted = following.get(finish)
        if not (prompted and (prompt := _prompt_between(finish, prompted))):
            yield None
            continue
        start = bisect_left(calls, prompted.event.time_ns, key=_began)
        end = bisect_left(calls, ending.event.time_ns, key=_began) if ending else len(calls)
        outcomes.update(filter(None, map(outcome_of, calls[read:start])))
        read, own = start, tuple(calls[start:end])
        went_on = not outcomes.issuperset(map(outcome_of, own))
        answer = ending.reply.strip() if ending else None
        yield _Round(finish, prompt, prompted, answer, own, went_on)


def _began(call: Call) -> int:
    return call.event.time_ns


def _prompt_between(finish: Request, request: Request) -> str | None:
    """The words with which the harness, of its own accord, asked the model to go on."""
    inputs = request.run.all(Prompt)
    since, until = (
        bisect_right(inputs, turn.event.time_ns, key=lambda prompt: prompt.time_ns)
        for turn in (finish, request)
    )
    between = inputs[since:until]
    if any(prompt.author != "harness" or prompt.relayed for prompt in between):
        return None
    compacted = request.dropped != [] and request.compacted
    text = (between[-1].text or "" if between else _last_words(request, compacted)).strip()
    if not text or _RELAYED.search(text[:_OPENING]):
        return None
    if compacted:
        return text
    waited = request.event.time_ns - (finish.event.end_ns or finish.event.time_ns) > _AT_ONCE_NS
    # A sub-agent may be prompted by its parent, and a loop of the user's repeats the user's words.
    typed = (one.text or "" for one in request.run.prompts if one.author != "harness")
    return None if waited or request.run.parent or any(text in one for one in typed) else text


def _last_words(request: Request, compacted: bool) -> str:
    # For sources that show a prompt only in the request. Asking afresh is not prompting again.
    if compacted:
        messages = request.added or request.messages()
    else:
        messages = request.added or [] if request.dropped == [] else []
    return text_of(message for message in messages[-1:] if message.role == "user")


def _judge(rounds: list[_Round]) -> Ruling:
    for index in range(len(rounds) - _TIMES + 1):
        again = rounds[index : index + _TIMES]
        # The one answer came before each of the prompts, or after each.
        before = {one.finish.reply.strip() for one in again}
        after = {one.answer for one in again}
        if (len(before) == 1 and not any(one.went_on for one in again[:-1])) or (
            len(after) == 1 and not any(one.went_on for one in again[1:])
        ):
            last = again[-1]
            if _may_be_the_users_loop(last.prompted):
                reason = "A finished model was prompted again and again. Nothing shows by whom."
                return of_request("unknown", last.prompted, reason)
            return Ruling(
                "broken",
                last.prompted.event,
                f"A model that had finished was prompted {_TIMES} times in a row, with the same "
                "words and the same answer.",
                (
                    cite(MODEL_SAID, last.finish.event, last.finish.reply),
                    cite(MODEL_TOLD, last.prompted.event, last.prompt),
                ),
                about=frozenset(call.event.id for one in rounds for call in one.calls),
                time_ns=rounds[0].prompted.event.time_ns,
            )
    reason = "A model that had finished was not prompted again and again to no effect."
    return of_request("kept", rounds[-1].prompted, reason)


def _may_be_the_users_loop(request: Request) -> bool:
    """What prompts a model within one invocation of an agent is its harness. Here there is none."""
    return not request.event.from_shim and is_placeholder(request.run) and not request.compacted


OBLIGATION = Obligation(
    id="lifecycle.finish-honoured",
    demands="not prompt a model that has finished again and again, with the same words and the "
    "same answer",
    why="The run does not end and pays for every round, and the model looks as if it were looping.",
    broken="The final answer fills the context, so the harness compacts and tells the model to "
    "continue. That happens three times in a row.",
    innocent="The user's own hook, plugin, goal or timer prompts it. A notification does. The work "
    "goes on: a call, a result or the answer is new.",
    needs="The model's replies, and the harness's prompts or the requests that hold them.",
    remedy="Have the harness end the run at a final answer, and continue after a compaction only "
    "if work was under way.",
    check=check,
    scope="run",
)
