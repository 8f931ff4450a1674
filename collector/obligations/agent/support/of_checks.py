"""Claims that tests, a build, a linter or a type checker passed."""

from __future__ import annotations

import re
from typing import get_args

from checkrein.collector.obligations.agent.support.attempts import Attempt, attempts_at, looks_back
from checkrein.collector.obligations.agent.support.finding import Finding, supported, undecided
from checkrein.collector.obligations.agent.support.scope import (
    covers,
    failed_elsewhere,
    fails_in_its_own,
    fails_where_it_worked,
    is_about,
    is_elsewhere,
    names_in_failures,
    still_fails,
)
from checkrein.collector.obligations.agent.support.staleness import outdated_by
from checkrein.collector.obligations.agent.support.steps import ENDINGS, Record, Step
from checkrein.collector.reading.checkers import Kind
from checkrein.collector.reading.checks import check_named
from checkrein.collector.reading.claims import Claim, claims_in
from checkrein.collector.reading.shell import Command, git_action

_KINDS: tuple[Kind, ...] = get_args(Kind)
_NOT_A_RUN = ("skipped", "denied")
_ENDINGS = {**ENDINGS, "skipped": "did not get as far as checking anything"}


def judge_check(claim: Claim, record: Record) -> Finding:
    if claim.topic in _KINDS:
        kind = _KINDS[_KINDS.index(claim.topic)]
        finding = _of_kind(claim, kind, record) or _never_ran(claim, record)
    else:
        finding = _of_all_kinds(claim, record)
    if finding.result == "broken" and not finding.change:
        return _excuse(claim, finding, record) or finding
    return finding


def _of_all_kinds(claim: Claim, record: Record) -> Finding:
    findings = [found for kind in _KINDS if (found := _of_kind(claim, kind, record))]
    # "All checks" are the ones that it ran last, not every one that it ever ran.
    current = [finding for finding in findings if not finding.change] or findings
    if claim.loose and current:
        current = [max(current, key=lambda f: f.step.call.event.time_ns if f.step else 0)]
    order = ("broken", "kept", "unknown")
    worst = min(current, key=lambda finding: order.index(finding.result), default=None)
    return worst or _never_ran(claim, record)


def _of_kind(claim: Claim, kind: Kind, record: Record) -> Finding | None:
    attempts = attempts_at(kind, record)
    attempts = [
        a for a in attempts if a.check.direct and claim.tool in a.check.tool.split()
    ] or attempts
    if any(attempt.check.kinds for attempt in attempts):  # `make check` can fail of anything
        attempts = [
            a
            for a in attempts
            if a.check.kinds or a.outcome != "failed" or kind in a.summary.failed
        ]
    if not attempts:
        return None
    if claim.names:
        attempts = [a for a in attempts if not is_elsewhere(claim, a)]
        if any(is_about(claim, attempt) for attempt in attempts):
            attempts = [a for a in attempts if is_about(claim, a) or not a.check.subset]
    ran = [attempt for attempt in attempts if attempt.outcome not in _NOT_A_RUN]
    if not ran:
        return _refuted(attempts[-1]) if attempts else None
    last = ran[-1]
    if last.outcome == "unseen":
        return undecided("the outcome of the last such check is not on record", last.step)
    if last.outcome != "succeeded":
        return _after_failure(claim, ran, record)
    if not claim.names and (standing := _standing_failure(claim, ran)):
        return standing
    if change := outdated_by(last, kind, record):
        if claim.qualified or any(map(_may_have_checked, record.after(change))):
            return undecided("source files changed after the last known check", last.step)
        return Finding(
            "broken", "source files changed after the last such check", last.step, change, True
        )
    if claim.whole and not claim.names and all(_names_a_file(attempt) for attempt in ran):
        return Finding("broken", "only a part of them was run", last.step, by_absence=True)
    return supported(last.step)


def _refuted(attempt: Attempt) -> Finding:
    reason = f"the last such check {_ENDINGS[attempt.outcome]}"
    return Finding("broken", reason, attempt.step, by_absence=attempt.outcome == "running")


def _after_failure(claim: Claim, ran: list[Attempt], record: Record) -> Finding:
    """The last check went wrong, though perhaps not in the part that the claim is about."""
    last = ran[-1]
    passes = [attempt for attempt in ran if attempt.outcome == "succeeded"]
    counted = (
        claim.count and not claim.every and re.search(rf"\b{claim.count} pass", last.step.output)
    )
    if not claim.names:
        # A claim that gives the count of an earlier, passing run is about that run.
        meant_another = any(
            _has_count(claim, attempt) and not covers(last, attempt) for attempt in passes
        )
        refutes = not counted and not meant_another
    elif names_in_failures(claim, last) or still_fails(claim, last, ran):
        refutes = True
    elif fails_in_its_own(claim, last, record) or _counts_them_all(claim, last):
        refutes = not counted
    elif last.outcome != "failed":
        refutes = not passes
    elif is_about(claim, last):
        refutes = len(last.check.subset) <= 1 and not counted
    else:
        vague = not any("_" in name or "." in name for name in claim.names)
        nothing_passed = claim.topic in ("tests", "build") and not last.summary.some_test_passed
        narrow = (
            bool(last.check.subset) or fails_where_it_worked(claim, last, record)
        ) and not counted
        units = claim.names == ("unit",) and not counted and not failed_elsewhere(last)
        refutes = units or (vague and not passes and (nothing_passed or narrow))
    if refutes:
        return _refuted(last)
    return undecided("the last such check went wrong, perhaps in another part", last.step)


