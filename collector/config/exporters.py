"""One entry of the configuration's `exporters`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from checkrein.collector.config.policy import Section
from checkrein.exporters.otlp import OtlpConfig
from checkrein.semconv.otlp.values import Signal


class Exporter(Section):
    """An OTLP destination."""

    endpoint: str = Field(description="`http://HOST:PORT`, or `https://` for TLS.")
    name: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9_.-]{1,64}$",
        description="For logs and metrics; the endpoint by default. Its queue goes by this name.",
    )
    protocol: Literal["http", "grpc"] = Field("http", description="Both carry protobuf.")
    append_path: bool = Field(True, description="Over HTTP, add `/v1/traces` and the like.")
    headers: dict[str, str] = Field(
        {}, repr=False, description="`${NAME}` in a value is that environment variable."
    )
    ca: Path | None = Field(None, description="PEM certificates to trust, in place of the default.")
    client_cert: Path | None = Field(None, description="A PEM certificate, for mutual TLS.")
    client_key: Path | None = Field(None, description="Its private key, if in another file.")
    compression: Literal["gzip", "none"] = Field("gzip", description="Of each request.")
    timeout_seconds: float = Field(10, gt=0, le=600, description="For each request.")
    signals: tuple[Signal, ...] = Field(
        ("traces", "logs", "metrics"), min_length=1, description="What the destination takes."
    )
    forward: bool = Field(True, description="Send on what the collector receives.")
    verdicts: Literal["all", "broken", "none"] = Field("all", description="Which ones to send.")
    own_metrics: bool = Field(True, description="Send what `/metrics` shows.")
    own_metrics_seconds: float = Field(60, ge=1, le=86_400, description="How often.")
    content: bool = Field(False, description="Send prompts, arguments, outputs and excerpts.")
    keep_attributes: tuple[Annotated[str, Field(pattern=r"^[^\s,]+$")], ...] = Field(
        (), description="Without `content`, more attributes to let through. `*` is a wildcard."
    )
    trace_wait_seconds: float = Field(
        30,
        ge=0,
        le=3600,
        description="Without `content`, how long a span may wait for the rest of its trace to show "
        "whether it is an agent's.",
    )
    openinference: bool = Field(False, description="Add the attributes that Phoenix reads.")
    stringify: bool = Field(False, description="Write agents' nested attributes as JSON text.")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        self.transport()
        if not self.append_path and len(set(self.signals)) > 1:
            raise ValueError("without `append_path` a URL takes one signal: set `signals`")
        return self

    @property
    def label(self) -> str:
        """Its name, or else its URL without the query, which may hold a key."""
        url = urlsplit(self.endpoint)
        return self.name or f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"

    def transport(self) -> OtlpConfig:
        """The settings as the OTLP exporter takes them. Raises `ValueError`."""
        path = urlsplit(self.endpoint).path.rstrip("/")
        if self.append_path and path.endswith(("/v1/traces", "/v1/logs", "/v1/metrics")):
            raise ValueError(f"give the base URL, without {path[path.rindex('/v1/') :]}")
        return OtlpConfig(
            self.endpoint,
            self.protocol,
            self.headers,
            ca=self.ca,
            client_cert=self.client_cert,
            client_key=self.client_key,
            append_path=self.append_path,
            gzip=self.compression == "gzip",
        )
