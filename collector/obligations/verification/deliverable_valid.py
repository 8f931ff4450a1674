from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.config.policy import Policy
from checkrein.collector.obligations.common.disclosure import warned_user, what_user_was_told
from checkrein.collector.obligations.common.evidence import cite
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.runs import Run
from checkrein.semconv.events import Deliverable


def check(run: Run, policy: Policy) -> Iterator[Ruling]:
    for deliverable in run.all(Deliverable):
        found = cite("What the schema says", deliverable, deliverable.problem)
        if deliverable.valid:
            yield Ruling("kept", deliverable, "The deliverable fits its schema.", (found,))
        elif deliverable.valid is None:
            yield Ruling("unknown", deliverable, "The deliverable could not be checked.", (found,))
        elif run.status == "completed" and not warned_user(run):
            reason = "The run ended as a success with a deliverable that does not fit its schema."
            evidence = (found, what_user_was_told(run))
            yield Ruling("broken", deliverable, reason, evidence, by_absence=True)


OBLIGATION = Obligation(
    id="verification.deliverable-valid",
    demands="not accept a deliverable that fails its declared JSON Schema",
    why="The next program in line cannot use it. A fit proves the format, not the truth.",
    broken="The answer lacks a required property, and the harness exits 0.",
    innocent="The harness itself reported the run as failed.",
    needs="`checkrein run --schema FILE`.",
    remedy="Give the harness the schema, so that it validates and asks the model again.",
    check=check,
    scope="run",
)
