"""Passes over deleted sessions in a journal that still has them, as Kafka may."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from google.protobuf.message import DecodeError

from checkrein.collector.journal import Entry
from checkrein.collector.runs.deleted import Owned, deleted_among
from checkrein.collector.runs.deletion_filter import keys_in, remove_deleted
from checkrein.shims.tombstones import Tombstones

_UNREADABLE = (DecodeError, KeyError, ValueError)  # which its reader will say


def without_deleted(tombstones: Tombstones, entries: Sequence[Entry]) -> Sequence[Entry]:
    """The entries without deleted sessions. Each keeps its place, if need be with an empty body."""
    if not (entries and tombstones.exist()):
        return entries
    keys = list(map(_keys_of, entries))
    deleted = deleted_among(tombstones, chain.from_iterable(keys))
    return [
        entry if deleted.isdisjoint(its) else _filtered(tombstones, entry)
        for entry, its in zip(entries, keys, strict=True)
    ]


def _keys_of(entry: Entry) -> set[Owned]:
    try:
        return set(keys_in(entry.signal, entry.body))
    except _UNREADABLE:
        return set()


def _filtered(tombstones: Tombstones, entry: Entry) -> Entry:
    try:
        return replace(entry, body=remove_deleted(tombstones, entry.signal, entry.body))
    except _UNREADABLE:
        return entry
