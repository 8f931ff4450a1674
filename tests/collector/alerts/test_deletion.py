"""Incidents and deliveries that are under way when their runs are deleted."""

import gzip
from contextlib import closing

import pytest

from checkrein.collector.config import Config
from checkrein.collector.config.exporters import Exporter
from checkrein.collector.deletion.in_home import InHome
from checkrein.collector.export import streams
from checkrein.collector.service.local import LocalBackend
from checkrein.collector.service.shipment import Shipment
from checkrein.collector.store.feed import Feed
from checkrein.exporters.delivery import Backoff
from checkrein.exporters.otlp import OtlpConfig, OtlpDestination
from checkrein.shims.relay.outbox import Outbox
from tests.collector.alerts.conftest import PAGES
from tests.collector.deletion.test_delete import PUBLIC, SECRET, both, story
from tests.support.forensics import holding
from tests.support.inbox import inbox


def delete(collector, prompt):
    with LocalBackend(collector.home, Config()) as backend:
        chosen = [run.id for run in backend.store.reports() if run.prompt == prompt]
        InHome(backend).erase(chosen)


def fail_once(delivery, box):
    """So that it holds its page in memory."""
    delivery._backoff = Backoff(first=0)
    box.refusals.append((503, {}))
    while box.refusals:
        assert delivery._step(60)


def test_an_incident_takes_another_example_and_resolves_with_its_last_run(collector):
    collector.start({"content": True}).tell(story(SECRET)).work()
    [opened] = collector.tell(story(PUBLIC)).after(0)
    assert SECRET in str(opened)
    delete(collector, SECRET)
    assert holding(collector.home.root, SECRET) == set()
    collector.after(120)  # in which it stores its incidents, and reminders of them
    assert holding(collector.home.root, SECRET) == set()
    delete(collector, PUBLIC)
    [resolved] = collector.after(2)
    assert (resolved["type"], resolved["data"]["id"]) == ("incident.resolved", opened["data"]["id"])
    assert resolved["data"]["resolved_as"] == "deleted"
    assert (resolved["data"]["run_id"], resolved["data"]["url"]) == (None, f"{PAGES}/runs")
    assert holding(collector.home.root, PUBLIC) == set()


def test_an_alert_that_was_waiting_goes_without_its_example(collector):
    collector.start({"content": True}).tell(story(SECRET)).work()
    fail_once(collector.delivery, collector.inbox)
    assert SECRET.encode() in collector.inbox.attempts[0].body
    delete(collector, SECRET)
    posts = collector.after(2)
    assert [post["type"] for post in posts] == ["incident.opened", "incident.resolved"]
    assert SECRET not in str(posts)


def test_a_step_of_the_alerter_that_a_deletion_overtakes_stores_nothing(collector, monkeypatch):
    collector.start().tell(story(SECRET))
    list(collector.processor.catch_up())
    save = collector.alerter._save
    with monkeypatch.context() as patch:
        patch.setattr(collector.alerter, "_save", lambda *a: [delete(collector, SECRET), save(*a)])
        collector.alerter.step()
    assert collector.after(2) == []
    assert holding(collector.home.root, SECRET) == set()


@pytest.mark.parametrize("stream", ["journal", "verdicts", "outbox"])
def test_a_delivery_that_was_behind_sends_only_the_rest(collector, stream):
    with (
        inbox() as box,
        LocalBackend(collector.home, Config()) as backend,
        closing(Outbox(collector.home.relay)) as outbox,
    ):
        exporter, feed = Exporter(endpoint=box.url, content=True), Feed(backend.store)
        if stream == "journal":
            deleted = {"tombstones": backend.tombstones, "edition": feed.edition}
            delivery = streams.forwarding(exporter, backend.journal, "ourselves", **deleted)
        elif stream == "verdicts":
            delivery = streams.verdicts(exporter, feed, "ourselves")
        else:
            delivery = Shipment(
                outbox, OtlpDestination(OtlpConfig(box.url)), lambda: None
            ).delivery()
        for export in both():
            outbox.put(export, collector.now)
        collector.start().append(both())
        collector.work()
        fail_once(delivery, box)
        assert SECRET.encode() in sent(box.attempts)
        delete(collector, SECRET)
        assert delivery.drain(60)
    assert SECRET.encode() not in sent(box.posts)
    assert PUBLIC.encode() in sent(box.posts)


def sent(posts):
    zipped = (post.headers.get("content-encoding") == "gzip" for post in posts)
    return b"".join(
        gzip.decompress(p.body) if z else p.body for p, z in zip(posts, zipped, strict=True)
    )
