"""OTLP/JSON, in both directions.

Protobuf's own JSON reader does not fit: it takes hex ids for base64, gives up on a whole batch
for one bad value, and refuses the half emoji that JavaScript leaves when it cuts a string.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Callable
from decimal import Decimal
from functools import cache, partial
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.json_format import MessageToDict

from checkrein.semconv.otlp.records import RECORD_TYPES
from checkrein.semconv.otlp.values import EXPORTS, Export, Signal

# Protobuf's binary parser stops here, so a deeper message could be stored but never read again.
MAX_DEPTH = 100

_IDS = frozenset({"traceId", "spanId", "parentSpanId"})
# Tempo's name, and those from before OTLP 1.0, which it still writes.
_OTHER_NAMES = {
    "resource_spans": ("batches",),
    "scope_spans": ("instrumentationLibrarySpans", "instrumentation_library_spans"),
    "scope_logs": ("instrumentationLibraryLogs", "instrumentation_library_logs"),
    "scope": ("instrumentationLibrary", "instrumentation_library"),
}


class OtlpJsonError(ValueError):
    """The document is not OTLP/JSON. Names the cause and the place, never the value."""


class Decoded(NamedTuple):
    export: Export
    rejected: list[str]  # for each record left out of `export`, its place and what was wrong


def signal_of_document(document: object) -> Signal | None:
    if isinstance(document, dict):
        for signal, export in EXPORTS.items():
            if any(key in document for key in _fields(export.DESCRIPTOR)):
                return signal
    return None


def parse_json(text: str | bytes) -> object:
    try:
        return json.loads(text)
    except RecursionError:
        raise OtlpJsonError("invalid JSON: nested too deeply") from None
    except ValueError as error:
        raise OtlpJsonError(f"invalid JSON: {error}") from None


def from_json(signal: Signal, document: object) -> Decoded:
    """Reads a parsed document. A bad record is left out; a fault outside any record raises."""
    decoded = Decoded(EXPORTS[signal](), [])
    _fill(decoded.export, document, "$", 0, decoded.rejected)
    held = signal_of_document(document)
    if held not in (None, signal) and not decoded.export.ListFields():
        raise OtlpJsonError(f"$: expected {signal}, but the document holds {held}")
    return decoded


def to_json(export: Export) -> dict[str, Any]:
    document = MessageToDict(export, use_integers_for_enums=True)
    _write_ids_in_hex(document)
    return document


def _write_ids_in_hex(node: dict[str, Any]) -> None:
    for key, value in node.items():
        if key in _IDS:
            node[key] = base64.b64decode(value).hex()
        elif key not in ("attributes", "body"):
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    _write_ids_in_hex(item)


class _Field(NamedTuple):
    name: str
    repeated: bool
    holds_records: bool
    read: Callable[[Any], Any] | None  # None for a message
    expected: str


def _fill(message: Any, node: object, path: str, depth: int, rejected: list[str]) -> None:
    if not isinstance(node, dict):
        raise OtlpJsonError(f"{path}: expected an object")
    if depth > MAX_DEPTH:
        raise OtlpJsonError(f"{path[:120]}…: nested more than {MAX_DEPTH} levels deep")
    message.SetInParent()
    fields = _fields(message.DESCRIPTOR)
    for key, value in node.items():
        field = fields.get(key)
        if field is None or value is None:
            continue
        if field.repeated and not isinstance(value, list):
            raise OtlpJsonError(f"{path}.{key}: expected an array")
        if field.read:
            try:
                if field.repeated:
                    getattr(message, field.name).extend(map(field.read, value))
                else:
                    setattr(message, field.name, field.read(value))
            except (ValueError, TypeError, ArithmeticError):
                raise OtlpJsonError(f"{path}.{key}: expected {field.expected}") from None
        elif field.repeated:
            items = getattr(message, field.name)
            for index, item in enumerate(value):
                try:
                    _fill(items.add(), item, f"{path}.{key}[{index}]", depth + 1, rejected)
                except OtlpJsonError as error:
                    if not field.holds_records:
                        raise
                    del items[-1]
                    rejected.append(str(error))
        else:
            _fill(getattr(message, field.name), value, f"{path}.{key}", depth + 1, rejected)


@cache
def _fields(descriptor: Descriptor) -> dict[str, _Field]:
    fields: dict[str, _Field] = {}
    for field in descriptor.fields:
        holds_records = field.message_type is not None and field.message_type.name in RECORD_TYPES
        entry = _Field(field.name, field.is_repeated, holds_records, *_reader(field))
        names = field.json_name, field.name, *_OTHER_NAMES.get(field.name, ())
        fields |= dict.fromkeys(names, entry)
    return fields


def _reader(field: FieldDescriptor) -> tuple[Callable[[Any], Any] | None, str]:
    match field.type:
        case FieldDescriptor.TYPE_MESSAGE:
            return None, "an object"
        case FieldDescriptor.TYPE_STRING:
            return _string, "a string"
        case FieldDescriptor.TYPE_BYTES if field.json_name in _IDS:
            return _id, "an id in hex or base64"
        case FieldDescriptor.TYPE_BYTES:
            return _base64, "base64"
        case FieldDescriptor.TYPE_BOOL:
            return _boolean, "true or false"
        case FieldDescriptor.TYPE_DOUBLE:
            return float, "a number"
        case FieldDescriptor.TYPE_ENUM if field.enum_type:
            names = {value.name: value.number for value in field.enum_type.values}
            return partial(_enum, names), "an enum's number"
    return _integer, "an integer within the field's range"


def _string(value: object) -> bytes:
    if not isinstance(value, str):
        raise TypeError
    return value.encode(errors="replace")


def _id(value: Any) -> bytes:
    # Base64 of 8 or 16 bytes is padded, so it is never also hex.
    if isinstance(value, str) and len(value) in (12, 24) and value.endswith("="):
        return base64.b64decode(
            value, altchars=b"-_" if {*value} & {*"-_"} else None, validate=True
        )
    return bytes.fromhex(value)


def _base64(value: object) -> bytes:
    return base64.urlsafe_b64decode(_string(value) + b"==")


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError
    return value


def _integer(value: object) -> int:
    if type(value) is int:
        return value
    if not isinstance(value, str | float):
        raise TypeError
    number = Decimal(value)  # exact for "1.7e18" too, which a float is not
    if number.adjusted() > 20 or number != number.to_integral_value():
        raise ValueError
    return int(number)


def _enum(names: dict[str, int], value: Any) -> int:
    return names[value] if value in names else _integer(value)
