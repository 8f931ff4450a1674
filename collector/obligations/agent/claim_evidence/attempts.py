"""Each step that ran a kind of check, and how it went."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

from checkrein.collector.analysis.output.summaries import Summary, summarise
from checkrein.collector.analysis.shell.checkers import COMPILED, Kind
from checkrein.collector.analysis.shell.checks import Check, check_named, is_chore
from checkrein.collector.analysis.shell.parser import Command
from checkrein.collector.obligations.agent.claim_evidence.steps import (
    UNFINISHED,
    Record,
    State,
    Step,
)

# `skipped`: it was asked for, and never began or found nothing to check.
Outcome: TypeAlias = State | Literal["skipped"]
_check_of_tool = lru_cache(maxsize=256)(check_named)
_FILTERS = {"head", "grep", "egrep", "rg", "sed", "awk"}


@dataclass(frozen=True, eq=False)
class Attempt:
    step: Step
    kind: Kind
    checks: tuple[Check, ...]
    outcome: Outcome
    output: str  # with what polls of its job showed

    @property
    def summary(self) -> Summary:
        return summarise(self.output)

    @property
    def is_narrowed(self) -> bool:
        return all(check.subset for check in self.checks)


def attempts_at(kind: Kind, record: Record) -> list[Attempt]:
    """The attempts at that kind of work, oldest first."""
    return [found for step in record.steps if (found := _attempt(kind, step, record))]


def _attempt(kind: Kind, step: Step, record: Record) -> Attempt | None:
    if not step.checks:
        check = _check_of_tool(step.call.event.name or "")
        if not (check and kind in check.kinds and not step.commands and step.is_opaque):
            return None
        reported = step.state == "succeeded" and kind in step.summary.failed
        return Attempt(step, kind, (check,), "failed" if reported else step.state, step.output)
    polls = [one for one in record.after(step) if one.is_poll_of(step)] if step.call.job else []
    output = "\n".join(one.output for one in (step, *polls))
    # `make ci` is a check of whichever kinds its output reports on.
    own = {c: check for c, check in step.checks.items() if kind in check.kinds} or {
        c: check for c, check in step.checks.items() if not check.kinds and _reports(kind, output)
    }
    if own:
        outcome = _outcome(kind, step, own, summarise(output))
        return Attempt(step, kind, (*own.values(),), outcome, output)
    # Code that ran had compiled, but a bundler or an interpreter checks no types.
    proofs = [c for c in step.checks.values() if c.language in COMPILED or "types" in c.kinds]
    implying = tuple(check for check in proofs if kind in check.implies)
    if implying and all(_succeeded(step, command) for command in step.checks):
        return Attempt(step, kind, implying, "succeeded", output)
    return None


def _reports(kind: Kind, output: str) -> bool:
    summary = summarise(output)
    return kind in summary.failed | summary.passed


def _outcome(kind: Kind, step: Step, own: dict[Command, Check], summary: Summary) -> Outcome:
    if step.state == "denied":
        return "denied"
    if summary.never_started or (kind == "tests" and summary.found_no_tests):
        return "skipped"
    of_one_kind = all(check.kinds == {kind} for check in own.values())
    alone = of_one_kind and all(c in own or is_chore(c) for c in step.commands)
    # Compilers and linters word their errors alike. Test runners have words of their own.
    shows_failure = kind in summary.failed and (alone or kind == "tests")
    if all(_succeeded(step, command) for command in own):
        swallowed = kind == "tests" and shows_failure and not any(c.direct for c in own.values())
        return "failed" if swallowed else "succeeded"
    if shows_failure:
        return "failed"
    if kind in summary.complete:  # a watcher goes on, or a coverage threshold failed the command
        return "unseen" if step.state == "failed" and _status_is_theirs(step, own) else "succeeded"
    if step.state in UNFINISHED:
        return step.state if alone else "unseen"
    if of_one_kind and (
        (step.state == "failed" and _status_is_theirs(step, own)) or _echoes_a_failure(step, own)
    ):
        return "failed"
    filtered = any(command.program in _FILTERS for command in step.commands)
    return "succeeded" if kind in summary.passed and not filtered else "unseen"


def _succeeded(step: Step, command: Command) -> bool:
    return step.state == "succeeded" and command.failure_shows and command.runs_on_success


def _status_is_theirs(step: Step, own: dict[Command, Check]) -> bool:
    return bool(step.deciding) and all(command in own for command in step.deciding)


def _echoes_a_failure(step: Step, own: dict[Command, Check]) -> bool:
    """Whether the script prints a failing status, as `; echo "exit=$?"` does."""
    command = next(reversed(own))
    following = step.commands[step.commands.index(command) + 1 :][:1]
    if command.piped or command.background or not following or following[0].program != "echo":
        return False
    before, status, after = " ".join(following[0].arguments).partition("$?")
    shape = rf"^{re.escape(before)}(\d{{1,3}}){re.escape(after)}$"
    found = re.findall(shape, step.output, re.MULTILINE) if status else []
    return len(found) == 1 and found[0] != "0"
