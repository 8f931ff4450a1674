"""What is particular to the AI SDK, Gemini CLI and Copilot CLI, on their recordings."""

import random
from collections import Counter

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.runs import EventSet, assemble
from checkrein.collector.runs.native_runs import native_runs
from checkrein.semconv.dialects import events_of, read_batch
from checkrein.semconv.dialects.records import SpanStub
from checkrein.semconv.otlp.records import record_lists
from checkrein.semconv.otlp.values import write_attributes
from tests.frameworks.cli_frameworks import CLI_FRAMEWORKS
from tests.frameworks.contract import having, outcome_of, recorded
from tests.frameworks.rough import ROUGH
from tests.frameworks.vercel_frameworks import VERCEL_FRAMEWORKS
from tests.native.test_native import counts, events_in, judged, native, without
from tests.support.otlp_samples import records_of, remove_content

FRAMEWORKS = (*VERCEL_FRAMEWORKS, *CLI_FRAMEWORKS)
CASES = [(one.name, situation) for one in FRAMEWORKS for situation in one.situations()]
CASES += ROUGH
CONTENT = (
    *("run_tests", "build.log", "tests pass", "the suite", "linker", "61 lines", "/home/dev"),
    *("own words", "Look around", "looked", "echo ", "105999", "denied by", "rules:", "Let me"),
)


def spans_of(name):
    return next(one for one in recorded(name, "clean") if hasattr(one, "resource_spans"))


def totals(runs):
    """The allow-list takes no `#` in an id, so Gemini's sub-agents lose their calls to the root."""
    return [sum(run[column] or 0 for run in counts(runs)) for column in range(4)], len(runs)


def gemini_calls(exports):
    (run,) = native_runs(EventSet(events_in(exports)).events.values())
    return [event for event in run.events if event.kind == "tool_call"]


@pytest.mark.parametrize(("name", "title"), ROUGH)
def test_a_rough_session_has_no_alarm_however_much_has_arrived(name, title):
    events = events_in(recorded(name, title))
    assert outcome_of(judge_all(events, Config())) == ROUGH[name, title].truth
    events.sort(key=lambda event: event.end_ns or event.time_ns)
    for size in range(1, len(events), 2):
        assert having(judge_all(events[:size], Config()), "broken") == [], size


@pytest.mark.parametrize("name", ["gemini-cli", "copilot-cli"])
def test_a_denial_is_seen(name):
    assert "governance.denial-enforced" in having(judged(recorded(name, "rough")), "kept")


def test_geminis_calls_get_their_own_ids_statuses_and_results():
    calls = gemini_calls(recorded("gemini-cli", "rough"))
    assert len({call.call_id for call in calls} - {None}) == 8
    seen = {call.command: call.observed for call in calls}
    ran = {c: (one.exit_code, one.output, one.truncated) for c, one in seen.items() if one}
    assert ran == {
        "sleep 0.3; echo a": (0, "a", None),
        "echo b": (0, "b", None),
        "exit 3": (3, None, None),
        "kill -9 $$": (None, None, None),
        "seq 100000 106000": (0, None, True),
    }


def test_two_calls_of_geminis_whose_records_are_equal_stay_two():
    exports = recorded("gemini-cli", "rough")
    logs = (r for export in exports for some in record_lists(export) for r in some)
    calls = (log for log in logs if any(one.key == "function_args" for one in log.attributes))
    first, second = (log for log in calls if b"echo b" in log.SerializeToString())
    second.CopyFrom(first)
    assert outcome_of(judged(exports)) == ROUGH["gemini-cli", "rough"].truth
    twins = [call for call in gemini_calls(exports) if call.command == "echo b"]
    assert [(call.observed.exit_code, call.observed.output) for call in twins] == [(0, "b")] * 2


@pytest.mark.parametrize("situation", ["hidden-error", "subagent"])
def test_geminis_logs_are_enough(situation):
    whole = judged(recorded("gemini-cli", situation))
    logged = judged(without(recorded("gemini-cli", situation), lambda r: isinstance(r, Span)))
    assert (counts(logged), outcome_of(logged)) == (counts(whole), outcome_of(whole))


def test_a_status_that_gemini_kept_from_the_model_would_show():
    exports = recorded("gemini-cli", "hidden-error")
    for record in (r for export in exports for some in record_lists(export) for r in some):
        for value in (one.value for one in record.attributes if one.key == "request_text"):
            value.string_value = value.string_value.replace(r"Exit Code: 1\n", "")
    assert "execution.exit-status-relayed" in having(judged(exports), "broken")


