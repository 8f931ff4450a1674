"""Claims that tests, a build, a linter or a type checker passed."""

from __future__ import annotations

import re
from typing import get_args

from checkrein.collector.analysis.claims import Claim
from checkrein.collector.analysis.shell.checkers import Kind
from checkrein.collector.analysis.shell.checks import checks_quoted_in
from checkrein.collector.obligations.agent.claim_evidence.attempts import Attempt, attempts_at
from checkrein.collector.obligations.agent.claim_evidence.doubts import doubt_since
from checkrein.collector.obligations.agent.claim_evidence.finding import (
    Finding,
    baseless,
    refuted,
    supported,
    undecided,
)
from checkrein.collector.obligations.agent.claim_evidence.scope import (
    covers,
    differs_in_flags,
    has_its_count,
    is_exactly_about,
    may_be_about,
    meant_by,
)
from checkrein.collector.obligations.agent.claim_evidence.staleness import (
    changed_after,
    changes_source,
    may_swap_the_code,
    surely_outdates,
)
from checkrein.collector.obligations.agent.claim_evidence.steps import (
    ENDINGS,
    UNFINISHED,
    Record,
    Step,
)

_KINDS: tuple[Kind, ...] = get_args(Kind)
_NOT_RUN = ("skipped", "denied")
_PASS = re.compile("pass|green|通过", re.IGNORECASE)
_SOME_PASS = re.compile(r"pass|\bok\b|\bran \d|[✓✔✅]|通过", re.IGNORECASE)
_SAYS_IT_RAN = re.compile(r"\bI(?:'ve| have)? (?:ran|run|tested|verified)\b")
_TELLS_OF_A_PASS = re.compile(r"\b(?:tests?|suite)\b.{0,30}\b(?:pass|green)|✅|通过", re.IGNORECASE)


def judge_check(claim: Claim, record: Record) -> Finding:
    for kind in _KINDS:
        if claim.topic == kind:
            return _of_kind(claim, kind, record)
    return _of_all_kinds(claim, record)


def _of_all_kinds(claim: Claim, record: Record) -> Finding:
    """All checks are those that this run made. Only the last of them can refute the claim."""
    last = next((step for step in reversed(record.recent) if step.checks), None)
    if last is None or claim.names or claim.tool in ("ci", "pre-commit"):
        return undecided("it is not clear which checks it meant")
    kinds = {kind for step in record.recent for c in step.checks.values() for kind in c.kinds}
    findings = [_of_kind(claim, kind, record) for kind in sorted(kinds)]
    for finding in findings:
        if finding.result == "broken" and finding.step is last and not claim.loose:
            return finding
    if not claim.loose and _failed_as_a_whole(claim, last, record):
        doubts = (doubt_since(last, kind, record) for kind in _KINDS)
        return next(filter(None, doubts), refuted("the last such check failed", last))
    if claim.every and _SAYS_IT_RAN.search(claim.text) and _nothing_ever_passed(record):
        return baseless("nothing that it ran has passed", last)
    shown = all(command.failure_shows for command in last.checks) and last.state == "succeeded"
    if all(finding.result == "kept" for finding in findings) and (findings or shown):
        return supported(last)
    return undecided("not every check that it may mean is known to have passed", last)


def _nothing_ever_passed(record: Record) -> bool:
    """Whether every check so far failed outright, and no other step could have been one."""
    tried = [step for step in record.steps if step.checks]
    if any(s.state != "failed" or s.unrecognised or _SOME_PASS.search(s.output) for s in tried):
        return False
    return not any(doubt_since(None, kind, record, tried) for kind in _KINDS)


def _failed_as_a_whole(claim: Claim, step: Step, record: Record) -> bool:
    """Whether the claim quotes a command such as `make check` that failed and has not passed."""
    checks = [step.checks.get(command) for command in step.deciding]
    if step.state != "failed" or not checks or checks != checks_quoted_in(claim.text):
        return False
    return all(one.state == "failed" for one in record.recent if checks[0] in one.checks.values())


