import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from checkrein.semconv.encoding import envelopes
from checkrein.semconv.otlp import write_attributes, write_value
from checkrein.shims.recording import replay
from tests.otlp_samples import remove_content
from tests.replays import recording

PRIVATE = "the user's words"


def without_content(exports):
    for export in exports:
        remove_content(export)
    return b"".join(export.SerializeToString() for export in exports)


@pytest.mark.parametrize("driver", ["claude-code", "codex", "codex-code-mode", "opencode"])
def test_no_prompt_command_path_or_output_of_a_real_run_is_left(driver):
    words = [b"failing test", b"unittest", b"calc.py", b"AssertionError", b"/home/dev/project"]
    exports = replay(recording(driver, "clean"))
    assert all(word in b"".join(e.SerializeToString() for e in exports) for word in words[:4])
    left = without_content(exports)
    assert [word for word in words if word in left] == []
    assert b"gen_ai.usage.input_tokens" in left


def test_older_spellings_events_and_error_messages_are_removed_too():
    older = {"gen_ai.system": "x", "gen_ai.prompt.0.content": PRIVATE, "input.value": PRIVATE}
    event = Span.Event(
        name="exception", attributes=write_attributes({"exception.message": PRIVATE})
    )
    span = Span(attributes=write_attributes(older), events=[event], status=Status(message=PRIVATE))
    log = LogRecord(event_name="gen_ai.user.message", body=write_value({"content": PRIVATE}))
    assert PRIVATE.encode() not in without_content(envelopes({}, [span], [log]))


def test_records_that_are_not_about_agents_stay_as_they_are():
    span = Span(attributes=write_attributes({"message": "m"}), status=Status(message="refused"))
    exports = envelopes({}, [span], [LogRecord(body=write_value("a line of a log"))])
    before = b"".join(export.SerializeToString() for export in exports)
    assert without_content(exports) == before


@pytest.mark.parametrize("given", [("gen_ai.choice", "other"), ("other", "gen_ai.choice")])
def test_any_of_a_log_records_event_names_can_make_it_an_agents(given):
    names = [write_attributes({"event.name": name})[0] for name in given]
    log = LogRecord(attributes=names, body=write_value(PRIVATE))
    assert PRIVATE.encode() not in without_content(envelopes({}, [], [log]))
