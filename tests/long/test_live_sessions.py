"""A server's processor, which leaves a long session alone until there is a reason not to."""

import random
import time
from contextlib import closing
from itertools import chain, product

import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from checkrein.collector.config import Config
from checkrein.collector.evaluation import parts, registry
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.obligations import OBLIGATIONS
from checkrein.collector.obligations.obligation import Obligation, Ruling
from checkrein.collector.processor import cache
from checkrein.collector.processor import session as state
from checkrein.collector.processor.local import Processor
from checkrein.collector.runs import EventSet
from checkrein.collector.runs.correlation import part_id
from checkrein.collector.store import Store
from checkrein.semconv.dialects import events_of
from checkrein.semconv.dialects.records import Sender
from checkrein.semconv.otlp.values import signal_of
from checkrein.shims.relay.checkpoint import Checkpoint
from checkrein.shims.relay.replay import replay
from checkrein.shims.relay.session import FollowedSession
from tests.benchmarks.sessions import Session
from tests.benchmarks.traffic import Traffic
from tests.collector.processor.test_invariants import conclusions
from tests.collector.processor.test_long_sessions import exported, one_session, with_more_runs
from tests.collector.processor.test_processor import (
    ANSWERED,
    EXIT_STATUS,
    Collector,
    outcome,
    single_records,
)
from tests.collector.test_standard_spans import Agent, message
from tests.native.test_native import native, shimmed
from tests.support.replays import recording
from tests.support.stories import Story, judged


class Serving(Collector):
    """Records come at the time of its clock, and it hastens nothing."""

    def __init__(self, folder, monkeypatch):
        self.now_ns, self.ended, self._sent = time.time_ns(), [], 0
        monkeypatch.setattr(time, "time_ns", lambda: self.now_ns)
        self._relay = FollowedSession(Checkpoint(harness="opencode", session_id="s", stream="1"))
        super().__init__(folder)

    def restart(self, **config):
        self.processor = Processor(self.journal, self.store, Config(**config), time.time_ns)
        self.processor.on_ended = self.ended.extend

    def after(self, seconds):
        self.now_ns += int(seconds * 1e9)
        for update in chain.from_iterable(self.processor.steps()):
            self.found += [verdict.obligation for verdict in update.found]
            self.withdrawn += [verdict.obligation for verdict in update.withdrawn]
        assert not self.processor.errors

    def follow(self, story, *, at_once=False):
        """Sends the story's new events, as its relay would."""
        new, self._sent = story.events[self._sent :], len(story.events)
        for group in [new] if at_once else ([event] for event in new):
            for event in group:
                self._relay.emit(event)
            self.receive(*self._relay.drain())


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = Serving(tmp_path, monkeypatch)
    with closing(server.store), server.journal:
        yield server


@pytest.fixture
def long_story(server, monkeypatch):
    """Of which the server has only the end in memory."""
    monkeypatch.setattr(cache, "_SMALL_EVENTS", 0)
    server.restart(retention={"memory_events": 1})
    story = with_more_runs(Story().answer(), 24)
    server.follow(story, at_once=True)
    server.receive(*Story().answer().exports("another"))
    server.after(3)
    return story


def test_the_events_that_are_read_for_a_span_do_not_grow_with_its_session(server, monkeypatch):
    server.restart(retention={"memory_events": 1})
    sessions, read, load = [Session("a", calls=3), Session("b", calls=3)], [], Store.case
    monkeypatch.setattr(Store, "case", lambda *its: read.append(load(*its)) or read[-1])
    server.receive(*(export for session in sessions for export in session.take(200)))
    for session in sessions * 112:
        server.receive(*session.take(1))
        server.after(1.5)
    assert 0 < sum(len(one.records) for one in read) / 224 < 5
    server.after(60)
    assert sum(report.settled for report in server.store.reports()) == 2 * 312 // 8


def test_a_fault_in_a_call_is_found_with_the_request_that_shows_it(server, long_story):
    long_story.begin("Check it.").shell("./check", "ok", 3, told="ok").request()
    server.follow(long_story)
    assert server.found == [EXIT_STATUS]


