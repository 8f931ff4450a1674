"""What holds for every listener, shown with the OpenTelemetry SDK as the client."""

import asyncio
import errno
import subprocess
import sys
import threading
from importlib import import_module

import grpc
import pytest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from checkrein.collector.base.errors import UserError
from checkrein.collector.receivers.auth import Access, Caller, Tokens
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.collector.receivers.http import serve_http
from checkrein.collector.receivers.ingest import Ingester
from checkrein.collector.receivers.listening import Tls
from checkrein.collector.receivers.single_port import serve_single_port
from checkrein.exporters.delivery import Delivered
from checkrein.exporters.otlp import OtlpConfig, OtlpDestination
from checkrein.exporters.otlp.destination import Request
from checkrein.semconv.redaction.redactor import Redactor
from tests.support.otlp_samples import stored, stored_names, traces

SERVERS = {"http": serve_http, "grpc": serve_grpc}
each_protocol = pytest.mark.parametrize("protocol", SERVERS)


def emit_with_sdk(protocol):
    """One span, log record and data point, sent where the OTEL_* variables say."""

    def module(name):
        return import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.{name}_exporter")

    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(SimpleSpanProcessor(module("trace").OTLPSpanExporter()))
    logs.add_log_record_processor(SimpleLogRecordProcessor(module("log").OTLPLogExporter()))
    meters = MeterProvider([PeriodicExportingMetricReader(module("metric").OTLPMetricExporter())])
    spans.get_tracer("test").start_span(protocol).end()
    logs.get_logger("test").emit(body=protocol)
    meters.get_meter("test").create_counter("calls").add(3)
    for provider in (spans, logs, meters):
        provider.shutdown()


@each_protocol
async def test_the_sdk_sends_every_signal_with_tls_gzip_and_a_token(
    protocol, ingester, journal, ca, monkeypatch
):
    ca_file, tls = ca
    async with SERVERS[protocol](
        ingester, "127.0.0.1", 0, Access(Tokens({"right": Caller()}), tls=tls)
    ) as port:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"https://127.0.0.1:{port}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(ca_file))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20right")
        await asyncio.to_thread(emit_with_sdk, protocol)
    assert stored_names(journal) == [protocol]
    assert [record.body.string_value for record in stored(journal, "logs")] == [protocol]
    assert [point.as_int for point in stored(journal, "metrics")] == [3]


async def test_one_port_serves_both_protocols(ingester, journal, monkeypatch):
    async with serve_single_port(ingester) as port:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
        _, silent = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(*(asyncio.to_thread(emit_with_sdk, name) for name in SERVERS))
    silent.close()
    assert sorted(stored_names(journal)) == ["grpc", "http"]
    assert journal.head() == 6


@each_protocol
async def test_a_request_under_way_is_answered_at_shutdown(protocol, journal):
    committed, release = threading.Event(), threading.Event()
    ingester = Ingester(
        journal, Redactor(b"key"), on_append=lambda: (committed.set(), release.wait(5))
    )
    request = Request("traces", traces("a").SerializeToString(), 1)
    async with serve_single_port(ingester) as port:
        client = OtlpDestination(OtlpConfig(f"http://127.0.0.1:{port}", protocol))
        sending = asyncio.create_task(asyncio.to_thread(client.send, request, 10))
        await asyncio.to_thread(committed.wait, 5)
        asyncio.get_running_loop().call_later(0.05, release.set)
    assert await sending == Delivered(1)
    client.close()


IDLE = """
import asyncio, sys
from checkrein.collector.receivers.single_port import serve_single_port
async def main():
    async with serve_single_port(None):
        print(sorted({"aiohttp", "grpc"} & set(sys.modules)))
asyncio.run(main())
"""


def test_an_unused_single_port_loads_no_server_library():
    assert subprocess.check_output([sys.executable, "-c", IDLE], text=True) == "[]\n"


@each_protocol
async def test_a_port_in_use_is_named(protocol, ingester):
    other = grpc.aio.server()  # offers to share its port
    port = other.add_insecure_port("127.0.0.1:0")
    await other.start()
    with pytest.raises(OSError, match=f"127.0.0.1:{port}: Address already in use") as raised:
        await SERVERS[protocol](ingester, "127.0.0.1", port, Access()).__aenter__()
    await other.stop(None)
    assert raised.value.errno == errno.EADDRINUSE


@each_protocol
async def test_an_unreadable_certificate_is_named(protocol, ingester, tmp_path):
    tls = Tls(tmp_path / "missing.pem", tmp_path / "key.pem")
    with pytest.raises(OSError, match=r"TLS certificate .*missing\.pem"):
        await SERVERS[protocol](ingester, "127.0.0.1", 0, Access(tls=tls)).__aenter__()


@each_protocol
async def test_listening_beyond_loopback_needs_a_token(protocol, ingester):
    with pytest.raises(UserError, match="needs a token"):
        await SERVERS[protocol](ingester, "0.0.0.0", 0, Access()).__aenter__()


@each_protocol
async def test_our_own_exporter_connects_only_with_the_right_ca(protocol, ingester, ca):
    ca_file, tls = ca
    request = Request("traces", traces("a").SerializeToString(), 1)
    outcomes = []
    async with SERVERS[protocol](
        ingester, "127.0.0.1", 0, Access(Tokens({"right": Caller()}), tls=tls)
    ) as port:
        for trusted in (None, ca_file):
            headers = {"Authorization": "Bearer right"}
            client = OtlpDestination(
                OtlpConfig(f"https://127.0.0.1:{port}", protocol, headers, trusted)
            )
            outcomes.append(await asyncio.to_thread(client.send, request, 10))
            client.close()
    assert "CERTIFICATE_VERIFY_FAILED" in outcomes[0].reason
    assert outcomes[1] == Delivered(1)


@each_protocol
async def test_refusals_are_counted_and_a_bug_is_told_only_to_the_log(
    protocol, ingester, monkeypatch, caplog
):
    async def fail(*_, **__):
        raise RuntimeError("a private detail")

    monkeypatch.setattr(ingester, "submit", fail)
    request, reasons = Request("traces", traces("a").SerializeToString(), 1), []
    access = Access(Tokens({"right": Caller()}))
    async with SERVERS[protocol](ingester, "127.0.0.1", 0, access) as port:
        for headers in ({}, {"Origin": "null"}, {"Authorization": "Bearer right"}):
            client = OtlpDestination(OtlpConfig(f"http://127.0.0.1:{port}", protocol, headers))
            reasons.append((await asyncio.to_thread(client.send, request, 10)).reason)
            client.close()
    assert ingester.refused == {"forbidden": 2, "failed": 1}
    assert reasons[-1] in ("HTTP 500 the collector failed", "gRPC INTERNAL the collector failed")
    assert "a private detail" in caplog.text
