"""OpenClaw's stored sessions, in shapes that real ones have."""

import json
import sqlite3
from contextlib import closing

import pytest

from checkrein.semconv.messages import text_of
from checkrein.shims.relay import transcript_files
from tests.shims.past.sessions import (
    SESSION,
    START_MS,
    Read,
    asks,
    assert_named_as_not_read,
    assert_rows_hold_what_is_quoted,
    entries,
    iso,
    reply,
    result,
    user,
    write,
)

CHAT = user("Which shelf is free?"), reply("The upper one.")
MIRROR = reply("The upper one.", provider="openclaw", model="delivery-mirror", usage={})
NOTICE = reply("Try later.", provider="openclaw", model="gateway-injected", usage={})
OPTIONS = "".join(f"--shelf-{number} <n>  Load that many tiles\n" for number in range(60))


def ran(told, printed=None):
    details = {"status": "completed", "exitCode": 0, "aggregated": printed or told}
    return result("exec", told, details=details)


@pytest.fixture
def path(throwaway_home):
    return throwaway_home / f".openclaw/agents/main/sessions/{SESSION}.jsonl"


@pytest.fixture
def store(throwaway_home):
    def run(rows):
        (folder := throwaway_home / ".openclaw/agents/main/agent").mkdir(parents=True)
        columns = "session_id, seq, created_at, event_json, event_zstd, event_utf8_bytes"
        with closing(sqlite3.connect(folder / "openclaw-agent.sqlite")) as db, db:
            db.execute(f"CREATE TABLE transcript_events ({columns})")
            values = [(SESSION, seq, START_MS, json.dumps(row)) for seq, row in enumerate(rows)]
            db.executemany("INSERT INTO transcript_events VALUES (?, ?, ?, ?, NULL, NULL)", values)

    return run


@pytest.fixture(params=["file", "database"])
def read(request, path, store):
    def run(*items, **header):
        rows = entries(*items, **header)
        write(path, rows) if request.param == "file" else store(rows)
        return Read("openclaw")

    return run


def test_evidence_names_the_rows_that_hold_it(path):
    write(path, entries(user("Any tiles?"), asks("exec", "ls tiles"), ran("blue"), reply("One.")))
    assert_rows_hold_what_is_quoted(Read("openclaw"), path, "Any tiles?", "blue", "One.")


@pytest.mark.parametrize(
    "mirror", [MIRROR, reply("The upper one.", openclawDeliveryMirror={"kind": "channel-final"})]
)
def test_a_copy_of_what_went_to_the_chat_is_neither_reply_nor_history(read, mirror):
    found = read(*CHAT, mirror, user("Thanks."), reply("Any time."))
    _, second = found["model_call"]
    assert text_of(second.input) == "The upper one.\nThanks."
    assert (found.endings, found.broken) == (["completed"] * 2, set())


def test_its_own_notice_does_not_turn_a_failure_into_an_answer(read):
    found = read(user("There?"), reply("", "error", errorMessage="429"), NOTICE)
    assert (found.endings, found.broken) == (["failed"], set())
    assert {notice.text for notice in found["notice"]} == {"429", "Try later."}


@pytest.mark.parametrize(
    ("told", "printed"),
    [
        ("--token ***  The pass", "--token <token>  The pass"),
        ("key=glazed…1234", "key=glazed-and-fired-at-cone-six-1234"),
        ("--token <token>  The pass", "--token ***  The pass"),
        ("BEGIN\n…redacted…\nEND", "BEGIN\nfirst line of it\nsecond line of it\nEND"),
    ],
)
def test_a_mask_is_no_cut_and_no_change(read, told, printed):
    shown = ran(f"{OPTIONS}{told}\nSee the manual.", f"{OPTIONS}{printed}\nSee the manual.")
    found = read(user("Options?"), asks("exec", "kiln --help"), shown, reply("Many."))
    assert found["tool_call"][0].observed.output == shown["content"][0]["text"]
    assert found.broken == set()


def test_a_mask_does_not_excuse_a_cut(read):
    shown = ran(f"--token ***\n{OPTIONS[:900]}", f"--token <token>\n{OPTIONS}")
    found = read(user("Options?"), asks("exec", "kiln --help"), shown, reply("Many."))
    assert found.broken == {"context.truncation-disclosed"}


def test_calls_that_share_an_id_are_apart(read):
    found = read(user("Go."), asks("exec", "ls", "pwd"), ran("blue"), ran("/srv"), reply("Done."))
    calls = [(call.id, call.command, call.observed.output) for call in found["tool_call"]]
    assert calls == [("e1/1/c1", "ls", "blue"), ("e1/1/c1#2", "pwd", "/srv")]
    assert found.broken == set()


def test_a_prompt_accepted_again_with_no_reply_between_is_not_doubled(read):
    found = read(*CHAT, user("News?"), NOTICE, user("News?"), reply("None."))
    assert ([prompt.text for prompt in found["prompt"]], found.broken) == (["News?"], set())


def test_a_last_prompt_with_no_reply_is_a_run_that_was_cut_off(read):
    assert read(*CHAT, user("And now?")).endings == ["completed", "abandoned"]


def test_a_reset_empties_the_history(read):
    found = read(*CHAT, {"type": "reset", "reason": "new"}, user("Hello."), reply("Hello!"))
    last = found["model_call"][-1]
    assert (last.kept, text_of(last.input), found.broken) == (0, "Hello.", set())


def test_what_a_fork_copied_is_history_and_no_run(read):
    fork = {"parentSession": "origin", "timestamp": iso(START_MS + 5000)}
    [run] = read(*CHAT, user("Thanks."), reply("Any time."), **fork)["run"]
    assert text_of(run.input) == "Thanks."


def test_a_newer_format_is_named_as_not_read(read):
    assert_named_as_not_read(read(*CHAT, version=5), 5)


def test_each_session_is_read_once(path, store):
    store(entries(*CHAT))
    write(path, entries(*CHAT))
    write(path.with_name("old.jsonl.reset.2026-05-04T10-00-00"), entries(*CHAT, id="old"))
    write(path.with_name("old.checkpoint.0a1b.jsonl"), entries(*CHAT, id="checkpoint"))
    write(path.with_name("old.trajectory.jsonl"), [{"type": "session.started"}])
    found = Read("openclaw")
    assert [run.session_id for run in found["run"]] == [SESSION, "old"]
    assert (found.coverage.records, found.coverage.unreadable) == (6, [])


@pytest.mark.parametrize(
    ("items", "harness"),
    [
        (CHAT, "pi"),
        ((*CHAT * 30, MIRROR), "openclaw"),
        ((*CHAT, asks("exec", "ls"), ran("blue")), "openclaw"),
        (({"type": "custom", "customType": "model-snapshot"}, *CHAT), "openclaw"),
        ((user("Hello.") | {"__openclaw": {}},), "openclaw"),
    ],
)
def test_a_file_is_told_from_pis_by_its_content_or_else_its_place(items, harness, path, tmp_path):
    assert (
        transcript_files.identify(write(tmp_path / "copy.jsonl", entries(*items))).harness
        == harness
    )
    assert transcript_files.identify(write(path, entries(*items))).harness == "openclaw"


def test_a_provider_and_its_tokens_are_named_as_in_pi(read):
    usage = {"input": 900, "output": 40, "reasoning": 30}
    [call] = read(user("Go."), reply("Done.", provider="amazon-bedrock", usage=usage))["model_call"]
    assert (call.provider, call.usage.reasoning_tokens) == ("aws.bedrock", 30)