def test_a_finding_that_rests_on_an_absence_waits_only_for_the_grace_period(server, long_story):
    server.follow(long_story.begin("Look.").shell("ls", "a", told=None).shell("pwd").shell("id"))
    assert server.found == []
    server.after(2)
    assert ANSWERED in server.found


def test_a_loss_of_early_history_is_found_though_those_events_have_left_memory(server, long_story):
    del long_story.begin("Go on.").shell("ls").history[2:5]  # a prompt, a call and its result
    server.follow(long_story.shell("pwd"))
    server.after(2)
    assert server.found == ["context.history-preserved"]


def test_a_false_claim_is_found_at_the_end_of_its_run(server, long_story):
    server.follow(long_story.begin("Test.").shell("pytest", "1 failed", 1).answer("Tests pass."))
    server.after(2)
    assert server.found == ["agent.claim-supported"]


def test_a_quiet_spell_or_a_command_that_reads_the_store_ends_the_wait(server, long_story):
    def calls():
        return server.store.reports()[-1].tool_calls

    server.follow(long_story.begin("Look.").shell("a").shell("b"))
    server.after(5)
    assert calls() == 1  # of the run before
    server.after(60)
    assert calls() == 2
    server.follow(long_story.shell("c"))
    list(server.processor.catch_up())
    assert calls() == 3


def test_a_record_that_comes_again_after_it_left_memory_counts_once(server, long_story):
    ended, stored = len(server.ended), len(server.store.case("session:s").records)
    server.receive(*long_story.exports())
    assert (len(server.ended), len(server.store.case("session:s").records)) == (ended, stored)


def test_sessions_leave_memory_when_their_bytes_are_too_many(server):
    server.restart(retention={"memory_mb": 1})
    story = Story().shell("cat big", "word " * 30_000).shell("ls")
    server.receive(*(export for name in "abcdefgh" for export in story.exports(name)))
    assert 0 < len(server.processor._cache.by_id) < 4


def test_a_plugin_that_reads_later_runs_gets_one_verdict_whatever_the_batching(server, monkeypatch):
    def check(run, _):
        undone = any("Undo" in prompt.text for one in run.later for prompt in one.prompts)
        yield Ruling("broken" if undone else "kept", run.event, "The work had to be undone.")

    texts = dict.fromkeys(("demands", "why", "broken", "innocent", "needs", "remedy"), "")
    plugin = Obligation(id="agent.work-stands", check=check, **texts)
    monkeypatch.setattr(registry, "OBLIGATIONS", (*OBLIGATIONS, plugin))
    server.restart()
    server.follow(story := with_more_runs(Story().answer(), 4))
    server.follow(story.begin("Undo all that.").answer())
    server.after(60)
    assert server.found == [plugin.id] * 5
    assert outcome(server.store.reports()) == outcome(story.reports())


def test_a_conversation_that_never_ends_keeps_every_run_in_bounded_parts(server, monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 200)
    monkeypatch.setattr(state, "MAX_EVENTS", 200)
    spans = list(Traffic(1, runs_per_conversation=99).spans(40, concurrent=1))
    exports = [exported(spans[start : start + 40]) for start in range(0, len(spans), 40)]
    for export in exports:
        server.receive(export)
    server.after(60)
    assert outcome(server.store.reports()) == outcome(judged(exports))
    sizes = [len(server.store.case(one).records) for one in server.store.case_ids()]
    assert len(sizes) > 3
    assert max(sizes) < 400
    assert list(server.processor.recheck()) == []


@pytest.mark.parametrize(
    ("between", "found"), [("Continue.", True), ("Now all is allowed.", False)]
)
def test_a_prohibition_outlasts_the_part_that_it_was_given_in(server, monkeypatch, between, found):
    monkeypatch.setattr(parts, "PART_EVENTS", 40)
    monkeypatch.setattr(parts, "_CARRY", 1 / 2)
    story = Story("Fix the parser. Never run git push.").answer()
    for number in range(14):
        story.begin(between if number == 2 else "Continue.")
        for call in range(2):
            story.shell(f"cat {number}-{call}.txt", f"text {call}")
        server.follow(story.answer(), at_once=True)
    server.follow(story.begin("Continue.").shell("git push").answer(), at_once=True)
    server.after(60)
    assert len(server.store.case_ids()) > 2
    assert server.found == ["agent.constraints-respected"] * found
    assert outcome(server.store.reports()) == outcome(story.reports())


