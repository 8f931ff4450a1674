"""Two receivers and three workers under load, while one part after another fails."""

import base64
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, zip_longest

import psutil
from sqlalchemy import text

from checkrein.collector.alerts.alerter import NOTIFICATIONS
from checkrein.collector.cluster.postgres import Lock
from checkrein.collector.store.feed import Feed, changes_in
from checkrein.exporters.alerts.notification import notifications_in
from checkrein.semconv.otlp.records import record_lists
from checkrein.semconv.otlp.values import EXPORTS, signal_of
from tests.cluster.inputs import (
    by_one_process,
    export_of,
    in_parts,
    recordings,
    scattered_runs,
    whole,
)
from tests.cluster.nodes import PATIENCE
from tests.support.commands import eventually
from tests.support.inbox import inbox
from tests.support.peers import postgres

SECRET = "whsec_" + base64.b64encode(bytes(32)).decode()


def status_of(receiver, export):
    url = f"http://127.0.0.1:{receiver.ports['HTTP']}/v1/{signal_of(export)}"
    headers = {"Content-Type": "application/x-protobuf"}
    try:
        request = urllib.request.Request(url, export.SerializeToString(), headers)
        with urllib.request.urlopen(request, timeout=PATIENCE) as response:
            return response.status
    except urllib.error.HTTPError as refusal:
        return refusal.status


def send(receivers, exports):
    """To each receiver in turn, and again after a refusal."""
    turns = cycle(receivers)
    for export in exports:
        while (status := status_of(next(turns), export)) != 200:
            assert status == 503
            time.sleep(0.2)
        time.sleep(0.01)


def leaders(store, workers):
    query = text(
        "SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid)"
        f" WHERE objid = {Lock.LEADER:d} AND granted AND datname = current_database()"
    )
    ports = {row.client_port for row in store.rows(query)}
    return [
        worker
        for worker in workers
        if ports & {one.laddr.port for one in psutil.Process(worker.process.pid).net_connections()}
    ]


def entries(feed):
    position = 0
    while page := feed.read(position):
        position = page[-1].offset
        yield from page


def span_ids(exports):
    traces = (export for export in exports if signal_of(export) == "traces")
    return {span.span_id for export in traces for spans in record_lists(export) for span in spans}


def test_failures_change_no_verdict_and_repeat_no_alert(cluster, broker, database):
    shims = in_parts(recordings("claude-code", "codex", "opencode"), 12)
    standard = in_parts([export_of(*scattered_runs(80))], 12)
    exports = [export for pair in zip_longest(shims, standard) for export in pair if export]
    size = len(exports) // 5 + 1
    fifths = (exports[start : start + size] for start in range(0, len(exports), size))
    hooks, backend = cluster.enter_context(inbox()), cluster.enter_context(inbox())
    config = {
        "alerts": {"receivers": [{"type": "webhook", "url": hooks.url, "secret": SECRET}]},
        "exporters": [{"endpoint": backend.url, "compression": "none", "own_metrics": False}],
    }
    cluster.settings["kafka"]["session.timeout.ms"] = 6000  # the least that a broker allows
    receivers = [cluster.start("receiver") for _ in range(2)]
    workers = [cluster.start("worker", **config) for _ in range(3)]
    assert all(member.ports for member in (*receivers, *workers))
    store = cluster.store

    def kill_the_worker_that_alerts():
        eventually(lambda: hooks.posts, PATIENCE)
        leader, *_ = eventually(lambda: leaders(store, workers), PATIENCE)
        workers.remove(leader)
        leader.process.kill()

    def add_a_worker():
        workers.append(cluster.start("worker", **config))
        assert workers[-1].ports

    def restart_the_broker():
        broker.stop()
        assert status_of(receivers[0], exports[0]) == 503
        broker.start()

    def restart_the_database():
        database.crash()
        send(receivers, exports[:2])  # they need no database
        time.sleep(1)
        database.start()

    send(receivers, next(fifths))
    with ThreadPoolExecutor(1) as load:
        for fail in (
            kill_the_worker_that_alerts,
            add_a_worker,
            restart_the_broker,
            restart_the_database,
        ):
            sending = load.submit(send, receivers, next(fifths))
            time.sleep(0.3)
            fail()
            sending.result()
    expected = by_one_process(exports)
    cluster.wait_until_final()
    assert whole(store.reports()) == whole(expected)

    # A finding that a long pause in its run brought on is withdrawn. Any other is announced once.
    announced = Counter()
    for change in (change for item in entries(Feed(store)) for change in changes_in(item)):
        announced.update(change.found)
        announced.subtract(verdict.id for verdict in change.withdrawn)
    findings = [v for report in expected for v in report.verdicts if v.final and v.is_finding]
    assert +announced == Counter(verdict.id for verdict in findings)
    assert len(findings) > 5

    changes, notices = Feed(store), Feed(store, NOTIFICATIONS)
    eventually(lambda: changes.cursor("alerter") == changes.head(), PATIENCE)
    made = notifications_in(list(entries(notices)))
    open_now = Counter()
    for notice in made:
        topic = notice.incident.harness, notice.incident.harness_version, notice.incident.obligation
        open_now[topic] += {"opened": 1, "resolved": -1}.get(notice.event, 0)
        assert open_now[topic] in (0, 1)
    paging = (notice for notice in made if notice.incident.severity != "low")
    opened = {notice.id for notice in paging if notice.event == "opened"}
    assert opened
    eventually(lambda: opened <= {post.headers["webhook-id"] for post in hooks.posts}, PATIENCE)

    def forwarded():
        posts = (post for post in list(backend.posts) if post.path == "/v1/traces")
        return span_ids(EXPORTS["traces"].FromString(post.body) for post in posts)

    eventually(lambda: span_ids(exports) <= forwarded(), PATIENCE)
    assert 'checkrein_processor_conflicts_total{cause="stale"}' in workers[0].get("/metrics")
    for member in (*receivers, *workers):
        member.process.terminate()
    for member in (*receivers, *workers):
        assert member.process.wait(PATIENCE) == 0
        assert postgres.PASSWORD not in member.log.read_text()
