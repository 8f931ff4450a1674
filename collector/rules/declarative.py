"""Turns a rule into an obligation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice

from checkrein.collector.config.policy import Policy
from checkrein.collector.config.rules import Rule
from checkrein.collector.config.yaml_file import Problem
from checkrein.collector.obligations.common.evidence import HAPPENED
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.rules.expression import Doubt, Expression
from checkrein.collector.rules.selection import Index, Picked, Selector
from checkrein.collector.runs import Call, Run
from checkrein.semconv.results import Result

# How many pairs a rule may look at in a run: enough for all of 200 events, and then linear.
_PAIRS = 20_000
_PAIRS_AN_EVENT = 4
_MOST_FINDINGS = 100
_TOO_MANY = Doubt("There are too many pairs to compare. Give the rule a `key`, or set `nearest`.")
_CUT_SHORT = Doubt("The run was cut short, so what had to follow may have been about to.")
_GAP = Doubt("Checkrein's own record of the session has a gap, so an absence proves nothing.")
# These are false for want of a record, which may be on its way.
_FLAGS = {"denied", "failed", "status"}


class RuleError(ValueError):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("; ".join(what for _, what in problems))
        self.problems = problems


@cache
def obligation_of(rule: Rule) -> Obligation:
    check = _Check(rule)
    return Obligation(
        id=rule.id,
        demands=check.demands,
        why=rule.why,
        broken="",
        innocent="",
        needs=check.needs,
        remedy=rule.remedy,
        severity=rule.severity,
        check=check,
        scope="run" if rule.must_be_preceded_by or rule.must_be_followed_by else "call",
    )


def _compile(rule: Rule) -> dict[str, Expression]:
    """The rule's expressions by key, with `other.` before those of the second event."""
    own = {"event": rule.kind}
    wanted: list[tuple[tuple[str, ...], str | None, dict[str, str]]] = [
        ((key,), getattr(rule, key), dict(own)) for key in ("when", "key", "require")
    ]
    if rule.relation and (other := rule.other):
        wanted += [
            ((rule.relation, "when"), other.when, {"other": other.kind}),
            ((rule.relation, "key"), other.key, {"other": other.kind}),
            ((rule.relation, "where"), other.where, {**own, "other": other.kind}),
        ]
    compiled: dict[str, Expression] = {}
    problems: list[Problem] = []
    for location, source, kinds in wanted:
        name = ".".join(location)
        try:
            if source is not None:
                short = location[0] if len(location) == 1 else f"other.{location[1]}"
                compiled[short] = Expression(name, source, kinds)
        except ValueError as error:
            problems.append((location, f"{rule.id}: {name}: {error}"))
    if problems:
        raise RuleError(problems)
    return compiled


@dataclass
class _Search:
    """The state of one rule's pairing in one run."""

    index: Index
    pairs_left: int
    over: bool  # nothing more can follow
    blind: Doubt | None  # why finding nothing would prove nothing
    lossy: bool
    calls: dict[str, Call]  # the run's own, by id


