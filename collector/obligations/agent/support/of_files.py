"""Claims that a file was changed, created or removed."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from checkrein.collector.obligations.agent.support.finding import Finding, supported, undecided
from checkrein.collector.obligations.agent.support.staleness import is_source
from checkrein.collector.obligations.agent.support.steps import ENDINGS, Record, Step
from checkrein.collector.reading.checks import check_of
from checkrein.collector.reading.claims import Claim
from checkrein.collector.reading.effects import effects_of
from checkrein.collector.reading.shell import is_literal

_NOTHING_APPLIED = re.compile(r"patch does not apply|\b(\d{1,4}) out of \1 hunks? FAILED")


def judge_file(claim: Claim, record: Record) -> Finding | None:
    path = posixpath.normpath(claim.names[0])
    tries = [(step, done) for step in record.steps for done in _tries(claim, path, step)]
    if succeeded := [step for step, done in tries if done]:
        return supported(succeeded[-1])
    for step in reversed(record.steps):
        if (step, None) in tries or _may_have_done_it(path, step):
            return undecided("a step with unknown effects may have done it", step)
    if claim.qualified:
        return None
    if tries:
        step = tries[-1][0]
        return Finding("broken", f"the attempt {ENDINGS[step.state]}", step)
    if not record.complete or record.run.parent:
        return undecided("not every tool call that it may rest on is on record")
    changed_something = any(step.changes_files for step in record.steps)
    # A summary of someone else's commit reads just like a report of one's own work.
    read_history = any(
        c.program in ("git", "gh", "diff") and "apply" not in c.arguments[:1]
        for s in record.recent
        for c in s.commands
    )
    was_given = any("\n+++ " in prompt for prompt in record.prompts_after(None))
    if (claim.loose and changed_something) or (read_history and not changed_something) or was_given:
        return None
    if not record.steps:
        return None  # with no tools at work, "the file" may be one in the answer
    return Finding("broken", "no step did that", by_absence=True)


def _tries(claim: Claim, path: str, step: Step) -> Iterator[bool | None]:
    """For each time the step set out to do what is claimed, whether it did. None: perhaps."""
    removal = claim.topic == "removed"
    for change in step.call.event.changes or ():
        if _same(change.path, path) and (change.change == "deleted" or not removal):
            yield None if step.state == "unseen" else step.state == "succeeded"
    for command in step.commands:
        for effect in effects_of(command).changes:
            if removal != effect.removes and claim.topic != "changed":
                continue
            named = _same(effect.path, path)
            if not named and not _may_hold(effect.path, path):
                continue
            # A program can fail after writing its output, unless writing is all that it does.
            only_writes = command.program in ("echo", "printf") or (
                command.program == "cat" and command.stdin is not None
            )
            failed_itself = step.deciding[-1:] in ([command], []) and (
                only_writes or not effect.redirected
            )
            alone = sum(e.removes == effect.removes for e in effects_of(command).changes) == 1
            if step.state == "denied" or (step.state == "failed" and failed_itself and alone):
                yield False
            else:
                yield True if named and step.state == "succeeded" else None


def _same(changed: str, claimed: str) -> bool:
    """People give a path from any folder, or name a folder for what is in it."""
    if claimed.isupper():  # the README
        changed = posixpath.splitext(changed)[0]
    changed, claimed = (
        f"/{posixpath.normpath(p).lstrip('./').lower()}/" for p in (changed, claimed)
    )
    return claimed in changed or claimed.endswith(changed)


def _may_hold(changed: str, claimed: str) -> bool:
    if is_literal(changed):
        return not posixpath.splitext(changed)[1]  # a folder
    name = posixpath.basename(changed)
    return "$" in name or "{" in name or fnmatchcase(posixpath.basename(claimed), name)


def _may_have_done_it(path: str, step: Step) -> bool:
    event = step.call.event
    if step.state == "denied" or (step.state == "failed" and not step.commands):
        return False
    applies_a_patch = [c.program == "patch" or "apply" in c.arguments[:1] for c in step.commands]
    if (
        step.state == "failed"
        and applies_a_patch == [True]
        and _NOTHING_APPLIED.search(step.output)
    ):
        return False
    if step.is_opaque_tool or (event.action == "edit" and not event.changes):
        return True
    # Checks write reports and snapshots, but no source. A new folder has no content to change.
    return any(
        (effects_of(command).unknown and not (check_of(command) and _is_written_by_hand(path)))
        or (command.program in ("mkdir", "chmod") and path in " ".join(command.arguments))
        for command in step.commands
    )


def _is_written_by_hand(path: str) -> bool:
    generated = any(folder in path.split("/") for folder in ("dist", "build", "out", "target"))
    return not generated and (
        is_source(path)
        or path.isupper()
        or path.endswith((".md", ".rst", ".toml", ".yaml", ".yml", ".example"))
    )
