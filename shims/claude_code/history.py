"""What each request of one conversation held.

An `api-request` row lists its messages as the first `keep` of request `base`, then a `tail` of
hashes. A hash names either an `api-request-blob` row or what the message rows already show.
"""

from __future__ import annotations

from itertools import groupby

from pydantic import BaseModel

from checkrein.semconv.events import ModelCall
from checkrein.semconv.messages import Message, Part
from checkrein.shims.claude_code.content import blocks_of, hash_of, messages_of, text_in
from checkrein.shims.translator import Json

_HASH_LENGTH = 12
# A blob is written once and may be named again: reminders recur, and a retry may go back to one.
_REMEMBERED_BLOB_BYTES = 16 * 1024


class Said(BaseModel):
    """A message that the rows show."""

    role: str
    blocks: list[Json]
    reply_id: str | None = None
    harness_made: bool = False

    @property
    def messages(self) -> list[Message]:
        return messages_of(self.role, self.blocks, harness_made=self.harness_made)

    @property
    def is_result(self) -> bool:
        return any(block.get("type") == "tool_result" for block in self.blocks)


class History(BaseModel):
    request: str | None = None  # the latest
    size: int = 0  # how many of our messages it held
    sent: list[tuple[str, int]] = []  # each hash in it, and our count of messages up to its end
    unsent: list[Said] = []
    blobs: dict[str, list[Message]] = {}
    note: str | None = None  # the recorded reason for the next request to drop messages

    def add(self, said: Said) -> None:
        """A reply has a row for each block, and the first results may come between them."""
        for earlier in self.unsent:
            if said.reply_id and earlier.reply_id == said.reply_id:
                earlier.blocks += said.blocks
                return
        self.unsent.append(said)

    def add_blob(self, row: Json) -> None:
        message = row["message"]
        self.blobs[row["hash"][:_HASH_LENGTH]] = messages_of(message["role"], message["content"])

    def compact(self) -> None:
        self.unsent, self.note = [], "compaction"

    def fill_from_hashes(self, call: ModelCall, row: Json) -> None:
        keep = row.get("keep", 0)
        linked = not keep or (row.get("base") == self.request and keep <= len(self.sent))
        before = [name for name, _ in self.sent]
        hashes = (before + [""] * keep)[:keep] + [name[:_HASH_LENGTH] for name in row["tail"]]
        shared = _common_length(before, hashes)
        known = self._unsent_by_hash() | self.blobs
        kept = self.sent[shared - 1][1] if shared else 0
        del self.sent[shared:]
        new: list[Message] = []
        for name in hashes[shared:]:
            new += known.get(name, [])
            self.sent.append((name, kept + len(new)))
        if linked and all(name in known for name in hashes[shared:]):
            self._fill(call, kept, new)
        else:
            # Unless the harness gave a reason to drop messages, take it that all of them stayed.
            kept, new = (kept, new) if self.note else (self.size, [])
            self._fill(call, kept, new + self._unsent_beyond(new))
            self.sent[shared:] = [(name, self.size) for name in hashes[shared:]]
            call.grade = "approximate"
        self._forget_blobs(sparing=hashes[shared:])

    def fill_from_rows(self, call: ModelCall) -> None:
        """For versions that write no `api-request` rows."""
        compacted = self.note == "compaction"
        self._fill(call, 0 if compacted else self.size, self._unsent_beyond([]))
        self.sent = []
        if compacted:  # the rows do not repeat the recent messages that it spared
            call.grade = "approximate"

    def _fill(self, call: ModelCall, kept: int, new: list[Message]) -> None:
        call.grade, call.input = "reconstructed", new
        if self.request:
            call.base, call.kept = self.request, kept
        call.history_note = self.note if kept < self.size else None
        call.compacted = self.note == "compaction" or None
        self.request, self.size = call.id, kept + len(new)
        self.unsent, self.note = [], None

    def _unsent_by_hash(self) -> dict[str, list[Message]]:
        return {
            name[:_HASH_LENGTH]: said.messages
            for said in as_sent(self.unsent)
            for name in hashes_of(said)
        }

    def _unsent_beyond(self, present: list[Message]) -> list[Message]:
        parts = [part for message in present for part in message.parts]
        return [
            message
            for said in self.unsent
            for message in said.messages
            if not any(_holds(part, message.parts[0]) for part in parts)
        ]

    def _forget_blobs(self, sparing: list[str]) -> None:
        room = _REMEMBERED_BLOB_BYTES
        remembered = {}
        for name in sorted(self.blobs, key=lambda name: name not in sparing):
            size = sum(len(message.model_dump_json()) for message in self.blobs[name]) + len(name)
            if size <= room:
                remembered[name] = self.blobs[name]
                room -= size
        self.blobs = remembered


def as_sent(messages: list[Said]) -> list[Said]:
    """The messages, and the single one that each stretch of the user's side is joined into."""
    by_role = groupby(messages, lambda said: said.role)
    joined = [
        Said(role="user", blocks=[block for said in stretch for block in said.blocks])
        for stretch in (list(group) for role, group in by_role if role == "user")
        if len(stretch) > 1
    ]
    return joined + messages


def hashes_of(said: Said) -> list[str]:
    """Plain text is sent as a string or as one block."""
    return [hash_of(said.role, form) for form in (said.blocks, text_in(said.blocks))]


def said_in(row: Json) -> Said:
    message = row["message"]
    return Said(
        role=row["type"],
        blocks=blocks_of(message.get("content")),
        reply_id=message.get("id"),
        harness_made=bool(row.get("isMeta")) or message.get("model") == "<synthetic>",
    )


def _holds(whole: Part, part: Part) -> bool:
    return (whole.type, whole.id) == (part.type, part.id) and (
        part.id is not None or part.text in whole.text
    )


def _common_length(first: list[str], second: list[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))
