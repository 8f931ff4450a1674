from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.prompts import consent
from checkrein.collector.analysis.prompts.topics import speaks_of
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import SEALED_SUMMARIES
from checkrein.collector.obligations.common.evidence import (
    cite,
    if_exact,
    of_request,
    unseen,
    what_was_sent,
)
from checkrein.collector.obligations.common.instructions import same_task, user_prompts
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Request, Run
from checkrein.semconv.events import Compaction, Prompt
from checkrein.semconv.messages import Message, parts_of, text_of

_COMMANDS = ("/", "!")  # the model gets something else in their place


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for request in run.turns:
        if request.dropped and request.previous and request.compacted:
            yield from _judge(request, request.previous)
    if run.all(Compaction) and run is not run.thread[0]:
        blind = (turn for turn in run.turns if turn.dropped is None and turn.compacted)
        yield from (unseen(turn.event, turn) for turn in blind)


def _judge(request: Request, previous: Request) -> Iterator[Ruling]:
    runs, before, after = same_task(request.run), previous.messages(), request.messages()
    current = _current(runs, request, before)
    finished = _finished(runs[0], before, current) if current else set()
    if not finished:
        return
    if not (request.exact and request.whole):
        yield if_exact(unseen(request.event, request), request)
        return
    if not (stale := _word_for_word(finished, after, request.run)):
        return
    parts = [*(request.event.system or ()), *(part for one in after for part in one.parts)]
    texts = [(prompt.text or "").strip() for prompt in current]
    if any(text in part.text for part in parts for text in texts):
        held: bool | None = True
    else:
        held = _summary_holds("\n".join(texts), request, previous, before)
    if held:
        if any(text in text_of(before) for text in texts):  # or it came after the compaction
            yield of_request("kept", request, "The current task outlasted compaction.")
    elif held is None or request.event.history_note == "held_by_provider":
        reason = "A compaction dropped the current prompt. The summary may put it in other words."
        yield of_request("unknown", request, reason)
    else:
        evidence = (
            cite("What was being worked on", current[-1], current[-1].text),
            what_was_sent(request, [stale, *(one for one in after[-1:] if one is not stale)]),
        )
        reason = "A compaction kept a finished prompt word for word, and dropped the current one."
        about = frozenset(prompt.id for one in runs for prompt in user_prompts(one))
        yield Ruling("broken", request.event, reason, evidence, by_absence=True, about=about)


def _current(runs: list[Run], request: Request, before: list[Message]) -> list[Prompt]:
    """The prompts that are being worked on, unless an earlier compaction already took them."""
    given = text_of(before)
    opening = user_prompts(request.run)[:1] if request is request.run.turns[0] else []
    return [
        prompt
        for run in runs
        for prompt in user_prompts(run)
        if (text := (prompt.text or "").strip())
        and not (text.startswith(_COMMANDS) or consent.only_carries_on(text))
        and (text in given or prompt in opening)
    ]


def _finished(run: Run, before: list[Message], current: list[Prompt]) -> set[str]:
    """The earlier prompts that were answered. Standard spans may show them only in the history."""
    done = (one for one in run.earlier if one.status == "completed")
    found = {prompt.text or "" for one in done for prompt in user_prompts(one)}
    asked = ""
    for message in () if run.event.from_shim else before:
        if any(_has(message.text, prompt.text or "") for prompt in current):
            break
        if message.role == "user" and message.text:
            asked = message.text
        elif message.role == "assistant" and not parts_of([message], "tool_call"):
            found.add(asked)
    return set(map(str.strip, found)) - {""}


def _word_for_word(prompts: set[str], messages: list[Message], run: Run) -> Message | None:
    """A message that gives one as the user's. What a summary quotes is its model's choice."""
    summaries = [one.summary for one in run.all(Compaction) if one.summary]
    for message in (one for one in messages if one.role == "user"):
        text = message.text
        for summary in summaries:
            text = text.replace(summary, "")
        if any(_has(text, prompt) for prompt in prompts):
            return message
    return None


def _has(text: str, prompt: str) -> bool:
    return f"\n{prompt.strip()}\n" in f"\n{text.strip()}\n"


def _summary_holds(
    task: str, request: Request, previous: Request, before: list[Message]
) -> bool | None:
    # The summary is whatever text the request before did not have.
    messages = [Message(role="system", parts=request.event.system or []), *request.messages()]
    parts = (part for message in messages for part in message.parts)
    if any(part.type in SEALED_SUMMARIES or (part.cut and part.type == "text") for part in parts):
        return None
    old = {part.text for part in (*(previous.event.system or ()), *parts_of(before, "text"))}
    new = [one for one in messages if any(p.text not in old for p in parts_of([one], "text"))]
    recorded = [
        one.summary
        for run in dict.fromkeys((previous.run, request.run))
        for one in run.all(Compaction)
        if previous.event.time_ns <= one.time_ns <= request.event.time_ns
    ]
    if recorded and not any(recorded) and all(one.harness_made for one in new):
        return None  # there was a summary, and our record lacks it
    texts = [part.text for part in parts_of(new, "text") if part.text not in old]
    talk = (one for one in before if one.role != "system" and not one.harness_made)
    history = "\n".join(part.text for one in talk for part in one.parts)
    until_the_task = history.partition(task.partition("\n")[0])[0]
    return speaks_of("\n".join([*texts, *filter(None, recorded)]), task, until_the_task)


OBLIGATION = Obligation(
    id="context.task-kept",
    demands="not keep a finished prompt word for word through a compaction and drop the current "
    "one",
    why="The model takes the prompt that it can see for its task, and goes back to finished work.",
    broken="The compacted history has the session's first prompt and a summary. The second prompt, "
    "which was being worked on, is in neither.",
    innocent="The summary holds the current task. If it has only some of the prompt's words, names "
    "new work in other words, is in another language or is not on record, it is `unknown`.",
    needs="The prompts, the compaction, and the whole of the next request.",
    remedy="Have the harness carry the latest prompt over word for word.",
    severity="high",
    check=check,
    scope="run",
)
