"""What a harness's translator is given, and what it must give back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from msgspec import Struct
from pydantic import BaseModel

from checkrein.semconv.events import Event

Json: TypeAlias = dict[str, Any]
Events: TypeAlias = Iterator[Event]


class State(BaseModel, defer_build=True):
    """A part of a translator's memory. It is saved with it, so its fields' names must last."""

    # Pydantic's own are slow, and serve only `exclude_unset` and private attributes: use neither.
    __setattr__ = object.__setattr__
    __delattr__ = object.__delattr__


@dataclass(frozen=True, slots=True)
class Tapped:
    """One native event, as a tap spooled it."""

    body: Json
    time_ns: int


class Row(Struct):
    """One line of a transcript. A file of one JSON document is one row."""

    path: str
    line: int
    body: Json
    well_formed: bool = False  # its text is known to have no lone surrogate

    @property
    def record(self) -> str:
        """How evidence points to it."""
        return f"{self.path.rpartition('/')[2]}:{self.line}"


class Translator(BaseModel, defer_build=True):
    """Turns one root session's native records, sub-agents included, into events. It does no I/O.

    Its fields are its whole memory. The relay saves them after each pass, so they should hold
    what is still open, not the session's history, and each needs a default.

    In a pass the relay gives it the new tapped events in order, then the new rows of each
    transcript. How far a transcript has got by then varies, and must not change the outcome.

    Yield an event when it starts, and again when more is known. A run must be yielded before the
    events in it and before its children. The first record of a run or a call that has `end_ns`
    becomes its span, so that one should be whole; the others travel as log events. The relay
    fills in the session id, the trace and span ids and the sequence.
    """

    version: str | None = None  # the harness's, once a record has named it
    transcripts: list[str] = []  # paths for the relay to follow, in this order

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        """The root session of a tapped event or of a transcript's row, if it names one."""
        return body.get("session")

    @classmethod
    def recognises(cls, row: Json) -> bool:
        """Whether such a row marks a transcript of this harness."""
        return False

    @classmethod
    def owns(cls, path: Path, rows: Iterable[Json]) -> bool | None:
        """Whether a file that it recognises is its own, if it writes in another's format."""
        return None

    def tapped(self, event: Tapped) -> Iterable[Event]:
        raise NotImplementedError

    def row(self, row: Row) -> Iterable[Event]:
        return ()

    def takes_loss(self, reason: str) -> bool:
        """Whether it will itself yield the loss of a row that could not be read.

        Otherwise the loss goes to the latest run, which is wrong if it holds rows back.
        """
        return False

    def caught_up(self, now_ns: int) -> Iterable[Event]:
        """Ends each pass: settle what was waiting.

        It recurs with no new record for as long as a later time would yield or change anything.
        """
        return ()

    def close(self, time_ns: int) -> Iterable[Event]:
        """Ends whatever is open: the harness has gone, and every record has been given.

        More records follow if the session is resumed.
        """
        return ()
