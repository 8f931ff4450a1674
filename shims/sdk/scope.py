"""What all the context managers share: nothing of ours gets into the host."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from functools import wraps
from types import TracebackType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

if TYPE_CHECKING:
    from opentelemetry.trace import Span

    from checkrein.shims.sdk.channel import Channel

log = logging.getLogger("checkrein.sdk")

P = ParamSpec("P")
S = TypeVar("S", bound="Scope")


def quiet(method: Callable[Concatenate[S, P], None]) -> Callable[Concatenate[S, P], None]:
    """Records a method's failure as our own loss, never the harness's, instead of raising it."""

    @wraps(method)
    def guarded(self: S, /, *given: P.args, **named: P.kwargs) -> None:
        if self._channel is None:
            return
        try:
            method(self, *given, **named)
        except Exception as error:
            log.debug("could not record %s", method.__qualname__, exc_info=True)
            self._channel.lose(self._run_id, f"{method.__qualname__}: {type(error).__name__}")

    return guarded


def is_cancel(error: BaseException | None) -> bool:
    return error is not None and not isinstance(error, Exception | SystemExit)


class Scope:
    """One event of the schema, from `__enter__` to `__exit__`.

    It never becomes OpenTelemetry's current span. So it may end in another thread or task, and
    the host's own spans stay where they were.
    """

    def __init__(self, channel: Channel | None, run: Scope | None, **fields: Any) -> None:
        self._channel = channel  # None: nothing is being recorded
        self._id = os.urandom(8).hex()
        self._run_id: str = run._id if run else self._id
        self._span: Span | None = run._span if run else None
        self._kind: str | None = None  # of its event, once it has a span of its own
        self._fields: dict[str, Any] = fields | {"id": self._id, "time_ns": time.time_ns()}
        if run:
            self._fields["run_id"] = run._id

    def __enter__(self) -> Self:
        self._fields["time_ns"] = time.time_ns()
        quiet(type(self)._begin)(self)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        quiet(type(self)._end)(self, error)
        self._close_span()

    def _begin(self) -> None:
        pass

    def _end(self, error: BaseException | None) -> None:
        pass

    def _open_span(self, kind: str, subject: str | None) -> None:
        if self._channel:
            self._span, self._kind = self._channel.open(kind, subject, self._span), kind

    @quiet
    def _close_span(self) -> None:
        if self._channel and self._span and self._kind:
            self._channel.close(self._span, self._kind, self._fields)

    def _announce(self, kind: str) -> None:
        if self._channel:
            self._channel.log(self._span, kind, self._fields)

    def _note(self, kind: str, **fields: Any) -> None:
        """Another event in the same run."""
        if self._channel:
            head = {"id": os.urandom(8).hex(), "run_id": self._run_id, "time_ns": time.time_ns()}
            self._channel.log(self._span, kind, head | fields)
