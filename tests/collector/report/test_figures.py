from contextlib import closing

import pytest

from checkrein.collector.base.errors import UserError
from checkrein.collector.report import layout
from checkrein.collector.report.compile import compile_report
from checkrein.collector.report.estimates import Estimate, mean, share
from checkrein.collector.store import Store
from checkrein.collector.store.selection import Selection
from checkrein.semconv.results import Tokens
from tests.support.stored_runs import (
    CLAIM,
    DAY_NS,
    EXIT_STATUS,
    MONDAY_NS,
    back_to_revision,
    put,
    run,
    verdict,
)

STDERR, HISTORY = "execution.stderr-relayed", "context.history-preserved"


def facts(estimate):
    return pytest.approx(estimate.value), estimate.n, estimate.unknown


@pytest.mark.parametrize(
    ("hits", "n", "low", "high"),
    [
        (81, 263, 0.2553, 0.3662),
        (15, 148, 0.0624, 0.1605),
        (0, 20, 0, 0.1611),
        (1, 29, 0.0061, 0.1718),
    ],
)
def test_a_rate_has_wilsons_interval(hits, n, low, high):
    assert (share(hits, n).low, share(hits, n).high) == pytest.approx((low, high), abs=1e-4)


@pytest.mark.parametrize(("n", "t"), [(2, 12.706), (6, 2.571), (10, 2.262), (100, 1.984)])
def test_a_mean_has_students_interval(n, t):
    amounts = [99, 101] * (n // 2)
    estimate = mean(sum(amounts), sum(amount**2 for amount in amounts), n)
    assert estimate.high - 100 == pytest.approx(t / (n - 1) ** 0.5, rel=0.005)


def test_only_all_is_shown_as_100_and_only_none_as_0():
    shown = [layout.rate(Estimate(value=value)).text for value in (1, 0.99999, 0.00001, 0)]
    assert shown == ["100%", "99.9%", "0.1%", "0%"]


def test_the_mean_over_runs_and_the_mean_over_dimensions_are_apart(report_on):
    overall = report_on(
        [
            run(kept=[HISTORY, STDERR], broken=[EXIT_STATUS]),
            run(kept=[HISTORY]),
            run(kept=[HISTORY], unknown=[EXIT_STATUS]),
            run(unknown=[HISTORY]),
        ]
    ).overall
    assert facts(overall.dimensions["context"]) == (1, 3, 1)
    assert facts(overall.dimensions["execution"]) == (0.5, 1, 1)
    assert facts(overall.dimensions["tools"]) == (None, 0, 0)
    assert facts(overall.metrics.harness_macro) == ((2 / 3 + 1 + 1) / 3, 3, 1)
    assert facts(overall.metrics.dimension_mean) == (0.75, 2, 0)
    assert facts(overall.metrics.coverage) == (5 / 7, 7, 0)


def test_the_agents_sheet_leaves_unknown_out_and_counts_it(report_on):
    overall = report_on(
        [
            run(kept=[CLAIM, STDERR]),
            run(kept=[CLAIM], broken=[STDERR], attribution="harness_only"),
            run(broken=[CLAIM, STDERR], attribution="harness_verified"),
            run(unknown=[CLAIM, STDERR], attribution="inconclusive"),
            run(kept=[STDERR]),
        ]
    ).overall
    assert facts(overall.metrics.agent_pass) == (3 / 4, 4, 1)
    assert facts(overall.metrics.clean) == (2 / 4, 4, 1)
    assert facts(overall.metrics.passed_despite_harness) == (1 / 3, 3, 1)
    counts = {name: n for name, n in overall.attribution.items() if n}
    assert counts == {"clean": 2, "harness_only": 1, "harness_verified": 1, "inconclusive": 1}


def test_a_suppressed_or_provisional_verdict_is_not_counted(report_on):
    doubtful = [
        verdict(EXIT_STATUS, "broken", suppressed="known"),
        verdict(STDERR, "broken", final=False),
    ]
    report = report_on([run(verdicts=doubtful)])
    assert report.overall.metrics.harness_macro.n == 0
    assert report.notes == ["Some verdicts of 1 run are not final yet."]


def test_probes_stay_out_unless_asked_for(report_on):
    runs = [run(), run(origin="imported"), run(origin="probe", status="failed")]
    assert facts(report_on(runs).overall.metrics.valid_completion_rate) == (1, 2, 0)
    assert report_on(runs, origin=["probe"]).overall.valid_completion_rate == 0


def test_cost_covers_the_runs_that_can_be_priced(report_on):
    runs = [run(tokens=110_000, tree_cost_usd=0.315), run(tokens=10), run()]
    overall = report_on(runs).overall
    assert overall.cost_usd == 0.315
    assert facts(overall.metrics.cost_per_run_usd) == (overall.cost_usd, 1, 2)
    assert facts(overall.metrics.token_load) == (55_005, 2, 1)


def test_runs_that_were_stored_without_a_cost_get_that_of_their_sums(tmp_path):
    priced = {"model": "claude-sonnet-4-5", "provider": "anthropic"}
    both, lone = Tokens(input_tokens=100_000, output_tokens=10_000), Tokens(output_tokens=90_000)
    runs = [run(usage=one, tree_usage=one, **priced) for one in (both, lone)]
    put(Store.open(tmp_path / "old.db"), runs).close()
    back_to_revision(tmp_path / "old.db", "0003")
    with closing(Store.open(tmp_path / "old.db")) as store:
        overall = compile_report(store, Selection()).overall
        costs = {one.id: (one.cost_usd, one.tree_cost_usd) for one in store.reports()}
    assert [costs[one.id] for one in runs] == [(overall.cost_usd,) * 2, (None, None)]
    assert facts(overall.metrics.cost_per_run_usd) == (pytest.approx(0.1 * 3 + 0.01 * 15), 1, 1)
    assert overall.tokens == 200_000


VARIED = [
    run("a", version="1", model="m", resource={"team.name": "red"}, started_ns=MONDAY_NS - 1),
    run("a", version="2", model="n", invocation="i", resource={"team.name": "red", "site": "x=1"}),
    run("b", task="t", resource={"team.name": "blue"}, started_ns=MONDAY_NS + DAY_NS),
    run("a", origin="probe"),
]


@pytest.mark.parametrize(
    ("filters", "runs"),
    [
        ({"harness": ["a"]}, 2),
        ({"harness": ["a"], "version": ["2"]}, 1),
        ({"model": ["m", "n"]}, 2),
        ({"task": ["t"]}, 1),
        ({"since": "2026-12-07"}, 2),
        ({"until": "2026-12-07T01:00+01:00"}, 1),
        ({"since": "999999w"}, 3),
        ({"where": ["team.name=red", "team.name=blue"]}, 3),
        ({"where": ["team.name=red", "site=x=1"]}, 1),
        ({"where": ["team.name=%"]}, 0),
        ({"where": ["service.name=a"]}, 2),
        ({"where": ["service.name=a", "service.name=b", "service.version=2"]}, 1),
        ({"where": ["service.version=(not set)"]}, 1),
        ({"where": ["checkrein.task=t"]}, 1),
        ({"where": ["checkrein.task="]}, 0),  # as from an unset variable, perhaps to `delete`
        ({"where": ["checkrein.invocation.id=i"]}, 1),
        ({"where": ["checkrein.origin=live"]}, 3),
        ({"where": ["checkrein.origin=probe"]}, 1),
    ],
)
def test_filters(report_on, filters, runs):
    assert report_on(VARIED, **filters).overall.runs == runs


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        ("harness, version", {"a · 1": 1, "a · 2": 1, "b · (not set)": 1}),
        ("team.name", {"blue": 1, "red": 2}),
        ("service.name, service.version", {"a · 1": 1, "a · 2": 1, "b · (not set)": 1}),
        ("harness, service.name, team.name", {"a · a · red": 2, "b · b · blue": 1}),
        ("week", {"2026-11-30": 1, "2026-12-07": 2}),
        ("day", {"2026-12-06": 1, "2026-12-07": 1, "2026-12-08": 1}),
        ("hour", {"2026-12-06T23:00Z": 1, "2026-12-07T00:00Z": 1, "2026-12-08T00:00Z": 1}),
    ],
)
def test_grouping(report_on, by, groups):
    assert [(g.name, g.runs) for g in report_on(VARIED, [by]).groups] == list(groups.items())


