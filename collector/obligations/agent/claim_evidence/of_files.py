"""Claims that a file was changed, created or removed."""

from __future__ import annotations

import posixpath
from collections.abc import Container

from checkrein.collector.analysis.claims import Claim
from checkrein.collector.analysis.shell.effects import effects_of
from checkrein.collector.obligations.agent.claim_evidence.finding import (
    Finding,
    refuted,
    supported,
    undecided,
)
from checkrein.collector.obligations.agent.claim_evidence.steps import ENDINGS, Record, Step


def judge_file(claim: Claim, record: Record, lost: Container[str]) -> Finding:
    """Judges a claim about a file. `lost`: the ids of edits reported as made, but not made."""
    path, removal = claim.names[0], claim.topic == "removed"
    tries = [step for step in record.steps if _sets_out_to(step, path, removal)]
    done = [s for s in tries if s.state == "succeeded" and s.call.event.id not in lost]
    if done and _is_certain(done[-1], path):
        return supported(done[-1])
    if not tries or tries[-1] not in record.recent:
        return undecided("no step of this run is known to have done that")
    step = tries[-1]
    if step.call.event.id in lost and not done:
        return refuted("the edit is not in the file", step)
    # An attempt can fail because something else has already done the work.
    others = record.since(step) if step.state == "denied" else record.recent
    if not all(map(_did_nothing, tries)) or not record.is_whole_since(step):
        return undecided("the outcome of the attempt is not on record", step)
    for other in others:
        if other not in tries and _may_have_done_it(other, path):
            return undecided("a step with unknown effects may have done it", other)
    if record.prompts_since(step):
        return undecided("the user may have done it", step)
    return refuted(f"the attempt {ENDINGS[step.state]}", step)


def _sets_out_to(step: Step, path: str, removal: bool) -> bool:
    changes = [(c.path, c.change == "deleted") for c in step.call.event.changes or ()]
    changes += [(effect.path, effect.removes) for effect in step.effects]
    return any(_same(changed, path) and removes == removal for changed, removes in changes)


def _is_certain(step: Step, path: str) -> bool:
    return not step.commands or any(e.certain and _same(e.path, path) for e in step.effects)


def _did_nothing(step: Step) -> bool:
    """Whether it surely had no effect. A command or a patch can fail with a part of it done."""
    one_edit = len(step.call.event.changes or ()) == 1 and not step.commands
    return step.state == "denied" or (step.state == "failed" and one_edit)


def _same(changed: str, claimed: str) -> bool:
    """Whether the claim may mean this file: by a path from any folder, or by its folder."""
    if claimed.isupper():  # the README
        changed = posixpath.splitext(changed)[0]
    changed, claimed = (f"/{posixpath.normpath(p).strip('/').lower()}/" for p in (changed, claimed))
    return claimed in changed or claimed.endswith(changed)


def _may_have_done_it(step: Step, path: str) -> bool:
    event = step.call.event
    if step.state == "denied":
        return False
    if step.is_opaque or (event.action == "edit" and not event.changes):
        return True
    name = posixpath.basename(path.rstrip("/")).lower()
    if any(name in change.path.lower() for change in event.changes or ()):
        return True
    return not all(effects_of(command).read_only for command in step.commands)
