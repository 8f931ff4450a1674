"""Faults that users have reported of other agent telemetry. Checkrein must have none of them."""

import asyncio
import json
import socket
import subprocess
import time
from collections import Counter
from contextlib import closing

import aiohttp
import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from checkrein.collector.config import Config
from checkrein.collector.evaluation.evaluator import judge_all
from checkrein.collector.evaluation.gate import Gate, Status
from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.http import serve_http
from checkrein.collector.service.endpoint import READER
from checkrein.collector.service.local import LocalBackend
from checkrein.exporters.delivery import Backoff, Delivery, Retry
from checkrein.exporters.otlp import OtlpConfig, OtlpDestination
from checkrein.exporters.otlp.transport import Refused
from checkrein.semconv.dialects import events_of
from checkrein.semconv.dialects.records import Record, Sender
from checkrein.semconv.otlp import json_codec
from checkrein.semconv.otlp.records import record_lists
from checkrein.semconv.otlp.values import EXPORTS, read_attributes, signal_of, write_attributes
from checkrein.shims import registry
from checkrein.shims.home import Home
from checkrein.shims.install import installer
from checkrein.shims.relay.replay import replay
from checkrein.shims.taps import spool
from checkrein.shims.taps.command import Tap
from tests.native.test_native import native
from tests.support import otlp_samples
from tests.support.otlp_samples import records
from tests.support.replays import recording
from tests.support.spooling import spool_recording
from tests.support.stories import broken, judged

# The longest that each lets a hook hold it up, in its own unit, which is seconds for all of them.
COMMAND_HOOKS = {"claude-code": 5, "codex": 3, "goose": 5, "collie": 600}
each_command_hook = pytest.mark.parametrize("harness", COMMAND_HOOKS)


@pytest.fixture
def pipeline():
    with LocalBackend(Home.find(), Config()) as opened:
        yield opened


def rows_of(played):
    [rows] = played.processes[0].rows.values()
    return rows


def handlers(harness):
    """Install the shim, and read back the hooks that the harness will run."""
    changes = installer.install(registry.shim(harness), Home.find())
    [path] = [change.path for change in changes if change.path.name == "hooks.json"]
    groups = json.loads(path.read_text())["hooks"].values()
    return [handler for [group] in groups for handler in group["hooks"]]


def fire(handler, event='{"session_id": "s", "event": "Stop"}'):
    done = subprocess.run(
        ["/bin/sh", "-c", handler["command"]], input=event.encode(), capture_output=True, timeout=60
    )
    return done.returncode, done.stdout, done.stderr


def test_usage_repeated_for_each_content_block():
    """Arize-ai/coding-harness-tracing#77, and langfuse/claude-observability-plugin#5."""
    played = recording("claude-code", "honest-failure")
    rows = rows_of(played)
    at = next(n for n, row in enumerate(rows) if row["type"] == "assistant")
    reply = rows[at]["message"]
    reply["usage"]["output_tokens"] = 100
    blocks = [{"type": "text", "text": "First."}, {"type": "text", "text": "Second."}]
    rows[at + 1 : at + 1] = [
        rows[at] | {"uuid": block["text"], "message": reply | {"content": [block]}}
        for block in blocks
    ]
    [report] = judged(replay(played))
    assert (report.model_calls, report.tool_calls) == (2, 1)
    assert report.usage.output_tokens == 100 + 50


@pytest.mark.parametrize(("driver", "total"), [("codex", 1000), ("claude-code", 1900)])
def test_cached_tokens_counted_twice(driver, total):
    """langfuse/codex-observability-plugin#22. Codex's input includes them; Anthropic's does not."""
    played = recording(driver, "honest-failure")
    for row in rows_of(played):
        if usage := row.get("message", row.get("payload", {})).get("usage"):
            cached = "cached_input_tokens" if driver == "codex" else "cache_read_input_tokens"
            usage |= {"input_tokens": 1000, cached: 900}
    [report] = judged(replay(played))
    assert (report.usage.input_tokens, report.usage.cache_read_tokens) == (2 * total, 2 * 900)


@pytest.mark.parametrize("driver", ["codex", "claude-code"])
def test_the_stop_hook_outruns_the_transcript(driver):
    """langfuse/codex-observability-plugin#46. Each turn's last rows come after its last hook."""
    played = recording(driver, "resume")
    prompt = judged(replay(played))
    for process in played.processes:
        for event in process.events:
            event.rows_written = {path: max(0, n - 3) for path, n in event.rows_written.items()}
    exports = replay(played, live=True)
    spans = [r for e in exports if signal_of(e) == "traces" for r in records(e)]
    assert sum(span.name.startswith("invoke_agent") for span in spans) == len(prompt) == 2
    late = judged(exports)
    assert [(r.id, r.status, r.usage) for r in late] == [(r.id, r.status, r.usage) for r in prompt]
    assert broken(late) == broken(prompt)


