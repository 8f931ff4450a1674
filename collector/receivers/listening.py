"""What every OTLP listener shares: its limits, who may call it, and how it answers."""

from __future__ import annotations

import ipaddress
import logging
import os
import ssl
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from google.protobuf.message import Message
from google.rpc import code_pb2, error_details_pb2, status_pb2

from checkrein.collector.receivers.ingest import BadRequest, Ingester, Receipt, TryLater
from checkrein.collector.receivers.limits import TooLarge
from checkrein.semconv.otlp.services import SERVICES
from checkrein.semconv.otlp.values import Signal

MAX_BYTES = 64 << 20
RETRY_SECONDS = 1
STALLED_SECONDS = 60
SHUTDOWN_SECONDS = 5.0  # for requests under way to be answered

NO_TOKEN = "send a token with the right `send` in the header 'Authorization: Bearer <token>'"
NOT_LOOPBACK = "without a token, Host must be localhost or a loopback address"
NO_BROWSERS = "requests from web pages are refused: this one has an Origin header"
_STATUSES = {BadRequest: 400, TooLarge: 413, TryLater: 503}
_CAUSES = {401: "forbidden", 403: "forbidden", 413: "too_large", 500: "failed", 503: "try_later"}

logger = logging.getLogger(__name__)


class Refusal(Exception):
    """A request that a listener turns away, with HTTP's status for that."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Tls:
    """A listener's certificate and key, as PEM files."""

    certificate: Path
    key: Path

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            raise OSError(
                f"cannot load the TLS certificate {self.certificate} and key {self.key}: {error}"
            ) from error
        return context


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(16)
def names_loopback(header: str) -> bool:
    """Whether a Host header names loopback.

    A page can point its own domain at 127.0.0.1, but the Host header still names the domain.
    """
    bracketed = header.startswith("[")
    return is_loopback(header[1:].partition("]")[0] if bracketed else header.partition(":")[0])


def cannot_listen(protocol: str, host: str, port: int, error: OSError) -> OSError:
    # A failed name look-up has a negative number, which is no errno.
    cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
    return OSError(error.errno, f"cannot listen for {protocol} on {host}:{port}: {cause}")


def response(signal: Signal, receipt: Receipt) -> Message:
    service = SERVICES[signal]
    partial = {service.rejected: receipt.rejected, "error_message": receipt.message}
    answer: Message = service.response(partial_success=partial if receipt.message else None)
    return answer


def refuse(ingester: Ingester, protocol: str, error: Exception) -> tuple[int, str]:
    """Counts a request that has failed. Returns its HTTP status, and what to tell its sender."""
    status = error.status if isinstance(error, Refusal) else _STATUSES.get(type(error), 500)
    ingester.refused[_CAUSES.get(status, "invalid")] += 1
    if status != 500:
        return status, str(error)
    logger.error("An %s request failed", protocol, exc_info=error)
    return status, "the collector failed"


def bad_request(message: str) -> status_pb2.Status:
    status = status_pb2.Status(code=code_pb2.INVALID_ARGUMENT, message=message)
    violation = error_details_pb2.BadRequest.FieldViolation(field="body", description=message)
    status.details.add().Pack(error_details_pb2.BadRequest(field_violations=[violation]))
    return status
