"""Makes the report from the store."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import reduce

from checkrein.collector.base.text import counted
from checkrein.collector.report.estimates import Estimate
from checkrein.collector.report.grid import Joint, add_fits, add_residuals, completion_grid
from checkrein.collector.report.model import Difference, Group, Report
from checkrein.collector.report.scores import Scores
from checkrein.collector.report.tally import Fact, Tally, facts_of
from checkrein.collector.store import Store, figures
from checkrein.collector.store.figures import Spent, Trials
from checkrein.collector.store.groups import Key, in_order, names_in
from checkrein.collector.store.selection import Selection

MAX_COMPARED = 30  # among more groups, some would differ by chance alone
COMPARED = (
    *("valid_completion_rate", "joint_score", "harness_macro", "agent_pass", "clean"),
    "avoidable_share",
)


def compile_report(
    store: Store,
    selection: Selection,
    by: Sequence[str] = (),
    scores: Scores | None = None,
    *,
    brief: bool = False,
) -> Report:
    """Compiles the report. `brief` halves the time: no costs, task scores or groups' tokens."""
    keys = names_in(by) or ["harness"]
    with ThreadPoolExecutor(1) as beside:  # each is a pass of the database over every run
        spending = beside.submit(
            figures.spent, store, selection, () if brief else keys, brief=brief
        )
        facts = {key: facts_of(runs) for key, runs in figures.alike(store, selection, keys).items()}
        trials = figures.trials(store, selection, brief=brief)
    spent = spending.result()
    notes: list[str] = []
    if scores:
        keyed, notes = scores.applied(figures.each_trial(store, selection, keys), keys)
        spent, trials = _rescored(spent, keyed), [one for _, one in keyed]
    groups = [
        Group(
            key=dict(zip(keys, key, strict=True)), **vars(Tally(facts[key], spent[key]).figures())
        )
        for key in in_order(keys, facts)
    ]
    grid = completion_grid(trials)
    add_fits(grid, trials)
    add_residuals(grid)
    everything: Counter[Fact] = Counter()
    for own in facts.values():
        everything.update(own)
    overall = Tally(everything, reduce(Spent.plus, spent.values(), Spent())).figures()
    if overall.provisional:
        notes.append(f"Some verdicts of {counted(overall.provisional, 'run')} are not final yet.")
    for place, name in enumerate(keys):
        if facts and all(key[place] is None for key in facts):
            notes.append(f"No run has `{name}`.")
    return Report(
        generated=datetime.now(UTC).isoformat(timespec="seconds"),
        selection=selection,
        by=keys,
        overall=overall,
        groups=groups,
        differences=list(_differences(groups)) if 1 < len(groups) <= MAX_COMPARED else None,
        grid=grid,
        notes=[*notes, *_notes_on_scores(trials)],
    )


def _rescored(spent: dict[Key, Spent], keyed: Sequence[tuple[Key, Trials]]) -> dict[Key, Spent]:
    joints: dict[Key, Joint] = defaultdict(Joint)
    for key, one in keyed:
        joints[key].add(one)
    return spent | {
        key: spent[key]._replace(
            scored=joint.has_score, valid_scored=joint.scored, valid_scores=joint.total
        )
        for key, joint in joints.items()
    }


def _compared(group: Group) -> dict[str, Estimate]:
    named = {metric: getattr(group.metrics, metric) for metric in COMPARED}
    return named | {f"waste.{cause}": share for cause, share in group.waste.items()}


def _differences(groups: Sequence[Group]) -> Iterator[Difference]:
    compared = [(group.name, _compared(group)) for group in groups]
    for metric in compared[0][1]:
        estimates = [(name, own[metric]) for name, own in compared]
        for name, estimate in estimates:
            if lower := [other for other, theirs in estimates if estimate.is_above(theirs)]:
                yield Difference(metric=metric, higher=name, lower=lower)


def _notes_on_scores(trials: Sequence[Trials]) -> Iterator[str]:
    scored = [(one, 0 <= one.score <= 1) for one in trials if one.score is not None]
    if strays := sum(one.runs for one, in_range in scored if not in_range):
        yield f"Left out: the scores of {counted(strays, 'run')}, which are not from 0 to 1."
    if unnamed := sum(one.runs for one, in_range in scored if in_range and one.task is None):
        if any(one.task for one, in_range in scored if in_range):
            yield f"The fits leave out {counted(unnamed, 'scored run')} with no task's name."
        else:
            yield "No scored run names its task (`run --task`), so the fits take them as one task."
