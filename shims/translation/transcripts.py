"""Reads what a harness has added to a transcript since the last look."""

from __future__ import annotations

import heapq
import io
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import zstandard

from checkrein.semconv.events import Loss
from checkrein.semconv.ids import digest
from checkrein.shims.translation.translator import Json, Row, State

MAX_ROW_BYTES = 64 * 2**20
REWRITTEN = "a transcript was rewritten"
TORN = "the last line of a transcript is torn"
DAMAGED = "a compressed transcript is damaged: "  # then its path
MISSING_ROW = "a row that another follows is missing, or of a shape that is not read"
_COMPRESSED = ".zst"
_ZSTANDARD = (_COMPRESSED, ".zstd")  # a file with the second never has a plain form
_WITNESS_BYTES = 256
_BUFFER_BYTES = 2**17  # so that few rows have to be pieced together


class FileOffset(State):
    """How far a transcript has been read."""

    offset: int = 0
    line: int = 0
    witness: str = ""  # a digest of the bytes before `offset`, which shows a rewritten file
    exhausted: bool = False  # its compressed form, which never grows, has been read


def milliseconds(timestamp: str) -> int:
    """An ISO 8601 time as milliseconds since the epoch."""
    return round(datetime.fromisoformat(timestamp).timestamp() * 1000)


def plain_path(path: Path) -> Path:
    """A transcript's one name, whether or not it has been compressed."""
    return Path(str(path).removesuffix(_COMPRESSED))


def stored_path(path: Path) -> Path:
    """The file that holds it now. Where both forms exist, only the plain one is written to."""
    plain = plain_path(path)
    compressed = Path(f"{plain}{_COMPRESSED}")
    return compressed if not plain.exists() and compressed.exists() else plain


def is_torn(path: Path, read_to: FileOffset) -> bool:
    """Whether a transcript that was read to its last whole row has a part of another."""
    return not read_to.exhausted and read_to.offset < stored_path(path).stat().st_size


def unknown_format(header: Row, newest: int) -> Loss | None:
    """A loss, if the header names an unknown format. Early formats may name no version."""
    if (version := header.body.get("version", 0)) in range(newest + 1):
        return None
    reason = f"format {str(version)[:20]} is not read: the newest that is known is {newest}"
    return Loss(id=header.record, time_ns=0, source="transcript", reason=reason)


def header_of(path: Path, recognises: Callable[[Json], bool]) -> Json | None:
    """Its first row, if that is such a header."""
    first = next(follow(path, FileOffset()), None)
    return first.body if isinstance(first, Row) and recognises(first.body) else None


def read_whole(
    paths: Sequence[Path], time_of: Callable[[Row], int] | None = None
) -> Iterator[Row | str]:
    """The rows of transcripts that are over: one file after another, or side by side by time."""
    files = map(_to_the_end, paths)
    if time_of is None or len(paths) == 1:
        return chain.from_iterable(files)
    return heapq.merge(*files, key=lambda row: 0 if isinstance(row, str) else time_of(row))


def _to_the_end(path: Path) -> Iterator[Row | str]:
    place = FileOffset()
    yield from follow(path, place)
    if is_torn(path, place):
        yield TORN


def follow(path: Path, place: FileOffset) -> Iterator[Row | str]:
    """Yield each new complete row, or the reason why one was lost, and move `place` past it.

    Offsets count plain bytes, so they hold when a transcript is compressed, or restored.
    """
    try:
        if not (path := stored_path(path)).is_file():
            return
        if path.suffix not in _ZSTANDARD:
            place.exhausted = False
            yield from _new_rows(path, place)
        elif not place.exhausted:
            try:
                # The library takes a file that was cut short for one that has ended.
                whole = (yield from _new_rows(path, place)) and place.offset
            except zstandard.ZstdError:
                whole = False
            place.exhausted = True
            if not whole:
                yield f"{DAMAGED}{path}"
    except OSError:
        return  # unreadable for now; what is missing makes the verdicts unknown


def _new_rows(path: Path, place: FileOffset) -> Generator[Row | str, None, bool]:
    """Returns whether they end in a whole row."""
    start = max(0, place.offset - _WITNESS_BYTES)
    with _opened_at(path, start) as file:
        behind = file.read(place.offset - start)
        if not place.offset or _witness(behind) == place.witness:
            return (yield from _rows(str(plain_path(path)), file, place, behind))
    place.offset = place.line = 0
    yield REWRITTEN
    return (yield from _new_rows(path, place))


@contextmanager
def _opened_at(path: Path, offset: int) -> Iterator[BinaryIO]:
    with path.open("rb", _BUFFER_BYTES) as file:
        if path.suffix in _ZSTANDARD:
            stream: Any = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            stream.seek(offset)
            yield io.BufferedReader(stream)
        else:
            file.seek(offset)
            yield file


def _rows(
    path: str, file: BinaryIO, place: FileOffset, behind: bytes
) -> Generator[Row | str, None, bool]:
    try:
        while line := file.readline(MAX_ROW_BYTES):
            try:
                body, well_formed = _parse(line)
            except (ValueError, RecursionError):
                if not line.endswith(b"\n") and len(line) < MAX_ROW_BYTES:
                    return False  # still being written
                body, well_formed = None, False
            place.offset += len(line)
            behind = behind[-_WITNESS_BYTES:] + line[-_WITNESS_BYTES:]
            if isinstance(body, dict):
                yield Row(path, place.line + 1, body, well_formed)
            elif line.strip():
                yield f"line {place.line + 1} of a transcript is not a JSON object"
            place.line += line.endswith(b"\n")
        return True
    finally:
        place.witness = _witness(behind)


def _parse(line: bytes) -> tuple[object, bool]:
    # msgspec is three times as quick, but refuses a BOM, bad bytes and lone surrogates.
    try:
        return msgspec.json.decode(line), True
    except ValueError:
        return json.loads(line.decode("utf-8-sig", "replace")), False


def _witness(behind: bytes) -> str:
    return digest(8, behind[-_WITNESS_BYTES:].hex())
