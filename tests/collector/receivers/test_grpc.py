import asyncio
import logging

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2

from checkrein.collector.receivers import listening, turns
from checkrein.collector.receivers.auth import Access, Caller, Tokens
from checkrein.collector.receivers.grpc import serve_grpc
from checkrein.semconv.otlp.services import SERVICES
from tests.support.otlp_samples import records, stored_names, traces

BODY = traces("a").SerializeToString()
METHOD = f"/{SERVICES['traces'].grpc_name}/Export"
TOKEN = (("authorization", "Bearer right"),)


@pytest.fixture
async def port(ingester):
    async with serve_grpc(
        ingester, "127.0.0.1", 0, Access(Tokens({"right": Caller()})), max_bytes=6_000_000
    ) as port:
        yield port


async def export(port, body=BODY, *, metadata=TOKEN, **options):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        call = channel.unary_unary(METHOD)
        return SERVICES["traces"].response.FromString(
            await call(body, metadata=metadata, **options)
        )


async def refusal(*args, **options):
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await export(*args, **options)
    return raised.value


def detail(error, kind):
    status = status_pb2.Status.FromString(error.trailing_metadata()["grpc-status-details-bin"])
    return kind.FromString(status.details[0].value)


async def test_empty_and_large_requests_succeed(port, journal):
    for body in (b"", traces("a", attributes={"text": "." * 5_000_000}).SerializeToString()):
        assert not (await export(port, body)).HasField("partial_success")
    assert stored_names(journal) == ["a"]


async def test_a_bad_span_makes_a_partial_success(port):
    request = traces("a", "b")
    records(request)[0].trace_id = b""
    partial = (await export(port, request.SerializeToString())).partial_success
    assert partial.rejected_spans == 1
    assert "trace_id has 0 bytes" in partial.error_message


async def test_an_undecodable_body_is_an_invalid_argument(port):
    error = await refusal(port, b"\xff\xff")
    assert error.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "not OTLP traces" in error.details()
    assert detail(error, error_details_pb2.BadRequest).field_violations


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip])
async def test_the_size_limit_holds_after_decompression(port, compression):
    error = await refusal(port, bytes(6_000_001), compression=compression)
    assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert not list(error.trailing_metadata())


async def test_an_unavailable_journal_sends_retry_info_both_ways(port, lock):
    error = await refusal(port)
    retry = detail(error, error_details_pb2.RetryInfo)
    assert (error.code(), retry.retry_delay.seconds) == (grpc.StatusCode.UNAVAILABLE, 1)
    assert error.trailing_metadata()["google.rpc.retryinfo-bin"] == retry.SerializeToString()


async def test_callers_are_checked(port, journal):
    assert (await refusal(port, metadata=())).code() == grpc.StatusCode.UNAUTHENTICATED
    from_page = await refusal(port, metadata=(("origin", "https://example.com"),))
    assert from_page.code() == grpc.StatusCode.PERMISSION_DENIED
    assert journal.head() == 0


async def test_a_call_without_a_request_is_invalid(port):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        with pytest.raises(grpc.aio.AioRpcError) as raised:
            await channel.stream_unary(METHOD)(iter(()), metadata=TOKEN)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


async def test_stalled_calls_are_told_to_retry_and_give_way(port, journal, monkeypatch):
    monkeypatch.setattr(listening, "STALLED_SECONDS", 0.2)
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        stalled = [channel.stream_unary(METHOD)(metadata=TOKEN) for _ in range(6)]
        assert {await call.code() for call in stalled} == {grpc.StatusCode.UNAVAILABLE}
    monkeypatch.undo()
    await export(port)
    assert stored_names(journal) == ["a"]


async def test_stalled_calls_without_the_token_hold_nothing_up(port, journal):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        stalled = [channel.stream_unary(METHOD)() for _ in range(20)]
        assert {await call.code() for call in stalled} == {grpc.StatusCode.UNAUTHENTICATED}
        await export(port)
    assert stored_names(journal) == ["a"]


async def test_slow_senders_hold_up_nobody_and_are_served(port, journal):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        slow = [channel.stream_unary(METHOD)(metadata=TOKEN) for _ in range(40)]
        await asyncio.sleep(0.1)
        await export(port, timeout=30)
        for call in slow:
            await call.write(BODY)
            await call.done_writing()
        await asyncio.gather(*slow)
    assert stored_names(journal) == ["a"] * 41


async def test_past_their_number_the_oldest_slow_calls_give_way(port, journal, monkeypatch):
    monkeypatch.setattr(turns, "_SLOW_READS", 2)
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        slow = [channel.stream_unary(METHOD)(metadata=TOKEN) for _ in range(3)]
        first = await next(asyncio.as_completed([call.code() for call in slow], timeout=30))
        assert first == grpc.StatusCode.UNAVAILABLE
        await export(port)
        assert sum(call.done() for call in slow) == 1
    assert stored_names(journal) == ["a"]


async def test_a_call_that_grpc_itself_ends_is_not_counted_as_invalid(port, ingester):
    assert (await refusal(port, bytes(7_000_000))).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    await export(port)
    assert not ingester.refused


async def test_only_an_answer_that_came_too_late_stays_out_of_the_log(port, caplog):
    for error in (grpc.aio.InternalError("late"), ValueError("real")):
        logging.getLogger("grpc._cython.cygrpc").error(str(error), exc_info=error)
    assert caplog.messages == ["real"]
