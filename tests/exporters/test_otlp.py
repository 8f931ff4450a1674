import asyncio
import gzip
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2

from checkrein.collector.journal import Journal
from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.collector.receivers.http import serve_http
from checkrein.collector.receivers.ingest import Ingester
from checkrein.exporters.delivery import Delivered, Delivery, Dropped, PartlyRejected, Retry
from checkrein.exporters.otlp import OtlpConfig, OtlpDestination
from checkrein.exporters.otlp.destination import Request
from checkrein.semconv.otlp.services import SERVICES
from checkrein.semconv.otlp.values import EXPORTS, signal_of
from checkrein.semconv.redaction.redactor import Redactor
from tests.support.otlp_samples import logs, metrics, records, stored, stored_names, traces

REQUEST = Request("traces", traces("a", "b").SerializeToString(), 2)
PARTIAL = (
    SERVICES["traces"]
    .response(partial_success={"rejected_spans": 1, "error_message": "too old"})
    .SerializeToString()
)
TOO_LONG = bytes((4 << 20) + 1)


def batch(export):
    return SimpleNamespace(signal=signal_of(export), body=export.SerializeToString())


def encode(*exports, prepare=None):
    destination = OtlpDestination(OtlpConfig("http://unused.invalid"), prepare=prepare)
    return destination.encode([batch(export) for export in exports])


def test_batches_merge_by_signal_and_empty_ones_vanish():
    requests = encode(traces("a"), logs("x"), traces(), traces("b"), metrics())
    assert [(request.signal, request.records) for request in requests] == [
        ("traces", 2),
        ("logs", 1),
    ]
    assert len(EXPORTS["traces"].FromString(requests[0].body).resource_spans) == 2


def test_large_batches_are_split_by_bytes(monkeypatch):
    monkeypatch.setattr("checkrein.exporters.otlp.destination._BATCH_BYTES", 1000)
    export = traces(*"abcdefg", attributes={"text": "." * 300})
    requests = encode(export)
    assert max(len(request.body) for request in requests) <= 1000
    parts = [EXPORTS["traces"].FromString(request.body) for request in requests]
    assert [span for part in parts for span in records(part)] == records(export)


def test_prepare_edits_what_is_sent():
    def strip(export):
        records(export)[0].ClearField("attributes")

    [request] = encode(traces("a", attributes={"prompt": "private"}), prepare=strip)
    assert request.body == traces("a").SerializeToString()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"endpoint": "localhost:4318"}, "must look like"),
        ({"endpoint": "http://host:port"}, "Port"),
        ({"endpoint": "http://user:pw@host"}, "credentials in a header"),
        ({"endpoint": "http://host/v1", "protocol": "grpc"}, "no path"),
        ({"endpoint": "http://host", "ca": "ca.pem"}, "https"),
        ({"endpoint": "http://host", "headers": {"key": "a\n"}}, "one line"),
    ],
)
def test_bad_configuration_fails_at_once(config, message):
    with pytest.raises(ValueError, match=message):
        OtlpConfig(**config)


@pytest.mark.parametrize(("protocol", "serve"), [("http", serve_http), ("grpc", serve_grpc)])
async def test_a_receiver_with_a_lower_limit_loses_only_what_cannot_fit(protocol, serve, tmp_path):
    exports = [
        traces(*"abcdef", attributes={"text": "." * 400}),
        traces("huge", attributes={"text": "." * 2000}),
        logs("x"),
        metrics(1),
    ]
    with Journal(tmp_path / "here.db") as here, Journal(tmp_path / "there.db") as there:
        here.append([(signal_of(export), export.SerializeToString()) for export in exports])
        async with serve(
            Ingester(there, Redactor(b"key")), "127.0.0.1", 0, Access(), max_bytes=1500
        ) as port:
            with closing(OtlpDestination(OtlpConfig(f"http://127.0.0.1:{port}", protocol))) as out:
                delivery = Delivery("forward", here, out)
                assert await asyncio.to_thread(delivery.drain, 30)
        assert stored_names(there) == list("abcdef")
        assert len(stored(there, "logs")) == len(stored(there, "metrics")) == 1
    assert (delivery.counters.delivered, delivery.counters.dropped) == (8, 1)