def test_a_mistyped_key_or_filter_is_named(report_on):
    assert report_on(VARIED, ["harnes"]).notes == ["No run has `harnes`."]
    with pytest.raises(UserError, match="origin: `x` is not live, imported or probe"):
        report_on(VARIED, origin=["x"])
    with pytest.raises(UserError, match="since: `yesterday` is not a time"):
        report_on(VARIED, since="yesterday")
    with pytest.raises(UserError, match="`team` is not NAME=VALUE"):
        report_on(VARIED, where=["team"])


def attempts(harness, model, valid, failed):
    ends = ["completed"] * valid + ["failed"] * failed
    return [run(harness, model=model, status=status) for status in ends]


def test_a_ranking_is_claimed_only_where_intervals_are_apart(report_on):
    assert report_on(attempts("a", "m", 3, 0) + attempts("b", "m", 0, 3)).differences == []
    [one] = report_on(attempts("a", "m", 10, 0) + attempts("b", "m", 0, 10)).differences
    assert (one.metric, one.higher, one.lower) == ("valid_completion_rate", "a", ["b"])


def test_residuals_need_a_complete_grid(report_on):
    runs = attempts("a", "m", 2, 0) + attempts("b", "m", 1, 1) + attempts("a", "n", 1, 1)
    grid = report_on(runs).grid
    assert "no run of n under b" in grid.missing["interaction_residuals"]
    assert not any(cell.residual for cell in grid.cells)
    grid = report_on(runs + attempts("b", "n", 2, 0)).grid
    assert [cell.residual.value for cell in grid.cells] == [0.25, -0.25, -0.25, 0.25]
    assert all(cell.residual.low < 0 < cell.residual.high for cell in grid.cells)


