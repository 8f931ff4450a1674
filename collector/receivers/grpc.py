"""OTLP/gRPC."""

from __future__ import annotations

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeAlias

import grpc
from google.protobuf.duration_pb2 import Duration
from google.rpc import code_pb2, error_details_pb2, status_pb2

from checkrein.collector.receivers import listening, open_files
from checkrein.collector.receivers.auth import Access, Tokens
from checkrein.collector.receivers.ingest import Ingester
from checkrein.collector.receivers.listening import MAX_BYTES, Tls
from checkrein.collector.receivers.turns import Turns
from checkrein.semconv.otlp.services import SERVICES
from checkrein.semconv.otlp.values import Signal

_Context: TypeAlias = "grpc.aio.ServicerContext[bytes, bytes]"
_DETAILS = "grpc-status-details-bin"
# Of a request that waits its turn. An ordinary batch fits, so slow senders still overlap.
_WINDOW_BYTES = 2**20
# gRPC cannot close a connection to make room, so where files are scarce each is soon renewed. Its
# limit on idleness is no use: clients take that for an error, and print it.
_RENEWING = [("grpc.max_connection_age_ms", 2000), ("grpc.server_handshake_timeout_ms", 10_000)]
_CODES = {  # by HTTP's status
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Whether one of gRPC's log records is of use.

    It is not if it is about answering a call that has just ended, which gRPC may notice too late.
    """
    return not (record.exc_info and isinstance(record.exc_info[1], grpc.aio.InternalError))


@asynccontextmanager
async def serve_grpc(
    ingester: Ingester,
    host: str,
    port: int,
    access: Access,
    max_bytes: int = MAX_BYTES,
    *,
    many_senders: bool = True,
) -> AsyncIterator[int]:
    """Serves OTLP/gRPC, and yields the bound port."""
    access.check(host)
    logging.getLogger("grpc._cython.cygrpc").addFilter(_is_worth_logging)
    turns = Turns(max_bytes)
    server = grpc.aio.server(
        handlers=[_handler(ingester, signal, access.tokens, turns) for signal in SERVICES],
        options=[
            ("grpc.max_receive_message_length", max_bytes),
            ("grpc.http2.lookahead_bytes", _WINDOW_BYTES),
            ("grpc.http2.bdp_probe", 0),  # or the window would grow
            ("grpc.max_allowed_incoming_connections", open_files.for_senders()),
            *(_RENEWING if many_senders and open_files.are_scarce() else ()),
            # By default, calls are cancelled once 1,000 have come at the same moment.
            ("grpc.server.max_pending_requests", 2 * open_files.SENDERS),
            ("grpc.server.max_pending_requests_hard_limit", 2 * open_files.SENDERS),
            # By default a second collector could bind the port too, and take half the traffic.
            ("grpc.so_reuseport", 0),
        ],
    )
    bound = _bind(server, host, port, access.tls)
    await server.start()
    try:
        yield bound
    finally:
        await server.stop(listening.SHUTDOWN_SECONDS)


def _bind(server: grpc.aio.Server, host: str, port: int, tls: Tls | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        # gRPC's own errors name no cause, so the port and the certificate are tried first.
        socket.create_server((host, port), family=family).close()
        if tls is None:
            return server.add_insecure_port(address)
        tls.context()
        pair = (tls.key.read_bytes(), tls.certificate.read_bytes())
        return server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
    except OSError as error:
        raise listening.cannot_listen("OTLP/gRPC", host, port, error) from error
    except RuntimeError as error:
        raise OSError(f"cannot listen for OTLP/gRPC on {address}: {error}") from error


def _handler(
    ingester: Ingester, signal: Signal, tokens: Tokens, turns: Turns
) -> grpc.GenericRpcHandler:
    # Takes raw bytes: gRPC would report a body that it cannot decode as INTERNAL.
    # And as a stream of one, which is the same on the wire, so that we decide when it is read.
    async def export(_: object, context: _Context) -> bytes:
        try:
            sender = tokens.sender_of(dict(context.invocation_metadata() or ()))
            receipt = await ingester.submit(signal, await _read(context, turns), sender.stamps)
        except EOFError:  # or gRPC has already ended the call, and given its own reason
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call has no request")
        except Exception as error:  # noqa: BLE001 - every failure has its answer
            status, words = listening.refuse(ingester, "OTLP/gRPC", error)
        else:
            return listening.response(signal, receipt).SerializeToString()
        # Out here, or gRPC would keep the error, whose traceback holds the request.
        return await context.abort(_CODES[status], words, _trailers(status, words))

    return grpc.method_handlers_generic_handler(
        SERVICES[signal].grpc_name, {"Export": grpc.stream_unary_rpc_method_handler(export)}
    )


async def _read(context: _Context, turns: Turns) -> bytes:
    body = await turns.take(context.read)
    if not isinstance(body, bytes):
        raise EOFError
    return body


def _trailers(refusal: int, message: str) -> tuple[tuple[str, bytes], ...]:
    if refusal == 400:
        return ((_DETAILS, listening.bad_request(message).SerializeToString()),)
    if refusal != 503:
        return ()
    retry = error_details_pb2.RetryInfo(retry_delay=Duration(seconds=listening.RETRY_SECONDS))
    status = status_pb2.Status(code=code_pb2.UNAVAILABLE, message=message)
    status.details.add().Pack(retry)
    return (
        (_DETAILS, status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),  # all the Python SDK reads
    )
