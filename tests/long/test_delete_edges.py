"""`checkrein delete` among several senders, on native telemetry, and when it is hindered."""

import sqlite3
from contextlib import closing

import pytest

from checkrein.collector.config import Config
from checkrein.collector.deletion import in_home
from checkrein.collector.journal import Journal
from checkrein.collector.service.local import LocalBackend
from checkrein.collector.store.writer import Writer
from checkrein.semconv import attributes
from checkrein.semconv.otlp.records import contents
from checkrein.semconv.otlp.values import signal_of, write_attributes
from checkrein.shims.home import Home
from checkrein.shims.relay.replay import replay
from tests.collector.deletion.test_delete import PUBLIC, SECRET, both, deleted, send, story
from tests.native.test_native import HARNESSES, native
from tests.support.forensics import holding
from tests.support.replays import recording
from tests.support.reporting import Machine, reports_in
from tests.support.spooling import spool_recording
from tests.support.stories import judged


@pytest.fixture
def here():
    with LocalBackend(Home.find(), Config(timing={"grace_seconds": 0})) as backend:
        yield backend


def send_as(here, resource, text):
    """Past the receiver, which lets no sender name its own token."""
    for export in story(text).exports():
        for envelope in contents(export):
            envelope.resource.attributes.extend(write_attributes(resource))
        here.journal.append([(signal_of(export), export.SerializeToString())])
    return send(here, [])


def test_a_session_that_a_machine_judged_goes_with_its_later_runs(here, tmp_path):
    told = story(SECRET).begin("And again.").answer()
    with Machine(tmp_path / "machine") as machine:
        verdicts = machine.judge(told.exports("private"))
        verdicts += machine.judge(story(PUBLIC).exports("public"))
        first = next(run for run in send(here, verdicts) if run.session_id == "private")
        said = deleted(first.id)
        later = machine.judge(told.begin("Once more.").answer().exports("private"))
    assert len(said["sessions"][0]["runs"]) == 2
    assert f"The copy on {first.judged_on}." in said["out_of_reach"][-1]
    assert reports_in(later)
    assert [run.session_id for run in send(here, [*verdicts, *later])] == ["public"]
    assert holding(here.home.root, "private") == holding(here.home.root, first.id) == set()


def test_verdicts_that_were_waiting_on_the_machine_never_leave():
    with Machine(Home.find().root) as machine:
        machine.publish([*story(SECRET).exports("private"), *story(PUBLIC).exports("public")])
        machine.collect()
        machine.take(seconds_later=5)
        deleted("--session", "private")
        assert {one.report.session_id for one in reports_in(machine.unsent())} == {"public"}


@pytest.mark.parametrize("name", [attributes.TOKEN_NAME, attributes.MACHINE_ID])
def test_another_senders_session_of_the_same_name_is_recorded(here, name):
    send_as(here, {name: "ours"}, SECRET)
    deleted("last")
    send_as(here, {name: "ours"}, SECRET)
    [run] = send_as(here, {name: "theirs"}, PUBLIC)
    assert run.prompt == PUBLIC
    assert holding(here.home.root, SECRET) == set()
    deleted("--harness", "nothing")  # which goes by the tombstones, with this run's id among them
    assert here.store.reports() == [run]
    assert holding(here.home.root, PUBLIC) >= {"journal.db", "store.db"}


@pytest.mark.parametrize(
    "name", [attributes.TOKEN_NAME, attributes.MACHINE_ID, attributes.HOST_NAME]
)
def test_a_stored_session_of_the_same_name_stays_whole_and_goes_on(here, name):
    send_as(here, {name: "ours"}, SECRET)
    theirs = next(run for run in send_as(here, {name: "theirs"}, PUBLIC) if run.prompt == PUBLIC)
    assert len(deleted("--where", f"{name}=ours")["sessions"]) == 1
    assert send_as(here, {name: "ours"}, SECRET) == [theirs]
    assert holding(here.home.root, SECRET) == set()
    assert holding(here.home.root, PUBLIC) >= {"journal.db", "store.db"}
    head = here.journal.head()
    send_as(here, {name: "theirs"}, PUBLIC)
    assert here.journal.head() > head


def test_a_later_session_under_the_same_traceparent_is_recorded(here, tmp_path):
    parent = f"00-{'a' * 32}-{'b' * 16}-01"
    spool_recording(here.home, recording("codex", "clean"), tmp_path, traceparent=parent)
    [first] = send(here, [])
    deleted(first.id)
    spool_recording(here.home, recording("opencode", "clean"), tmp_path, traceparent=parent)
    [second] = send(here, [])
    assert (second.harness.name, second.trace_id) == ("opencode", first.trace_id)
    [alone] = judged(replay(recording("opencode", "clean")))
    assert (second.tool_calls, second.attribution) == (alone.tool_calls, alone.attribution)


@pytest.mark.parametrize("harness", HARNESSES)
def test_native_telemetry_goes_with_the_records_that_no_dialect_reads(here, harness):
    [run] = send(here, native(harness, "clean"))
    prompt = run.prompt.strip('"')
    assert holding(here.home.root, prompt)
    deleted(run.id)
    assert send(here, native(harness, "clean")) == []
    assert holding(here.home.root, prompt) == holding(here.home.root, run.session_id) == set()


@pytest.mark.parametrize(
    ("owner", "step", "by"),
    [(Writer, "drop_cases", "last"), (Journal, "rewrite", "last"), (in_home, "_rebuild", "id")],
)
def test_the_same_command_finishes_one_that_was_cut_short(here, monkeypatch, owner, step, by):
    later = story(SECRET)
    later.run.time_ns += 1
    _, last = send(here, [*story(PUBLIC).exports("public"), *later.exports("private")])
    run = last.id[:8] if by == "id" else by
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            deleted(run)
    assert holding(here.home.root, SECRET)
    deleted(run)
    assert [report.prompt for report in here.store.reports()] == [PUBLIC]
    assert holding(here.home.root, SECRET) == set()


def test_a_reader_that_keeps_the_old_pages_is_told_of(here, monkeypatch):
    send(here, both())
    monkeypatch.setattr(in_home, "_TIMEOUT_SECONDS", 0)
    with closing(sqlite3.connect(here.home.store)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM runs").fetchall()
        with pytest.raises(OSError, match=r"may still be in .*store\.db.*again"):
            deleted("--session", "private")
    deleted("--session", "private")
    assert holding(here.home.root, SECRET) == set()
