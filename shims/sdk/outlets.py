"""Where spans and log events go: through the host's providers, or exporters of our own."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from opentelemetry import logs, trace
from opentelemetry.sdk.logs import LoggerProvider, LogRecordLimits
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from checkrein import __version__
from checkrein.semconv import attributes
from checkrein.semconv.otlp import variables as otel
from checkrein.shims.home import Home
from checkrein.shims.identity.resource import Identity
from checkrein.shims.sdk.channel import Channel
from checkrein.shims.taps.command import OFF_VARIABLE
from checkrein.shims.taps.spool import INVOCATION_VARIABLE

# A collector that is down holds up the host's exit by about this long for each signal.
_TIMEOUT_S = 2
_DEFAULT_COUNT = 128
_BATCHING: dict[str, Any] = {"max_queue_size": 2**14, "schedule_delay_millis": 500}
_exporting = threading.local()
log = logging.getLogger("checkrein.sdk")


class Outlets:
    def __init__(
        self,
        name: str,
        version: str | None,
        endpoint: str | None,
        headers: Mapping[str, str] | None,
        tracer_provider: trace.TracerProvider | None,
        logger_provider: logs.LoggerProvider | None,
    ) -> None:
        self._service = {attributes.SERVICE_NAME: name, attributes.SERVICE_VERSION: version}
        self._endpoint, self._headers = endpoint, headers
        self._spans, self._logs = tracer_provider, logger_provider
        self._own: list[TracerProvider | LoggerProvider] = []
        self._lock = threading.Lock()
        self._variables = otel.Variables(os.environ, log.warning)

    def channel(self, session: str, *, content: bool) -> Channel | None:
        """A new run's channel, if any. Providers are chosen now, since a host's may come late."""
        identity = Identity(Home.find())
        if os.environ.get(OFF_VARIABLE) or identity.leaves_out_folder(str(Path.cwd())):
            return None
        with self._lock:
            self._spans = self._spans or self._tracer_provider()
            if self._spans is None:
                return None
            self._logs = self._logs or self._logger_provider()
        tracer = self._spans.get_tracer(attributes.SCOPE, __version__, attributes.SCHEMA_URL)
        logger = self._logs.get_logger(attributes.SCOPE, __version__) if self._logs else None
        return Channel(tracer, logger, session, content=content)

    def flush(self) -> None:
        for provider in self._own:
            provider.force_flush()

    def _tracer_provider(self) -> trace.TracerProvider | None:
        hosts = trace.get_tracer_provider()
        if not (self._endpoint or isinstance(hosts, trace.ProxyTracerProvider)):
            return hosts
        if (exporter := self._exporter("traces", "trace_exporter", "OTLPSpanExporter")) is None:
            return None
        provider = TracerProvider(ALWAYS_ON, self._resource(), span_limits=self._span_limits())
        provider.add_span_processor(BatchSpanProcessor(exporter, **self._batching("BSP")))
        self._own.append(provider)
        return provider

    def _logger_provider(self) -> logs.LoggerProvider | None:
        hosts = logs.get_logger_provider()
        if not self._endpoint and isinstance(hosts, LoggerProvider):
            return hosts
        if (exporter := self._exporter("logs", "log_exporter", "OTLPLogExporter")) is None:
            return None
        resource = getattr(self._spans, "resource", None) or self._resource()
        provider = LoggerProvider(resource, log_record_limits=self._log_limits())
        provider.add_log_record_processor(
            BatchLogRecordProcessor(exporter, **self._batching("BLRP"))
        )
        self._own.append(provider)
        return provider

    def _resource(self) -> Resource:
        # OpenTelemetry's SDK reads the variable too, but lets it set any attribute.
        identity = Identity(Home.find())
        own = identity.resource(identity.checkout_of(str(Path.cwd())), os.environ)
        own |= {name: value for name, value in self._service.items() if value}
        usual = Resource.create().attributes.items()
        return Resource({k: v for k, v in usual if not k.startswith("checkrein.")} | own)

    # OpenTelemetry's SDK raises at a bad value of any of these variables, so it is given them all.

    def _count(self, name: str, default: int) -> int:
        given = self._variables.get(f"OTEL_{name}", otel.number)
        return default if given is None else int(given)

    def _batching(self, processor: str) -> dict[str, Any]:
        size = self._count(f"{processor}_MAX_EXPORT_BATCH_SIZE", 0) or 512
        return _BATCHING | {
            "max_export_batch_size": min(size, _BATCHING["max_queue_size"]),
            "export_timeout_millis": self._count(f"{processor}_EXPORT_TIMEOUT", 0) or 30_000,
        }

    def _attribute_limits(self) -> tuple[int, int]:
        length = self._count("ATTRIBUTE_VALUE_LENGTH_LIMIT", SpanLimits.UNSET)
        return self._count("ATTRIBUTE_COUNT_LIMIT", _DEFAULT_COUNT), length

    def _span_limits(self) -> SpanLimits:
        count, length = self._attribute_limits()
        return SpanLimits(
            max_attributes=count,
            max_events=self._count("SPAN_EVENT_COUNT_LIMIT", _DEFAULT_COUNT),
            max_links=self._count("SPAN_LINK_COUNT_LIMIT", _DEFAULT_COUNT),
            max_span_attributes=self._count("SPAN_ATTRIBUTE_COUNT_LIMIT", count),
            max_event_attributes=self._count("EVENT_ATTRIBUTE_COUNT_LIMIT", count),
            max_link_attributes=self._count("LINK_ATTRIBUTE_COUNT_LIMIT", count),
            max_attribute_length=length,
            max_span_attribute_length=self._count("SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", length),
        )

    def _log_limits(self) -> LogRecordLimits:
        count, length = self._attribute_limits()
        own_length = self._count("LOGRECORD_ATTRIBUTE_VALUE_LENGTH_LIMIT", length)
        return LogRecordLimits(
            max_attributes=count,
            max_attribute_length=length,
            max_log_record_attributes=self._count("LOGRECORD_ATTRIBUTE_COUNT_LIMIT", count),
            max_log_record_attribute_length=own_length,
        )

    def _destination(self, signal: str) -> tuple[str, str | None]:
        """The protocol and the URL."""
        variables, base = self._variables, self._endpoint
        if not base:
            if variables.option(signal, "PROTOCOL", otel.protocol) == "grpc":
                return "grpc", variables.option(signal, "ENDPOINT", otel.grpc_target)
            if own := variables.get(f"{otel.PREFIX}{signal.upper()}_ENDPOINT", otel.url):
                return "http", own
            base = variables.option(None, "ENDPOINT", otel.url)
        return "http", base and f"{base.rstrip('/')}/v1/{signal}"

    def _exporter(self, signal: str, module: str, name: str) -> Any:
        protocol, url = self._destination(signal)
        if not url:
            return None
        kind = getattr(
            import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.{module}"), name
        )
        headers = dict(self._headers) if self._headers else None
        # `checkrein run` is sure to answer, but starts its receiver only on the first request.
        timeout = self._variables.option(signal, "TIMEOUT", otel.number)
        patient = timeout or os.environ.get(INVOCATION_VARIABLE)
        return _Silent(kind(endpoint=url, headers=headers, timeout=None if patient else _TIMEOUT_S))


class _Silent:
    """An exporter whose complaints stay out of the host's log. The host's own exporters' do not."""

    def __init__(self, exporter: Any) -> None:
        self._exporter = exporter
        for name in list(logging.root.manager.loggerDict):
            if name.startswith("opentelemetry.exporter."):
                logging.getLogger(name).addFilter(_is_not_ours)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._exporter, name)

    def export(self, batch: Any) -> Any:
        _exporting.now = True
        try:
            return self._exporter.export(batch)
        finally:
            _exporting.now = False


def _is_not_ours(record: logging.LogRecord) -> bool:
    return not getattr(_exporting, "now", False)
