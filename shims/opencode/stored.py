"""Stored sessions, of either version, from the database or from an export."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from checkrein.shims.translation.translator import Json, Row, Tapped


@dataclass(frozen=True)
class Stored:
    id: str
    parent: str | None
    created: int
    launch: Json  # what the plugin would have said of the process
    messages: Iterable[Json | None]  # as an export has them. None: one that is not valid JSON

    def inherited(self, message: Json) -> bool:
        """A fork starts with a copy of its origin's messages."""
        return bool(message["time"]["created"] < self.created)


def launch_of(major: int, directory: str | None, version: str | None, rules: str | None) -> Json:
    """Which plugins were loaded is not on record. Only version 1's `run` forbids questions."""
    headless = major == 1 and '"permission":"question"' in (rules or "")
    launch = {"past": True, "major": major, "version": version, "directory": directory}
    mode = "run" if headless else "server"
    return launch | {"id": f"v{major}", "mode": mode, "otherPlugins": True}


@dataclass
class BaseReplayer:
    session: Stored
    history: list[Json] = field(default_factory=list)
    kept: int = 0  # how much of `history` the last request had

    def kinds(self, message: Json) -> list[str]:
        """The types of the rows that it is made of, for the coverage."""
        raise NotImplementedError

    def events(self, message: Json) -> Iterator[Json]:
        raise NotImplementedError

    def end_turn(self) -> Iterator[Json]:
        raise NotImplementedError

    def replay(self) -> Iterator[Json]:
        at = 0
        for event in self._all_events():
            at = max(at, event.get("at") or 0)
            yield event | {"session": self.session.id, "at": at}

    def _all_events(self) -> Iterator[Json]:
        for message in self.session.messages:
            kinds: Sequence[str | None]
            try:
                kinds, events = self.kinds(message or {}), list(self.events(message or {}))
            except (LookupError, TypeError, ValueError, AttributeError):
                kinds, events = [None], []
            yield from events
            yield from ({"type": "stored", "kind": kind} for kind in kinds)
        yield from self.end_turn()


def replay_family(
    path: str, root: str, replayers: Sequence[BaseReplayer]
) -> Iterator[Tapped | Row | str]:
    """A session and its sub-agents', in the order of time. The first replayer is the topmost."""
    launch = replayers[0].session.launch if replayers else {}
    for event in heapq.merge(*(one.replay() for one in replayers), key=lambda event: event["at"]):
        if event["type"] == "stored":
            kind = event["kind"]
            yield Row(path, 0, {"type": kind}) if kind else "a stored row is not valid"
        elif event["type"] != "gone":
            yield Tapped(event | {"root": root, "launch": launch}, event["at"] * 10**6)
        elif event["session"] == root:
            launch = launch | {"id": str(event["at"])}


def pick(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if name in fields}
