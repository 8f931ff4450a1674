"""`checkrein delete` in one home."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from typer.main import get_command

from checkrein.collector.base.errors import UserError
from checkrein.collector.cli import app
from checkrein.collector.config import Config
from checkrein.collector.evaluation import parts
from checkrein.collector.journal import Journal
from checkrein.collector.runs.correlation import PART
from checkrein.collector.service.local import LocalBackend
from checkrein.semconv.otlp.records import count_records
from checkrein.semconv.otlp.values import EXPORTS, signal_of
from checkrein.shims import tombstones
from checkrein.shims.home import Home
from tests.collector.scan.test_scan import leave, typed
from tests.support.forensics import holding
from tests.support.replays import recording
from tests.support.spooling import spool_recording
from tests.support.stored_runs import hidden_failure
from tests.support.stories import Story

SECRET, PUBLIC = "the walrus is called Ingeborg", "the heron is called Tancred"


@pytest.fixture
def here():
    with LocalBackend(Home.find(), Config(timing={"grace_seconds": 0})) as backend:
        yield backend


def story(text):
    return Story(text).shell(f"echo {text}", text, 1, told=text).answer(text)


def together(*exports):
    """As a gateway batches them."""
    merged = {}
    for export in exports:
        merged.setdefault(signal_of(export), type(export)()).MergeFrom(export)
    return list(merged.values())


def both():
    return together(*story(SECRET).exports("private"), *story(PUBLIC).exports("public"))


def send(backend, exports):
    for export in exports:
        backend.ingester.accept(export)
    backend.flush()
    return backend.store.reports()


def deleted(*words):
    return json.loads(typed("delete", "--json", *words))


def sessions(backend):
    return sorted({report.session_id for report in backend.store.reports()})


def records(entries):
    return sum(count_records(EXPORTS[one.signal].FromString(one.body)) for one in entries)


def test_no_byte_is_left_and_the_other_session_of_its_batches_is_whole(here):
    here.home.endpoint.write_text('{"url": "http://name:pw@127.0.0.1:9"}')  # the outbox is unread
    outbox, root = here.relay.outbox, here.home.root
    here.journal.advance("behind", 0)
    here.publish(both())
    for one in both():
        outbox.set_aside(signal_of(one), one.SerializeToString(), 99, "refused", time.time_ns())
    here.flush()
    by_session = {report.session_id: report for report in here.store.reports()}
    with here.store.writing() as writer:
        writer.set_aside(here.store.find_runs(by_session["private"].id).popitem()[1])
    (root / "scan.tmp").mkdir()
    (root / "scan.tmp/0").write_text(SECRET)
    places = here.journal.head(), here.store.cursor(), outbox.head(), outbox.cursor("journal")
    assert holding(root, SECRET) >= {"store.db", "journal.db", "relay.db", "scan.tmp"}

    said = typed("delete", by_session["private"].id[:8])

    assert "Deleted 1 session, with 1 run." in said
    assert "collector at 127.0.0.1:9 was already sent" in said
    assert holding(root, SECRET) == holding(root, "private") == set()
    assert holding(root, by_session["private"].id) == set()
    assert places == (
        here.journal.head(),
        here.store.cursor(),
        outbox.head(),
        outbox.cursor("journal"),
    )
    assert (here.journal.cursor("behind"), here.journal.expired("behind")) == (0, 0)
    own = sum(map(count_records, story(PUBLIC).exports("public")))
    assert records(here.journal.read(0)) == records(outbox.read(0)) == own
    assert outbox.aside_by_reason() == [(own, "refused")]
    assert list(here.recheck()) == []
    assert here.store.reports() == [by_session["public"]]


def test_it_does_not_come_back_by_a_replay_or_by_going_on(here):
    send(here, both())  # which this processor keeps in memory
    deleted("--session", "private")
    longer = story(SECRET).begin(SECRET).answer(SECRET)
    here.publish(longer.exports("private"))
    send(here, [*both(), *longer.exports("private")])
    list(here.recheck())
    assert sessions(here) == ["public"]
    assert holding(here.home.root, SECRET) == set()


def test_the_processor_passes_over_what_a_journal_still_has(here):
    send(here, both())
    deleted("--session", "private")
    with Journal(here.home.journal) as unfiltered:
        unfiltered.append([(signal_of(one), one.SerializeToString()) for one in both()])
    here.flush()
    assert "store.db" not in holding(here.home.root, SECRET)


def test_a_trace_of_standard_spans_that_names_no_session(here):
    exports = [hidden_failure(SECRET, SECRET), hidden_failure(PUBLIC, PUBLIC)]
    by_prompt = {report.prompt: report for report in send(here, together(*exports))}
    deleted(by_prompt[SECRET].id)
    assert send(here, exports) == [by_prompt[PUBLIC]]
    assert holding(here.home.root, SECRET) == set()


def test_neither_the_relay_nor_a_scan_reads_its_transcript_again(here, throwaway_home, tmp_path):
    played = recording("claude-code", "subagent")
    leave(throwaway_home, "claude-code", "subagent")
    spool_recording(here.home, played, tmp_path)
    root, *_, child = send(here, [])
    assert holding(here.home.root, root.session_id) >= {"relay.db", "store.db"}
    [session] = deleted(child.id)["sessions"]
    assert {root.id, child.id} <= set(session["runs"])
    spool_recording(here.home, played, tmp_path)
    assert "Skipped: 1 deleted session." in typed("scan")
    assert send(here, []) == []
    assert holding(here.home.root, root.session_id) == holding(here.home.root, root.prompt) == set()


def test_a_scanned_session_does_not_come_back_as_a_copy_of_itself(
    here, throwaway_home, monkeypatch
):
    [path] = leave(throwaway_home, "claude-code", "clean")
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "its-earlier-name")
        typed("scan")
    [run] = here.store.reports()
    deleted("--origin", "imported")
    path.with_name("fork.jsonl").write_text(path.read_text().replace(run.session_id, "fork"))
    assert "Skipped: 1 deleted session." in typed("scan")
    assert here.store.reports() == []
    assert holding(here.home.root, run.session_id) == holding(here.home.root, run.prompt) == set()


def test_every_part_of_a_long_session_goes(here, monkeypatch):
    monkeypatch.setattr(parts, "PART_EVENTS", 16)
    long = story(SECRET)
    for _ in range(8):
        long.begin(SECRET).shell("ls").answer()
    first, *_ = send(here, long.exports())
    assert sum(PART in one for one in here.store.case_ids()) > 1
    assert len(deleted(first.id)["sessions"][0]["runs"]) == 9
    assert (here.store.case_ids(), holding(here.home.root, SECRET)) == ([], set())


def test_a_dry_run_says_the_same_and_deletes_nothing(here):
    before = send(here, both())
    planned = deleted("--harness", "opencode", "--dry-run")
    assert "Would delete 2 sessions" in typed("delete", "--harness", "opencode", "--dry-run")
    assert (here.store.reports(), here.tombstones.exist()) == (before, False)
    assert typed("delete", "--harness", "codex") == "No stored run matches.\n"
    assert deleted("--harness", "opencode") == planned | {"dry_run": False}
    assert here.store.reports() == []


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        ([], "give a run, or a filter"),
        ([""], "RUN is empty"),
        (["--harness", "opencode", "--until", ""], "--until is empty"),
        (["last", "--harness", "opencode"], "not both"),
        (["nothing"], "no run's id starts with"),
    ],
)
def test_a_doubtful_choice_is_refused(words, refusal):
    with pytest.raises(UserError, match=refusal):
        typed("delete", *words)


def test_it_takes_every_filter_of_runs():
    commands = get_command(app).commands
    runs, delete = ({one.name for one in commands[name].params} for name in ("runs", "delete"))
    assert runs - delete == {"last", "every"}


def test_a_damaged_batch_is_blanked_and_keeps_its_place(here):
    send(here, both())
    with closing(sqlite3.connect(here.home.journal)) as db, db:
        db.execute("UPDATE entries SET body = ? WHERE id = 1", [SECRET.encode()])
    deleted("--session", "private")
    assert holding(here.home.root, SECRET) == set()
    with pytest.raises(ValueError, match="damaged"):
        assert here.journal.read(0)[0].body


def test_only_the_newest_tombstones_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tombstones, "MOST", 2)
    kept = tombstones.HomeTombstones(tmp_path)
    for name in "abc":
        kept.add([name])
    assert kept.among("abcd") == {"b", "c"}
    assert kept.path.stat().st_mode & 0o077 == 0
