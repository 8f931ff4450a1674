"""Two things that no callback reports: the time of a Ctrl-C, and where a file really is."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path

_LOOK_EVERY_S = 0.25


def watch_for_ctrl_c(done: threading.Event, report: Callable[[], None]) -> None:
    """Reports a Ctrl-C as soon as it comes.

    LangGraph holds a KeyboardInterrupt back until its tools' threads have finished. A signal
    handler would change how the program and asyncio treat the signal. This only looks.
    """

    def watch() -> None:
        while not done.wait(_LOOK_EVERY_S):
            handling = sys._current_exceptions().get(threading.main_thread().ident or 0)
            raised = handling[1] if isinstance(handling, tuple) else handling  # before 3.12
            if isinstance(raised, KeyboardInterrupt):
                report()
                return

    threading.Thread(target=watch, name="checkrein", daemon=True).start()


def file_states(path: str) -> dict[str, tuple[int, int] | None]:
    """The time and size of each file that a path may mean: real, or under the working folder."""
    states: dict[str, tuple[int, int] | None] = {}
    for place in (Path.cwd() / path, Path.cwd() / path.lstrip("/")):
        states[str(place)] = None
        with contextlib.suppress(OSError, ValueError):
            status = place.stat()
            states[str(place)] = status.st_mtime_ns, status.st_size
    return states
