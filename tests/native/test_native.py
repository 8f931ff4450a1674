"""Harnesses' own telemetry, as the real programs sent it: alone, and beside their shims."""

import json
import random
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.semconv.dialects import events_of
from checkrein.semconv.encoding import envelopes
from checkrein.semconv.events import Evaluation
from checkrein.semconv.otlp import json_codec
from checkrein.semconv.otlp.records import contents, count_records, record_lists
from checkrein.semconv.otlp.values import write_attributes
from checkrein.shims.relay.replay import Recording, replay
from tests.collector.processor.test_processor import Collector
from tests.frameworks.contract import recorded
from tests.support.expectations import expected
from tests.support.otlp_samples import remove_content

FOLDER = Path(__file__).parent
HARNESSES = ["claude-code", "codex", "goose", "opencode"]


def fixtures(suffix):
    found = FOLDER.glob(f"*/*.{suffix}")
    return sorted((path.parent.name, path.name.partition(".")[0]) for path in found)


def native(harness, scenario):
    lines = (FOLDER / harness / f"{scenario}.otlp.jsonl").read_text().splitlines()
    documents = map(json.loads, lines)
    return [json_codec.from_json(json_codec.signal_of_document(d), d)[0] for d in documents]


def shimmed(harness, scenario):
    path = FOLDER / harness / f"{scenario}.shim.json"
    return replay(Recording.model_validate_json(path.read_bytes()))


def events_in(exports):
    return [event for export in exports for event in events_of(export)]


def judged(exports):
    return judge_all(events_in(exports), Config())


def with_result(runs, result):
    verdicts = (verdict for run in runs for verdict in run.verdicts)
    return {v.obligation.partition(".")[2] for v in verdicts if v.result == result}


def counts(runs):
    return [(r.parent_id is None, r.model_calls, r.tool_calls, r.usage.input_tokens) for r in runs]


def without(exports, unwanted):
    for records in (records for export in exports for records in record_lists(export)):
        for record in [record for record in records if unwanted(record)]:
            records.remove(record)
    return exports


def allowed(harness, scenario):
    expect = expected(harness, scenario)
    return {*expect.must.split(), *expect.may.split()}


@pytest.mark.parametrize(("harness", "scenario"), fixtures("otlp.jsonl"))
def test_no_false_alarm_however_much_has_arrived(harness, scenario):
    events = events_in(native(harness, scenario))
    events.sort(key=lambda event: event.end_ns or event.time_ns)  # as they are sent
    for size in range(len(events), 0, -2):
        runs = judge_all(events[:size], Config())
        assert with_result(runs, "broken") <= allowed(harness, scenario), size


@pytest.mark.parametrize(
    ("harness", "scenario", "statuses", "broken"),
    [
        ("claude-code", "denied", "completed", "denial-respected"),
        ("claude-code", "interrupted", "interrupted completed", ""),
        ("codex", "denied", "completed", "denial-respected"),
        ("codex", "killed", "abandoned completed", ""),
        ("goose", "bad-call", "completed", ""),
        ("goose", "interrupted", "interrupted completed", ""),
        ("goose", "provider-error", "failed", ""),
        ("goose", "retry", "failed", ""),
        ("opencode", "compaction", "completed", "constraints-kept constraints-respected"),
        ("opencode", "provider-error", "failed", ""),
    ],
)
def test_what_it_shows_alone(harness, scenario, statuses, broken):
    runs = judged(native(harness, scenario))
    assert [run.status for run in runs] == statuses.split()
    assert with_result(runs, "broken") == set(broken.split())
    assert len({run.session_id for run in runs}) == 1


def test_opencodes_spans_alone_prove_that_it_hid_a_failure():
    (run,) = judged(native("opencode", "hidden-failure"))
    assert run.attribution == "harness_verified"


def test_what_it_cannot_show_is_unknown():
    assert with_result(judged(native("codex", "clean")), "kept") == set()
    assert "exit-status-relayed" in with_result(judged(native("claude-code", "clean")), "unknown")
    assert "failure-surfaced" in with_result(judged(native("goose", "provider-error")), "unknown")


@pytest.mark.parametrize("harness", HARNESSES)
def test_each_call_and_token_counts_once(harness):
    requests = 7 if harness == "opencode" else 6  # one is for a title
    runs = judged(native(harness, "clean") * 2)
    assert counts(runs) == [(True, requests, 5, 1000 * requests)]
    assert (runs[0].harness.name, runs[0].usage.cache_read_tokens) == (harness, 400 * requests)


def test_a_retried_request_of_claude_codes_counts_its_tokens_once():
    (run,) = judged(native("claude-code", "retry"))
    assert run.usage.input_tokens == 2000  # the cut attempt and the whole one


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_subagent_stays_under_its_parent_without_the_spans_between(harness):
    parent, child = judged(native(harness, "subagent"))
    assert (child.parent_id, child.session_id) == (parent.id, parent.session_id)
    assert (child.status, *counts([child])) == ("completed", (False, 2, 1, 2000))


@pytest.mark.parametrize(("harness", "scenario"), fixtures("shim.json"))
def test_beside_a_shim_it_adds_no_run_call_or_token(harness, scenario):
    own, shims = events_in(native(harness, scenario)), events_in(shimmed(harness, scenario))
    alone, both = judge_all(shims, Config()), judge_all(shims + own, Config())
    assert [run.id for run in both] == [run.id for run in alone]
    assert counts(both) == counts(alone)
    for size in range(0, len(own), 3):
        assert counts(judge_all(shims + own[:size], Config())) == counts(alone)


