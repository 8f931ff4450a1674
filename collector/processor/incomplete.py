"""Sessions of which Checkrein has lost a part. Nobody is blamed for what that leaves unknown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from checkrein.collector.config import Timing
from checkrein.collector.evaluation.attribution import INCOMPLETE
from checkrein.collector.evaluation.lifecycle import VerdictState, given_up, is_undecided
from checkrein.semconv.events import Event
from checkrein.semconv.results import RunReport, Verdict

_SKEW_NS = 5 * 10**9


class LostEntries:
    """An unreadable entry of the journal names no session, so any of its time may be in it."""

    def __init__(self, times_ns: Iterable[int], timing: Timing) -> None:
        silence_ns = int(timing.abandon_seconds * 1e9)
        self._spans = [(lost - silence_ns, lost + _SKEW_NS) for lost in times_ns]

    def are_near(self, session: VerdictState) -> bool:
        return any(start <= session.received_ns <= end for start, end in self._spans)

    def may_concern(self, session: VerdictState, events: Iterable[Event]) -> bool:
        if not self._spans or not (times := [event.time_ns for event in events]):
            return False
        first, last = min(times), max(times)
        return self.are_near(session) or any(first <= b and a <= last for a, b in self._spans)


def without_forgetting(
    fresh: Sequence[RunReport], stored: Mapping[str, RunReport], *, vanished: Iterable[str]
) -> Iterator[RunReport]:
    """What was found while the evidence was whole stays. `vanished` runs have none left."""
    for report in fresh:
        if (old := stored.get(report.id)) is None:
            yield report
        elif is_undecided(old) or not old.ended_ns or _calls(report) > _calls(old):
            now = {verdict.id for verdict in report.verdicts}
            broken = (v for v in old.verdicts if v.final and v.result == "broken")
            found = [verdict for verdict in broken if verdict.id not in now]
            others = [v for v in report.verdicts if not _is_outweighed(v, found)]
            yield report.model_copy(update={"verdicts": [*found, *others]})
    for old in map(stored.__getitem__, vanished):
        if is_undecided(old):
            yield given_up(old, INCOMPLETE)


def _calls(report: RunReport) -> int:
    return report.model_calls + report.tool_calls


def _is_outweighed(verdict: Verdict, found: list[Verdict]) -> bool:
    return verdict.result != "broken" and any(v.obligation == verdict.obligation for v in found)
