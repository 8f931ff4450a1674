"""Destinations from the environment and from `--export`, and variables in headers."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from pydantic import ValidationError

from checkrein.collector.base.errors import UserError
from checkrein.collector.config.env import expand
from checkrein.collector.config.exporters import Exporter
from checkrein.exporters.otlp import OtlpConfig
from checkrein.semconv.otlp import variables as otel
from checkrein.semconv.otlp.values import EXPORTS, Signal
from checkrein.semconv.otlp.variables import PREFIX, Variables

log = logging.getLogger(__name__)

_ANYWHERE = "https://example"  # for trying one setting apart from the others
_SWITCH = otel.one_of("otlp", "none", "console", "logging", "zipkin", "prometheus")


def from_variables(environ: Mapping[str, str]) -> list[Exporter]:
    """One exporter, or one for each signal if their settings differ."""
    variables = Variables(environ, log.warning)
    found: dict[Signal, dict[str, Any]] = {}
    for signal in EXPORTS:
        switches = variables.get(f"OTEL_{signal.upper()}_EXPORTER", _switches)
        if switches != ["none"] and (destination := _destination(variables, signal)):
            found[signal] = destination
    settings, where = list(found.values()), f"{PREFIX}*"
    if settings and all(one == settings[0] and one["append_path"] for one in settings):
        return [_exporter(where, **settings[0], signals=tuple(found))]
    return [_exporter(where, **one, name=f"env.{s}", signals=(s,)) for s, one in found.items()]


def from_urls(urls: Sequence[str], environ: Mapping[str, str]) -> list[Exporter]:
    """An exporter for each URL of `--export`.

    The variables' credentials go to a URL only if they were not meant for another.
    """
    variables, exporters = Variables(environ, log.warning), []
    for url in dict.fromkeys(url.strip().rstrip("/") for url in urls):
        meant = (variables.option(None, "ENDPOINT", str) or "").rstrip("/") in ("", url)
        options = _options(variables, None, url) if meant else {}
        exporters.append(_exporter("--export", endpoint=url, **options))
    return exporters


def with_header_values(exporter: Exporter) -> Exporter:
    where = f"exporter {exporter.label}"
    try:
        headers = {name: expand(value) for name, value in exporter.headers.items()}
    except ValueError as error:
        raise UserError(f"{where}: {error}") from None
    return _exporter(where, **dict(exporter) | {"headers": headers})


def _exporter(where: str, /, **settings: Any) -> Exporter:
    try:
        return Exporter(**settings)
    except ValidationError as error:
        raise UserError(
            ": ".join([where, *map(str, error.errors()[0]["loc"][:1]), _cause(error)])
        ) from None


def _cause(error: ValidationError) -> str:
    return error.errors()[0]["msg"].removeprefix("Value error, ")


def _usable(**settings: Any) -> dict[str, Any]:
    try:
        Exporter(**{"endpoint": _ANYWHERE, "signals": ("traces",)} | settings)
    except ValidationError as error:
        raise ValueError(_cause(error)) from None
    return settings


def _destination(variables: Variables, signal: Signal) -> dict[str, Any] | None:
    is_grpc = variables.option(signal, "PROTOCOL", otel.protocol) == "grpc"

    def at(endpoint: str, *, is_base: bool = True) -> dict[str, Any]:
        if is_grpc and "://" not in endpoint:
            is_plain = variables.option(signal, "INSECURE", otel.boolean)
            endpoint = f"{'http' if is_plain else 'https'}://{endpoint}"
        protocol = "grpc" if is_grpc else "http"
        return _usable(endpoint=otel.url(endpoint), protocol=protocol, append_path=is_base)

    own = variables.get(f"{PREFIX}{signal.upper()}_ENDPOINT", lambda url: at(url, is_base=is_grpc))
    found = own or variables.get(f"{PREFIX}ENDPOINT", at)
    return found and _options(variables, signal, found["endpoint"]) | found


def _options(variables: Variables, signal: Signal | None, endpoint: str) -> dict[str, Any]:
    options: dict[str, Any] = {
        "headers": variables.option(signal, "HEADERS", _headers),
        "compression": variables.option(signal, "COMPRESSION", otel.one_of("gzip", "none")),
        "timeout_seconds": variables.option(signal, "TIMEOUT", _seconds(0, 600)),
        "own_metrics_seconds": variables.get("OTEL_METRIC_EXPORT_INTERVAL", _seconds(1, 86_400)),
    }
    if endpoint.startswith("https:"):
        key = variables.option(signal, "CLIENT_KEY", str)
        options["ca"] = variables.option(signal, "CERTIFICATE", _pem("ca"))
        if cert := variables.option(signal, "CLIENT_CERTIFICATE", _pem("client_cert", key)):
            options |= {"client_cert": cert, "client_key": key}
    return {field: value for field, value in options.items() if value}


def _switches(text: str) -> list[str]:
    return [_SWITCH(one.strip()) for one in text.split(",")]


def _headers(text: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair.strip()]
    headers = {name.strip(): unquote(value).strip() for name, _, value in pairs}
    try:
        if all(equals for _, equals, _ in pairs) and _usable(headers=headers):
            return headers
    except ValueError:  # whose cause quotes a name, which here may be a mistyped secret
        pass
    raise ValueError("it should look like name=value,name=value")


def _seconds(least: float, most: float) -> Callable[[str], float]:
    """A reader of a duration. The variable is in milliseconds. 0 stands for the default."""
    return lambda text: (given := otel.number(text) / 1000) and min(max(given, least), most)


def _pem(field: str, key: str | None = None) -> Callable[[str], str]:
    def read(path: str) -> str:
        files: dict[str, Any] = {field: path, "client_key": key}
        try:
            OtlpConfig(_ANYWHERE, **files).tls_context()
        except OSError as error:
            raise ValueError(str(error)) from None
        return path

    return read
