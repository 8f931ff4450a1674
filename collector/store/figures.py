"""The sums that reports are made of. The database adds up runs that are alike."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple, get_args

from sqlalchemy import ColumnElement, String, case, cast, func, null, select

from checkrein.collector.store import groups, tables
from checkrein.collector.store.blame import Blame
from checkrein.collector.store.database import Store
from checkrein.collector.store.denominators import ATTEMPT
from checkrein.collector.store.groups import COLUMNS, HOUR_NS, PERIODS, Key, Raw
from checkrein.collector.store.outcomes import BROKEN, code_of, mark
from checkrein.collector.store.selection import Selection
from checkrein.semconv.results import Attribution, Cause, Result, Status

_runs = tables.runs.c


class Alike(NamedTuple):
    """How a run was judged."""

    harness: str
    outcomes: str
    below: str
    is_root: bool
    status: Status
    valid: bool
    attribution: Attribution | None
    blame: Blame | None
    failure: Cause | None


class Trials(NamedTuple):
    """Attempts at one task."""

    harness: str
    model: str | None
    valid: bool
    task: str | None
    score: float | None
    id: str | None
    runs: int


class Spent(NamedTuple):
    """Sums over attempts."""

    metered: int = 0  # how many reported their usage
    tokens: float = 0
    token_squares: float = 0  # of each one's total
    priced: int = 0  # how many have a cost
    cost_usd: float = 0
    examined: int = 0  # of how many the avoidable part of the cost is known too
    examined_usd: float = 0
    examined_squares: float = 0
    scored: int = 0  # how many have a score from 0 to 1
    valid_scored: int = 0
    valid_scores: float = 0
    wasted: Sequence[float] = (0.0,) * len(tables.WASTE_COLUMNS)  # as `WASTE_CAUSES` orders them

    def plus(self, other: Spent) -> Spent:
        sums: list[Any] = [*map(sum, zip(self[:-1], other[:-1], strict=True))]
        return Spent._make([*sums, [*map(sum, zip(self.wasted, other.wasted, strict=True))]])


class Period(NamedTuple):
    start_ns: int
    runs: int
    valid: int
    harness_at_fault: int
    model_at_fault: int


def alike(
    store: Store, selection: Selection, by: Sequence[str]
) -> dict[Key, list[tuple[Alike, int]]]:
    """How many runs of each group were judged so.

    Periods and attributes are listed with each row and counted here: to group by them as well, the
    database would have to sort every run, which takes four times as long.
    """
    names = [name for name in by if name in COLUMNS]
    columns = list(dict.fromkeys([*Alike._fields, *(COLUMNS[name] for name in names)]))
    others = [name for name in by if name not in COLUMNS]
    listed: list[ColumnElement[str]] = [cast(groups.column_for(name), String) for name in others]
    runs = func.aggregate_strings(reduce(_joined, listed), " ") if others else func.count()
    shared = [_runs[name] for name in columns]
    places = [columns.index(COLUMNS[name]) for name in names]
    found: dict[Raw, dict[str, list[tuple[Alike, int]]]] = defaultdict(lambda: defaultdict(list))
    for row in store.rows(select(*shared, runs).where(*selection.conditions()).group_by(*shared)):
        judged = Alike._make(row[: len(Alike._fields)])
        within = found[tuple(row[place] for place in places)]
        for rest, count in Counter(row[-1].split(" ")).items() if others else [("", row[-1])]:
            within[rest].append((judged, count))
    by_raw = {}
    for start, within in found.items():
        for rest, counts in within.items():
            values = dict(zip(names + others, [*start, *rest.split(",")], strict=False))
            by_raw[tuple(values[name] for name in by)] = counts
    by_key: dict[Key, list[tuple[Alike, int]]] = defaultdict(list)
    for raw, key in groups.spellings(store, by, by_raw).items():
        by_key[key] += by_raw[raw]
    return by_key


def _joined(one: ColumnElement[str], other: ColumnElement[str]) -> ColumnElement[str]:
    return one + "," + other


def trials(store: Store, selection: Selection, *, brief: bool) -> list[Trials]:
    """The selected runs, counted by what they share. `brief` ignores their task and score."""
    shared = _runs[Trials._fields[: 3 if brief else 5]]
    left_out = [null() for _ in Trials._fields[len(shared) : -1]]
    query = select(*shared, *left_out, func.count()).where(ATTEMPT, *selection.conditions())
    return list(map(Trials._make, store.rows(query.group_by(*shared))))


def each_trial(store: Store, selection: Selection, by: Sequence[str]) -> list[tuple[Key, Trials]]:
    conditions, shared = [ATTEMPT, *selection.conditions()], _runs[Trials._fields[:-1]]
    rows = groups.grouped(store, conditions, by, [func.count()], list(shared))
    return [(key, Trials._make(row)) for key, row in rows]


def spent(
    store: Store, selection: Selection, by: Sequence[str], *, brief: bool
) -> dict[Key, Spent]:
    """What each group of runs has spent. `brief`: only the tokens."""
    tokens = func.coalesce(
        _runs.input_tokens + _runs.output_tokens, _runs.input_tokens, _runs.output_tokens
    )
    wasted = [_runs[name] for name in tables.WASTE_COLUMNS.values()]
    examined = case((wasted[0].is_not(None), _runs.cost_usd))
    score = case((_runs.score.between(0, 1), _runs.score))
    valid_score = case((_runs.valid, score))
    figures = [func.count(tokens), func.sum(tokens), func.sum(tokens * tokens)]
    figures += [func.count(_runs.cost_usd), func.sum(_runs.cost_usd)]
    figures += [func.count(wasted[0]), func.sum(examined), func.sum(examined * examined)]
    figures += [func.count(score), func.count(valid_score), func.sum(valid_score)]
    figures = figures[:3] if brief else [*figures, *map(func.sum, wasted)]
    found: dict[Key, Spent] = defaultdict(Spent)
    for key, row in groups.grouped(store, [ATTEMPT, *selection.conditions()], by, figures):
        sums: list[Any] = [value or 0 for value in row]
        own = Spent(*sums) if brief else Spent._make([*sums[: -len(wasted)], sums[-len(wasted) :]])
        found[key] = found[key].plus(own)
    return found


def outcomes(store: Store, selection: Selection) -> list[tuple[str, str, int]]:
    """How many runs of each harness had each set of outcomes."""
    shared = [_runs.harness, _runs.outcomes]
    query = select(*shared, func.count()).where(*selection.conditions()).group_by(*shared)
    return [(row[0], row[1], row[2]) for row in store.rows(query)]


def breaches(store: Store, selection: Selection, by: Sequence[str]) -> list[tuple[Key, str, int]]:
    """For each group, the outcomes that include a breach, each with its count of runs."""
    conditions = [_runs.outcomes.contains(BROKEN), *selection.conditions()]
    rows = groups.grouped(store, conditions, by, [func.count()], [_runs.outcomes])
    return [(key, row[0], row[1]) for key, row in rows]


def results(
    store: Store, selection: Selection, obligation: str, by: Sequence[str]
) -> dict[Key, Counter[Result]]:
    """How many runs of each group had each result on the obligation."""
    names = get_args(Result)
    marked = ((_runs.outcomes.contains(mark(obligation, name)), 1) for name in names)
    conditions = [_runs.outcomes.contains(code_of(obligation)), *selection.conditions()]
    found: dict[Key, Counter[Result]] = defaultdict(Counter)
    for key, row in groups.grouped(store, conditions, by, [func.count(case(m)) for m in marked]):
        found[key].update(dict(zip(names, row, strict=True)))
    return found


def hours(store: Store, selection: Selection) -> list[Period]:
    """Those that have an attempt, oldest first. As in `alike`, to list is quicker than to sort."""
    blames = (("harness_only", "harness_verified", "harness_candidate"), ("agent_caused",))
    hour = cast(_runs.started_ns // HOUR_NS, String)
    few = [case((one, hour)) for one in (~_runs.valid, *map(_runs.blame.in_, blames))]
    query = select(*(func.aggregate_strings(one, " ") for one in (hour, *few)))
    [row] = store.rows(query.where(ATTEMPT, *selection.conditions()))
    runs, invalid, harness, model = (Counter((listed or "").split()) for listed in row)
    return sorted(
        Period(int(at) * HOUR_NS, count, count - invalid[at], harness[at], model[at])
        for at, count in runs.items()
    )


def gathered(hours: Sequence[Period], period: str) -> Iterator[Period]:
    length = PERIODS[period]
    for start, within in groupby(hours, lambda hour: groups.period_start(hour.start_ns, length)):
        _, *counts = zip(*within, strict=True)
        yield Period(start, *map(sum, counts))
