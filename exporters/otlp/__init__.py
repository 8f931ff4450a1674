"""Forwards OTLP to another receiver, over HTTP or gRPC."""

from checkrein.exporters.otlp.destination import OtlpDestination
from checkrein.exporters.otlp.transport import OtlpConfig

__all__ = ["OtlpConfig", "OtlpDestination"]
