import gzip
import json

import aiohttp
import pytest
from google.rpc import error_details_pb2, status_pb2

from checkrein.collector.receivers.auth import Access, Caller, Tokens
from checkrein.collector.receivers.http import serve_http
from checkrein.semconv.otlp.json_codec import to_json
from checkrein.semconv.otlp.services import SERVICES
from tests.support.otlp_samples import logs, metrics, records, stored, stored_names, traces

BODY = traces("a").SerializeToString()
JSON = {"Content-Type": "application/json"}
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
async def port(ingester):
    async with serve_http(ingester, "127.0.0.1", 0, Access(), max_bytes=10_000) as port:
        yield port


async def post(port, data=BODY, headers=(), path="/v1/traces", method="POST"):
    headers = {"Content-Type": "application/x-protobuf", **dict(headers)}
    url = f"http://127.0.0.1:{port}{path}"
    async with aiohttp.request(method, url, data=data, headers=headers) as response:
        return response, await response.read()


async def chunked(data):
    for start in range(0, len(data), 50):
        yield data[start : start + 50]


async def test_every_framing_stores_the_same(port, journal):
    two_members = gzip.compress(BODY[:9]) + gzip.compress(BODY[9:])
    for data, headers in ((BODY, {}), (chunked(BODY), {}), (chunked(two_members), GZIP)):
        response, reply = await post(port, data, headers)
        assert (response.status, response.content_type) == (200, "application/x-protobuf")
        assert reply == b""
    assert [entry.body for entry in journal.read(0)] == [BODY] * 3


@pytest.mark.parametrize(
    ("signal", "export"), [("traces", traces("a")), ("logs", logs("a")), ("metrics", metrics(1))]
)
async def test_json_is_answered_in_json(port, journal, signal, export):
    headers = {"Content-Type": "application/json; charset=utf-8"}
    response, reply = await post(port, json.dumps(to_json(export)), headers, f"/v1/{signal}")
    assert (response.status, response.content_type, reply) == (200, "application/json", b"{}")
    assert stored(journal, signal) == records(export)


@pytest.mark.parametrize(("data", "headers"), [(b"", {}), (b"", JSON), (b"{}", JSON), (b"", GZIP)])
async def test_an_empty_request_succeeds(port, journal, data, headers):
    response, _ = await post(port, data, headers)
    assert (response.status, journal.head()) == (200, 0)


async def test_bad_records_make_a_partial_success(port, journal):
    document = to_json(traces("a", "b", "c"))
    spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans[0]["traceId"], spans[1]["spanId"] = "not hex", "abcd"
    response, reply = await post(port, json.dumps(document), JSON)
    partial = json.loads(reply)["partialSuccess"]
    assert (response.status, partial["rejectedSpans"]) == (200, "2")
    assert "traceId: expected an id in hex or base64; span 'b': span_id" in partial["errorMessage"]
    assert stored_names(journal) == ["c"]


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"data": b"\xff\xff"}, 400, "not OTLP traces in protobuf"),
        ({"headers": GZIP}, 400, "not valid gzip"),
        ({"data": gzip.compress(BODY)[:-9], "headers": GZIP}, 400, "not valid gzip"),
        ({"headers": {"Origin": "https://example.com"}}, 403, "web pages"),
        ({"headers": {"Origin": "null"}, "method": "OPTIONS"}, 403, "web pages"),
        ({"headers": {"Host": "localhost.example.com:4318"}}, 403, "Host must be"),
        ({"path": "/"}, 404, "/v1/traces"),
        ({"method": "GET"}, 405, "POST"),
        ({"data": bytes(10_001)}, 413, "limit of 10000 bytes"),
        ({"data": gzip.compress(bytes(10**6)), "headers": GZIP}, 413, "once decompressed"),
        ({"headers": {"Content-Type": "text/plain"}}, 415, "application/x-protobuf"),
        ({"headers": {"Content-Encoding": "br"}}, 415, "gzip"),
    ],
)
async def test_refusals_name_their_cause(port, journal, request_, status, cause):
    response, reply = await post(port, **request_)
    assert response.status == status
    assert cause in status_pb2.Status.FromString(reply).message
    assert journal.head() == 0


async def test_the_limit_holds_without_a_content_length(port):
    response, _ = await post(port, chunked(bytes(10_001)))
    assert response.status == 413


async def test_bad_json_gets_a_status_in_json_with_details(port):
    response, reply = await post(port, b'{"resourceSpans": 1}', JSON)
    status = json.loads(reply)
    assert (response.status, status["message"]) == (400, "$.resourceSpans: expected an array")
    assert status["details"][0]["@type"].endswith(error_details_pb2.BadRequest.DESCRIPTOR.full_name)


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:4318", "[::1]:4318"])
async def test_loopback_names_are_accepted(port, host):
    response, _ = await post(port, headers={"Host": host})
    assert response.status == 200


async def test_an_unavailable_journal_asks_for_a_retry(port, journal, lock):
    response, _ = await post(port)
    assert (response.status, response.headers["Retry-After"]) == (503, "1")
    lock.rollback()
    response, reply = await post(port)
    assert not SERVICES["traces"].response.FromString(reply).HasField("partial_success")
    assert stored_names(journal) == ["a"]


async def test_a_token_is_required_once_set(ingester):
    async with serve_http(ingester, "127.0.0.1", 0, Access(Tokens({"right": Caller()}))) as port:
        statuses = [
            (await post(port, headers={"Authorization": value, "Host": "proxy.example"}))[0].status
            for value in ("", "Bearer wrông", "Basic right", "bearer right")
        ]
    assert statuses == [401, 401, 401, 200]