@pytest.mark.parametrize("protocol", ["http", "grpc"])
@pytest.mark.parametrize("listening", [False, True])
def test_a_closed_or_silent_port_is_retried(protocol, listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        config = OtlpConfig(f"http://127.0.0.1:{port.getsockname()[1]}", protocol)
        with closing(OtlpDestination(config)) as destination:
            assert isinstance(destination.send(REQUEST, 0.05), Retry)


class Backend(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append((self.client_address, self.path, self.headers, body))
        status, headers, reply = self.server.answer
        if status is None:
            self.close_connection = True
            return
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": len(reply)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)


@pytest.fixture(scope="module")
def backend():
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        server.handle_error = lambda *_: None  # the client hangs up on oversize answers
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def over_http(backend):
    backend.seen = []
    config = OtlpConfig(f"http://127.0.0.1:{backend.server_port}/otlp/", headers={"X-Key": "k"})
    with closing(OtlpDestination(config)) as destination:

        def send(status, headers=(), reply=b""):
            backend.answer = status, dict(headers), reply
            return destination.send(REQUEST, 10)

        yield send


def test_http_requests_are_gzipped_on_one_connection(backend, over_http):
    assert over_http(200) == over_http(202, reply=b"OK") == over_http(200) == Delivered(2)
    _, path, headers, body = backend.seen[0]
    assert (path, headers["X-Key"], headers["Content-Encoding"]) == ("/otlp/v1/traces", "k", "gzip")
    assert gzip.decompress(body) == REQUEST.body
    assert len({client for client, *_ in backend.seen}) == 1


def test_http_retries_only_what_the_specification_allows(over_http):
    for status in (None, 429, 502, 503, 504):
        assert isinstance(over_http(status), Retry)
    for status in (307, 400, 401, 408, 500):
        assert over_http(status, {"Location": "/"}) == Dropped(2, f"HTTP {status}")
    assert over_http(404) == Dropped(2, "the endpoint takes no traces: HTTP 404")


def test_http_retry_after_is_seconds_or_a_date(over_http):
    def wait(header):
        return over_http(429, {"Retry-After": header}).after

    assert (wait("7"), wait("soon"), wait("Wed, 21 Oct 2015 07:28:00 GMT")) == (7, 0, 0)
    assert wait("Fri, 01 Jan 2100 00:00:00 GMT") > 3600


def test_http_responses_are_read(over_http):
    status = status_pb2.Status(message="no such tenant").SerializeToString()
    protobuf = {"Content-Type": "application/x-protobuf"}
    assert over_http(400, protobuf, status) == Dropped(2, "HTTP 400 no such tenant")
    too_long = over_http(200, {"Content-Encoding": "gzip"}, gzip.compress(TOO_LONG))
    assert too_long == over_http(503, reply=TOO_LONG * 2)
    assert isinstance(too_long, Dropped)
    assert over_http(200, protobuf, PARTIAL) == PartlyRejected(2, 1, "too old")


@pytest.fixture
def over_grpc():
    answers = []

    def export(body, context):
        code, trailers, reply = answers.pop()
        context.set_code(grpc.StatusCode[code])
        context.set_trailing_metadata(trailers)
        return reply

    handler = grpc.method_handlers_generic_handler(
        SERVICES["traces"].grpc_name, {"Export": grpc.unary_unary_rpc_method_handler(export)}
    )
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    config = OtlpConfig(f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", "grpc")
    server.start()
    with closing(OtlpDestination(config)) as destination:

        def send(code, trailers=(), reply=b""):
            answers.append((code, trailers, reply))
            return destination.send(REQUEST, 10)

        yield send
    server.stop(None)


def test_grpc_retries_only_what_the_specification_allows(over_grpc):
    retried = {code.name for code in grpc.StatusCode if isinstance(over_grpc(code.name), Retry)}
    assert retried == {
        "CANCELLED",
        "DEADLINE_EXCEEDED",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNAVAILABLE",
        "DATA_LOSS",
    }


def test_grpc_retry_info_is_honoured_in_either_trailer(over_grpc):
    retry = error_details_pb2.RetryInfo(retry_delay={"seconds": 2, "nanos": 500_000_000})
    status = status_pb2.Status()
    status.details.add().Pack(retry)
    for key, value in (("grpc-status-details-bin", status), ("google.rpc.retryinfo-bin", retry)):
        assert over_grpc("RESOURCE_EXHAUSTED", [(key, value.SerializeToString())]).after == 2.5


def test_grpc_responses_are_read(over_grpc):
    assert over_grpc("OK", reply=PARTIAL) == PartlyRejected(2, 1, "too old")
    assert isinstance(over_grpc("OK", reply=TOO_LONG), Dropped)
