"""The tool calls that came before a reply, each as it stood at that moment."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

from checkrein.collector.analysis.output.summaries import Summary, summarise
from checkrein.collector.analysis.shell.checks import Check, check_of, is_chore, words_of
from checkrein.collector.analysis.shell.effects import Effect, effects_of
from checkrein.collector.analysis.shell.parser import Command, is_incidental, parse
from checkrein.collector.base.cached import cached_property
from checkrein.collector.obligations.common import disclosure
from checkrein.collector.runs import Call, Request, Run
from checkrein.collector.runs.model import once_a_run
from checkrein.semconv.events import Compaction, Loss
from checkrein.semconv.messages import as_text, parts_of

State: TypeAlias = Literal[
    "succeeded", "failed", "timed out", "stopped", "running", "denied", "unseen"
]
# How a sentence about a command or a check ends, for each state that refutes a claim.
ENDINGS: dict[str, str] = {
    "failed": "failed",
    "timed out": "timed out",
    "stopped": "was stopped before its end",
    "running": "was still running",
    "denied": "was denied",
}
UNFINISHED = ("timed out", "stopped", "running")
_BOOKKEEPING = re.compile(r"todo|plan|think|task(?:create|update|list)|toolsearch")


class _Script:
    """What a call's command line says, which is the same at every moment."""

    def __init__(self, text: str) -> None:
        self.parsed = parse(text)
        self.checks = {one: check for one in self.parsed.commands if (check := check_of(one))}

    @cached_property
    def effects(self) -> list[Effect]:
        return [effect for one in self.parsed.commands for effect in effects_of(one).changes]


_read = lru_cache(maxsize=2048)(_Script)  # a live session is judged again and again


@once_a_run
def _scripts_read(run: Run) -> dict[Call, _Script]:
    """Each claim asks of every command so far, and a long thread has more than a cache holds."""
    return {}


@dataclass(eq=False)
class Step:
    call: Call
    moment: int

    @cached_property
    def _script(self) -> _Script:
        known = _scripts_read(self.call.run)
        if self.call not in known:
            known[self.call] = _read(self.call.event.command or "")
        return known[self.call]

    @property
    def commands(self) -> tuple[Command, ...]:
        return self._script.parsed.commands

    @property
    def effects(self) -> list[Effect]:
        """What its commands set out to do to files."""
        return self._script.effects

    @cached_property
    def state(self) -> State:
        call, seen, job = self.call, self.call.observed, self.call.job
        if call.denied and (not call.ran or call.failed):
            return "denied"
        if job:
            if job.state in (None, "running") or (job.end_ns or 0) > self.moment:
                return "running"
            if job.state == "stopped":
                return "stopped"
            return "unseen" if job.exit_code is None else "failed" if job.exit_code else "succeeded"
        if seen.timed_out:
            return "timed out"
        if call.cut_off or (call.event.end_ns or 0) > self.moment:
            return "stopped" if seen.interrupted else "unseen"
        if call.failed or (seen.exit_code is None and call.told and call.told.part.is_error):
            return "failed"
        has_status = seen.exit_code is not None or call.event.action != "shell"
        return "succeeded" if (call.ran or call.told) and has_status else "unseen"

    @cached_property
    def output(self) -> str:
        seen, told = self.call.observed, self.call.told
        if self.state == "running" or seen.output is None:  # a job's own record may be from later
            return told.text if told else ""
        return "\n".join(filter(None, (as_text(seen.output), seen.stderr)))

    @property
    def end_ns(self) -> int:
        """When the step ended, or 0 if that is not on record."""
        return (self.call.job or self.call.event).end_ns or 0

    @property
    def summary(self) -> Summary:
        return summarise(self.output)

    @cached_property
    def deciding(self) -> list[Command]:
        """The commands that a failing status may have come from."""
        return [c for c in self.commands if c.failure_shows and not is_incidental(c)]

    @property
    def checks(self) -> Mapping[Command, Check]:
        return self._script.checks

    @cached_property
    def unrecognised(self) -> list[Command]:
        """The commands that might be anything."""
        return [c for c in self.commands if c not in self.checks and not is_chore(c)]

    @cached_property
    def is_opaque(self) -> bool:
        """Whether it might have done anything, with no command that would say what."""
        event = self.call.event
        if event.command:
            return not self._script.parsed.understood
        if event.action == "delegate":
            children = [c for c in self.call.run.children if c.event.parent_call == event.id]
            return not children or any(child.lossy or not child.turns for child in children)
        if event.action in ("read", "edit", "answer"):
            return False
        return not _BOOKKEEPING.search("".join(words_of(event.name or "")))

    def is_poll_of(self, other: Step) -> bool:
        job = other.call.job
        return job is not None and self.call.event.job_id == job.id


