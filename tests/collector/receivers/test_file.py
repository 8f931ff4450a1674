"""The files that `check` reads, as people really have them."""

import json
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToJson

from checkrein.collector.base.errors import UserError
from checkrein.collector.config import Config
from checkrein.collector.evaluation.batch import check_files
from checkrein.semconv.otlp.json_codec import to_json
from checkrein.shims.home import Home
from checkrein.shims.relay.replay import replay
from tests.support.replays import recording
from tests.support.spooling import spool_recording

FORMS = {
    "a line each": lambda documents: "\n".join(map(json.dumps, documents)),
    "indented": lambda documents: "\n".join(json.dumps(one, indent=2) for one in documents),
    "an array": json.dumps,
    "from Windows": lambda documents: "\ufeff" + "\r\n\r\n".join(map(json.dumps, documents)),
}


@pytest.fixture
def documents():
    return [to_json(export) for export in replay(recording("opencode", "hidden-failure"))]


def check(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    warnings = []
    return check_files([path], Config(), warnings.append), warnings


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(tmp_path, documents, form):
    (report,), warnings = check(tmp_path / "run.json", FORMS[form](documents))
    assert (report.attribution, warnings) == ("harness_verified", [])


def test_a_bad_line_is_named_and_costs_only_itself(tmp_path, documents):
    lines = list(map(json.dumps, documents))
    (report,), warnings = check(tmp_path / "run.json", "\n".join([lines[0], '{"a": x', *lines[1:]]))
    assert report.attribution == "harness_verified"
    assert warnings == [f"{tmp_path}/run.json:2: not valid JSON: Expecting value; left out"]


def test_an_invalid_span_is_told_by_its_line_and_not_by_its_name(tmp_path, documents):
    span = {"traceId": "ab" * 16, "spanId": "00" * 8, "name": "GET /?token=hunter2"}
    invalid = {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
    _, warnings = check(tmp_path / "run.json", "\n".join(map(json.dumps, [invalid, *documents])))
    assert warnings == [f"{tmp_path}/run.json:1: a span: span_id is all zeros; left out"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("hello", "not valid JSON"),
        ('{"spans": []}', "neither OTLP/JSON"),
        ("{}".encode("utf-16"), "not UTF-8"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_file_of_no_use_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        check(tmp_path / "run.json", text)


@pytest.mark.parametrize("driver", ["claude-code", "codex", "codex-code-mode"])
def test_transcripts_alone_are_enough(tmp_path, driver):
    def checked(scenario):
        paths = map(Path, spool_recording(Home.find(), recording(driver, scenario), tmp_path))
        return check_files([p for p in paths if p.suffix == ".jsonl"][::-1], Config(), pytest.fail)

    assert [report.attribution for report in checked("hidden-failure")] == ["agent_caused"]
    parent, child = checked("subagent")
    assert (child.parent_id, parent.attribution) == (parent.id, "clean")


def as_tempo(text, *, old=False):
    text = text.replace('"resourceSpans"', '"batches"')
    text = text.replace('"scopeSpans"', '"instrumentationLibrarySpans"') if old else text
    return text.replace('"scope"', '"instrumentationLibrary"') if old else text


WRITERS = {
    "protobuf": MessageToJson,
    "snake case": lambda export: MessageToJson(export, preserving_proto_field_name=True),
    "Tempo": lambda export: as_tempo(MessageToJson(export)),
    "an older Tempo": lambda export: as_tempo(MessageToJson(export), old=True),
    "Tempo's v2": lambda export: f'{{"trace": {MessageToJson(export)}, "metrics": {{}}}}',
    "Jaeger's v3": lambda export: json.dumps({"result": to_json(export)}),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_other_writers_json_gives_the_same_reports(tmp_path, writer):
    exports = replay(recording("opencode", "hidden-failure"))
    in_hex = check(tmp_path / "hex.json", json.dumps(list(map(to_json, exports))))
    assert check(tmp_path / "other.json", "\n".join(map(WRITERS[writer], exports))) == in_hex


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"traces": [{"traceID": "1"}]}, "result of a search"),
        ({"data": [{"spans": []}]}, "Jaeger"),
        ([{"localEndpoint": {}}], "Zipkin"),
        ({"trace": {}}, "no spans"),
    ],
)
def test_another_format_is_named(tmp_path, document, cause):
    with pytest.raises(UserError, match=cause):
        check(tmp_path / "run.json", json.dumps(document))


def test_a_shims_spans_without_its_logs_are_said_to_be_incomplete(tmp_path):
    exports, path = replay(recording("codex", "background")), tmp_path / "trace.json"
    for kept, expected in (("resource", 0), ("resourceSpans", 1)):
        remarks = []
        path.write_text("\n".join(t for t in map(MessageToJson, exports) if kept in t[:30]))
        check_files([path], Config(), pytest.fail, remarks.append)
        assert len([one for one in remarks if "log records" in one]) == expected
