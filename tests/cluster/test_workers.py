"""Workers that get in each other's way, one step at a time."""

import random
import time
from contextlib import contextmanager

import pytest
from confluent_kafka import TopicPartition
from sqlalchemy import select, text, update

from checkrein.collector.cluster import offsets, partitions
from checkrein.collector.cluster.attempts import SharedAttempts
from checkrein.collector.cluster.optimistic import OptimisticProcessor
from checkrein.collector.config import Config
from checkrein.collector.journal import Entry
from checkrein.collector.store import tables
from checkrein.collector.store.feed import Feed, changes_in
from checkrein.semconv.otlp.values import signal_of
from tests.cluster.inputs import by_one_process, export_of, scattered_runs, whole
from tests.cluster.nodes import PATIENCE
from tests.support.commands import eventually
from tests.support.stories import Story

LATER = 600 * 10**9


class Interrupted(OptimisticProcessor):
    """Something else happens between its reading and its writing."""

    def __init__(self, store):
        super().__init__(store, Config(), time.time_ns)
        self.meanwhile = []

    def take(self, *exports, now=0):
        entries = [Entry(0, signal_of(e), e.SerializeToString(), 1) for e in exports]
        return self._persistently(
            lambda: self._process(self._take(entries), now, self._late, moved=True)
        )

    @contextmanager
    def _late(self, written, changes):
        if self.meanwhile:
            self.meanwhile.pop(0)()
        with self._checked(written, changes) as writer:
            yield writer


@pytest.fixture
def pair(cluster):
    return Interrupted(cluster.store), Interrupted(cluster.store)


@pytest.fixture
def parts():
    *calls, middle, root = scattered_runs(1)
    return {"early": calls[:4], "late": calls[4:], "middle": [middle], "root": [root]}


@pytest.mark.parametrize(
    ("before", "slow", "quick"),
    [
        ("", "middle", "early late root"),  # one holds a span while the other opens its case
        ("", "early late root", "middle"),
        ("middle", "early", "late root"),  # both open the case
        ("early middle", "late", "root"),  # both add to it
    ],
)
def test_the_slower_of_two_workers_does_its_step_again(cluster, pair, parts, before, slow, quick):
    def named(names):
        return export_of(*(span for name in names.split() for span in parts[name]))

    first, second = pair
    first.take(named(before))
    first.meanwhile = [lambda: second.take(named(quick))]
    first.take(named(slow))
    second.take(now=LATER)
    assert first.conflicts.total() == 1
    assert cluster.store.rows(select(tables.held)) == []
    assert whole(cluster.store.reports()) == whole(by_one_process([named(" ".join(parts))]))


def test_a_worker_that_keeps_losing_gets_the_store_to_itself(cluster, pair, parts):
    first, second = pair
    holders = text(
        "SELECT count(*) FROM pg_locks JOIN pg_database ON database = oid"
        " WHERE locktype = 'advisory' AND datname = current_database()"
    )
    locks = []
    first.meanwhile = [
        lambda: second.take(export_of(*parts["early"])),
        lambda: second.take(export_of(*parts["late"])),
        lambda: locks.extend(cluster.store.rows(holders)[0]),
    ]
    first.take(export_of(*parts["middle"], *parts["root"]))
    assert (first.conflicts.total(), locks) == (2, [1])


def test_a_case_that_is_due_is_announced_by_one_worker(cluster, pair):
    first, second = pair
    first.take(*Story().shell("ls", "a", told=None).answer().exports())
    first.meanwhile = [lambda: second.take(now=LATER)]
    assert first.take(now=LATER) == []
    changes = [change for item in Feed(cluster.store).read(0) for change in changes_in(item)]
    assert [len(change.found) for change in changes] == [1]


def work_until(node, condition):
    eventually(lambda: list(node.work()) and condition(), PATIENCE)


def test_a_worker_whose_partition_has_moved_on_stores_nothing(cluster):
    node = cluster.node()
    work_until(node, lambda: offsets.read_ns(cluster.store))
    topic_id, before = offsets.places(cluster.store)
    after = {0: offsets.Place(1, 1)}
    with cluster.store.writing() as writer:
        offsets.move(writer, topic_id, before, after)
    with pytest.raises(offsets.Conflict), cluster.store.writing() as writer:
        offsets.move(writer, topic_id, before, after)


