"""Remembers what the processor was at when memory ran out, even if that killed the process.

The file is a row of digests. One is written before each attempt and blanked after it, so those
that are left are of attempts that never ended. A step that is stored wipes them all.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

TOO_OFTEN = 2  # one failure may have had any cause
_SIZE = 8
_BLANK = bytes(_SIZE)


class Attempts:
    def __init__(self, path: Path | None = None) -> None:
        # Without a file, it knows only of failures that this process outlived.
        self._path = path
        self._file: int | None = None
        self._failed: list[bytes] = []

    @contextmanager
    def step(self) -> Iterator[None]:
        """Brackets one step. Only one process at a time may be in a step."""
        if self._path:
            self._file = os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600)
            row = os.read(self._file, 2**16)
            digests = (row[at : at + _SIZE] for at in range(0, len(row), _SIZE))
            self._failed = [digest for digest in digests if digest != _BLANK]
        try:
            yield
            self._write(_BLANK * len(self._failed), 0)
            self._failed = []
        finally:
            if self._file is not None:
                os.close(self._file)
                self._file = None

    def failures(self, subject: str) -> int:
        return self._failed.count(_digest(subject)) if self._failed else 0

    def before_loading(self, session_id: str) -> int:
        """How often it has failed."""
        return self.failures(session_id)

    @contextmanager
    def at(self, subject: str) -> Iterator[None]:
        self._write(_digest(subject), len(self._failed))
        try:
            yield
        except MemoryError:
            self._failed.append(_digest(subject))
            raise
        finally:
            self._write(_BLANK, len(self._failed))

    def _write(self, digests: bytes, place: int) -> None:
        if self._file is not None:
            with suppress(OSError):  # a full disk
                os.pwrite(self._file, digests, place * _SIZE)


def _digest(subject: str) -> bytes:
    return blake2b(subject.encode(errors="replace"), digest_size=_SIZE).digest()
