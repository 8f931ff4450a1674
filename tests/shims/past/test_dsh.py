"""dsh's logs of format 0, in the shapes that the types of dsh 0.1 declare."""

import json

import pytest
import zstandard

from checkrein.semconv.dialects import events_of
from checkrein.semconv.messages import text_of
from checkrein.shims.relay import transcript_files
from tests.shims.past.sessions import (
    START_MS,
    Read,
    assert_named_as_not_read,
    assert_rows_hold_what_is_quoted,
    text,
    write,
)

PACKED = {"type": "text-chunks", "data": {"dt": [1, 1], "texts": ["Jus", "t o", "ne."]}}


def event(kind, surface=None, **data):
    return {"type": kind, "data": data} | ({"surfaceOp": surface} if surface else {})


def user(words, surface="append", kind="user"):
    return event("user/message", surface, role="user", source={"kind": kind}, content=[text(words)])


def reply(*blocks):
    return event("assistant/message", "append", message={"role": "assistant", "content": blocks})


def finish(kind, **more):
    return event("assistant/chunk", chunk={"type": "finish", "reason": {"kind": kind, **more}})


def work(**outputs):
    """Calls that all have one id, and their results."""
    calls = [{"name": "bash", "arguments": json.dumps({"command": name})} for name in outputs]
    yield reply(*({"type": "tool-call", "id": "c1"} | call for call in calls))
    yield from (event("tool/call", callId="c1", **call) for call in calls)
    for output in outputs.values():
        block = {"type": "tool-result", "toolCallId": "c1", "content": [text(output)]}
        yield event("tool/result", "append", message={"role": "user", "content": [block]})


def turn(number, *events):
    end = event("turn/end", turn=number, reason={"kind": "completed"})
    return [event("turn/start", turn=number), *events, end]


@pytest.fixture
def path(throwaway_home):
    return throwaway_home / ".dsh/sessions/kiln/one/session.jsonl"


@pytest.fixture
def read(path):
    def run(events, **header):
        about = {"type": "session", "version": 0, "id": "one", "createdAt": START_MS}
        rows, seq = [about | header], 0
        for one in events:
            names = ("seq0", "time0") if one is PACKED else ("seq", "time")
            rows.append(one | dict(zip(names, (seq, START_MS + 1000 * seq), strict=True)))
            seq += 3 if one is PACKED else 1
        write(path, rows)
        return Read("dsh")

    return run


def test_format_0_is_read_and_evidence_names_its_rows(read, path):
    answer = PACKED, finish("stop"), reply(text("Just one."))
    found = read(turn(1, user("Any tiles?"), *work(inventory="blue"), *answer))
    assert (found.endings, found["loss"], found.broken) == (["completed"], [], set())
    assert found["model_call"][-1].finish_reasons == ["stop"]
    assert_rows_hold_what_is_quoted(found, path, "Any tiles?", "blue", "Just one.")
    assert transcript_files.identify(path).harness == "dsh"


def test_a_stream_that_failed_is_a_request(read):
    failed = finish("error", failure={"code": "RATE_LIMIT"})
    found = read(turn(1, user("Go."), failed, reply(text("Done."))))
    assert [call.error_type for call in found["model_call"]] == ["RATE_LIMIT", None]


def test_replaced_messages_leave_the_history(read):
    summary = user("So far.", {"op": "replace", "start": 1, "end": 2}, "plugin")
    first = turn(1, user("One."), reply(text("Uno.")))
    found = read([*first, summary, *turn(2, user("Two."), reply(text("Dos.")))])
    last = found["model_call"][-1]
    assert (last.kept, text_of(last.input), found.broken) == (0, "So far.\nTwo.", set())


def test_what_a_fork_copied_is_no_run(read):
    copied = turn(1, user("One."), reply(text("Uno.")))
    found = read([*copied, *turn(2, user("Two."), reply(text("Dos.")))], seedLength=len(copied))
    assert [text_of(run.input) for run in found["run"]] == ["Two."]


def test_calls_that_share_an_id_are_apart(read):
    found = read(turn(1, user("Go."), *work(ls="blue", pwd="/srv"), reply(text("Done."))))
    calls = [(call.command, call.record, call.observed.error_type) for call in found["tool_call"]]
    assert calls == [("ls", "session.jsonl:7", None), ("pwd", "session.jsonl:8", None)]
    assert found.broken == set()


def test_a_newer_format_is_named_as_not_read(read):
    found = read(turn(1, user("Go."), reply(text("Done."))), version=5)
    assert_named_as_not_read(found, 5)


def test_a_torn_last_line_is_counted(read, path):
    read(turn(1, user("Go."), reply(text("Done."))))
    path.write_text(path.read_text() + '{"type": "turn/st')
    assert Read("dsh").coverage.lost == 1


def test_a_compressed_log_can_be_given_by_name(read, path):
    read(turn(1, user("Go."), reply(text("Done."))))
    packed = path.with_suffix(".jsonl.zstd")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    exports = transcript_files.translate([transcript_files.identify(packed)])
    assert "completed" in [e.ending for one in exports for e in events_of(one) if e.kind == "run"]


@pytest.mark.parametrize("sound_rows", [0, 4])
def test_a_damaged_compressed_log_is_named_as_unreadable(read, path, sound_rows):
    read(turn(1, user("Go."), reply(text("Done."))))
    lines = path.read_bytes().splitlines(keepends=True)[:sound_rows]
    packed = path.rename(path.with_suffix(".jsonl.zstd"))
    packed.write_bytes(b"".join(map(zstandard.compress, lines)) + b"no frame")
    found = Read("dsh")
    assert (found.coverage.unreadable, found.broken) == ([str(packed)], set())