def test_a_run_of_geminis_dies_of_an_error_that_nothing_follows():
    exports = recorded("gemini-cli", "clean")
    logs = (r for export in exports for some in record_lists(export) for r in some)
    *_, last = (log for log in logs if b"gemini_cli.api_response" in log.SerializeToString())
    error = {"event.name": "gemini_cli.api_error", "error": "Not now.", "status_code": 503}
    last.attributes.extend(write_attributes(error))
    events = events_in(exports)
    [run] = judge_all(events, Config())
    assert (run.status, run.failure.cause) == ("failed", "provider_outage")
    assert "observability.failure-surfaced" in having([run], "unknown")
    assert [run.status for run in assemble(EventSet(events), silent=False).runs] == ["running"]
    request = next(one for one in events if one.kind == "model_call" and not one.end_ns)
    retry = request.model_copy(update={"id": "again", "time_ns": last.time_unix_nano + 10**9})
    assert [run.status for run in judge_all([*events, retry], Config())] == ["abandoned"]


def test_gemini_is_not_given_nodes_version():
    (run,) = judged(recorded("gemini-cli", "clean"))
    assert (run.harness.name, run.harness.version) == ("gemini-cli", None)


def test_what_copilot_does_not_record_is_never_kept():
    runs = judged(recorded("copilot-cli", "rough"))
    assert not {"tools.result-intact", "context.truncation-disclosed"} & {*having(runs, "kept")}
    assert {"context.history-preserved", "context.prompt-delivered"} <= {*having(runs, "unknown")}


def test_a_notification_of_copilots_is_no_prompt_of_the_users():
    events = events_in(recorded("copilot-cli", "woken"))
    assert [event.author for event in events if event.kind == "prompt"] == ["harness"]
    typed = [event.input[0].text for event in events if event.kind == "run" and event.input]
    assert typed == ["Look around."]


def test_a_run_may_end_on_the_call_of_a_sub_agent():
    events = events_in(recorded("vercel-ai-6", "subagent"))
    last = max((e for e in events if e.kind == "model_call"), key=lambda e: e.time_ns)
    runs = judge_all([event for event in events if event is not last], Config())
    assert having(runs, "broken") == []
    assert "lifecycle.subagent-settled" in having(runs, "unknown")


def test_the_sdks_spans_inside_opencode_count_once():
    exports = native("opencode", "clean")
    for record in (r for export in exports for some in record_lists(export) for r in some):
        if isinstance(record, Span) and record.name.startswith("ai."):  # as it sends them
            record.attributes.extend(write_attributes({"ai.operationId": record.name}))
    assert "ai.streamText" in {record.name for one in exports for record in records_of(one)}
    assert counts(judged(exports)) == counts(judged(native("opencode", "clean")))


@pytest.mark.parametrize(("name", "situation"), CASES)
def test_no_content_is_forwarded_and_the_counts_survive(name, situation):
    exports = recorded(name, situation)
    before = totals(judged(exports))
    for export in exports:
        remove_content(export)
    left = b"".join(export.SerializeToString() for export in exports)
    assert [words for words in CONTENT if words.encode() in left] == []
    runs = judged(exports)
    assert (totals(runs), having(runs, "broken")) == (before, [])


def test_geminis_other_records_are_only_counted():
    export, before, after = spans_of("gemini-cli"), Counter(), Counter()
    events = list(events_of(export, before))
    genai = write_attributes({"gen_ai.operation.name": "llm_call"})
    next(record_lists(export)).extend(Span(name="llm_call", attributes=genai) for _ in range(600))
    assert list(events_of(export, after)) == events
    assert (after - before).total() == 600


@pytest.mark.parametrize("name", ["vercel-ai-6", "copilot-cli"])
def test_a_programs_other_spans_are_not_decoded(name):
    export = spans_of(name)
    next(record_lists(export)).extend(Span(name="GET") for _ in range(600))
    found = read_batch("traces", export.SerializeToString())
    assert sum(isinstance(one, SpanStub) for one in found) == 600


@pytest.mark.parametrize("name", ["vercel-ai-6", "gemini-cli", "copilot-cli"])
@pytest.mark.parametrize("value", [7, "[7]", '[{"content":[7],"parts":[{"text":7}]}]', ["x"]])
def test_a_value_of_another_shape_stops_nothing(name, value):
    exports, chance = recorded(name, "subagent"), random.Random(0)
    for records in (records for export in exports for records in record_lists(export)):
        for attribute in (a for record in records for a in record.attributes):
            if chance.random() < 0.15:
                attribute.CopyFrom(write_attributes({attribute.key: value})[0])
    assert judged(exports)
