from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.obligations.evidence import (
    cite,
    invocation,
)
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.obligations.policy import Policy
from checkrein.collector.runs import Run
from checkrein.semconv.events import (
    Observed,
)


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        if len(call.records) < 2 or call.job or call.cut_off:
            continue
        in_order = sorted(call.records, key=lambda record: (record.sequence or 0, record.time_ns))
        accounts = {r.source: (r, said) for r in in_order if (said := _outcome(r.observed))}
        if len(accounts) < 2:
            continue
        evidence = tuple(
            cite(f"What the {source} record says", record, f"{invocation(call)}\n→ {said}")
            for source, (record, said) in sorted(accounts.items(), key=str)
        )
        outcomes = {said for _, said in accounts.values()}
        if len(outcomes - {_FAILED}) > 1 or outcomes == {_FAILED, "exit status 0"}:
            reason = "Two of the harness's own records give different outcomes for one call."
            yield Ruling("broken", call.event, reason, evidence)
        else:
            yield Ruling("kept", call.event, "The harness's records agree.", evidence)


_FAILED = "failed"


def _outcome(seen: Observed | None) -> str | None:
    """A record with no status and no error says only that the call ran."""
    if seen is None or seen.exit_code is None:
        return _FAILED if seen and seen.error_type else None
    return f"exit status {seen.exit_code}"


OBLIGATION = Obligation(
    id="observability.sources-agree",
    demands="report the same outcome for one call in each of its own channels",
    why="Dashboards, hooks and audits each read one channel, and must reach one conclusion.",
    broken="A hook reports that a command exited 1, and the transcript that it exited 0.",
    innocent="A `success` flag that only means that the call ran, or a record that we lost.",
    needs="The outcome of one call from two sources.",
    remedy="Find out which channel is wrong before relying on either.",
    severity="low",
    check=check,
)
