"""Stored zstd frames, made and read so that damage shows as a `ZstdError`."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache, partial

from google.protobuf.message import DecodeError
from zstandard import (
    ZstdCompressionDict,
    ZstdCompressor,
    ZstdDecompressor,
    ZstdError,
    frame_content_size,
)

_LARGEST = 2**31  # as for a message of protobuf, or a value of SQLite


class _Contexts(threading.local):
    """A thread's own zstd contexts, by dictionary. One takes longer to make than to use."""

    def __init__(self) -> None:
        self.compressor = cache(partial(ZstdCompressor, 1, write_checksum=True))
        self.decompressor = cache(ZstdDecompressor)


_contexts = _Contexts()


def compress(value: bytes, dictionary: ZstdCompressionDict | None = None) -> bytes:
    return _contexts.compressor(dictionary).compress(value)


def decompress(frame: bytes, dictionary: ZstdCompressionDict | None = None) -> bytes:
    if frame_content_size(frame) > _LARGEST:  # or it would pass for a lack of memory
        raise ZstdError("the frame's size is damaged")
    return _contexts.decompressor(dictionary).decompress(frame)


def rewritten(frame: bytes, change: Callable[[bytes], bytes]) -> bytes | None:
    """The frame of the changed value, or None if nothing is left of that.

    A damaged one is blanked, since it is of no use and may hold anything. It stays damaged.
    """
    try:
        changed = change(value := decompress(frame))
    except (ZstdError, DecodeError, ValueError):
        return b""
    return frame if changed == value else compress(changed) if changed else None
