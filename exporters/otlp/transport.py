"""What the HTTP and gRPC transports share."""

from __future__ import annotations

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import urlsplit

from checkrein.exporters.delivery import Retry
from checkrein.semconv.otlp.values import Signal

MAX_REQUEST_BYTES = 64 << 20
MAX_RESPONSE_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class OtlpConfig:
    endpoint: str  # http:// or https://; over HTTP, a base URL to which /v1/traces etc. is added
    protocol: Literal["http", "grpc"] = "http"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca: Path | None = None  # PEM certificates to trust in place of the default ones
    client_cert: Path | None = None  # PEM, with the key in it unless `client_key` is set
    client_key: Path | None = None
    append_path: bool = True  # False: over HTTP, the endpoint is the whole URL
    gzip: bool = True
    strict: bool = False  # over HTTP, a success counts only with OTLP's own response in it

    def __post_init__(self) -> None:
        # The messages quote neither the URL nor a header's value: either may hold a secret.
        url = urlsplit(self.endpoint)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("an OTLP endpoint must look like http://HOST:PORT or https://HOST")
        if url.username or url.password:
            raise ValueError("put credentials in a header, not in the OTLP endpoint's URL")
        if self.protocol == "grpc" and (url.path.strip("/") or url.query):
            raise ValueError("an OTLP/gRPC endpoint has no path")
        if (self.ca or self.client_cert) and url.scheme != "https":
            raise ValueError("a CA or a client certificate needs an https:// endpoint")
        if self.client_key and not self.client_cert:
            raise ValueError("a client key needs its certificate")
        for name, value in self.headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not re.fullmatch(r"[ -~]*", value):
                raise ValueError(f"header {name!r} must be printable ASCII on one line")

    def tls_context(self) -> ssl.SSLContext:
        """The TLS context. Raises `OSError`, naming the file that cannot be used."""
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise OSError(f"cannot load the CA {self.ca}: {error.strerror}") from error
        if self.client_cert:
            try:  # the empty password keeps OpenSSL from asking for one
                context.load_cert_chain(self.client_cert, self.client_key, password="")
            except OSError as error:
                files = f"{self.client_cert} and its key {self.client_key or 'in that file'}"
                raise OSError(f"cannot load the certificate {files}: {error.strerror}") from error
        return context


@dataclass(frozen=True, slots=True)
class Refused:
    """A refusal for good: the same request would never succeed."""

    reason: str
    too_large: bool = False
    unknown_signal: bool = False  # or the endpoint is wrong


class Transport(Protocol):
    def export(self, signal: Signal, body: bytes, timeout: float) -> bytes | Retry | Refused:
        """Sends one request. On success, returns the serialized export response."""

    def close(self) -> None: ...
