"""A listener that is full, and uploads that stall."""

import asyncio
import ssl
from contextlib import AsyncExitStack

import pytest

from checkrein.collector.receivers import connections, open_files
from checkrein.collector.receivers.auth import Access
from checkrein.collector.receivers.http import serve_http
from tests.collector.receivers.test_http import post
from tests.support.otlp_samples import stored_names, traces

BODY = traces("a").SerializeToString()
HEAD = (
    b"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n"
    b"Content-Type: application/x-protobuf\r\nContent-Length: %d\r\n\r\n"
)


@pytest.fixture
def room_for_three(monkeypatch):
    monkeypatch.setattr(open_files, "for_senders", lambda: 3)
    monkeypatch.setattr(connections, "_GRACE_SECONDS", 0.1)


@pytest.fixture
async def connect():
    """Sends some bytes on a new connection, which stays open."""
    async with AsyncExitStack() as stack:

        async def connect(port, data=b"", **options):
            reader, writer = await asyncio.open_connection("127.0.0.1", port, **options)
            stack.callback(writer.transport.abort)
            writer.write(data)
            await asyncio.sleep(0.05)
            return reader, writer

        yield connect


async def test_an_idle_connection_gives_way_before_an_older_upload(
    ingester, journal, room_for_three, connect, caplog
):
    async with serve_http(ingester, "127.0.0.1", 0, Access()) as port:
        answer, upload = await connect(port, HEAD % len(BODY) + BODY[:5])
        idle = [await connect(port) for _ in range(2)]
        await asyncio.sleep(0.1)
        response, _ = await post(port, BODY)
        assert (response.status, response.headers["Connection"]) == (200, "close")
        assert await idle[0][0].read() == b""
        upload.write(BODY[5:])
        assert b" 200 " in await answer.readline()
    assert stored_names(journal) == ["a", "a"]
    assert caplog.text.count("near its limit of 3 connections") == 1


async def test_a_listener_full_of_stalled_uploads_takes_a_request(
    ingester, room_for_three, connect
):
    async with serve_http(ingester, "127.0.0.1", 0, Access()) as port:
        stalled = [await connect(port, HEAD % 9) for _ in range(6)]
        assert (await post(port, BODY))[0].status == 200
        assert await stalled[0][0].read() == b""
        for _, writer in stalled:
            writer.close()


async def test_handshakes_that_fail_or_stall_leave_room(ingester, room_for_three, connect, ca):
    ca_file, tls = ca
    async with serve_http(ingester, "127.0.0.1", 0, Access(tls=tls)) as port:
        for data in (b"", b"not TLS at all\r\n") * 4:
            await connect(port, data)
        trusting = ssl.create_default_context(cafile=ca_file)
        answer, _ = await connect(port, HEAD % len(BODY) + BODY, ssl=trusting)
        assert b" 200 " in await answer.readline()


async def test_stalled_uploads_give_their_memory_to_a_small_request(ingester, journal, connect):
    async with serve_http(ingester, "127.0.0.1", 0, Access(), max_bytes=10_000) as port:
        stalled = [await connect(port, HEAD % 10_000 + bytes(9_999)) for _ in range(2)]
        assert (await post(port, BODY))[0].status == 200
        assert b" 503 " in await stalled[0][0].readline()
        assert ingester.refused == {"try_later": 1}
        for _, writer in stalled:
            writer.close()
    assert stored_names(journal) == ["a"]
