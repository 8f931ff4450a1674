"""Checkrein: an OpenTelemetry collector that checks whether an agent's harness kept its word."""

__version__ = "0.1.0"
