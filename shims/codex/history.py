"""A thread's context, as the difference from the last request that was sent."""

from __future__ import annotations

from checkrein.semconv.events import ModelCall
from checkrein.semconv.messages import Message
from checkrein.shims.codex import items
from checkrein.shims.codex.timeline import Record
from checkrein.shims.translation.request_diff import fill_request
from checkrein.shims.translation.translator import Json, State

_REWINDABLE_TURNS = 100


class Entry(State):
    message: Message
    sequence: int | None = None  # Codex's own count of the thread's items


class History(State):
    base: str | None = None  # the last request
    kept: int = 0
    unsent: list[Entry] = []
    unanswered: list[str] = []  # calls with no result yet
    turn_starts: list[int] = []  # the length at each of the user's turns
    note: str | None = None  # why the next request will not simply extend the last
    incomplete: bool = False  # the next request will hold something that is not on record

    def add(self, row: Record) -> Message | None:
        """Adds a row to the history. Its item must be understood."""
        return self._add(row.body, row.place, row.metadata.get("history_sequence"))

    def _add(self, item: Json, record: str | None, sequence: int | None = None) -> Message | None:
        if item.get("type") in items.CALLS and item.get("call_id"):
            self.unanswered.append(item["call_id"])
        elif item.get("call_id") in self.unanswered:
            self.unanswered.remove(item["call_id"])
        if message := items.as_message(item, record):
            if message.role == "user" and not message.harness_made:
                self.turn_starts.append(self.kept + len(self.unsent))
                del self.turn_starts[:-_REWINDABLE_TURNS]
            self.unsent.append(Entry(message=message, sequence=sequence))
        return message

    def typed(self, text: str) -> None:
        """Marks the last message as the user's if they typed it, though it begins like Codex's."""
        message = self.unsent[-1].message if self.unsent else None
        if message and message.role == "user" and message.harness_made and text == message.text:
            message.harness_made = None
            self.turn_starts.append(self.kept + len(self.unsent) - 1)

    def cut_off(self) -> None:
        """A request that got no reply leaves no row, so it may have held a prompt already."""
        self.incomplete |= self.note is None and any(s >= self.kept for s in self.turn_starts)

    def replace(self, compacted: Record) -> None:
        replacement = compacted.body.get("replacement_history")
        self._keep(0)
        self.note, self.incomplete = "compaction", replacement is None
        for item in replacement or ():
            if items.is_understood(item):
                self._add(item, compacted.place)
            else:
                self.incomplete = True

    def rewind(self, turns: int) -> None:
        if turns:
            known = turns <= len(self.turn_starts)
            self._keep(self.turn_starts[-turns] if known else 0)
            self.note, self.incomplete = "rewind", not known

    def describe(self, request: ModelCall) -> None:
        """Fill in what a request made now would hold."""
        base, added = self.base if self.kept else None, [entry.message for entry in self.unsent]
        # Codex answers a call that a kill left open as it builds the request, off the record.
        exact = not (self.incomplete or self.unanswered)
        fill_request(request, base, self.kept, added, note=self.note, exact=exact)
        # Only a compaction's row lists what the context holds.
        request.history_assumed = self.note != "compaction" or self.incomplete or None

    def send(self, request: ModelCall) -> None:
        self.describe(request)
        self.base, self.kept = request.id, self.kept + len(self.unsent)
        self.unsent, self.unanswered, self.note, self.incomplete = [], [], None, False

    def send_late(self, request: ModelCall, through: int) -> None:
        """Add what the reply shows the request to have held, though its row came after the hook."""
        while self.unsent and (self.unsent[0].sequence or through + 1) <= through:
            request.input = [*(request.input or ()), self.unsent.pop(0).message]
            self.kept += 1

    def _keep(self, length: int) -> None:
        self.unsent = self.unsent[: max(0, length - self.kept)]
        self.kept = min(self.kept, length)
        self.turn_starts = [start for start in self.turn_starts if start < length]
        self.unanswered = []