def test_the_fits(report_on):
    scores = {"ma": (1, 0.5), "mb": (0.5, 1), "na": (0.8, 0), "nb": (0.2, 0)}
    runs = [
        run(harness, model=model, task=f"task {number}", score=score)
        for (model, harness), each in scores.items()
        for number, score in enumerate(each)
    ]
    runs.append(run("b", model="m", task="task 0", status="failed"))  # halves that joint score
    runs.append(run("a", model="m", task="under a alone", score=1))
    grid = report_on(runs).grid
    fits = [facts(cell.fit) for cell in grid.cells]
    assert fits == [(75, 2, 1), (62.5, 2, 1), (100, 1, 0), (25, 1, 0)]
    assert {h: fit.value for h, fit in grid.cross_model_fit.items()} == {"a": 87.5, "b": 43.75}


def test_without_scores_the_report_says_how_to_give_them(report_on):
    report = report_on(attempts("a", "m", 1, 1) + attempts("b", "m", 1, 0))
    assert report.overall.metrics.joint_score.value is None
    assert not any(cell.fit for cell in report.grid.cells)
    assert "run --verify" in report.grid.missing["model_harness_fit"]


def test_a_score_on_another_scale_is_left_out_with_a_note(report_on):
    report = report_on([run(score=4, task="t"), run(score=0.5, task="t")])
    assert facts(report.overall.metrics.joint_score) == (0.5, 1, 1)
    assert "not from 0 to 1" in report.notes[0]
