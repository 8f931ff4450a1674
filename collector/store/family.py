"""A run, with its sub-agents and what is on record of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from checkrein.collector.evaluation.attribution import descendants
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.collector.store.blame import GRAVEST_FIRST
from checkrein.collector.store.database import StoredCase
from checkrein.semconv.results import RunReport, Verdict


@dataclass(frozen=True)
class Family:
    report: RunReport
    sub_agents: list[RunReport]  # at any depth
    reports: dict[str, RunReport]  # all that were judged together with it
    run: Run | None  # None if its evidence is not here
    runs: list[Run]  # of all its session that is on record with it

    @property
    def members(self) -> list[RunReport]:
        return [self.report, *self.sub_agents]

    @cached_property
    def owners(self) -> dict[str, RunReport]:
        """The run that has each verdict, by the verdict's id."""
        return {v.id: one for one in (*self.reports.values(), *self.members) for v in one.verdicts}

    @property
    def verdicts(self) -> list[Verdict]:
        return [verdict for one in self.members for verdict in one.verdicts]

    @property
    def blamed(self) -> RunReport:
        """The run whose blame stands for the family's."""
        faulty = [one for one in self.members if any(v.is_finding for v in one.verdicts)]
        return min(
            faulty, key=lambda one: GRAVEST_FIRST.index(one.attribution), default=self.report
        )

    @property
    def has_two_faults(self) -> bool:
        """Whether the blame is the model's, and the harness has a fault that did not lead to it."""
        harms = (v.layer for v in self.verdicts if v.is_finding and not v.is_note)
        return self.blamed.attribution == "agent_caused" and "harness" in harms

    @property
    def faulty_sub_agents(self) -> list[RunReport]:
        return [one for one in self.sub_agents if any(v.is_finding for v in one.verdicts)]


def family_of(case: StoredCase, run_id: str) -> Family | None:
    reports = {report.id: report for report in case.reports}
    if (report := reports.get(run_id)) is None:
        return None
    runs = assemble(EventSet(case.records), silent=report.status != "running").runs
    run = next((one for one in runs if one.id == run_id), None)
    return Family(report, descendants(report, reports.values()), reports, run, runs)