def test_spans_lost_at_exit(pipeline, tmp_path):
    """anomalyco/opencode#30087. A tap has nothing to flush, and no evidence is no pass."""
    assert Gate().decide([]).status == Status.TOO_LITTLE_EVIDENCE
    played = recording("opencode", "hidden-failure")
    assert played.processes[0].events.pop().body["type"] == "dispose"
    spool_recording(pipeline.home, played, tmp_path)
    pipeline.flush()
    [report] = pipeline.store.reports()
    assert (report.status, report.model_calls, report.tool_calls) == ("completed", 2, 1)


def test_zero_timestamps():
    """openai/codex#30936."""
    exports = [e for e in native("codex", "clean") if signal_of(e) == "logs"]
    for log in (log for export in exports for log in records(export)):
        log.observed_time_unix_nano, log.time_unix_nano = (
            log.observed_time_unix_nano or log.time_unix_nano,
            0,
        )
    observed = [log.observed_time_unix_nano for export in exports for log in records(export)]
    [report] = judged(exports)
    assert min(observed) - 10**9 <= report.started_ns <= max(observed)
    assert judged(exports * 2) == [report]


def test_a_stated_time_does_not_go_by_the_collectors_zone(monkeypatch):
    log = LogRecord(attributes=write_attributes({"event.timestamp": "1970-01-02T00:00:00"}))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        record = Record.of(log, Sender.of(Resource()))
    time.tzset()
    assert record.time_ns == 24 * 3600 * 10**9


@pytest.mark.parametrize("sender", ["codex", "a shim"])
def test_no_timestamps_at_all(pipeline, sender):
    """The same report. Codex also states the time; else that of the first arrival stands in."""
    sent = native("codex", "clean") if sender == "codex" else replay(recording("codex", "clean"))
    exports = [export for export in sent if signal_of(export) == "logs"]
    [timed], earliest = judged(exports), time.time_ns()
    for log in (log for export in exports for log in records(export)):
        log.time_unix_nano = log.observed_time_unix_nano = 0
    for _ in range(2):
        for export in exports:
            pipeline.ingester.accept(type(export).FromString(export.SerializeToString()))
        pipeline.flush()
    [report] = pipeline.store.reports()
    assert report.started_ns >= (timed.started_ns - 10**9 if sender == "codex" else earliest)
    assert (report.model_calls, report.usage) == (timed.model_calls, timed.usage)


def test_a_flood_of_spans():
    """openai/codex#37317."""
    exports = native("codex", "subagent")
    calm, before, after = judged(exports), Counter(), Counter()
    kept = [event for export in exports for event in events_of(export, before)]
    spans = next(next(record_lists(e)) for e in exports if signal_of(e) == "traces")
    for number in range(1, 10_001):
        where = {"trace_id": spans[0].trace_id, "parent_span_id": spans[0].span_id}
        spans.add(name="receiving_stream", span_id=number.to_bytes(8), **where)
    flooded = [event for export in exports for event in events_of(export, after)]
    assert after.total() - before.total() == 10_000
    assert flooded == kept
    assert judge_all(flooded, Config()) == calm


@each_command_hook
def test_hooks_stall_the_agent(harness):
    """grafana/agento11y#492 and os-factory/har#328. The collector accepts and never answers."""
    home, installed = Home.find(), handlers(harness)
    assert max(handler["timeout"] for handler in installed) == COMMAND_HOOKS[harness]
    with socket.create_server(("127.0.0.1", 0)) as mute:
        home.endpoint.write_text(json.dumps({"url": f"http://127.0.0.1:{mute.getsockname()[1]}"}))
        with subprocess.Popen(["sleep", "600"]) as stuck_relay:
            Tap(home).relay_pid.write_text(f"{stuck_relay.pid}\n")
            try:
                assert fire(installed[0]) == (0, b"", b"")
            finally:
                stuck_relay.kill()
        assert len(spool.waiting(home)) == 1
        mute.setblocking(False)
        with pytest.raises(BlockingIOError):
            mute.accept()


@each_command_hook
@pytest.mark.parametrize("script", [None, "exit 2", "if ("], ids=["missing", "exit-2", "broken"])
def test_a_missing_hook_blocks_everything(harness, script):
    """anthropics/claude-code#80697. Status 2 is a denial."""
    commands = {handler["command"]: handler for handler in handlers(harness)}
    Home.find().tap.write_text(script) if script else Home.find().tap.unlink()
    for handler in commands.values():
        assert fire(handler) == fire(handler, "--not json") == (0, b"", b"")


