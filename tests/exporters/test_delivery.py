import queue
import threading

import pytest

from checkrein.collector.journal import Journal, JournalUnavailable
from checkrein.exporters.delivery import (
    Backoff,
    Delivered,
    Delivery,
    Dropped,
    PartlyRejected,
    Retry,
    Split,
)

QUICK = Backoff(first=0.001, longest=0.001)


class Scripted:
    """Answers with the given outcomes, then delivers everything."""

    def __init__(self, *outcomes):
        self.outcomes = list(outcomes)
        self.sent = []

    def encode(self, entries):
        return [entry.body.decode() for entry in entries]

    def send(self, payload, timeout):
        self.sent.append(payload)
        outcome = self.outcomes.pop(0) if self.outcomes else Delivered(1)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "journal.db") as journal:
        journal.append([("logs", b"a"), ("logs", b"b")])
        yield journal


def deliver(journal, destination):
    delivery = Delivery("test", journal, destination, backoff=QUICK)
    assert delivery.drain(30)
    assert journal.cursor("test") == journal.head()
    return delivery.counters


def test_only_what_failed_is_sent_again(journal):
    destination = Scripted(Delivered(1), Retry("busy"), RuntimeError("bug"))
    counters = deliver(journal, destination)
    assert destination.sent == ["a", "b", "b", "b"]
    assert (counters.delivered, counters.retries) == (2, 2)


def test_final_refusals_are_counted_and_not_retried(journal):
    destination = Scripted(PartlyRejected(5, 2, "old"), Dropped(4, "HTTP 400"))
    counters = deliver(journal, destination)
    assert destination.sent == ["a", "b"]
    assert (counters.delivered, counters.rejected, counters.dropped) == (3, 2, 4)
    assert counters.last_error == "4 records dropped: HTTP 400"


def test_the_parts_of_a_split_keep_their_place(journal):
    destination = Scripted(Split(["a1", "a2"]))
    deliver(journal, destination)
    assert destination.sent == ["a", "a1", "a2", "b"]


def test_an_entry_that_cannot_be_encoded_costs_only_itself(journal):
    journal.append([("logs", b"\xff"), ("logs", b"c")])
    destination = Scripted()
    assert deliver(journal, destination).unreadable == 1
    assert destination.sent == ["a", "b", "c"]


def test_a_requested_wait_holds_the_cursor_across_drains_and_restarts(journal):
    destination = Scripted(Retry("HTTP 429", after=600))
    delivery = Delivery("test", journal, destination)
    assert [delivery.drain(30), delivery.drain(30)] == [False, False]
    assert (destination.sent, journal.cursor("test")) == (["a"], None)
    assert deliver(journal, Scripted()).delivered == 2
    assert deliver(journal, Scripted()).delivered == 0


def test_a_cursor_that_cannot_be_saved_causes_no_duplicates(journal, monkeypatch):
    def fail_once(name, offset):
        monkeypatch.undo()
        raise JournalUnavailable("disk is full")

    monkeypatch.setattr(journal, "advance", fail_once)
    destination = Scripted()
    assert deliver(journal, destination).retries == 1
    assert destination.sent == ["a", "b"]


def test_a_dead_destination_stalls_nobody_and_stops_on_request(journal):
    arrived = queue.Queue()
    healthy = Scripted()
    healthy.send = lambda payload, timeout: arrived.put(payload) or Delivered(1)
    loops = [
        Delivery("dead", journal, Scripted(Retry("down", after=600))),
        Delivery("healthy", journal, healthy),
    ]
    threads = [threading.Thread(target=loop.run, args=(600,), daemon=True) for loop in loops]
    for thread in threads:
        thread.start()
    assert [arrived.get(timeout=10) for _ in "ab"] == ["a", "b"]
    journal.append([("logs", b"c")])
    loops[1].wake()
    assert arrived.get(timeout=10) == "c"
    for loop, thread in zip(loops, threads, strict=True):
        loop.stop()
        thread.join(10)
        assert not thread.is_alive()
    assert (journal.cursor("dead"), journal.cursor("healthy")) == (None, 3)


def test_backoff_doubles_with_jitter_up_to_its_limit():
    backoff = Backoff(first=1, longest=30)
    for failures, ceiling in ((1, 1), (2, 2), (5, 16), (10**6, 30)):
        delays = {backoff.delay(failures, 0) for _ in range(20)}
        assert len(delays) > 1
        assert ceiling / 2 <= min(delays) <= max(delays) <= ceiling
    assert (backoff.delay(1, 120), backoff.delay(1, 1e300)) == (120, 3600)


def test_what_comes_during_a_round_goes_together_in_the_next(journal):
    pages = queue.Queue()

    class Trickling(Scripted):
        def encode(self, entries):
            return ["".join(super().encode(entries))]

        def send(self, payload, timeout):
            journal.append([("logs", b"c")])
            return super().send(payload, timeout)

    def read(after):
        pages.put(page := Journal.read(journal, after))
        return page

    journal.read, destination = read, Trickling()
    delivery = Delivery("test", journal, destination)
    thread = threading.Thread(target=delivery.run, args=[3600])
    thread.start()
    try:
        assert [len(pages.get(timeout=30)) for _ in range(2)] == [2, 1]
        journal.append([("logs", b"d")])
        delivery.wake()
        assert [len(pages.get(timeout=30)) for _ in range(2)] == [2, 1]
    finally:
        delivery.stop()
        thread.join()
    assert destination.sent == ["ab", "cd"]
