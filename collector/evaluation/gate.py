"""The gate for CI: which verdicts fail a build, and with what exit status."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from fnmatch import filter as matching

from checkrein.collector.base.errors import UserError
from checkrein.collector.config import Config
from checkrein.collector.config.yaml_file import nearest
from checkrein.collector.evaluation import registry
from checkrein.semconv.results import SEVERITIES, RunReport, Severity, Verdict


class Status(IntEnum):
    PASSED = 0
    FINDING = 10
    TOO_LITTLE_EVIDENCE = 11
    OWN_FAILURE = 12


@dataclass(frozen=True)
class Decision:
    status: Status
    reason: str

    def __str__(self) -> str:
        return f"the gate {'failed' if self.status else 'passed'}: {self.reason}"


@dataclass(frozen=True)
class Gate:
    fails_on_unknown: bool = False
    only: frozenset[str] | None = None  # the obligations that count, if not all
    min_severity: Severity = "low"
    input_left_out: bool = False

    def fails(self, verdict: Verdict) -> bool:
        counts = self.only is None or verdict.obligation in self.only
        unknown = self.fails_on_unknown and verdict.result == "unknown"
        grave = verdict.is_finding and verdict.rank >= SEVERITIES.index(self.min_severity)
        return counts and (grave or unknown)

    def decide(self, reports: Sequence[RunReport] | None) -> Decision:
        """Decides the exit status. `reports` is None if Checkrein could not make them."""
        if reports is None:
            return Decision(Status.OWN_FAILURE, "Checkrein could not do its own work")
        failing = [v for report in reports for v in report.verdicts if self.fails(v)]
        if broken := {v.obligation for v in failing if v.is_finding}:
            return Decision(Status.FINDING, f"broken: {', '.join(sorted(broken))}")
        if unknown := {v.obligation for v in failing}:
            return Decision(Status.TOO_LITTLE_EVIDENCE, f"unknown: {', '.join(sorted(unknown))}")
        if not reports:
            return Decision(Status.TOO_LITTLE_EVIDENCE, "no run was recorded")
        if all(report.status == "cancelled" for report in reports):
            return Decision(Status.TOO_LITTLE_EVIDENCE, "no run got as far as a model call")
        if self.input_left_out:
            return Decision(Status.TOO_LITTLE_EVIDENCE, "a part of the input could not be read")
        if self.fails_on_unknown:
            for report in reports:
                if report.parent_id is None and self._is_unjudged(report):
                    reason = f"a run is inconclusive. {report.attribution_reason}"
                    return Decision(Status.TOO_LITTLE_EVIDENCE, reason)
        what = "broken"
        if self.min_severity != "low":
            what += f" at {self.min_severity} severity" + " or above" * (
                self.min_severity != "high"
            )
        what += " or unknown" * self.fails_on_unknown
        return Decision(Status.PASSED, f"no obligation that it covers is {what}")

    def _is_unjudged(self, report: RunReport) -> bool:
        covered = any(verdict.obligation in (self.only or ()) for verdict in report.verdicts)
        return report.attribution == "inconclusive" and report.status != "cancelled" and not covered


def select(config: Config, layer: str | None, patterns: Sequence[str]) -> frozenset[str] | None:
    """The obligations to narrow a gate to. A choice that could never fail is refused."""
    if not (layer or patterns):
        return None
    known = [one.id for one in registry.known(config)]
    in_force = registry.in_force(config)
    eligible = [one.id for one in in_force if layer in (None, one.layer)]
    for pattern in patterns:
        if not matching(known, pattern):
            raise UserError(f"unknown obligation `{pattern}`; {nearest(pattern, known)}")
        if not matching((one.id for one in in_force), pattern):
            raise UserError(f"the configuration turns `{pattern}` off")
        if not matching(eligible, pattern):
            raise UserError(f"`{pattern}` is not in the {layer} layer")
    if not eligible:
        raise UserError(f"the configuration turns the whole {layer} layer off")
    return frozenset(name for pattern in patterns or ["*"] for name in matching(eligible, pattern))
