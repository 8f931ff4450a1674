"""One suite for both journals and both stores. It begins with the processor's own tests."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from checkrein.collector.alerts.queue import Queue
from checkrein.collector.cluster import offsets
from checkrein.collector.cluster.processor import GroupProcessor
from checkrein.collector.config import Config
from checkrein.collector.config.alerts import Receiver
from checkrein.collector.store import tables
from checkrein.collector.store.feed import Feed
from checkrein.collector.store.listing import report_of
from checkrein.exporters.alerts.audience import Audience
from checkrein.semconv.otlp.values import write_attributes
from tests.cluster.inputs import export_of, in_parts, recordings, scattered_runs
from tests.cluster.nodes import PATIENCE
from tests.collector.processor.test_processor import (  # noqa: F401
    Collector,
    outcome,
    test_a_finding_that_rests_on_an_absence_waits_for_the_grace_period,
    test_a_restart_finalises_what_was_provisional_and_repeats_nothing,
    test_a_silent_run_is_abandoned_until_it_speaks_again,
    test_a_step_that_cannot_be_stored_is_done_again,
    test_an_exact_finding_is_final_at_once_while_the_run_goes_on,
    test_later_evidence_withdraws_a_finding,
    test_recheck_applies_the_configuration_of_today,
    test_recheck_reads_the_journal_with_the_dialects_of_today,
    test_the_exit_of_the_process_ends_the_wait,
)
from tests.support.commands import eventually
from tests.support.stories import judged


class OnKafka(Collector):
    def __init__(self, node):
        self.journal, self.store, self._node = node.journal, node.store, node
        self.ahead_s, self.processor = 0, None
        self.found, self.withdrawn = [], []
        self.restart()

    def restart(self, **config):
        def clock():
            return time.time_ns() + int(self.ahead_s * 1e9)

        self.close()
        node, topic = self._node, self._node.config.cluster.topic
        # Longer than any test, so that only `after` lets it pass.
        settings = Config(timing={"grace_seconds": 500}, **config)
        self.processor = GroupProcessor(node.kafka, topic, self.store, settings, clock)

    def after(self, seconds):
        self.ahead_s += seconds
        now = time.time_ns() + int(self.ahead_s * 1e9)

        def has_read_all():
            for update in self.processor.step():
                self.found += [verdict.obligation for verdict in update.found]
                self.withdrawn += [verdict.obligation for verdict in update.withdrawn]
            return (offsets.read_ns(self.store) or 0) >= now

        eventually(has_read_all, PATIENCE)
        assert not self.processor.errors
        return self.store.reports()

    def close(self):
        if self.processor:
            self.processor.close()


@pytest.fixture(params=["sqlite", "kafka-and-postgres"])
def collector(request, tmp_path):
    if request.param == "sqlite":
        made = Collector(tmp_path)
        with closing(made.store), made.journal:
            yield made
    else:
        with closing(OnKafka(request.getfixturevalue("cluster").node())) as made:
            yield made


def test_order_duplicates_and_restarts_change_no_verdict(collector):
    exports = [*recordings("opencode"), export_of(*scattered_runs(9))]
    chance, parts = random.Random(1), list(in_parts(exports, 8))
    parts += chance.sample(parts, 20)
    chance.shuffle(parts)
    for turn in range(4):
        collector.receive(*parts[turn::4])
        if turn % 2:
            collector.restart()
    assert outcome(collector.after(600)) == outcome(judged(exports))
    assert collector.withdrawn == []


def test_any_text_can_be_stored_and_looked_for(collector):
    chance = random.Random(1)
    long = "\0" + "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(3000))
    *_, span = scattered_runs(1)
    del span.attributes[:]
    names = ("conversation.id", "request.model", "provider.name", "agent.name")
    given = {f"gen_ai.{name}": long for name in names} | {"gen_ai.operation.name": "invoke_agent"}
    span.attributes.extend(write_attributes(given))
    export = export_of(span)
    names = ["service.name", "service.version", "checkrein.invocation.id", *map(str, range(80))]
    del export.resource_spans[0].resource.attributes[:]
    export.resource_spans[0].resource.attributes.extend(
        write_attributes(dict.fromkeys(names, long))
    )
    [report] = collector.receive(export)
    assert report.session_id == long
    assert collector.store.find_runs("\0") == {}
    assert report_of(collector.store, "\0") is None


def test_the_migrations_make_the_tables_that_the_code_uses(collector):
    with collector.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_reader_of_the_feed_misses_nothing_that_writers_add_at_once(collector):
    def write(name):
        for number in range(15):
            with collector.store.writing() as writer:
                writer.announce("test", f"{name} {number}".encode(), 0)
                time.sleep(0.002 * name)

    writers = [threading.Thread(target=write, args=[name]) for name in range(4)]
    for writer in writers:
        writer.start()
    feed, seen, position = Feed(collector.store, "test"), set(), 0
    while any(writer.is_alive() for writer in writers) or position < feed.head():
        for item in feed.read(position):
            position = item.offset
            seen.add(item.body)
    assert len(seen) == 60


def test_workers_that_start_together_share_one_place_in_the_notifications(collector):
    receiver, together = Receiver(type="webhook", url="http://127.0.0.1:1"), threading.Barrier(4)

    def start(name):
        together.wait()
        return Queue(collector.store, name, receiver, Audience("low", False, {})).cursor(name)

    with ThreadPoolExecutor(4) as pool:
        for name in map(str, range(10)):
            assert list(pool.map(start, [name] * 4)) == [0] * 4


def test_a_worker_that_starts_does_not_move_the_leaders_cursor(collector):
    feed = Feed(collector.store)
    feed.advance("reader", 7)
    feed.start("reader")
    assert feed.cursor("reader") == 7
