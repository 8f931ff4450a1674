"""Describes a request to a model as its difference from the last one."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, takewhile
from operator import eq

from checkrein.semconv.events import ModelCall
from checkrein.semconv.ids import digest
from checkrein.semconv.messages import Message
from checkrein.shims.translation.translator import State


def fill_request(
    call: ModelCall,
    base: str | None,
    kept: int,
    added: list[Message],
    *,
    note: str | None = None,
    exact: bool = True,
) -> None:
    """Fills in a request as its difference from an earlier one.

    `call` held the first `kept` messages of the request `base`, and then `added`. `note` is the
    harness's recorded reason for dropping the others. Unless it is `exact`, the harness may have
    changed the request off the record.
    """
    call.base, call.kept = (base, kept) if base else (None, None)
    call.input, call.grade = added, "reconstructed" if exact else "approximate"
    call.history_note, call.compacted = note, note == "compaction" or None


def offer_tools(
    call: ModelCall, names: list[str] | None, before: list[str] | None, note: str | None
) -> list[str] | None:
    """List the tools if they have changed, for the reason `note`. Returns those now on offer."""
    if names is None or names == before:
        return before
    call.tools = [{"type": "function", "name": name} for name in names]
    call.tools_note = None if before is None else note
    return names


def common_length(first: Iterable[object], second: Iterable[object]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def substance(message: Message) -> str:
    """What a digest of it is made of: the same for two copies, whichever rows hold them."""
    return message.model_dump_json(exclude={"parts": {"__all__": {"record"}}})


class Sent(State):
    """What one conversation's last request held, for taps that send the changed end of a list."""

    request: str | None = None
    digests: list[list[str]] = []  # in the groups by which the tap counts
    note: str | None = None  # a recorded reason for the next request to differ
    broken: bool = False  # a difference was missed, so only a whole request can be read

    def advance(self, call: ModelCall, kept: int, groups: list[list[Message]]) -> bool:
        """Fill in `call`, whose request was the first `kept` groups of the last, then `groups`.

        Returns whether something that the last request held has changed or gone.
        """
        self.broken = kept > 0 and (self.broken or kept > len(self.digests))
        if self.broken:
            return False
        digests = [[digest(6, substance(message)) for message in group] for group in groups]
        # After a resume a tap sends everything, so the two lists may still start alike.
        before = list(chain(*self.digests[kept:]))
        same = common_length(before, chain(*digests))
        rewritten, shared = same < len(before), sum(map(len, self.digests[:kept])) + same
        # A plugin may prune the history, and nothing records that.
        exact = not rewritten or self.note is not None
        added = list(chain(*groups))[same:]
        fill_request(call, self.request, shared, added, note=self.note, exact=exact)
        if not rewritten:
            call.history_note = None
        self.request, self.digests[kept:], self.note = call.id, digests, None
        return rewritten