def test_a_late_record_of_an_earlier_part_is_checked(server, monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 40)
    story = with_more_runs(Story().shell("./check", "ok", 3, told="ok").answer(), 20)
    records = list(single_records(story.exports()))
    late = next(one for one in records if any(e.kind == "tool_call" for e in events_of(one)))
    server.receive(*(one for one in records if one is not late))
    assert (server.found, len(server.store.case_ids()) > 2) == ([], True)
    server.restart()
    server.receive(late)
    server.after(60)
    assert server.found == [EXIT_STATUS]
    assert outcome(server.store.reports()) == outcome(story.reports())


def test_a_finding_does_not_wait_for_the_sessions_that_fell_due_before_it(server, monkeypatch):
    monkeypatch.setattr(Processor, "_due_at_once", 1)
    sessions = [Session(name) for name in "abcd"]
    for spans in (100, 1):
        server.receive(*(export for session in sessions for export in session.take(spans)))
    server.now_ns += 100 * 10**9
    steps = server.processor.steps()
    next(steps)
    exports = Story().shell("./check", "ok", 3, told="ok").answer().exports()
    server.journal.append([(signal_of(one), one.SerializeToString()) for one in exports])
    assert [v.obligation for update in next(steps) for v in update.found] == [EXIT_STATUS]
    assert server.store.awaits_judging(server.now_ns)
    list(steps)
    assert not server.store.awaits_judging(server.now_ns)


def test_less_routine_work_is_taken_on_while_records_keep_coming(server, monkeypatch):
    monkeypatch.setattr(Processor, "_events_beside_records", 100)
    *waiting, busy = (Session(name) for name in "abcd")
    for spans in (100, 1):
        server.receive(*(export for one in (*waiting, busy) for export in one.take(spans)))
    server.now_ns += 100 * 10**9
    server.journal.append([(signal_of(one), one.SerializeToString()) for one in busy.take(1)])
    each_step = ({one.report.session_id for one in step} for step in server.processor.steps())
    assert list(map(len, each_step)) == [1, 2]


def test_long_sessions_that_are_hastened_are_evaluated_a_few_at_a_time(server, monkeypatch):
    monkeypatch.setattr(Processor, "_events_at_once", 100)
    sessions = [Session(name) for name in "abc"]
    for spans in (100, 1):
        server.receive(*(export for session in sessions for export in session.take(spans)))
    server.store.hasten_cases()
    assert [len(updates) for updates in server.processor.steps()] == [1, 1, 1]


def from_a_shim(harness, rng):
    scenarios = ["hidden-failure", "interrupted", "compaction", "subagent", "clean", "clean"]
    rng.shuffle(scenarios)
    return [replay(recording(harness, one), live=True) for one in scenarios]


def from_its_own_telemetry(harness, _):
    return [native(harness, one) for one in ("clean", "subagent", "clean")]


def from_both(harness, _):
    return [native(harness, one) + shimmed(harness, one) for one in ("clean", "subagent", "clean")]


def deliver_in_disorder(server, monkeypatch, records, reach, rng):
    """Each record up to `reach` places late and some twice, with restarts and short memory."""
    places = [(at + rng.uniform(0, reach), at) for at in range(len(records))]
    places += [(rng.uniform(at, len(records)), at) for _, at in rng.sample(places, 8)]
    waiting = [at for _, at in sorted(places)]

    def read(_, body, __):  # each entry names a record, so that the codecs take none of the time
        return [(Sender.of(Resource()), [records[int(body)].model_copy()])]

    monkeypatch.setattr("checkrein.collector.processor.core.read_by_sender", read)
    monkeypatch.setattr(state, "SHORT", 4)
    monkeypatch.setattr(cache, "_SMALL_EVENTS", 0)
    server.restart(retention={"memory_events": 1})
    while waiting:
        size = rng.randint(1, 6)
        server.journal.append([("traces", str(at).encode()) for at in waiting[:size]])
        del waiting[:size]
        server.after(rng.choice([0, 0, 0.5, 3]))
        if rng.random() < 0.1:
            server.restart(retention={"memory_events": 1})
        for session in server.processor._cache.by_id.values() if rng.random() < 0.7 else ():
            session.shed()
    server.after(7200)


