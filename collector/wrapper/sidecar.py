"""The process that does all of a `checkrein run`'s work on the home's databases.

It has a session of its own, so that Ctrl-Z cannot stop it with a lock in its hands, and the agent
starts without waiting for it. It ends when `run` does.
"""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any, Literal

from checkrein.collector.config import Config
from checkrein.shims.home import Home

_HOST = "127.0.0.1"


class Sidecar:
    """Starts the sidecar process, and calls it.

    Make it before any thread is started, since it forks. `Recorder` answers its calls.
    """

    def __init__(
        self,
        home: Home,
        config: Config,
        invocation: str,
        warn: Callable[[str], None],
        *,
        listen: bool,
    ) -> None:
        self._warn = warn
        # Bound here, so that an agent which sends at once is queued and not refused.
        listener = socket.create_server((_HOST, 0)) if listen else None
        self.url = f"http://{_HOST}:{listener.getsockname()[1]}" if listener else None
        self._connection, theirs = Pipe()
        began_ns = time.time_ns()

        def record() -> None:
            from checkrein.collector.wrapper.recorder import Recorder

            self._connection.close()
            Recorder(home, config, invocation, began_ns).serve(theirs, listener)

        _detach(record)
        theirs.close()
        if listener:
            listener.close()

    def close(self) -> None:
        self._connection.close()

    def call(self, method: Literal["gather", "add", "deliver"], *arguments: object) -> Any:
        try:
            self._connection.send((method, arguments))
            result, error, warnings = self._connection.recv()
        except (EOFError, OSError):
            raise OSError("the process that was recording it has died") from None
        for warning in warnings:
            with suppress(OSError):
                self._warn(warning)
        if error is not None:
            raise OSError(error)
        return result


def _detach(work: Callable[[], None]) -> None:
    if child := os.fork():
        with suppress(ChildProcessError):  # our caller ignores SIGCHLD
            os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if os.fork() == 0:  # a child of `run` would pass for one that the agent left behind
            nothing = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nothing, stream)
            work()
    finally:
        os._exit(0)
