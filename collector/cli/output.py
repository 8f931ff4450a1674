"""Standard output and error that never make a server wait, and never fail."""

from __future__ import annotations

import io
import logging
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO

_BUFFER_BYTES = 4 * 2**20
_LAST_WORDS_SECONDS = 2


@contextmanager
def never_blocking() -> Iterator[None]:
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # or a terminal may stop a background job
    usual = sys.stderr
    with (
        closing(Outlet(sys.stdout)) as out,
        closing(Outlet(usual)) as errors,
        redirect_stdout(out),
        redirect_stderr(errors),
    ):
        handlers = [one for one in logging.root.handlers if isinstance(one, logging.StreamHandler)]
        before = [(one, one.setStream(errors)) for one in handlers if one.stream is usual]
        try:
            yield
        finally:
            for handler, stream in before:
                handler.setStream(stream)


class Outlet(io.StringIO):
    """A stream that a thread writes out. It drops what finds no room, or cannot be written."""

    def __init__(self, stream: TextIO | None) -> None:
        # `stream` is None if the process was started with it closed.
        super().__init__()
        self._descriptor = stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY)
        self._encoding = stream.encoding if stream else "utf-8"
        self._waiting = bytearray()
        self._dropped = 0  # lines
        self._changed = threading.Condition()
        threading.Thread(target=self._pump, name="output", daemon=True).start()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._encoding

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, text: str) -> int:
        with self._changed:
            if self._dropped or len(self._waiting) >= _BUFFER_BYTES:
                self._dropped += text.count("\n")
            else:
                self._waiting += text.encode(self._encoding, "replace")
                self._changed.notify_all()
        return len(text)

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, _LAST_WORDS_SECONDS)

    def _pump(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                piece = self._waiting[: 2**16]
            written = self._write(piece)
            with self._changed:
                del self._waiting[:written]
                if self._dropped and not self._waiting:
                    dropped, self._dropped = self._dropped, 0
                    self.write(f"checkrein: {dropped} lines were dropped, as nothing read them\n")
                self._changed.notify_all()

    def _write(self, piece: bytearray) -> int:
        try:
            return os.write(self._descriptor, piece)
        except BlockingIOError:  # whoever shares the descriptor has made it so
            select.select([], [self._descriptor], [])
            return 0
        except OSError:  # its reader has gone, or its disk is full
            return len(piece)