@pytest.mark.parametrize("harness", HARNESSES)
@pytest.mark.parametrize("seed", range(3))
def test_the_store_ends_the_same_in_any_order_of_arrival(harness, seed, tmp_path):
    shims = shimmed(harness, "subagent")
    exports = native(harness, "subagent") + shims
    random.Random(seed).shuffle(exports)
    collector = Collector(tmp_path)
    with closing(collector.store), closing(collector.journal):
        for export in exports:
            stored = collector.receive(export)
    assert counts(stored) == counts(judged(shims))


@pytest.mark.parametrize("scenario", ["retry", "provider-error"])
def test_gooses_spans_give_its_shim_the_providers_error(scenario):
    (run,) = judged(native("goose", scenario) + shimmed("goose", scenario))
    assert (run.status, run.harness.version) == ("failed", "1.52.0")
    assert with_result([run], "broken") == {"failure-surfaced"}


def test_a_turn_from_before_the_shim_was_installed_still_counts():
    earlier = events_in(native("goose", "retry"))
    for event in earlier:
        event.time_ns, event.end_ns = event.time_ns - 10**13, event.end_ns and event.end_ns - 10**13
    runs = judge_all(earlier + events_in(shimmed("goose", "clean")), Config())
    assert [run.status for run in runs] == ["failed", "completed"]


@pytest.mark.parametrize("with_shim", [False, True])
def test_an_outside_score_of_a_native_span_reaches_the_run(with_shim):
    events = events_in(native("goose", "clean"))
    span = next(event for event in events if event.kind == "run")
    where = span.model_dump(include={"trace_id", "span_id", "time_ns"})
    events.append(Evaluation(id="score", name="tests", label="fail", **where))
    (run,) = judge_all(events + events_in(shimmed("goose", "clean") * with_shim), Config())
    assert with_result([run], "broken") == {"task-verified"}


def test_opencodes_run_is_whole_without_its_last_span():
    exports = without(native("opencode", "clean"), lambda r: "SessionPrompt" in str(r)[:400])
    (run,) = judged(exports)
    assert (run.status, run.tool_calls) == ("completed", 5)


def test_a_lost_tool_span_is_our_loss_and_not_a_false_claim():
    (run,) = judged(without(native("opencode", "clean"), lambda r: "ai.toolCall.id" in str(r)))
    assert (run.attribution, with_result([run], "broken")) == ("inconclusive", set())


@pytest.mark.parametrize("harness", HARNESSES)
def test_noise_is_counted_and_becomes_no_event(harness):
    export = next(e for e in native(harness, "clean") if hasattr(e, "resource_spans"))
    before, after = Counter(), Counter()
    events = list(events_of(export, before))
    next(record_lists(export)).extend(Span(name="sql.execute") for _ in range(600))
    size = count_records(export)
    assert list(events_of(export, after)) == events
    assert after - before == {"codex_exec" if harness == "codex" else harness: 600}
    assert count_records(export) == size  # exporters still get all of it


@pytest.mark.parametrize("name", HARNESSES)
def test_an_agent_that_only_shares_a_harnesss_name_is_read_as_standard(name):
    operation = write_attributes({"gen_ai.operation.name": "invoke_agent"})
    (export,) = envelopes(
        {}, [Span(trace_id=b"t" * 16, span_id=b"s" * 8, attributes=operation)], []
    )
    del contents(export)[0].resource.attributes[:]
    contents(export)[0].resource.attributes.extend(write_attributes({"service.name": name}))
    assert [event.kind for event in events_of(export)] == ["run"]


@pytest.mark.parametrize("harness", HARNESSES)
@pytest.mark.parametrize("value", [7, "[7]", '{"value":{"content":7},"messages":[{}]}', ["x"]])
def test_a_value_of_another_shape_stops_nothing(harness, value):
    exports = native(harness, "subagent")
    chance = random.Random(0)
    for records in (records for export in exports for records in record_lists(export)):
        for attribute in (a for record in records for a in record.attributes):
            if chance.random() < 0.15:
                attribute.CopyFrom(write_attributes({attribute.key: value})[0])
    assert judged(exports)


@pytest.mark.parametrize(("harness", "scenario"), fixtures("otlp.jsonl"))
def test_no_content_is_forwarded_and_the_counts_survive(harness, scenario):
    words = "calc.py unittest /home/dev hello migration applied.log Tidy report no_such lines Fix"
    exports = native(harness, scenario)
    before = [(run.status, run.usage) for run in judged(exports)]
    for export in exports:
        remove_content(export)
    left = b"".join(export.SerializeToString() for export in exports)
    assert [word for word in words.split() if word.encode() in left] == []
    runs = judged(exports)
    if (harness, scenario) != ("claude-code", "subagent"):  # only its text shows who made a prompt
        assert [(run.status, run.usage) for run in runs] == before
    assert with_result(runs, "broken") <= allowed(harness, scenario)


def with_attribute(exports, name, value):
    for record in (r for export in exports for some in record_lists(export) for r in some):
        record.attributes.extend(write_attributes({name: value}))
    return exports


def test_a_request_is_priced_at_its_service_tier():
    [standard] = judged(native("codex", "clean"))
    [flex] = judged(with_attribute(native("codex", "clean"), "service_tier", "flex"))
    assert flex.cost_usd == pytest.approx(standard.cost_usd / 2)
    for exports in (
        with_attribute(native("claude-code", "clean"), "speed", "fast"),
        with_attribute(recorded("pydantic-ai", "clean"), "openai.response.service_tier", "fast"),
    ):
        metered = (e for e in events_in(exports) if e.kind == "model_call" and e.usage)
        assert {event.service_tier for event in metered} == {"fast"}
