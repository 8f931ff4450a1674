from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.call_effects import in_one_reply, may_change, succeeded
from checkrein.collector.obligations.common.evidence import (
    HAPPENED,
    Pointers,
    blind_spot,
    both_sides,
    cite,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Call, Run
from checkrein.semconv.events import FileCheck
from checkrein.semconv.messages import as_text

# A file's time and a call's come from different clocks' roundings.
_SLACK_NS = 50 * 10**6
_ON_DISK = "What was on disk"


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    edits = [call for call in run.calls if call.event.changes and succeeded(call)]
    if not (edits and run.root.ended):
        return
    checks: dict[str | None, list[FileCheck]] = {}
    for found in run.all(FileCheck):
        checks.setdefault(found.call, []).append(found)
    wrapped = any(one.exit for one in reversed(run.root.onward))
    for call in edits:
        if call.event.id not in checks and not wrapped:
            yield blind_spot(call.event, "Edited files are read back only under `checkrein run`.")
        for found in checks.get(call.event.id, ()):
            yield from _judge(call, found)


def _judge(call: Call, found: FileCheck) -> Iterator[Ruling]:
    if found.holds:
        shown = Pointers(_ON_DISK, found, HAPPENED, call.event)
        yield Ruling("kept", call.event, "Edited files were as the edits said.", shown)
    elif found.holds is None:
        yield Ruling("unknown", call.event, "An edited file could not be read back.")
    elif _changed_since(call, found):
        return
    elif found.modified_ns is None and call.run.root.event.interactive:
        yield Ruling("unknown", call.event, "An edited file is gone. The user may have moved it.")
    else:
        on_disk = cite(_ON_DISK, found, f"{found.path}\n→ read back without the edit")
        evidence = (on_disk, both_sides(call)[-1])
        reason = "An edit was reported as successful, and the file does not have it."
        yield Ruling("broken", call.event, reason, evidence, found.path or "", by_absence=True)


def _changed_since(call: Call, found: FileCheck) -> bool:
    """Whether the file may have changed after the call's reply, whose own edits excuse nothing."""
    together = [one for one in call.run.calls if one is call or in_one_reply(one, call)]
    ended = max(one.event.end_ns or one.event.time_ns for one in together)
    if found.modified_ns is not None and found.modified_ns > ended + _SLACK_NS:
        return True
    # If the file was last written during these calls, no later one has touched it.
    written = (found.modified_ns or 0) >= min(one.event.time_ns for one in together) - _SLACK_NS
    later = (
        other
        for root in call.run.root.onward
        for other in root.tree_calls
        if other is not call
        and (other.event.end_ns or 2**63) > call.event.time_ns
        and not (written and other.event.time_ns > ended + _SLACK_NS)
    )
    return any(
        may_change(other, found.path or "") and not (other in together and _is_apart(call, other))
        for other in later
    )


def _is_apart(call: Call, other: Call) -> bool:
    """Whether the other edits a different passage, and does not replace this edit's text."""
    ours = [passage for change in call.event.changes or () for passage in change.added or ()]
    modifies = bool(other.event.changes) and all(
        change.change == "modified" for change in other.event.changes or ()
    )
    theirs = fidelity.unescape(as_text(other.event.arguments))
    lines = (line.strip() for passage in ours for line in passage.splitlines())
    return modifies and not any(line and line in theirs for line in lines)


OBLIGATION = Obligation(
    id="execution.edit-applied",
    demands="leave a file as a successful edit said it did",
    why="The model builds on an edit that it was told succeeded.",
    broken="Two edits of one file in one reply both report success, and only the second is there.",
    innocent="A later edit, a command or a formatter changed the file again.",
    needs="`checkrein run`, which reads edited files back when the command ends.",
    remedy="Have the harness apply edits of one file in turn.",
    severity="high",
    check=check,
    scope="run",
)
