"""The deliveries that a collector's configuration asks for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from checkrein.collector.errors import UserError
from checkrein.collector.pipeline import Pipeline
from checkrein.collector.receivers.listening import is_loopback
from checkrein.exporters.delivery import Delivery
from checkrein.exporters.otlp import OtlpConfig, OtlpDestination
from checkrein.semconv.content import remove_content


def deliveries(pipeline: Pipeline, urls: Sequence[str]) -> list[Delivery[Any, Any]]:
    return [_forwarding(pipeline, url) for url in dict.fromkeys(urls)]


def _forwarding(pipeline: Pipeline, url: str) -> Delivery[Any, Any]:
    try:
        config = OtlpConfig(url)
    except ValueError as error:
        raise UserError(f"--export: {error}") from None
    address, listen = urlsplit(url), pipeline.config.listen
    here = is_loopback(address.hostname or "") or address.hostname == listen.host
    if here and address.port in (listen.grpc_port, listen.http_port):
        raise UserError(f"--export: {url} is this collector's own receiver")
    name = f"{address.scheme}://{address.netloc}{address.path}"
    if pipeline.journal.cursor(name) is None:  # a new destination gets what comes from now on
        pipeline.journal.advance(name, pipeline.journal.head())
    return Delivery(name, pipeline.journal, OtlpDestination(config, prepare=remove_content))
