"""Events and reports as the store keeps them: compressed JSON of the public schema.

In format 1 a value is a zstd frame. In format 2 it may also be the byte 2, then a frame that refers
to `dictionary-2.txt`. Stored values need that file as it is, so a better one is a new format.

Requests that resend their history are stored apart, as the byte 3 and then a frame of a `_Pooled`.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import zstandard
from msgspec import Raw, Struct, json

from checkrein.collector.runs.authors import Author, Authors
from checkrein.collector.runs.resent import ITEM_TYPES, lists_of, without_lists
from checkrein.semconv.events import Event
from checkrein.semconv.reported import Reported
from checkrein.semconv.results import RunReport
from checkrein.shims import frames

log = logging.getLogger(__name__)

DAMAGED = (zstandard.ZstdError, ValueError)  # what unpacking a damaged value raises
_FORMAT = b"\x02"
POOLED = b"\x03"
_JOINED_BYTES = 2**19
_LONG = 2**14  # beyond this the dictionary saves little, and takes half of the time

_Slices: TypeAlias = list[list[int]]  # each a start and a stop
_Record: TypeAlias = tuple[Raw, dict[str, _Slices]]  # an event without its lists, and those
_Places: TypeAlias = dict[str, dict[bytes, int]]  # by field, then by an item's JSON


class _Pooled(Struct):
    """Each distinct item of a field once, and records with the slices that make up their lists."""

    items: dict[str, list[Raw]]
    records: list[_Record]


def pack_events(events: Sequence[Event | Raw]) -> bytes:
    return _pack(json.encode(events))


def unpack_events(packed: bytes) -> list[Event]:
    if not packed.startswith(POOLED):
        return json.decode(unpack(packed), type=list[Event])
    pooled = json.decode(unpack(packed), type=_Pooled)
    items = {
        field: [json.decode(one, type=ITEM_TYPES[field]) for one in encoded]
        for field, encoded in pooled.items.items()
    }
    events = json.decode(json.encode([record for record, _ in pooled.records]), type=list[Event])
    return [
        event.model_copy(update=_lists(items, slices))
        for event, (_, slices) in zip(events, pooled.records, strict=True)
    ]


def pack_pooled(events: list[Event], chunks: Iterable[bytes] = ()) -> bytes:
    """One chunk of these events and of those in pooled `chunks`, best given largest first."""
    return POOLED + frames.compress(json.encode(_pool(events, chunks)))


def _pool(events: list[Event], chunks: Iterable[bytes]) -> _Pooled:
    places: _Places = {field: {} for field in ITEM_TYPES}
    records = [record for chunk in chunks for record in _take_in(chunk, places)]
    records += [(Raw(json.encode(without_lists(e))), _slices(lists_of(e), places)) for e in events]
    return _Pooled({field: list(map(Raw, own)) for field, own in places.items()}, records)


def _take_in(chunk: bytes, places: _Places) -> list[_Record]:
    pooled = json.decode(unpack(chunk), type=_Pooled)
    is_first = not any(places.values())
    _slices(pooled.items, places)  # the first chunk's items keep their places
    return [
        (record.copy(), slices if is_first else _slices(_lists(pooled.items, slices), places))
        for record, slices in pooled.records
    ]


def _slices(lists: dict[str, list[Any]], places: _Places) -> dict[str, _Slices]:
    """An item that has no place yet gets the next."""
    found: dict[str, _Slices] = {}
    for field, items in lists.items():
        known, slices = places[field], found.setdefault(field, [])
        for item in items:
            place = known.setdefault(json.encode(item), len(known))
            if slices and slices[-1][1] == place:
                slices[-1][1] += 1
            else:
                slices.append([place, place + 1])
    return found


def _lists(items: dict[str, list[Any]], slices: dict[str, _Slices]) -> dict[str, list[Any]]:
    return {
        field: [item for start, stop in own for item in items[field][start:stop]]
        for field, own in slices.items()
    }


def join_events(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same events in fewer chunks, which compress far better."""
    items: list[bytes] = []
    size = 0
    for chunk in chunks:
        items.append(unpack(chunk)[1:-1])
        if (size := size + len(items[-1])) >= _JOINED_BYTES:
            yield _pack_list(items)
            items, size = [], 0
    if items:
        yield _pack_list(items)


def pack_report(report: RunReport) -> bytes:
    return _pack(json.encode(report))


def unpack_report(packed: bytes) -> RunReport:
    return json.decode(unpack(packed), type=RunReport)


def unpack_reports(values: Iterable[bytes]) -> Iterator[RunReport]:
    """The stored reports, without any that is damaged."""
    for packed in values:
        try:
            yield unpack_report(packed)
        except DAMAGED as error:
            log.warning("a run's stored report is damaged, and is left out: %s", error)


def pack_reported(record: Reported) -> bytes:
    return _pack(json.encode(record))


def unpack_reported(packed: bytes) -> Reported:
    return json.decode(unpack(packed), type=Reported)


def pack_author(author: Author, resource: dict[str, str]) -> bytes:
    return _pack(json.encode((author, resource)))


def unpack_authors(values: Iterable[bytes]) -> Authors:
    found = {}
    for packed in values:
        with suppress(*DAMAGED):
            author, resource = json.decode(unpack(packed), type=tuple[Author, dict[str, str]])
            found[author] = resource
    return found


def unpack(packed: bytes) -> bytes:
    if not packed.startswith(_FORMAT):
        return frames.decompress(packed.removeprefix(POOLED))
    return frames.decompress(packed[1:], _dictionary())


def _pack_list(items: list[bytes]) -> bytes:
    return _pack(b"[%b]" % b",".join(items))


def _pack(text: bytes) -> bytes:
    if len(text) > _LONG:
        return frames.compress(text)
    return _FORMAT + frames.compress(text, _dictionary())


@cache
def _dictionary() -> zstandard.ZstdCompressionDict:
    text = files(__package__).joinpath("dictionary-2.txt").read_text("utf-8")
    dictionary = zstandard.ZstdCompressionDict(text.encode(), zstandard.DICT_TYPE_RAWCONTENT)
    dictionary.precompute_compress(level=1)
    zstandard.ZstdDecompressor(dictionary)  # which completes it, before threads share it
    return dictionary
