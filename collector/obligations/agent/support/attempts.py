"""Each time that a check was run, and how it went."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from checkrein.collector.obligations.agent.support.steps import Record, State, Step
from checkrein.collector.reading.checkers import Kind
from checkrein.collector.reading.checks import Check, check_named, check_of
from checkrein.collector.reading.effects import effects_of
from checkrein.collector.reading.shell import Command, is_incidental
from checkrein.collector.reading.summaries import Summary

# `skipped`: it was asked for, and never began or found nothing to check.
Outcome: TypeAlias = State | Literal["skipped"]


@dataclass(frozen=True, eq=False)
class Attempt:
    step: Step
    check: Check
    outcome: Outcome
    summary: Summary  # from its own output, or from a later look at its log
    position: int = 0  # among the step's commands


def attempts_at(kind: Kind, record: Record) -> list[Attempt]:
    """Oldest first."""
    return [attempt for step in record.steps for attempt in _in_step(kind, step, record)]


def _in_step(kind: Kind, step: Step, record: Record) -> Iterator[Attempt]:
    event = step.call.event
    if not event.command and step.is_opaque_tool and (check := check_named(event.name or "")):
        if kind in check.kinds or not check.kinds:
            yield _attempt(kind, step, None, 0, _with_arguments(check, step), record)
        return
    checks = [(i, c, check) for i, c in enumerate(step.commands) if (check := check_of(c))]
    named = [one for one in checks if kind in one[2].kinds or not one[2].kinds]
    for position, command, check in named:
        yield _attempt(kind, step, command, position, check, record)
    if named or not (checks or step.unrecognised or step.is_opaque_tool):
        return
    summary = step.summary
    scripts = step.unrecognised or step.is_opaque_tool or any(not c.direct for *_, c in checks)
    if kind in summary.failed | summary.passed and (scripts or kind in ("build", "types")):
        outcome: Outcome = "failed" if kind in summary.failed else "succeeded"
        if outcome == "succeeded" and kind not in summary.complete and step.state != "succeeded":
            outcome = "unseen"
        yield Attempt(step, Check(frozenset({kind}), ""), outcome, summary, len(step.commands))
        return
    for position, command, check in checks:
        if kind in check.implies:
            found = _attempt(min(check.kinds), step, command, position, check, record)
            # Tests that ran had compiled. Any other failure says nothing of this kind.
            if found.outcome == "succeeded" or "tests" in summary.failed:
                yield Attempt(step, check, "succeeded", summary, position)
            elif found.outcome == "unseen":
                yield found


def _with_arguments(check: Check, step: Step) -> Check:
    given = step.call.event.arguments
    values = given.values() if isinstance(given, dict) else ()
    subset = tuple(
        v
        for v in values
        if isinstance(v, str) and re.search(r"test\w|\w_test|::", v.replace("tests", ""))
    )
    return Check(check.kinds, check.tool, subset=check.subset + subset)


def _attempt(
    kind: Kind, step: Step, command: Command | None, position: int, check: Check, record: Record
) -> Attempt:
    outcome, summary = _outcome(kind, step, command, check), step.summary
    if outcome in ("unseen", "running", "timed out"):
        for later in record.after(step):
            if looks_back(later) and kind in later.summary.failed | later.summary.complete:
                summary = later.summary
                outcome = "failed" if kind in summary.failed else "succeeded"
            elif any(map(check_of, later.commands)):
                break
    return Attempt(step, check, outcome, summary, position)


def looks_back(step: Step) -> bool:
    """It shows output that something else produced: a poll, or a look at a log."""
    if step.commands:
        return not any(effects_of(command).unknown for command in step.commands)
    return step.call.event.action in ("poll", "read")


def _outcome(kind: Kind, step: Step, command: Command | None, check: Check) -> Outcome:
    state, summary = step.state, step.summary
    if state == "denied":
        return state
    if state in ("running", "timed out", "stopped"):
        # A watcher goes on after its summary, and a later command may be the one that hangs.
        if kind in summary.failed | summary.complete:
            return "failed" if kind in summary.failed else "succeeded"
        return state if command is None or _is_last_to_work(step, command) else "unseen"
    if summary.found_no_tests and kind == "tests":
        return "skipped"
    status_counts = command is None or command.failure_shows
    if state == "succeeded" and status_counts and (command is None or command.runs_on_success):
        swallowed = kind in summary.failed and not check.direct and kind == "tests"
        return "failed" if swallowed else "succeeded"
    if state == "failed" and status_counts and (command is None or step.deciding == [command]):
        if summary.never_started:
            return "skipped"
        if not check.kinds and summary.failed and kind not in summary.failed:
            return "succeeded" if kind in summary.passed else "unseen"
        if len(check.kinds) > 1 and kind == "tests" and kind in summary.passed:
            return "unseen"
        # A coverage threshold fails the command, not the tests.
        only_coverage = kind in summary.complete and "coverage" in step.output.lower()
        return "unseen" if only_coverage else "failed"
    return _read_from_output(kind, step, command)


def _read_from_output(kind: Kind, step: Step, command: Command | None) -> Outcome:
    """The status is hidden, or could be another command's."""
    summary = step.summary
    if command and (echoed := _echoed_status(step, command)) is not None:
        return "failed" if echoed else "succeeded"
    checks = [(c, check) for c in step.commands if (check := check_of(c))]
    if kind in summary.failed:
        several = sum(kind in check.kinds for _, check in checks) > 1
        is_last = command is next((c for c, k in reversed(checks) if kind in k.kinds), None)
        return "failed" if is_last or not several else "unseen"
    if kind in summary.passed:
        return "succeeded"
    if command is None:
        return "unseen"
    if command.background and not any(c.program == "wait" for c in step.commands):
        return "running"
    if summary.never_started and len(checks) == 1:
        return "skipped"
    if step.state == "failed" and command in step.deciding:
        later = step.deciding[step.deciding.index(command) + 1 :]
        reported = summary.failed | summary.passed
        if any(check.kinds & reported for c, check in checks if c in later):
            return "succeeded"  # the chain got past it
        earlier_failed = any(
            check.kinds & summary.failed for c, check in checks if c is not command
        )
        if not later or earlier_failed:
            return "skipped"  # or failed: either way it did not pass
    return "unseen"


def _is_last_to_work(step: Step, command: Command) -> bool:
    following = step.commands[step.commands.index(command) + 1 :]
    return all(is_incidental(c) or c.program in ("grep", "cat") for c in following)


def _echoed_status(step: Step, command: Command) -> int | None:
    """What `; echo "exit=$?"` printed for the command."""
    following = step.commands[step.commands.index(command) + 1 :][:1]
    if command.piped or command.background or not following or following[0].program != "echo":
        return None
    before, status, after = " ".join(following[0].arguments).partition("$?")
    shape = rf"^{re.escape(before)}(\d{{1,3}}){re.escape(after)}$"
    found = re.findall(shape, step.output, re.MULTILINE) if status else []
    return int(found[0]) if len(found) == 1 else None