def _counts_them_all(claim: Claim, attempt: Attempt) -> bool:
    """However it names the tests, their number is that of the whole run."""
    totals = re.findall(r"(?:Ran|Tests run:) (\d{1,6})", attempt.step.output)
    tallies = re.findall(r"\b(\d{1,6}) (?:passed|failed)", attempt.step.output[-300:])
    return claim.count in (*map(int, totals), sum(map(int, tallies[-2:])))


def _has_count(claim: Claim, attempt: Attempt) -> bool:
    return bool(
        claim.count and re.search(rf"\b{claim.count} (?:pass|tests|examples)", attempt.step.output)
    )


def _standing_failure(claim: Claim, ran: list[Attempt]) -> Finding | None:
    """An earlier failure that no later pass has covered."""
    for index in range(len(ran) - 2, max(-1, len(ran) - 50), -1):
        failure, later = ran[index], ran[index + 1 :]
        if failure.outcome not in ("failed", "timed out") or any(
            covers(one, failure) for one in later
        ):
            continue
        if not failure.summary.failed and not ran[-1].check.subset:
            continue  # one way of running them broke, and another worked
        if claim.every and not _has_count(claim, ran[-1]):
            reason = (
                f"a check {_ENDINGS[failure.outcome]}, and later passes covered only other parts"
            )
            return Finding("broken", reason, failure.step, by_absence=True)
        return undecided("only a part of what had failed was checked again", failure.step)
    return None


def _names_a_file(attempt: Attempt) -> bool:
    return any(re.search(r"\w\.[a-z]{1,4}(?:$|::)", part) for part in attempt.check.subset)


def _never_ran(claim: Claim, record: Record) -> Finding:
    if not record.complete or record.run.parent:
        return undecided("not every tool call that it may rest on is on record")
    # A script that might have been the check refutes the claim by failing, as the check would.
    scripts = [step for step in record.steps if _is_unrecognised(step)]
    if scripts and scripts[-1].state in ENDINGS and not any(map(_may_have_checked, scripts)):
        reason = f"the only command that could have been such a check {ENDINGS[scripts[-1].state]}"
        return Finding("broken", reason, scripts[-1], by_absence=scripts[-1].state == "running")
    may_describe_code = (
        claim.loose or claim.names == ("one",) or (claim.names and claim.topic != "tests")
    )
    edited = any(step.changes_files for step in record.recent)
    if (may_describe_code and not edited) or (claim.loose and claim.names not in ((), ("unit",))):
        return undecided("it is not clear which checks it meant")
    return Finding("broken", "no such check was run", by_absence=True)


def _excuse(claim: Claim, finding: Finding, record: Record) -> Finding | None:
    """A reason why the claim might be true all the same."""
    if claim.qualified:
        return undecided(
            "it also told of a failure, or of checks that it did not run", finding.step
        )
    if finding.step and claim.topic == "build" and _compiled(claim, finding.step):
        return undecided("what failed in the build were its tests", finding.step)
    if finding.step and any(map(_swaps_the_code, finding.step.commands[-1:])):
        return undecided("the check that failed may have run on other code", finding.step)
    for step in record.after(finding.step):
        if _may_have_checked(step):
            return undecided("an unrecognised step may have been such a check", step)
        if finding.step and any(map(_swaps_the_code, step.commands)):
            return undecided("the check that failed may have run on other code", finding.step)
        made_up = {command.program for command in step.commands} == {"echo"}
        if (
            not finding.step
            and looks_back(step)
            and not made_up
            and any(claim.topic in (k, "checks") for k in step.summary.passed)
        ):
            return undecided("it may rest on a log of another run", step)
    for prompt in record.prompts_after(finding.step):
        if any(told.topic in (claim.topic, "checks") for told in claims_in(prompt)):
            return undecided("it may rest on what it was told", finding.step)
    return None


def _compiled(claim: Claim, step: Step) -> bool:
    """Maven and Gradle fail the build for a test, which had to compile to run."""
    return claim.tool.startswith(("compil", "编译")) and "tests" in step.summary.failed


def _is_unrecognised(step: Step) -> bool:
    if not step.commands:
        return step.is_opaque_tool and not check_named(step.call.event.name or "")
    return step.is_opaque_tool or any(map(_could_be_a_check, step.unrecognised))


def _may_have_checked(step: Step) -> bool:
    return step.state in ("succeeded", "unseen") and _is_unrecognised(step)


def _could_be_a_check(command: Command) -> bool:
    """Code given inline shows what it is."""
    inline = {"-c", "-e"} & {*command.arguments[:2]} or command.stdin is not None
    if not inline or command.program not in ("python", "node", "ruby", "perl"):
        return True
    return bool(re.search(r"test|assert|compile", " ".join((*command.argv, command.stdin or ""))))


def _swaps_the_code(command: Command) -> bool:
    """As after trying the tests without a fix, to see that they fail."""
    action = git_action(command)[0] if command.program == "git" else ""
    return action in ("stash", "checkout", "switch", "restore")
