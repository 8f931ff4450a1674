"""Gives LangChain one global callback handler, which no failure of ours gets out of."""

# ruff: noqa: TID251 - the tap is loaded under another name, so its imports are relative
from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextvars import ContextVar
from importlib import import_module
from typing import Any

from .recorder import Recorder
from .spool import Spool


class Guard:
    """Calls the recorder from one thread at a time."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._recorder = Recorder(self._spool, self.call)

    def call(self, name: str, /, *given: Any, **named: Any) -> None:
        with self._lock:
            try:
                getattr(self._recorder, name)(*given, **named)
            except Exception:  # noqa: BLE001 - LangChain would log it
                self._recorder.note_loss(named.get("parent_run_id"))


def register(context: Any, settings: dict[str, Any]) -> None:
    """Registers the tap. `context` is the module `langchain_core.tracers.context`."""
    guard = Guard(Spool(settings))
    os.register_at_fork(after_in_child=guard.reset)  # another thread may have held the lock

    def callback(name: str) -> Callable[..., None]:
        return lambda _, /, *given, **named: guard.call(name, *given, **named)

    members = {name: callback(name) for name in vars(Recorder) if name.startswith("on_")}
    base = import_module("langchain_core.callbacks.base").BaseCallbackHandler
    # Inline, so that asyncio schedules nothing differently. Programs copy and pickle their
    # configuration with the handlers in it, so this one has no state and can be found by name.
    kind = type("Handler", (base,), members | {"run_inline": True, "__module__": __name__})
    globals()["Handler"] = kind
    # As the variable's default, every thread and task finds it.
    variable = ContextVar("checkrein", default=kind())  # noqa: B039
    context.register_configure_hook(variable, True, kind)