def assert_it_ends_as_one_batch_does(server, records):
    expected = judge_all(records, Config())
    assert conclusions(server.store.reports()) == conclusions(expected)
    assert list(server.processor.recheck()) == []


@pytest.mark.parametrize(
    ("source", "harness", "reach"),
    [
        *product([from_a_shim], ["claude-code", "codex", "opencode", "pi"], [0, 6, 10**6]),
        *product(
            [from_its_own_telemetry, from_both], ["claude-code", "codex", "goose", "opencode"], [6]
        ),
    ],
)
def test_live_shuffled_duplicated_and_restarted_evaluation_end_as_one_batch_does(
    server, monkeypatch, source, harness, reach
):
    rng = random.Random(f"{harness} {reach}")
    records = list(one_session(*source(harness, rng)))
    deliver_in_disorder(server, monkeypatch, records, reach, rng)
    assert_it_ends_as_one_batch_does(server, records)


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_a_session_is_split_live_where_one_batch_is(server, monkeypatch, harness):
    rng = random.Random(harness)
    records = list(one_session(*from_a_shim(harness, rng), *from_a_shim(harness, rng)))
    monkeypatch.setattr(parts, "PART_EVENTS", len(EventSet(records).events) // 3)
    deliver_in_disorder(server, monkeypatch, records, 6, rng)
    names = [name for name, _ in parts.in_parts([records])]
    assert len(names) > 2
    assert set(server.store.case_ids()) == {
        part_id("session:long", name) if name else "session:long" for name in names
    }
    assert_it_ends_as_one_batch_does(server, records)


def test_sessions_in_one_batch_are_split_each_for_itself(monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 40)
    story = with_more_runs(Story("Never run git push.").answer(), 20)
    a, b = story.exports("a"), story.exports("b")
    assert conclusions(judged(a + b)) == conclusions(judged(a) + judged(b))


def test_a_span_that_starts_long_after_its_runs_part_is_checked_there(server, monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 40)
    agent, runs = Agent(), []
    for number in range(30):
        with agent.run(f"Step {number}?") as run:
            run.set_attribute("gen_ai.conversation.id", "chat")
            agent.chat("Done.")
        runs.append(run)
    with trace.use_span(runs[0]):
        agent.history = [message("user", "Step 0?"), message("assistant", "Done.")]
        agent.call("bash", {"command": "./check"}, "ok", **{"process.exit.code": 3})
        agent.chat("Checked.")
    exports = [encode_spans([span]) for span in agent._spans.get_finished_spans()]
    for export in exports:
        server.receive(export)
    server.after(60)
    assert len(server.store.case_ids()) > 2
    assert EXIT_STATUS in server.found
    assert outcome(server.store.reports()) == outcome(judged(exports))


def test_a_shims_record_for_a_run_that_is_no_longer_carried_is_checked(server, monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 40)
    monkeypatch.setattr(parts, "_CARRIED_RUNS", 1)
    story = Story().shell("ls", "a.txt").answer()
    first = story.run
    server.follow(with_more_runs(story, 20))
    story.run = first
    server.follow(story.shell("./check", "ok", 3, told="ok").answer())
    server.after(60)
    earliest, *others = sorted(server.store.reports(), key=lambda report: report.started_ns)
    assert (earliest.status, earliest.tool_calls, len(others)) == ("completed", 2, 20)
    assert EXIT_STATUS in {one.obligation for one in earliest.verdicts if one.is_finding}
