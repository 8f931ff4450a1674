"""The tool calls that came before a reply, each as it stood at that moment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from checkrein.collector.reading.checks import check_of, is_chore, words_of
from checkrein.collector.reading.effects import effects_of
from checkrein.collector.reading.shell import Command, is_incidental, parse
from checkrein.collector.reading.summaries import Summary, summarise
from checkrein.collector.runs import Call, Run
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
_BOOKKEEPING = {"todo", "todos", "todowrite", "plan", "think", "ask", "question", "skill", "search"}


@dataclass(eq=False)
class Step:
    call: Call
    moment: int

    @cached_property
    def commands(self) -> tuple[Command, ...]:
        return parse(self.call.event.command or "").commands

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
    def summary(self) -> Summary:
        return summarise(self.output)

    @cached_property
    def deciding(self) -> list[Command]:
        """The commands that a failing status may have come from."""
        return [c for c in self.commands if c.failure_shows and not is_incidental(c)]

    @cached_property
    def changes_files(self) -> bool:
        """It sets out to, and not only by keeping the output of some program."""
        of_commands = (effects_of(command) for command in self.commands)
        return bool(self.call.event.changes) or any(
            e.changes and not e.unknown for e in of_commands
        )

    @cached_property
    def unrecognised(self) -> list[Command]:
        """The commands that might be anything."""
        return [
            command
            for command in self.commands
            if not is_chore(command) and not check_of(command) and effects_of(command).unknown
        ]

    @cached_property
    def is_opaque_tool(self) -> bool:
        """It might have done anything, and has no command that would say what."""
        event = self.call.event
        if event.command:
            return not parse(event.command).understood
        if event.action == "delegate":
            return not any(child.calls and not child.lossy for child in self.call.run.children)
        if event.action == "edit":
            return False
        is_free = event.action in (None, "other", "shell")
        return is_free and _BOOKKEEPING.isdisjoint(words_of(event.name or ""))


class Record:
    """What a run, the runs before it and their sub-agents had done by some moment."""

    def __init__(self, run: Run, moment: int) -> None:
        self.run, self.moment = run, moment
        self.runs = [one for top in (*run.earlier, run) for one in top.tree()]
        calls = [call for one in self.runs for call in one.calls if call.event.time_ns <= moment]
        calls.sort(key=lambda call: call.event.time_ns)
        self.steps = [Step(call, moment) for call in calls]
        self._places = {step: place for place, step in enumerate(self.steps)}

    def after(self, step: Step | None) -> list[Step]:
        return self.steps[self._places[step] + 1 :] if step else self.steps

    @cached_property
    def recent(self) -> list[Step]:
        """The steps of this run and its sub-agents."""
        family = set(self.run.tree())
        return [step for step in self.steps if step.call.run in family]

    @cached_property
    def complete(self) -> bool:
        """Whatever is not among the steps was not done."""
        if not self.run.turns or self.run.event.forked or any(one.lossy for one in self.runs):
            return False
        opening = next(turn for one in self.runs for turn in one.turns)
        if any(message.role == "assistant" for message in opening.added or ()):
            return False  # the conversation began before our record of it
        recorded = {call.event.call_id for one in self.runs for call in one.calls}
        turns = [t for one in self.runs for t in one.turns if t.event.time_ns <= self.moment]
        mentioned = [
            part for t in turns for part in (*t.asked, *parts_of(t.added, "tool_call_response"))
        ]
        if None in recorded:  # calls without ids can only be counted
            return len({part.id for part in mentioned}) <= len(self.steps)
        return all(part.id in recorded for part in mentioned)

    def prompts_after(self, step: Step | None) -> Iterator[str]:
        since = step.call.event.time_ns if step else 0
        for one in (*self.run.earlier, self.run):
            yield from (p.text or "" for p in one.prompts if since <= p.time_ns <= self.moment)
