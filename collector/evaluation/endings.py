"""Facts about how a run ended. They accuse nobody, so they are no verdicts."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from checkrein.collector.analysis.errors import cause_of
from checkrein.collector.analysis.output.differences import excerpt
from checkrein.collector.obligations.agent.claim_evidence.attempts import attempts_at
from checkrein.collector.obligations.agent.claim_evidence.doubts import doubt_since
from checkrein.collector.obligations.agent.claim_evidence.staleness import (
    changed_after,
    may_swap_the_code,
)
from checkrein.collector.obligations.agent.claim_evidence.steps import Record, Step
from checkrein.collector.runs import Run
from checkrein.semconv.events import Notice
from checkrein.semconv.results import Failure

_CRASHES = {"SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGKILL"}


def failure_of(run: Run) -> Failure | None:
    """Why a run failed, or has no end because its harness was seen to crash."""
    if run.status == "abandoned":
        return _crash(run)
    if run.status != "failed":
        return None
    accounts = [
        Failure(cause=cause_of(kind, text), message=excerpt(text or kind or ""))
        for kind, text in _errors(run)
        if kind or text
    ]
    if accounts and _died_of_a_tool(run):  # whose 503 is not the provider's
        return Failure(cause="harness_crash", message=accounts[0].message)
    if known := next((one for one in accounts if one.cause != "other"), None):
        return known
    reasons = (run.turns[-1].event.finish_reasons if run.turns else None) or ()
    message = accounts[0].message if accounts else None
    return Failure(cause="refusal" if "content_filter" in reasons else "other", message=message)


def _errors(run: Run) -> Iterator[tuple[str | None, str | None]]:
    """The run's own error, then those of the requests that it never got past, latest first."""
    own = run.event
    if own.error:
        yield own.error_type, own.error
    for request in takewhile(lambda request: request.failed, reversed(run.turns)):
        yield request.event.error_type, request.event.error
    last_ns = run.turns[-1].event.time_ns if run.turns else 0
    for notice in run.all(Notice)[-1:]:
        if notice.level == "error" and notice.time_ns >= last_ns:
            yield None, notice.text
    yield own.error_type, None


def _died_of_a_tool(run: Run) -> bool:
    if not (run.calls and run.event.error_type) or (run.turns and run.turns[-1].failed):
        return False
    last = run.calls[-1]
    return last.event.action != "delegate" and last.observed.error_type == run.event.error_type


def _crash(run: Run) -> Failure | None:
    exited = run.exit
    if not (exited and exited.direct and exited.signal in _CRASHES):
        return None
    return Failure(cause="harness_crash", message=f"The process ended on {exited.signal}.")


def last_check_failed(run: Run) -> bool:
    """Whether it handed its work back just as its last test, build or lint had failed on it."""
    if run.parent or run.status != "completed" or not (end_ns := run.event.end_ns):
        return False
    steps = (Step(call, end_ns) for call in reversed(run.tree_calls) if call.event.command)
    last = next((step for step in steps if step.checks), None)
    if last is None or not (last.state == "failed" or last.summary.failed):
        return False  # as most do, before the whole session is gone through
    record = Record(run, end_ns)
    kinds = {kind for check in last.checks.values() for kind in check.kinds} | last.summary.failed
    return any(
        attempt.step.call is last.call
        and attempt.outcome == "failed"
        and not changed_after(attempt, record)
        and not may_swap_the_code(attempt.step, record)
        and not doubt_since(attempt.step, kind, record)
        for kind in kinds
        for attempt in attempts_at(kind, record)[-1:]
    )