def test_a_worker_with_a_backlog_goes_on_without_a_pause(cluster, monkeypatch):
    monkeypatch.setattr(partitions, "STEP_BYTES", 1)
    monkeypatch.setattr(partitions, "_AT_ONCE", 1)
    cluster.settings["partitions"] = 1
    for span in scattered_runs(1):
        cluster.ingester.accept(export_of(span))
    worker = cluster.node().processor

    def has_begun():
        worker.step()
        return any(place.position for place in offsets.places(cluster.store)[1].values())

    eventually(has_begun, PATIENCE)
    assert worker.is_behind


def test_nothing_is_final_by_time_while_another_worker_is_behind(cluster):
    busy, stuck = (cluster.node(timing={"grace_seconds": 0}) for _ in range(2))

    def clocks():
        return {place.read_ns for place in offsets.places(cluster.store)[1].values()}

    work_until(busy, lambda: list(stuck.work()) and len(clocks() - {0}) == len(clocks()) == 2)
    for session in range(12):
        for export in Story().shell("ls", "a", told=None).answer().exports(f"s{session}"):
            cluster.ingester.accept(export)
    work_until(busy, cluster.store.reports)
    list(busy.work())
    assert not any(report.settled for report in cluster.store.reports())
    work_until(busy, lambda: list(stuck.work()) and len(settled(cluster.store)) == 12)


def settled(store):
    return [report for report in store.reports() if report.settled]


@pytest.mark.parametrize("lost", [{"topic_id": "another"}, {"position": 1000}, {"position": 0}])
def test_a_journal_that_is_read_again_repeats_nothing(cluster, lost):
    node = cluster.node(timing={"grace_seconds": 0})
    for export in Story().shell("./check", "ok", 3, told="ok").answer().exit().exports():
        cluster.ingester.accept(export)
    work_until(node, lambda: settled(cluster.store))
    now = time.time_ns()
    work_until(node, lambda: offsets.read_ns(cluster.store) > now)

    def state():
        topic_id, places = offsets.places(cluster.store)
        positions = {number: place.position for number, place in places.items()}
        return topic_id, positions, cluster.store.reports(), Feed(cluster.store).head()

    expected = state()
    with cluster.store.writing() as writer:
        writer.connection.execute(update(tables.partitions).values(lost))
    work_until(node, lambda: state() == expected)


def test_retention_drops_old_sessions_and_spans_that_no_agent_claimed(cluster, pair, parts):
    pair[0].take(*Story().answer().exit().exports(), export_of(*parts["middle"]))
    kept = [tables.runs, tables.cases, tables.case_keys, tables.evidence, tables.feed, tables.held]
    list(cluster.node(retention={"store_days": 36_500, "store_mb": 1}).work(with_retention=True))
    assert all(cluster.store.rows(select(table)) for table in kept)
    brief = {"store_days": 1e-14, "journal_days": 1e-14}
    node = cluster.node(retention=brief, timing={"abandon_seconds": 1e-9})
    eventually(
        lambda: list(node.work(with_retention=True)) and not cluster.store.rows(select(tables.held))
    )
    assert not any(cluster.store.rows(select(table)) for table in kept)


def test_what_kafka_dropped_before_it_was_checked_is_counted(cluster):
    node = cluster.node()
    admin, topic = node.kafka._admin, node.config.cluster.topic
    eventually(lambda: node.processor.step() or offsets.read_ns(node.store), PATIENCE)
    node.processor.close()
    for export in Story().shell("ls", "a").answer().exports("s"):
        cluster.ingester.accept(export)
    heads = node.kafka.extent(topic).heads
    ends = [TopicPartition(topic, *head) for head in heads.items()]
    for answer in admin.delete_records(ends).values():
        answer.result()
    eventually(lambda: node.processor.step() or node.processor.errors, PATIENCE)
    assert node.processor.errors == {"expired": sum(heads.values())}


@pytest.mark.parametrize(
    ("deaths", "seconds_ago", "set_aside"), [(1, 99, 0), (2, 0, 0), (2, 99, 1)]
)
def test_a_session_that_killed_two_workers_is_set_aside(
    cluster, pair, deaths, seconds_ago, set_aside
):
    noise = {"body": random.Random(0).randbytes(2**21).hex()}
    story = Story().call("post", noise, observed={"output": "Saved."})
    first, second = pair
    first.take(*story.exports("s"))
    for _ in range(deaths):  # whose steps never end
        dead = SharedAttempts(cluster.store, lambda: time.time_ns() - seconds_ago * 10**9)
        dead.before_loading("session:s")
    second.take(*story.answer().exports("s"))
    (report,) = cluster.store.reports()
    assert second.errors["set_aside"] == set_aside
    assert report.attribution == ("inconclusive" if set_aside else "clean")
    assert len(cluster.store.states("loading session:s")) == (0 if seconds_ago else deaths)