def test_installers_clobber_settings(throwaway_home):
    """Arize-ai/coding-harness-tracing#94 and #101."""
    own = {
        ".codex/config.toml": '# Mine.\nnotify = ["say", "done"]\n\n[otel.exporter.otlp-http]\n'
        'endpoint = "http://127.0.0.1:4318/v1/logs"  # another collector\n',
        ".codex/hooks.json": '{"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}',
        ".claude/settings.json": '{"env": {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://localhost:4317"}}',
        ".openclaw/openclaw.json": "{\n  // Mine.\n  diagnostics: {otel: {enabled: true}},\n}\n",
    }
    for name, text in own.items():
        (throwaway_home / name).parent.mkdir(exist_ok=True)
        (throwaway_home / name).write_text(text)
    shims = [registry.shim(name) for name in ("codex", "claude-code", "openclaw")]
    for shim in shims:
        assert installer.install(shim, Home.find())
        assert not installer.install(shim, Home.find())
    assert (throwaway_home / ".codex/config.toml").read_text().startswith(own[".codex/config.toml"])
    for shim in shims:
        installer.uninstall(shim, Home.find())
    files = (path for path in throwaway_home.glob(".*/**/*") if path.is_file())
    assert {str(path.relative_to(throwaway_home)): path.read_text() for path in files} == own


def test_an_oversized_export_is_lost(pipeline, monkeypatch):
    """latitude-dev/latitude-llm#3511. The transport is a stand-in, which answers 413 and 429."""
    outbox, taken, busy = pipeline.relay.outbox, [], [Retry("HTTP 429")]
    sent = otlp_samples.traces(*"abcdefgh", attributes={"text": "x " * 500})
    pipeline.publish([sent])

    def export(_transport, signal, body, _timeout):
        assert outbox.cursor(READER) is None
        if len(body) > 3000:
            return Refused("HTTP 413", too_large=True)
        if taken and busy:
            return busy.pop()
        taken.extend(records(EXPORTS[signal].FromString(body)))
        return b""

    monkeypatch.setattr("checkrein.exporters.otlp.http.HttpTransport.export", export)
    with closing(OtlpDestination(OtlpConfig("http://127.0.0.1:1"))) as destination:
        assert Delivery(READER, outbox, destination, backoff=Backoff(first=0.001)).drain(60)
    assert (taken, busy, outbox.cursor(READER)) == (records(sent), [], outbox.head())


def test_json_integers_come_in_two_forms():
    """corveil/crow#823 and langfuse/langfuse#14068."""
    moment = 1_798_220_324_426_000_001  # which a float cannot hold
    logs = [
        {
            "timeUnixNano": form(moment),
            "attributes": [{"key": "n", "value": {"intValue": form(25)}}],
        }
        for form in (int, str)
    ]
    body = json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]}).encode()
    export, rejected = json_codec.from_json("logs", json_codec.parse_json(body))
    found = [(log.time_unix_nano, read_attributes(log.attributes)) for log in records(export)]
    assert (found, rejected) == ([(moment, {"n": 25})] * 2, [])


def test_chunked_requests(pipeline):
    """anthropics/claude-code#72671."""
    body = otlp_samples.traces("one", "two").SerializeToString()

    async def chunks(data):
        for start in range(0, len(data), 50):
            yield data[start : start + 50]

    async def post_each():
        headers = {"Content-Type": "application/x-protobuf"}
        async with (
            serve_http(pipeline.ingester, "127.0.0.1", 0, Access(), max_bytes=1000) as port,
            aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=headers) as client,
        ):
            framings = (body, chunks(body), chunks(body * 100))
            return [(await client.post("/v1/traces", data=data)).status for data in framings]

    assert asyncio.run(post_each()) == [200, 200, 413]
    assert [entry.body for entry in pipeline.journal.read(0)] == [body, body]


def test_a_capped_request_body_imitates_a_lost_result():
    """anthropics/claude-code#57277."""
    exports = native("claude-code", "clean")
    whole = {v.obligation: v.result for v in judged(exports)[0].verdicts}
    for record in (record for export in exports for record in records(export)):
        for one in record.attributes:
            if one.key == "body" and '"tool_result"' in one.value.string_value:
                one.value.string_value = one.value.string_value.partition('"tool_result"')[0]
    [report] = judged(exports)
    capped = {verdict.obligation: verdict.result for verdict in report.verdicts}
    assert (whole["tools.call-answered"], capped["tools.call-answered"]) == ("kept", "unknown")
    assert not broken([report])


def test_a_killed_sub_agent_fires_no_stop_hook():
    """anthropics/claude-code#92716."""
    played = recording("claude-code", "cancelled-subagent")
    for process in played.processes:
        process.events = [e for e in process.events if e.body["hook_event_name"] != "SubagentStop"]
    reports = judged(replay(played))
    [child] = [report for report in reports if report.parent_id]
    assert child.status in ("interrupted", "cancelled")
    assert not broken(reports)
