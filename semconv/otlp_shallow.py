"""OTLP read shallowly: the attributes of spans and log records stay serialized.

Python pays for each field that it touches, and most attributes are the same in record after
record. As bytes they can be looked up, matched and copied whole. On the wire nothing differs.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, TypeAlias

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from checkrein.semconv.otlp import (
    EXPORTS,
    LONGEST_COMMON,
    Export,
    Signal,
    read_value,
    signal_of,
    write_value,
)

Shallow: TypeAlias = Any  # a message whose class is made here

_RECORDS = ("Span", "LogRecord")
_MOST_COMMON = 4096
_parse_attribute = KeyValue.FromString
_NAME_TAG = b"\n"
_LENGTH_GOES_ON = bytes(range(0x80, 0x100))


@cache
def shallow_class(signal: Signal) -> type[Shallow]:
    pool, export = DescriptorPool(), EXPORTS[signal].DESCRIPTOR
    _copy(export.file, pool)
    return GetMessageClass(pool.FindMessageTypeByName(export.full_name))


def _copy(file: FileDescriptor, pool: DescriptorPool) -> None:
    for dependency in file.dependencies:
        _copy(dependency, pool)
    copy = FileDescriptorProto.FromString(file.serialized_pb)
    for message in copy.message_type:
        for field in message.field:
            if message.name in _RECORDS and field.name == "attributes":
                field.type = FieldDescriptorProto.TYPE_BYTES
                field.ClearField("type_name")
    pool.Add(copy)


def parse_shallow(signal: Signal, body: bytes) -> Shallow:
    """`body` must be protobuf's own work, which puts each attribute's name first."""
    return shallow_class(signal).FromString(body)


def as_shallow(export: Export) -> Shallow:
    return parse_shallow(signal_of(export), export.SerializeToString())


class _Unpacked(dict[bytes, tuple[str, Any]]):
    def __missing__(self, packed: bytes) -> tuple[str, Any]:
        attribute = _parse_attribute(packed)
        pair = attribute.key, (value := read_value(attribute.value))
        if len(packed) <= LONGEST_COMMON and (type(value) is str or _is_flat(value)):
            if len(self) >= _MOST_COMMON:
                self.clear()
            self[packed] = pair
        return pair


def _is_flat(value: Any) -> bool:
    """Dialects change nested values in place, so those cannot be shared."""
    kind = type(value)
    return kind is not dict and (kind is not list or all(type(item) is str for item in value))


unpack_attribute = _Unpacked().__getitem__


def unpack_attributes(record: Shallow) -> dict[str, Any]:
    return dict(map(unpack_attribute, record.attributes[:]))  # a slice is faster to go through


def pack_attributes(attributes: Mapping[str, Any]) -> list[bytes]:
    """Without those that are None."""
    return [
        _pack_common(name, value)
        if type(value) is int or (type(value) is str and len(value) <= LONGEST_COMMON)
        else pack_attribute(name, value)
        for name, value in attributes.items()
        if value is not None
    ]


def pack_attribute(name: str, value: Any) -> bytes:
    attribute = KeyValue(key=name)
    if type(value) is str:
        attribute.value.string_value = value
    else:
        attribute.value.CopyFrom(write_value(value))
    return attribute.SerializeToString()


_pack_common = lru_cache(1024, typed=True)(pack_attribute)


class ByName(dict[bytes, bool]):
    """Sorts serialized attributes by a test of their names. A long name is cut after 120 bytes."""

    def __init__(self, test: Callable[[str], bool]) -> None:
        self._test = test

    def has_any(self, attributes: Sequence[bytes]) -> bool:
        """The first often decides, and it costs to fetch the others."""
        if attributes and (one := attributes[0]) and self[one[: one[1] + 2]]:
            return True
        return any(self[one[: one[1] + 2]] for one in attributes[1:] if one)

    def without(self, attributes: list[bytes]) -> list[bytes]:
        return [one for one in attributes if not (one and self[one[: one[1] + 2]])]

    def __missing__(self, head: bytes) -> bool:
        """`head` is a tag, a length of one byte or more, and the name or its start."""
        name = head[1:].lstrip(_LENGTH_GOES_ON)[1:] if head.startswith(_NAME_TAG) else b""
        if len(self) >= _MOST_COMMON:
            self.clear()
        passes = self[head] = self._test(name.decode(errors="replace"))
        return passes
