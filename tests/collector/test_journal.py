import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from checkrein.collector.journal import Entry, Journal, JournalTooNew, JournalUnavailable

NOISE = random.Random(1).randbytes(100_000)  # does not compress


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "state" / "journal.db", lock_timeout=0.05) as journal:
        yield journal


def offsets(entries):
    return [entry.offset for entry in entries]


def test_entries_and_cursors_outlive_the_process(journal):
    assert (journal.head(), journal.cursor("processor"), journal.append([])) == (0, None, 0)
    assert journal.append([("traces", b"a"), ("logs", b"b")]) == 2
    assert journal.append([("metrics", b"")]) == 3
    journal.advance("processor", 2)
    journal.advance("processor", 1)
    with Journal(journal.path) as again:
        second, third = again.read(1)
        assert (again.head(), again.cursor("processor")) == (3, 2)
    assert second == Entry(2, "logs", b"b", second.received_ns)
    assert third == Entry(3, "metrics", b"", third.received_ns)


def test_reads_are_bounded_but_always_advance(journal):
    journal.append([("traces", bytes(1000))] * 5)
    assert offsets(journal.read(0, 3)) == [1, 2, 3]
    assert offsets(journal.read(0, max_bytes=2500)) == [1, 2]
    assert offsets(journal.read(3, max_bytes=1)) == [4]


def test_it_tells_when_the_entry_after_an_offset_was_received(journal, monkeypatch):
    assert journal.received_after(0) is None
    for now in (10, 20, 30):
        monkeypatch.setattr(time, "time_ns", lambda now=now: now)
        journal.append([("traces", b"a")])
    assert list(map(journal.received_after, range(4))) == [10, 20, 30, None]
    journal.trim(1, max_bytes=0)
    assert journal.received_after(0) == 20


def test_only_the_owner_can_read_it(journal):
    journal.append([("traces", b"a")])
    modes = [path.stat().st_mode & 0o777 for path in journal.path.parent.iterdir()]
    assert modes == [0o600] * 3


def test_trimming_by_age_spares_the_unprocessed_and_reuses_no_offset(journal):
    journal.append([("traces", b"a")] * 3)
    assert journal.trim(3, before_ns=journal.read(0)[0].received_ns) == 0
    assert journal.trim(2, before_ns=time.time_ns() + 1) == 2
    assert offsets(journal.read(0)) == [3]
    assert journal.trim(3, max_bytes=0) == 1
    assert journal.head() == 3
    assert journal.append([("traces", b"b")]) == 4


def test_trimming_by_size_drops_the_oldest_and_shrinks_the_file(journal):
    journal.append([("traces", NOISE)] * 10)
    assert journal.trim(4, max_bytes=250_000) == 4
    assert journal.trim(10, max_bytes=250_000) == 4
    assert offsets(journal.read(0)) == [9, 10]
    assert journal.path.stat().st_size < 300_000


def test_a_newer_format_is_refused(journal):
    with closing(sqlite3.connect(journal.path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(JournalTooNew, match=r"format 99.*upgrade"):
        Journal(journal.path)


def test_a_file_of_another_kind_is_named(tmp_path):
    (tmp_path / "other").write_bytes(NOISE)
    with pytest.raises(JournalUnavailable, match="other: file is not a database"):
        Journal(tmp_path / "other")


def test_a_held_lock_refuses_writes_until_released(journal):
    with closing(sqlite3.connect(journal.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(JournalUnavailable, match="locked"):
            journal.append([("traces", b"a")])
        assert journal.read(0) == []
    assert journal.append([("traces", b"a")]) == 1


def test_a_full_disk_stores_nothing_and_recovers(journal):
    journal._writer._db.execute("PRAGMA max_page_count = 10")
    with pytest.raises(JournalUnavailable, match="full"):
        journal.append([("traces", b"fits"), ("traces", NOISE)])
    journal._writer._db.execute("PRAGMA max_page_count = 1000")
    assert journal.append([("traces", NOISE)]) == 1


def test_threads_share_one_journal(journal):
    def append_and_read(number):
        offset = journal.append([("logs", b"%d" % number)])
        return int(journal.read(offset - 1, 1)[0].body)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(append_and_read, range(20))) == list(range(20))


WRITER = """
import os, pathlib, signal, sys
from checkrein.collector.journal import Journal
journal = Journal(pathlib.Path(sys.argv[1]))
for number in range(10):
    journal.append([("logs", f"{os.getpid()} {number}".encode())])
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_processes_that_start_together_and_are_killed_lose_nothing(tmp_path):
    path = tmp_path / "journal.db"
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [-9] * 3
    with Journal(path) as journal:
        assert len({entry.body for entry in journal.read(0)}) == journal.head() == 30