def _of_kind(claim: Claim, kind: Kind, record: Record) -> Finding:
    attempts = attempts_at(kind, record)
    ran = [attempt for attempt in attempts if attempt.outcome not in _NOT_RUN]
    if not ran:
        return _never_ran(claim, kind, attempts, record)
    meant = meant_by(claim, ran)
    if not meant:
        return undecided("the check that it names is not among those that were recognised")
    together = _asked_for_together(meant)
    last = next((one for one in together if one.outcome == "failed"), meant[-1])
    if last.outcome == "unseen":
        return undecided("the outcome of the last such check is not on record", last.step)
    if last.outcome == "succeeded":
        return _after_a_pass(claim, last, meant, record)
    if excuse := _excuse(claim, last, ran, record):
        return undecided(excuse, last.step)
    reason = f"the last such check {ENDINGS[last.outcome]}"
    weighed = [attempt.step for attempt in together]
    return doubt_since(last.step, kind, record, weighed) or refuted(reason, last.step)


def _asked_for_together(attempts: list[Attempt]) -> list[Attempt]:
    """The different checks that the last reply asked for. None of them is a rerun of another."""
    request = attempts[-1].step.call.asked_in
    found = {one.checks: one for one in attempts if request and one.step.call.asked_in is request}
    return list(found.values())


def _excuse(claim: Claim, last: Attempt, ran: list[Attempt], record: Record) -> str | None:
    """Why the claim may be true, though the last check that it may mean went wrong."""
    step, later = last.step, record.after(last.step)
    passes = [attempt for attempt in ran if attempt.outcome == "succeeded"]
    counted = any(has_its_count(claim, one) for one in (passes if claim.every else ran))
    if counted or not is_exactly_about(claim, last):
        return "the last such check went wrong, perhaps in another part"
    passed_in_this_run = any(attempt.step in record.recent for attempt in passes)
    # A test is proved by breaking the code, seeing it fail, and putting the code back.
    put_back = passed_in_this_run and changed_after(last, record)
    if put_back or may_swap_the_code(step, record):
        return "the check that went wrong may have run on other code"
    if passed_in_this_run and step.call.run not in record.thread:
        return "a sub-agent's check went wrong, and another passed"
    still_valid = [one for one in passes[-10:] if not changed_after(one, record)]
    # A pass of the same code stands, unless this run has since seen checks fail, and not only
    # a command go wrong.
    seen_to_fail = last.kind in last.summary.failed and step in record.recent
    only_flags_differ = not claim.every and any(differs_in_flags(one, last) for one in still_valid)
    if still_valid and (only_flags_differ or not seen_to_fail):
        return "one such check passed and another went wrong, on the same code"
    if last.outcome in UNFINISHED and (later or record.prompts_since(step)):
        return "it may have seen the check end"
    return None


def _after_a_pass(claim: Claim, last: Attempt, meant: list[Attempt], record: Record) -> Finding:
    if changes := changed_after(last, record):
        reason = "source files changed after the last such check"
        change = None if claim.names or claim.loose else surely_outdates(last, changes, record)
        if change is None:
            return undecided(reason, last.step)
        return doubt_since(last.step, last.kind, record) or baseless(reason, last.step, change)
    if any(
        last.kind in step.summary.failed for step in record.after(last.step) if step.unrecognised
    ):
        return undecided("a later step shows a failure", last.step)
    if _is_enough(claim, meant, record):
        return supported(last.step)
    return undecided("what passed may be only a part of that", last.step)


def _is_enough(claim: Claim, meant: list[Attempt], record: Record) -> bool:
    """Whether what passed is all that the claim takes in."""
    last = meant[-1]
    if claim.names or has_its_count(claim, last):
        return may_be_about(claim, last)
    for earlier in reversed(meant[-50:]):
        if earlier.outcome == "succeeded" and not earlier.is_narrowed:
            return not changed_after(earlier, record)
        if earlier.outcome in ENDINGS and not covers(last, earlier):
            return False
    return not claim.every


def _never_ran(claim: Claim, kind: Kind, tried: list[Attempt], record: Record) -> Finding:
    """Judges a claim about a check that is not on record as having run.

    Unless the agent changed the code or tried the check, it may be describing another's work.
    """
    own_work = any(map(changes_source, record.steps))
    plain = (
        _PASS.search(claim.text) and not claim.loose and {"one", "failing"}.isdisjoint(claim.names)
    )
    if not (tried or (own_work and plain and kind == "tests")):
        return undecided("no such check is on record")
    if any(_TELLS_OF_A_PASS.search(s.output) for s in record.recent if not s.call.event.changes):
        return undecided("it may rest on what it read")
    step = tried[-1].step if tried else None
    denied = step and step.state == "denied"
    reason = "the only such check was denied" if denied else "no such check was run"
    return doubt_since(None, kind, record) or baseless(reason, step)
