"""OTLP messages: the three signals, and attribute values as plain Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList

Signal: TypeAlias = Literal["traces", "logs", "metrics"]
Export: TypeAlias = (
    ExportTraceServiceRequest | ExportLogsServiceRequest | ExportMetricsServiceRequest
)

EXPORTS: dict[Signal, type[Export]] = {
    "traces": ExportTraceServiceRequest,
    "logs": ExportLogsServiceRequest,
    "metrics": ExportMetricsServiceRequest,
}
_SIGNALS = {export: signal for signal, export in EXPORTS.items()}
LONGEST_COMMON = 200
_INT64 = range(-(2**63), 2**63)


def signal_of(export: Export) -> Signal:
    return _SIGNALS[type(export)]


def _as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def read_value(value: AnyValue, read_bytes: Callable[[bytes], str] = _as_text) -> Any:
    """The value as JSON would hold it."""
    if common := value.string_value or value.int_value:  # much cheaper than WhichOneof
        return common
    match value.WhichOneof("value"):
        case "array_value":  # a slice is quicker to go through, having an iterator of its own
            return [read_value(item, read_bytes) for item in value.array_value.values[:]]
        case "kvlist_value":
            members = value.kvlist_value.values[:]
            return {one.key: read_value(one.value, read_bytes) for one in members}
        case "bytes_value":
            return read_bytes(value.bytes_value)
        case None:
            return None
        case scalar:
            return getattr(value, scalar)


def read_attributes(attributes: Iterable[KeyValue]) -> dict[str, Any]:
    return {
        one.key: (value := one.value).string_value or value.int_value or read_value(value)
        for one in attributes
    }


def read_texts(attributes: Iterable[KeyValue]) -> dict[str, str]:
    """A value that is no string reads as empty."""
    return {one.key: one.value.string_value for one in attributes}


def read_text(holder: Any, name: str) -> str | None:
    """One attribute of a resource, a scope or a record."""
    return next((one.value.string_value for one in holder.attributes if one.key == name), None)


def write_value(value: Any) -> AnyValue:
    match value:
        case None:
            return AnyValue()
        case bool():
            return AnyValue(bool_value=value)
        case int() if value in _INT64:
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case bytes():
            return AnyValue(bytes_value=value)
        case Mapping():
            return AnyValue(kvlist_value=KeyValueList(values=write_attributes(value)))
        case list() | tuple():
            return AnyValue(array_value=ArrayValue(values=map(write_value, value)))
    return AnyValue(string_value=str(value))


def write_attributes(attributes: Mapping[str, Any]) -> list[KeyValue]:
    """The attributes as OTLP, to be copied and not changed: the common ones are shared."""
    return [
        _common(key, value)
        if type(value) is str and len(key) + len(value) <= LONGEST_COMMON
        else KeyValue(key=key, value=write_value(value))
        for key, value in attributes.items()
    ]


@lru_cache(1024)
def _common(key: str, text: str) -> KeyValue:
    return KeyValue(key=key, value=AnyValue(string_value=text))
