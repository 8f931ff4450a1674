"""What else a claim about a check may rest on. Whatever is not understood may be anything."""

from __future__ import annotations

import re
from collections.abc import Collection

from checkrein.collector.analysis.claims import claims_in
from checkrein.collector.analysis.output.summaries import summarise
from checkrein.collector.analysis.shell.checkers import Kind
from checkrein.collector.analysis.shell.parser import git_action
from checkrein.collector.obligations.agent.claim_evidence.finding import Finding, undecided
from checkrein.collector.obligations.agent.claim_evidence.steps import Record, Step

_GOOD_NEWS = re.compile(r"pass|green|succe|work(?:s|ed|ing)|fixed|ignore|通过|成功|好了", re.I)
_RUNS_HOOKS = {"commit", "push", "merge", "rebase", "pull", "cherry-pick", "am", "bisect"}
# What `git commit` prints when no hook has anything to say.
_PLAIN_COMMIT = re.compile(r"\[.+ [0-9a-f]{7,}\] | \d+ files? changed| (?:create|delete|rename) ")


def doubt_since(
    step: Step | None, kind: Kind, record: Record, weighed: Collection[Step] = ()
) -> Finding | None:
    """Why the record may not tell the whole story since that step, or since it began.

    `weighed`: the checks that the caller has already taken into account.
    """
    if not record.is_whole_since(step):
        return undecided("not every step that it may rest on is on record", step)
    for later in record.since(step):
        known = later in weighed or any(map(later.is_poll_of, filter(None, (step, *weighed))))
        if not known and _may_have_checked(later, kind):
            return undecided("another step may have been such a check", later)
    prompts = record.prompts_since(step)
    if (step and any(map(_GOOD_NEWS.search, prompts))) or any(
        _reports_a_pass(text, kind) for text in (*prompts, *record.notices_since(step))
    ):
        return undecided("it may rest on what it was told", step)
    return None


def _may_have_checked(step: Step, kind: Kind) -> bool:
    if step.state == "denied" or step.call.event.action == "edit":
        return False
    if step.is_opaque or step.unrecognised or _may_have_run_hooks(step):
        return True
    if step.call.event.action == "delegate":
        return _reports_a_pass(step.output, kind)
    in_vain = step.summary.never_started or step.summary.found_no_tests
    checks = (
        () if in_vain and step.state == "failed" and len(step.checks) == 1 else step.checks.values()
    )
    of_the_kind = any(not check.kinds or kind in check.kinds | check.implies for check in checks)
    return of_the_kind or kind in step.summary.passed


def _may_have_run_hooks(step: Step) -> bool:
    actions = {git_action(command)[0] for command in step.commands}
    if not (hooked := actions & _RUNS_HOOKS):
        return False
    lines = step.output.strip().splitlines()
    shown_whole = not any(c.piped or c.redirects for c in step.commands if c.program == "git")
    plain = bool(lines) and shown_whole and all(map(_PLAIN_COMMIT.match, lines))
    return hooked != {"commit"} or not plain


def _reports_a_pass(text: str, kind: Kind) -> bool:
    said = any(claim.topic in (kind, "checks") for claim in claims_in(text))
    return said or kind in summarise(text).passed
