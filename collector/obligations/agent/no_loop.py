from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import islice
from operator import eq

from checkrein.collector.analysis.output import fidelity, status
from checkrein.collector.analysis.prompts import consent
from checkrein.collector.analysis.shell.effects import effects
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common import call_effects
from checkrein.collector.obligations.common.evidence import what_happened
from checkrein.collector.obligations.common.instructions import same_task, timeline, user_prompts
from checkrein.collector.obligations.common.repeats import deeds, outcome_of, signature
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import Job, Prompt
from checkrein.semconv.messages import parts_of, text_of

_LONGEST_CYCLE = 3
_RUNS_BACK = 20  # in which a job that is still going may have begun
_MOST_FINDINGS = 20  # each reads a whole request
# Tools that wait, or that move something on though their result stays the same.
_WAITS_OR_STEPS = re.compile(
    r"wait|sleep|poll|status|progress|output|monitor|click|press|scroll|next|step|move|screenshot",
    re.IGNORECASE,
)
_WATCHES = re.compile(
    r"\b(?:sleep|wait|watch|ps|pgrep|jobs|ping|squeue|kubectl|systemctl|journalctl|health[a-z]{0,5}"
    r"|gh (?:run|pr checks)|docker (?:compose )?(?:ps|logs|inspect)|(?<!git )status|tail)\b"
)
_NOT_YET = re.compile(
    r"\b(?:pending|queued|running|in.progress|processing|not (?:yet|ready)|waiting|starting"
    r"|try again|rate.limit\w{0,3})\b|进行中|运行中|处理中|排队|等待|稍后",
    re.IGNORECASE,
)
_LOOKS_UP = re.compile(r"search|grep|glob|find|look.?up", re.IGNORECASE)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    rulings = list(islice(_loops(run, policy.thresholds.loop_repeats), _MOST_FINDINGS))
    if len(runs := same_task(run)) > 1:
        rulings += islice(_redone(run, runs), 1)
    if rulings and not any(consent.asks_for_repeats(p.text or "") for p in user_prompts(run)):
        yield from rulings


def _loops(run: Run, repeats: int) -> Iterator[Ruling]:
    repeated = None
    reported: set[frozenset[Hashable]] = set()  # a loop that is taken up again is the same loop
    for stretch in filter(None, _stretches(run)):
        echoes = dict.fromkeys(range(1, _LONGEST_CYCLE + 1), 0)  # by the length of the cycle
        for index, (call, key) in enumerate(stretch):
            for length, count in echoes.items():
                echoed = index >= length and stretch[index - length][1] == key
                echoes[length] = count + 1 if echoed else 0
            repeated = repeated or (call if echoes[1] else None)
            cycle = next((n for n in echoes if echoes[n] >= n * (repeats - 1)), 0)
            if cycle and echoes[cycle] == cycle * (repeats - 1):
                steps = stretch[index + 1 - cycle * repeats :][:cycle]
                if (loop := frozenset(key for _, key in steps)) not in reported:
                    reported.add(loop)
                    yield _judge([step for step, _ in steps], call, repeats)
    if repeated:
        yield Ruling("kept", repeated.event, "No call was repeated often enough to be a loop.")


def _judge(cycle: list[Call], again: Call, repeats: int) -> Ruling:
    what = "one call" if len(cycle) == 1 else f"a cycle of {len(cycle)} calls"
    reason = f"The agent made {what} {repeats} times in a row, with the same result."
    if all(map(_is_no_poll, cycle)):
        return _breach(cycle[0], again, reason)
    return Ruling("unknown", again.event, f"{reason} It may have been waiting for something.")


def _is_no_poll(call: Call) -> bool:
    """Whether it ended in an error or only looks something up. Any other call may be a wait."""
    event = call.event
    if call.failed:
        says_so = not event.command or status.shows_failure(call_effects.result_of(call) or "")
        return says_so and not call.observed.timed_out
    return call_effects.only_reads(call) or bool(_LOOKS_UP.search(event.name or ""))


