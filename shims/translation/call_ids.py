"""Event ids for calls and replies, whose own ids a provider may reuse or a publisher mask."""

from __future__ import annotations

from collections.abc import Container, Iterable

from checkrein.semconv.ids import digest
from checkrein.shims.translation.translator import State

_REMEMBERED = 500


def unused_name(call_id: str, taken: Container[str]) -> str:
    """A name that is unique in one reply: first the id, and then `c1#2`, `c1#3`."""
    name, uses = call_id, 1
    while name in taken:
        uses += 1
        name = f"{call_id}#{uses}"
    return name


def names_of(call_id: str, names: Iterable[str]) -> list[str]:
    """Those that stand for the id, in their order."""
    return [name for name in names if call_id in (name, name.rpartition("#")[0])]


class Names(State):
    """Makes ids unique in a session. One that comes again gets the count of all reuses so far."""

    used: list[str] = []  # digests, the latest last
    reuses: int = 0

    def unique(self, name: str) -> str:
        short = digest(5, name)
        reused = short in self.used
        if reused:
            self.used.remove(short)
            self.reuses += 1
        self.used.append(short)
        del self.used[:-_REMEMBERED]
        return f"{name}#{self.reuses}" if reused else name