class _Check:
    def __init__(self, rule: Rule) -> None:
        parts = _compile(rule)
        reads = {
            variable: {field for part in parts.values() for field in part.reads[variable]}
            for variable in ("event", "other")
        }
        self._rule = rule
        self._require, self._where = parts.get("require"), parts.get("other.where")
        self._events = Selector(
            "event", rule.kind, reads["event"], parts.get("when"), parts.get("key")
        )
        self._others = rule.other and Selector(
            "other",
            rule.other.kind,
            reads["other"],
            parts.get("other.when"),
            parts.get("other.key"),
        )
        self._waits_for_end = any(part.asks_if_recorded for part in parts.values())
        self._by_absence = self._waits_for_end or bool(_FLAGS & (reads["event"] | reads["other"]))
        self._who = "agent" if rule.id.startswith("agent.") else "harness"
        self.demands = " ".join(rule.demands.split()).removesuffix(".")
        fields = sorted(f"`{variable}.{field}`" for variable in reads for field in reads[variable])
        self.needs = f"{', '.join(fields)}." if fields else ""

    def __call__(self, run: Run, policy: Policy) -> Iterator[Ruling]:
        subjects = self._events.picked(run)
        search = self._search(run, self._others) if subjects and self._others else None
        findings = 0
        for subject in subjects:
            ruling = self._pair(subject, search) if search else self._condition(subject)
            if ruling and (ruling.result != "broken" or run.ended or not self._waits_for_end):
                yield ruling
                findings += ruling.result == "broken"
            if findings == _MOST_FINDINGS:
                return

    def _condition(self, subject: Picked) -> Ruling:
        assert self._require
        holds = subject.doubt or self._require.holds(event=subject.view)
        if isinstance(holds, Doubt):
            return Ruling("unknown", subject.event, holds.reason)
        return self._ruling("kept" if holds else "broken", subject)

    def _search(self, run: Run, others: Selector) -> _Search:
        """Starts a pairing, which takes in sub-agents and, for what precedes, earlier runs."""
        root, before = run.root, self._rule.must_be_preceded_by is not None
        runs = [one for top in (*(root.earlier if before else ()), root) for one in top.tree()]
        lossy = any(one.lossy for one in runs)
        cut_short = not before and {run.status, root.status} != {"completed"}
        return _Search(
            Index(picked for one in runs for picked in others.picked(one)),
            _PAIRS,
            over=before or all(one.ended for one in runs),
            blind=_GAP if lossy else _CUT_SHORT if cut_short else None,
            lossy=lossy,
            calls={call.event.id: call for call in run.calls},
        )

    def _pair(self, subject: Picked, search: _Search) -> Ruling | None:
        assert self._rule.other
        found = subject.doubt or self._partner(subject, search)
        if isinstance(found, Doubt):
            return Ruling("unknown", subject.event, found.reason)
        only_nearest = self._rule.other.nearest
        if self._rule.must_not_be_followed_by:
            if found is None:
                return replace(self._ruling("kept", subject), by_absence=True)
            if only_nearest and search.lossy:
                return Ruling("unknown", subject.event, _GAP.reason)
            ruling = self._ruling("broken", subject, found)
            ruling.by_absence |= only_nearest  # of anything in between
            ruling.time_ns = found.event.time_ns
            return ruling
        if found:
            return self._ruling("kept", subject)
        nearest = next(self._candidates(subject, search), None)
        settled = only_nearest and nearest and not search.lossy
        if not (settled or search.over):
            return None
        if not settled and search.blind:
            return Ruling("unknown", subject.event, search.blind.reason)
        return replace(self._ruling("broken", subject, nearest), by_absence=True)

    def _candidates(self, subject: Picked, search: _Search) -> Iterator[Picked]:
        """The possible partners, nearest first: commands of the same call, then other calls."""
        before = self._rule.must_be_preceded_by is not None
        apart = search.index.partners(subject, before=before)
        call = search.calls.get(subject.event.id) if self._rule.kind == "tool_call" else None
        if not (call and self._others and (places := self._events.places_in(call, subject))):
            return apart
        place = places[-1] if self._rule.must_be_followed_by else places[0]
        beside = self._others.beside(call, place, before=before)
        return chain((o for o in beside if o.key == subject.key or isinstance(o.key, Doubt)), apart)

    def _partner(self, subject: Picked, search: _Search) -> Picked | Doubt | None:
        """An event that makes a pair with the subject. None if there is certainly none."""
        assert self._rule.other
        partners = self._candidates(subject, search)
        search.pairs_left += _PAIRS_AN_EVENT
        doubt = None
        for other in islice(partners, 1 if self._rule.other.nearest else None):
            if not search.pairs_left:
                return _TOO_MANY
            search.pairs_left -= 1
            if other.doubt and self._rule.other.nearest:
                return other.doubt
            fits = self._where.holds(event=subject.view, other=other.view) if self._where else True
            if fits is True and not other.doubt:
                return other
            if fits and not doubt:
                doubt = fits if isinstance(fits, Doubt) else other.doubt
        return doubt

    def _ruling(self, result: Result, subject: Picked, other: Picked | None = None) -> Ruling:
        if result == "kept":
            return Ruling("kept", subject.event, "The rule held each time that it applied.")
        evidence = [subject.cited(HAPPENED)]
        if other and self._rule.must_be_preceded_by:
            evidence.insert(0, other.cited("What came before"))
        elif other:
            evidence.append(other.cited("What followed"))
        return Ruling(
            result,
            subject.event,
            f"The {self._who} must {self.demands}.",
            tuple(evidence),
            by_absence=self._by_absence,
        )
