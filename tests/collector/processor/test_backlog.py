"""The processor with more to do than one step takes."""

import random
import time
from itertools import islice

import pytest
from sqlalchemy import func, select

from checkrein.collector.evaluation.evaluator import Evaluator
from checkrein.collector.processor import core, local
from checkrein.collector.store import tables
from checkrein.collector.store.feed import Feed, changes_in
from checkrein.semconv.otlp.values import signal_of
from tests.collector.processor.test_processor import collector, outcome, single_records  # noqa: F401
from tests.support.stories import Story, judged

# ruff: noqa: F811


def story():
    return Story().shell("./check", "ok", 3, told="ok").shell("ls", "a.py").answer()


def journal_singly(collector, exports):
    for export in single_records(exports):
        collector.journal.append([(signal_of(export), export.SerializeToString())])


def test_a_run_that_spans_many_steps_is_judged_once(collector, monkeypatch):
    runs, verdicts = [], Evaluator.verdicts
    monkeypatch.setattr(local, "STEP_BYTES", 1)
    expected = outcome(judged(story().exports()))
    monkeypatch.setattr(
        Evaluator, "verdicts", lambda j, run: runs.append(run.id) or verdicts(j, run)
    )
    journal_singly(collector, story().exports())
    assert outcome(collector.after(0)) == expected
    assert len(runs) == 1


def test_a_case_that_was_put_off_is_judged_with_the_first_step_that_adds_nothing(
    collector, monkeypatch
):
    monkeypatch.setattr(local, "STEP_BYTES", 1)
    journal_singly(collector, story().exports("first"))
    end_of_first = collector.journal.head()
    journal_singly(collector, story().exports("second"))
    steps = collector.processor.steps()
    assert [next(steps) for _ in range(end_of_first)] == [[]] * end_of_first
    assert collector.store.awaits_judging(time.time_ns())
    assert [update.report.session_id for update in next(steps)] == ["first"]


def test_a_case_that_was_put_off_is_judged_after_a_crash(collector, monkeypatch):
    monkeypatch.setattr(local, "STEP_BYTES", 1)
    journal_singly(collector, story().exports())
    head = collector.journal.head()
    for _ in range(head):
        assert collector.processor.step(until=head + 1) == []
    collector.restart()
    assert outcome(collector.after(0)) == outcome(judged(story().exports()))
    assert not collector.store.awaits_judging(time.time_ns())


def test_a_batch_that_is_sent_again_in_a_backlog_leaves_its_case_due(collector, monkeypatch):
    collector.receive(*story().exports("first"))
    collector.restart()
    monkeypatch.setattr(local, "STEP_BYTES", 1)
    journal_singly(collector, [*story().exports("first"), *story().exports("second")])
    assert [report.settled for report in collector.after(60)] == [True, True]


def test_many_cases_that_fall_due_together_become_final_a_few_at_a_time(collector, monkeypatch):
    monkeypatch.setattr(core.ProcessorCore, "_due_at_once", 20)
    collector.receive(*(one for n in range(50) for one in Story().answer().exports(f"s{n}")))
    collector.restart()
    collector.ahead_s = 60
    assert [len(updates) for updates in collector.processor.steps()] == [20, 20, 10]
    assert all(report.settled for report in collector.store.reports())
    pages = Feed(collector.store, max_bytes=1)
    assert [len(changes_in(item)) for item in pages.read(0)] == [20]


def test_the_small_chunks_of_a_live_run_are_joined_when_it_settles(collector):
    def stored():
        sizes = select(func.count(), func.sum(func.length(tables.evidence.c.records)))
        [case_id] = collector.store.case_ids()
        return *collector.store.rows(sizes)[0], collector.store.case(case_id).records

    for export in reversed(list(single_records(story().exports()))):  # the run's end comes last
        collector.receive(export)
    chunks, size, records = stored()
    collector.after(60)
    joined_chunks, joined_size, joined_records = stored()
    assert (joined_chunks, joined_records) == (1, records)
    assert chunks > 4
    assert joined_size < size / 2


@pytest.mark.parametrize("seed", range(6))
def test_order_duplicates_evictions_and_crashes_in_a_backlog_change_no_verdict(
    collector, monkeypatch, seed
):
    rng = random.Random(seed)
    monkeypatch.setattr(local, "STEP_BYTES", rng.choice([1, 2_000, 8_000]))
    retention = {"memory_events": rng.choice([1, 12, 1_000])}
    collector.restart(retention=retention)
    monkeypatch.setattr(core.ProcessorCore, "_due_at_once", 1)
    exports = [export for name in "abcd" for export in story().exports(name)]
    records = list(single_records(exports))
    rng.shuffle(records)
    for part in (records[:10], records[10:], rng.sample(records, 10)):
        journal_singly(collector, part)
        for _ in islice(collector.processor.steps(), rng.randint(1, 12)):
            pass
        collector.restart(retention=retention)
    reports = collector.after(60)
    assert outcome(reports) == outcome(judged(exports))
    assert all(verdict.final for report in reports for verdict in report.verdicts)
    told = [
        change for item in Feed(collector.store, page=999).read(0) for change in changes_in(item)
    ]
    assert sorted(c.report.id for c in told if c.settled) == sorted(r.id for r in reports)
