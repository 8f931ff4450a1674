"""What the HTTP and gRPC transports share."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import urlsplit

from checkrein.exporters.delivery import Retry
from checkrein.semconv.otlp import Signal

MAX_REQUEST_BYTES = 64 << 20
MAX_RESPONSE_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class OtlpConfig:
    endpoint: str  # http:// or https://; over HTTP, a base URL to which /v1/traces etc. is added
    protocol: Literal["http", "grpc"] = "http"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca: Path | None = None  # PEM certificates to trust in place of the default ones
    gzip: bool = True
    retry_unauthorized: bool = False  # OTLP says to drop what a wrong token has refused
    batch_bytes: int = 4_000_000  # within the 4 MiB that gRPC servers take by default

    def __post_init__(self) -> None:
        # The messages quote neither the URL nor a header's value: either may hold a secret.
        url = urlsplit(self.endpoint)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("an OTLP endpoint must look like http://HOST:PORT or https://HOST")
        if url.username or url.password:
            raise ValueError("put credentials in a header, not in the OTLP endpoint's URL")
        if self.protocol == "grpc" and (url.path.strip("/") or url.query):
            raise ValueError("an OTLP/gRPC endpoint has no path")
        if self.ca and url.scheme != "https":
            raise ValueError("a CA needs an https:// endpoint")
        if not 0 < self.batch_bytes <= MAX_REQUEST_BYTES:
            raise ValueError(f"batch_bytes must be from 1 to {MAX_REQUEST_BYTES}")
        for name, value in self.headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not re.fullmatch(r"[ -~]*", value):
                raise ValueError(f"header {name!r} must be printable ASCII on one line")


@dataclass(frozen=True, slots=True)
class Refused:
    """The same request would never succeed."""

    reason: str
    too_large: bool = False
    unauthorized: bool = False


class Transport(Protocol):
    def export(self, signal: Signal, body: bytes, timeout: float) -> bytes | Retry | Refused:
        """On success, the serialized export response."""

    def close(self) -> None: ...
