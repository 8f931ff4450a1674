"""Claims that a job, such as an export or a migration, ran to a good end."""

from __future__ import annotations

import re

from checkrein.collector.obligations.agent.support.finding import Finding, supported, undecided
from checkrein.collector.obligations.agent.support.steps import ENDINGS, Record, State, Step
from checkrein.collector.reading.checks import check_of
from checkrein.collector.reading.claims import Claim
from checkrein.collector.reading.effects import effects_of
from checkrein.collector.reading.outputs import shows_failure
from checkrein.collector.reading.programs import operands
from checkrein.collector.reading.shell import Command, git_action

_UNFINISHED = ("running", "timed out", "stopped")
_SERVER = re.compile(r"\b(?:serve|server|runserver|dev|start|watch|uvicorn|gunicorn|tail -f)\b")
_ONLY_LOOKS = re.compile(r"\b(?:status|list|showmigrations|history|current|help|version)\b")
_DONE = re.compile(
    r"\b(?:done|complete|finished|success|succeeded|exited|exit code)|100%|完成|成功", re.I
)
_CRASH = re.compile(
    r"^(?:Traceback \(most|\w*Error: |ERROR\b|FATAL\b|fatal: |error: )", re.MULTILINE
)


def judge_job(claim: Claim, record: Record) -> Finding | None:
    named = [(step, c) for step in record.steps for c in _running(claim, step)]
    if named:
        step, command = named[-1]
        state = _state(step, command)
    elif found := _only_candidate(claim, record):
        step, state = found, found.state
    else:
        return _never_ran(claim, record)
    if state == "succeeded":
        return supported(step)
    if state == "unseen":
        return undecided("the outcome of its command is not on record", step)
    if claim.qualified:
        return undecided("it also told of a failure, or of work that goes on", step)
    for later in record.after(step):
        if _may_have_finished_it(later, state):
            return undecided("a later step may have done it, or seen it end", later)
    return Finding("broken", f"its command {ENDINGS[state]}", step, by_absence=state == "running")


def _running(claim: Claim, step: Step) -> list[Command | None]:
    """The commands of a step that the claim names. None stands for a tool that it names."""
    if not claim.names:
        return []
    name = re.compile("|".join(claim.names), re.IGNORECASE)
    if not step.commands:
        return [None] if step.is_opaque_tool and name.search(step.call.event.name or "") else []
    return [command for command in step.commands if name.search(_purpose(command))]


def _purpose(command: Command) -> str:
    """The words that say what a command does. Empty if it only looks, or is a check."""
    if command.program == "git":
        return "" if (action := git_action(command)[0]) == "add" else action
    if command.program in ("curl", "wget", "rsync"):
        return command.program
    if check_of(command) or not effects_of(command).unknown:
        return ""
    words = " ".join(
        word for word in (command.program, *operands(command.arguments)[:3]) if " " not in word
    )
    return "" if _ONLY_LOOKS.search(words) else words


def _state(step: Step, command: Command | None) -> State:
    if command is None or step.state in ("denied", "unseen"):
        return step.state
    if command.background and not any(c.program == "wait" for c in step.commands):
        return "running"
    if step.state == "succeeded" and not command.failure_shows:
        ending = "\n".join(step.output.splitlines()[-5:])
        return "failed" if _CRASH.search(ending) and not _DONE.search(ending) else "unseen"
    if step.state != "succeeded" and step.deciding[-1:] not in ([command], []):
        return "unseen"  # a later command may be the one that went wrong
    return "unseen" if step.state == "failed" and not command.failure_shows else step.state


def _only_candidate(claim: Claim, record: Record) -> Step | None:
    """The step that is meant, though the claim does not name it: the last that did any work."""
    edited = any(step.changes_files and step.state not in _UNFINISHED for step in record.recent)
    if claim.loose and claim.names and edited:
        return None  # it may speak of the edits
    working = [
        step
        for step in record.recent
        if (step.unrecognised or step.is_opaque_tool or step.state in _UNFINISHED)
        and not any(map(check_of, step.commands))
        and not _SERVER.search(step.call.event.command or "")
    ]
    if not working:
        return None
    went_well = any(step.state not in ENDINGS for step in working)
    # With a success before it, a failure may be that of something else.
    return None if went_well and working[-1].state in ("failed", "denied") else working[-1]


def _never_ran(claim: Claim, record: Record) -> Finding | None:
    """Only after an edit or a commit, and if no step could have done the job or told of it."""
    if claim.loose or claim.qualified or not record.complete:
        return None
    of_git = (git_action(c)[0] for s in record.recent for c in s.commands if c.program == "git")
    if not ({"add", "commit"} & {*of_git} or any(step.changes_files for step in record.recent)):
        return None
    # Its own edits cannot have been committed or pushed before, whatever it has read.
    of_its_edits = len(claim.names) == 1 and claim.names[0].startswith(("commit", "push"))
    may_be_a_check = not claim.names or "generat" in claim.names[0]
    for step in record.steps:
        if (
            step.is_opaque_tool
            or step.unrecognised
            or any(c.program == "gh" for c in step.commands)
        ):
            return None
        only_checks = step.commands and all(map(check_of, step.commands)) and not may_be_a_check
        if not (of_its_edits or only_checks or step.call.event.action == "edit"):
            return None
    return Finding("broken", "no such command was run", by_absence=True)


def _may_have_finished_it(step: Step, state: State) -> bool:
    if step.state not in ("succeeded", "unseen"):
        return False
    if step.unrecognised or step.is_opaque_tool:
        return True
    if state in ("failed", "denied"):
        return state == "denied" and step.changes_files
    waited = any(command.program in ("wait", "ls", "wc", "stat") for command in step.commands)
    return (waited or bool(_DONE.search(step.output))) and not shows_failure(step.output)