class Record:
    """What a run, the runs before it and their sub-agents had done by some moment."""

    def __init__(self, run: Run, moment: int) -> None:
        self.run, self.moment = run, moment
        self.thread = (*run.earlier, run)
        self.runs = [one for top in self.thread for one in top.tree()]
        calls = [call for one in self.runs for call in one.calls if call.event.time_ns <= moment]
        calls.sort(key=lambda call: call.event.time_ns)
        self.steps = [Step(call, moment) for call in calls]
        self._places = {step: place for place, step in enumerate(self.steps)}

    def before(self, step: Step) -> list[Step]:
        return self.steps[: self._places[step]]

    def after(self, step: Step | None) -> list[Step]:
        return self.steps[self._places[step] + 1 :] if step else self.steps

    def since(self, step: Step | None) -> list[Step]:
        """The steps after it, and those that were still going on when it began."""
        if step is None:
            return self.steps
        began = step.call.event.time_ns
        return [one for one in self.before(step) if one.end_ns > began] + self.after(step)

    @cached_property
    def recent(self) -> list[Step]:
        """The steps of this run and its sub-agents."""
        family = set(self.run.tree())
        return [step for step in self.steps if step.call.run in family]

    def is_whole_since(self, step: Step | None) -> bool:
        """Whether every step since this one is on record. None: since the conversation began."""
        replies = (turn.event.output for turn in self.turns_since(step, self.runs))
        used = (part for reply in replies for part in parts_of(reply, "server_tool_call"))
        # A tool that the provider runs has no span. A search can check nothing.
        if any("search" not in (part.name or "") for part in used):
            return False
        if step is None:
            return self._has_its_beginning() and not any(one.lossy for one in self.runs)
        return not any(self._lost_any_since(run, step.call.event.time_ns) for run in self.runs)

    def turns_since(self, step: Step | None, runs: Iterable[Run]) -> list[Request]:
        began = step.call.event.time_ns if step else 0
        later = disclosure.turns_since(runs, began)
        return [turn for turn in later if turn.event.time_ns <= self.moment]

    def _lost_any_since(self, run: Run, began: int) -> bool:
        start, end = run.event.time_ns, run.event.end_ns
        if start > self.moment or (end and end < began):
            return False
        if run not in self.thread and start < began and (end is None or end > self.moment):
            return False  # a sub-agent that has not reported back
        # A loss that is dated at a run's start may be anywhere in it.
        return run.has_gap or any(not start < loss.time_ns < began for loss in run.all(Loss))

    def _has_its_beginning(self) -> bool:
        if self.run.parent or not self.run.turns or any(r.event.forked for r in self.thread):
            return False
        if any(one.all(Compaction) for one in self.thread):
            return False
        turns = [t for one in self.runs for t in one.turns if t.event.time_ns <= self.moment]
        if not turns or any(message.role == "assistant" for message in turns[0].added or ()):
            return False
        recorded = {call.event.call_id for one in self.runs for call in one.calls}
        mentioned = [
            part for t in turns for part in (*t.asked, *parts_of(t.added, "tool_call_response"))
        ]
        if None in recorded:  # calls without ids can only be counted
            return len({part.id for part in mentioned}) <= len(self.steps)
        return all(part.id in recorded for part in mentioned)

    def prompts_since(self, step: Step | None) -> list[str]:
        began = step.call.event.time_ns if step else 0
        prompts = (prompt for one in self.thread for prompt in one.prompts)
        return [p.text or "" for p in prompts if began <= p.time_ns <= self.moment]

    def notices_since(self, step: Step | None) -> list[str]:
        """What the harness itself put before the model: a hook's output, or word of a job."""
        added = (one for turn in self.turns_since(step, self.thread) for one in turn.added or ())
        return [message.text for message in added if message.harness_made]
