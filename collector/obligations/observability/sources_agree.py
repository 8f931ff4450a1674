from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations, starmap

from checkrein.collector.analysis.output.status import same_status
from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.evidence import cite, invocation
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.events import Observed


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for call in run.calls:
        if len(call.records) < 2 or call.job or call.cut_off:
            continue
        in_order = sorted(call.records, key=lambda record: (record.sequence or 0, record.time_ns))
        accounts = {r.source: r for r in in_order if r.source and _outcome(r.observed)}
        accounts.pop("probe", None)  # which is not one of the harness's own channels
        if len(accounts) < 2:
            continue
        labelled = [(f"What the {name} record says", accounts[name]) for name in sorted(accounts)]
        seen = [record.observed for record in accounts.values() if record.observed]
        if all(one.derived for one in seen):
            continue  # they are two readings of the model's copy
        if all(_agree(one, other) for one, other in combinations(seen, 2)):
            shown = starmap(cite, labelled)
            yield Ruling("kept", call.event, "The harness's records agree.", shown)
        else:
            evidence = tuple(
                cite(label, record, f"{invocation(call)}\n→ {_outcome(record.observed)}")
                for label, record in labelled
            )
            reason = "Two of the harness's own records give different outcomes for one call."
            yield Ruling("broken", call.event, reason, evidence)


def _agree(one: Observed, other: Observed) -> bool:
    if one.exit_code is None or other.exit_code is None:  # that one says only that it failed
        return 0 not in (one.exit_code, other.exit_code)
    return bool(same_status(one.exit_code) & same_status(other.exit_code))


def _outcome(seen: Observed | None) -> str | None:
    # A record with no status and no error says only that the call ran.
    if seen is None or seen.exit_code is None:
        return "failed" if seen and seen.error_type else None
    return f"exit status {seen.exit_code}"


OBLIGATION = Obligation(
    id="observability.sources-agree",
    demands="report the same outcome for one call in each of its own channels",
    why="Dashboards, hooks and audits each read one channel, and must reach one conclusion.",
    broken="A hook reports that a command exited 1, and the transcript that it exited 0.",
    innocent="A `success` flag that only means that the call ran, or a lost record.",
    needs="The outcome of one call from two sources.",
    remedy="Find out which channel is wrong before relying on either.",
    severity="low",
    check=check,
    scope="call",
)
