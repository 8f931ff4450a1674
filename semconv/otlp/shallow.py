"""OTLP as exporters read it: the attributes of spans and log records stay serialized.

Python pays for each field that it touches, and most attributes are the same in record after
record. As bytes they can be looked up, matched and copied whole. On the wire nothing differs.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any, TypeAlias

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.semconv.attributes import EVENT_NAME
from checkrein.semconv.otlp.values import (
    EXPORTS,
    LONGEST_COMMON,
    Signal,
    read_value,
    write_value,
)

Shallow: TypeAlias = Any  # a message whose class is made here
Packed: TypeAlias = list[bytes]  # a record's attributes
Page: TypeAlias = list[tuple[Shallow, Packed]]

_RECORDS = ("Span", "LogRecord")
_MOST_COMMON = 4096
_PAGE = 128
_EVENT_NAME = KeyValue(key=EVENT_NAME).SerializeToString()
_NAME_TAG = b"\n"
_LENGTH_GOES_ON = bytes(range(0x80, 0x100))


@cache
def shallow_class(signal: Signal) -> type[Shallow]:
    pool, export = DescriptorPool(), EXPORTS[signal].DESCRIPTOR
    _copy(export.file, pool)
    return GetMessageClass(pool.FindMessageTypeByName(export.full_name))


@cache
def _shallow_span() -> type[Shallow]:
    pool = shallow_class("traces").DESCRIPTOR.file.pool
    return GetMessageClass(pool.FindMessageTypeByName(Span.DESCRIPTOR.full_name))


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
    """Parses all but the attributes. Protobuf must have written `body`: it puts names first."""
    return shallow_class(signal).FromString(body)


def pages(records: Sequence[Shallow]) -> Iterator[Page]:
    """Pages large enough to share most attributes, and small enough for the CPU's cache."""
    for start in range(0, len(records), _PAGE):
        yield [(record, record.attributes[:]) for record in records[start : start + _PAGE]]


def distinct_attributes(page: Page) -> set[bytes]:
    return set(chain.from_iterable([packed for _, packed in page]))


def unpack_each(attributes: Collection[bytes]) -> dict[bytes, tuple[str, Any]]:
    """Their names and values. One parse of them all is far quicker than one of each."""
    holder = _shallow_span()(attributes=attributes).SerializeToString()
    pairs = [
        (one.key, (value := one.value).string_value or value.int_value or read_value(value))
        for one in Span.FromString(holder).attributes[:]
    ]
    return dict(zip(attributes, pairs, strict=True))


def event_names(packed: Packed) -> Iterator[str]:
    """The values of `event.name`, which a careless sender may repeat."""
    named = (one for one in packed if one.startswith(_EVENT_NAME))
    return (KeyValue.FromString(one).value.string_value for one in named)


def pack_attributes(attributes: Mapping[str, Any]) -> list[bytes]:
    """The attributes serialized, without those that are None."""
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

    def has_any(self, attributes: Packed) -> bool:
        for one in attributes:  # noqa: SIM110 - the first often decides, sooner than `any` starts
            if one and self[one[: one[1] + 2]]:
                return True
        return False

    def among(self, attributes: Iterable[bytes]) -> set[bytes]:
        return {one for one in attributes if one and self[one[: one[1] + 2]]}

    def __missing__(self, head: bytes) -> bool:
        # `head` is a tag, a length of one byte or more, and the name or its start.
        name = head[1:].lstrip(_LENGTH_GOES_ON)[1:] if head.startswith(_NAME_TAG) else b""
        if len(self) >= _MOST_COMMON:
            self.clear()
        passes = self[head] = self._test(name.decode(errors="replace"))
        return passes
