"""Screens a session's latest events for signs of a fault, at a cost that its length cannot raise.

So few events can make an innocent run look broken. A sign therefore gives no verdict: it has the
whole session evaluated at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.runs import EventSet, Run, assemble
from checkrein.semconv.events import AgentRun, BaseEvent, ModelCall, Permission, ToolCall

_STRIDE = 32  # records, after which a run that goes on is screened with every obligation
_OVERLAP = 16  # events that the next such screening sees again
_LAST_ROUND = 4  # events that the next run's first request follows
# A fault that recurs in one run is alerted by then, and a sign that recurs is a false one.
_SIGNS_OF_A_KIND = 3


class Screen:
    def __init__(self) -> None:
        self.reach = _OVERLAP  # how many of the latest events it may ask for
        self.unseen = 0  # records since the last screening
        self._since_wide = 0  # and since the last with every obligation
        self._run_ended = False
        self._ended_ns, self._is_late = 0, False  # the last end of a run, and a record before it
        self._is_worth_it = False
        self._asked_ns, self._was_denied = 0, False  # the latest request, and a call since
        self._signs: dict[tuple[object, ...], set[str]] = defaultdict(set)

    def note(self, record: BaseEvent) -> None:
        self.reach += 1
        self.unseen += 1
        self._since_wide += 1
        self._is_late |= record.time_ns <= self._ended_ns
        if type(record) is AgentRun and record.ending is not None:
            self._run_ended, self._ended_ns = True, max(self._ended_ns, record.end_ns or 0)
        elif type(record) is ModelCall:
            self._asked_ns, self._was_denied = max(self._asked_ns, record.time_ns), False
        elif type(record) is Permission:
            self._was_denied |= record.decision == "deny"
        # A call is set against the request that tells of it, which is yet to come.
        is_early = type(record) is ToolCall and record.time_ns > self._asked_ns
        self._is_worth_it |= self._was_denied or not is_early

    def skip(self) -> None:
        """Skips what is not yet screened, since the whole session has been evaluated."""
        self._move_on(wide=True)

    def finds_a_sign(self, events: EventSet, evaluator: Evaluator) -> bool:
        wide = self._run_ended or self._is_late or self._since_wide >= _STRIDE
        if not (wide or self._is_worth_it):
            return False
        assembly = assemble(events.latest(self.reach if wide else self._last_rounds(events)))
        found = False
        for run in assembly.runs:
            for kind, subject in _signs(run, evaluator, wide=wide):
                known = self._signs[run.id, kind]
                if subject.id not in known and len(known) < _SIGNS_OF_A_KIND:
                    known.add(subject.id)
                    found = True
        assembly.take_apart()
        self._move_on(wide=wide)
        return found

    def _last_rounds(self, events: EventSet) -> int:
        """How many events reach back to the model call before the new ones."""
        for count, event in enumerate(reversed(events.events.values()), 1):
            if count >= self.reach or (count > self.unseen and type(event) is ModelCall):
                return count
        return self.reach

    def _move_on(self, *, wide: bool) -> None:
        if wide:
            self.reach = min(self.reach, _LAST_ROUND if self._run_ended else _OVERLAP)
            self._since_wide = 0
        if self._run_ended:
            self._signs.clear()
        self.unseen = 0
        self._run_ended = self._is_late = self._is_worth_it = False


def _signs(run: Run, evaluator: Evaluator, *, wide: bool) -> Iterator[tuple[object, BaseEvent]]:
    """Each with what sets its kind apart."""
    # What led to the first request is out of sight, and so is most of any history that was lost.
    first = next((turn.event for one in run.thread for turn in one.turns), None)
    for turn in run.turns:
        if turn.previous and turn.dropped != []:
            yield "history", turn.event
    for obligation, ruling in evaluator.breaches(run, narrow=not wide):
        if ruling.subject is not first:
            yield (obligation.id, ruling.severity), ruling.subject
