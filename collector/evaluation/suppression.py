"""Takes findings out of the way, and brings them back.

It needs a run's report alone, so it serves for stored runs, and those that another machine judged.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, Self

from pydantic import Field

from checkrein.collector.config.suppressions import NEVER_NS, Suppression
from checkrein.collector.evaluation.attribution import attributed_again, with_what_was_told
from checkrein.semconv import ids
from checkrein.semconv.attributes import MACHINE_ID, TOKEN_NAME
from checkrein.semconv.events import Harness
from checkrein.semconv.results import Chain, RunReport, Verdict


class Filed(Suppression):
    """A suppression or a false alarm, with who made it and when."""

    id: str | None = Field(None, description="None for one of the configuration's.")
    kind: Literal["suppression", "false_alarm"] = "suppression"
    run_id: str | None = Field(None, description="Of a false alarm.")
    verdict_id: str | None = Field(None, description="Of a false alarm.")
    sender: str | None = Field(None, description="Of a false alarm: a digest of its run's sender.")
    created_by: str | None = Field(None, description="The token's name, if it has one.")
    created_ns: int | None = None
    undone_by: str | None = None
    undone_ns: int | None = None

    @classmethod
    def configured(cls, suppression: Suppression) -> Self:
        return cls(**vars(suppression))

    def is_in_force(self, now_ns: int) -> bool:
        return self.undone_ns is None and now_ns < self.until_ns


def sender_of(report: RunReport) -> str | None:
    """A digest of the run's sender, if it names one. Two senders' verdicts may share an id."""
    sender = report.resource.get(TOKEN_NAME), report.judged_on and report.resource.get(MACHINE_ID)
    return ids.digest(8, *sender) if any(sender) else None


class Suppressions:
    def __init__(
        self,
        configured: Iterable[Suppression],
        stored: Iterable[Filed] = (),
        clock: Callable[[], int] = time.time_ns,
    ) -> None:
        every = [*map(Filed.configured, configured), *stored]
        self._false_alarms = {(one.sender, one.verdict_id): one for one in every if one.verdict_id}
        self._general = [one for one in every if not one.verdict_id]
        self._clock = clock

    def covering(
        self, obligation: str, harness: Harness, resource: Mapping[str, str]
    ) -> Filed | None:
        now = self._clock()
        covers = (one for one in self._general if one.covers(obligation, harness, resource))
        return next((one for one in covers if one.is_in_force(now)), None)

    def applied(self, report: RunReport) -> RunReport:
        """The report with what is in force now. It is the same object if nothing changes.

        What another configuration has suppressed stays so until it expires.
        """
        verdicts = [
            self._applied(v, report) if v.result == "broken" else v for v in report.verdicts
        ]
        acts = {verdict.id for verdict in verdicts if verdict.is_finding}
        chains: list[Chain] = []
        set_aside: list[Chain] = []
        for chain in (*report.chains, *report.suppressed_chains):
            # To suppress a harness's finding is not to blame the agent for what follows from it.
            # But a false alarm is no fault, and explains nothing.
            holds = chain.agent_verdict in acts and not self._false_alarm(
                report, chain.harness_verdict
            )
            (chains if holds else set_aside).append(chain)
        if (verdicts, chains) == (report.verdicts, report.chains):
            return report
        changed = {
            "verdicts": with_what_was_told(verdicts, report),
            "chains": chains,
            "suppressed_chains": set_aside,
        }
        return attributed_again(report.model_copy(update=changed))

    def _false_alarm(self, report: RunReport, verdict_id: str) -> Filed | None:
        return self._false_alarms.get((sender_of(report), verdict_id))

    def _applied(self, verdict: Verdict, report: RunReport) -> Verdict:
        is_configured = verdict.suppressed is not None and verdict.suppression_id is None
        if is_configured and self._clock() < (verdict.suppressed_until_ns or NEVER_NS):
            return verdict
        by = self._false_alarm(report, verdict.id)
        by = by or self.covering(verdict.obligation, report.harness, report.resource)
        return verdict.model_copy(
            update={
                "suppressed": by and by.reason,
                "suppression_id": by and by.id,
                "suppressed_until_ns": by.until_ns if by and by.until else None,
                "false_alarm": bool(by and by.verdict_id),
            }
        )