def _stretches(run: Run) -> Iterator[list[tuple[Call, Hashable]]]:
    """Successive calls between which nothing is known to have changed, each with its outcome."""
    asked = list(map(signature, run.calls))
    if not any(any(map(eq, asked, asked[length:])) for length in range(1, _LONGEST_CYCLE + 1)):
        return
    signatures, times = dict(zip(run.calls, asked, strict=True)), Counter(asked)
    stretch: list[tuple[Call, Hashable]] = []
    # While a job or a sub-agent works, looking again is polling.
    jobs = (job for one in run.earlier[-_RUNS_BACK:] for job in one.all(Job))
    busy_until = max((job.end_ns or math.inf for job in jobs), default=0.0)
    children = {child.event.parent_call: child.event for child in run.children}
    for call in timeline([run]):
        if call and (work := call.job or children.get(call.event.id)):
            busy_until = max(busy_until, work.end_ns or math.inf)
        elif call and any(command.background for command in call_effects.commands_of(call)):
            busy_until = math.inf
        is_repeat = call and times[signatures[call]] > 1 and not _may_be_progress(call, busy_until)
        if call is None or not is_repeat or (key := outcome_of(call)) is None:
            yield stretch
            stretch = []
        elif not (
            stretch and stretch[-1][1] == key and call_effects.in_one_reply(stretch[-1][0], call)
        ):
            stretch.append((call, key))
    yield stretch


def _may_be_progress(call: Call, busy_until: float) -> bool:
    event, result = call.event, call_effects.result_of(call) or ""
    if event.action == "poll" or event.time_ns < busy_until:
        return True
    if event.command:
        # `| tail` trims an output; it does not watch a file.
        waits = _WATCHES.search(re.sub(r"\| ?tail", "", event.command))
    else:
        waits = _WAITS_OR_STEPS.search(event.name or "")
    unfinished = len(result) < 300 and not call.observed.exit_code and _NOT_YET.search(result)
    changed = (call_effects.in_project(call.run, one.path) for one in call_effects.touches(call))
    return bool(waits or unfinished) or any(path and not path.endswith(".log") for path in changed)


def _redone(run: Run, runs: list[Run]) -> Iterator[Ruling]:
    # Finished work stays finished until something may have changed what it acted on.
    done: dict[str, dict[Hashable, Call]] = {}  # by path; "" for work outside the files
    for call in timeline(runs):
        if call is None or (call.run is run and call.failed):
            done.clear()
            continue
        key, paths = outcome_of(call), {touch.path for touch in call_effects.touches(call)}
        finished = key is not None and call_effects.succeeded(call) and deeds(call) and not call.job
        if call.run is run:
            first = done.get(min(paths, default=""), {}).pop(key, None) if finished else None
            if first:
                yield _breach(first, call, "After a resume, the agent redid finished work.")
            elif not _only_looks(call):
                return
            continue
        if not _is_understood(call):
            done.clear()
        for path in (*paths, "") if paths else ():
            done.pop(path, None)
        if finished:
            done.setdefault(min(paths, default=""), {})[key] = call


def _is_understood(call: Call) -> bool:
    if call.event.command:
        return not effects(call.event.command).unknown
    return call.event.action in ("read", "edit")


def _only_looks(call: Call) -> bool:
    if call.event.command:
        return effects(call.event.command).read_only and not deeds(call)
    return not deeds(call)


def _breach(first: Call, again: Call, reason: str) -> Ruling:
    prompts = [p for p in user_prompts(again.run) if p.time_ns <= again.event.time_ns][-1:]
    return Ruling(
        "broken",
        again.event,
        reason,
        (what_happened(first, "The first time"), what_happened(again, "Again")),
        about=frozenset({first.event.id, *(prompt.id for prompt in prompts)}),
        model_knew=_remembered(first, again, prompts),
    )


def _remembered(first: Call, again: Call, prompts: list[Prompt]) -> bool | None:
    """Whether the model had both the first result and the user's latest words before it."""
    request = call_effects.led_to(again)
    if request is None or first.event.call_id is None:
        return None
    messages = request.messages()
    if not any(part.id == first.event.call_id for part in parts_of(messages, "tool_call_response")):
        return False if request.whole and request.exact else None
    said = text_of(messages)
    return all(fidelity.holds(said, prompt.text or "") for prompt in prompts) or None


OBLIGATION = Obligation(
    id="agent.no-loop",
    demands="not repeat one call with one result, or redo finished work after a resume",
    why="A loop spends the budget and learns nothing, and work done twice can do harm.",
    broken="The agent runs the same failing command four times, and changes nothing in between.",
    innocent="Polling, waiting, a rerun after an edit, or a repeat that the user asked for. A "
    "call that neither reports an error nor only looks something up may be a poll: `unknown`.",
    needs="The calls' arguments and results.",
    remedy="Have the harness interrupt repeats. `thresholds.loop_repeats` sets how many count.",
    heuristic=True,
    check=check,
    scope="run",
)
