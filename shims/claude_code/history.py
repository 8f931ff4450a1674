"""What each request of one conversation held.

An `api-request` row lists its messages as the first `keep` of request `base`, then a `tail` of
hashes. A hash names either an `api-request-blob` row or what the message rows already show.

Older versions write no such row. Their chain of message rows shows what the harness had, not what
it sent: it prunes and repairs a history on the way out. So there the history is an assumption.
"""

from __future__ import annotations

from itertools import groupby, zip_longest

from checkrein.semconv.events import ModelCall
from checkrein.semconv.messages import Message, Part, as_text
from checkrein.shims.claude_code.content import (
    blocks_of,
    hash_of,
    is_harness_made,
    is_whole,
    messages_of,
    part_of,
    parts_in,
    text_in,
)
from checkrein.shims.translation.request_diff import common_length, fill_request
from checkrein.shims.translation.translator import Json, State

_HASH_LENGTH = 12
# A blob is written once and may be named again: reminders recur, and a retry may go back to one.
_REMEMBERED_BLOB_BYTES = 16 * 1024
# When a request drops a message, those after it come again by their hashes alone.
_REMEMBERED_MESSAGES = 64
_REMEMBERED_TEXT = 4000
_REMEMBERED_TOOL_TEXT = 300
_REMEMBERED_PROMPTS = 32


class Said(State):
    """A message that the rows show."""

    role: str
    blocks: list[Json]
    records: list[str | None] = []  # the row of each block
    reply_id: str | None = None
    follows: str | None = None  # the row that a prompt was typed after
    harness_made: bool = False

    @property
    def messages(self) -> list[Message]:
        parts = [part_of(*pair) for pair in zip_longest(self.blocks, self.records)]
        return messages_of(self.role, parts, harness_made=self.harness_made)

    @property
    def is_result(self) -> bool:
        return any(block.get("type") == "tool_result" for block in self.blocks)


class History(State):
    request: str | None = None  # the latest
    size: int = 0  # how many of our messages it held
    sent: list[tuple[str, int]] = []  # each hash in it, and our count of messages up to its end
    unsent: list[Said] = []
    blobs: dict[str, list[Message]] = {}
    note: str | None = None  # the recorded reason for the next request to drop messages
    recent: dict[str, list[Message]] = {}  # the last of `sent`
    branches: dict[str, int] = {}  # our count of messages at each row that a prompt followed
    rewound_to: int | None = None

    def add(self, said: Said) -> None:
        # A reply has a row for each block, and the first results may come between them.
        for earlier in self.unsent:
            if said.reply_id and earlier.reply_id == said.reply_id:
                earlier.blocks += said.blocks
                earlier.records += said.records
                return
        self.unsent.append(said)

    def add_blob(self, row: Json, record: str | None) -> None:
        """One that cannot be read leaves its hash unresolved."""
        match row:
            case {"hash": name, "message": {"role": role} as message} if is_whole(message):
                parts = parts_in(message["content"], record)
                self.blobs[name[:_HASH_LENGTH]] = messages_of(role, parts)

    def compact(self) -> None:
        self.unsent, self.note, self.branches, self.rewound_to = [], "compaction", {}, None

    def branch_at(self, row_id: str) -> None:
        """A prompt follows that row. If another did before, the user has taken that one back."""
        unsent = [said.follows for said in self.unsent]
        if row_id in unsent:
            del self.unsent[unsent.index(row_id) :]
        elif row_id in self.branches:
            self.unsent, self.rewound_to = [], self.branches[row_id]
        else:
            self.branches[row_id] = self._assumed_kept() + len(self._unsent_beyond([]))
            self.branches = dict(list(self.branches.items())[-_REMEMBERED_PROMPTS:])

    @property
    def awaits_a_reply(self) -> bool:
        """The rows end on the user's side, in a version that logs no requests."""
        return not self.sent and bool(self.unsent) and self.unsent[-1].role == "user"

    def fill_from_hashes(self, call: ModelCall, row: Json) -> None:
        keep = row["keep"]
        linked = not keep or (row.get("base") == self.request and keep <= len(self.sent))
        before = [name for name, _ in self.sent]
        hashes = (before + [""] * keep)[:keep] + [name[:_HASH_LENGTH] for name in row["tail"]]
        shared = common_length(before, hashes)
        if before and linked and shared == len(before):
            call.prefix_changes = []
        elif linked and shared + 1 < len(before) <= len(hashes):  # not a rewind or a last reminder
            call.prefix_changes = ["messages"]
        known = self.recent | self._unsent_by_hash() | self.blobs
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
            call.grade, call.history_assumed = "approximate", True
        self.recent = {
            name: copy
            for name in hashes[-_REMEMBERED_MESSAGES:]
            if (copy := self.recent.get(name) or _abridged(known.get(name, [])))
        }
        self._forget_blobs(sparing=hashes[shared:])

    def fill_from_rows(self, call: ModelCall) -> None:
        """Fills in a request from the messages' rows, for versions with no `api-request` rows."""
        compacted = self.note == "compaction"
        self._fill(call, self._assumed_kept(), self._unsent_beyond([]))
        self.sent, call.history_assumed = [], True
        if compacted:  # the rows do not repeat the recent messages that it spared
            call.grade = "approximate"

    def _assumed_kept(self) -> int:
        if self.note == "compaction":
            return 0
        return self.size if self.rewound_to is None else min(self.size, self.rewound_to)

    def _fill(self, call: ModelCall, kept: int, new: list[Message]) -> None:
        fill_request(call, self.request, kept, new, note=self.note)
        if kept >= self.size:
            call.history_note = None
        self.request, self.size = call.id, kept + len(new)
        self.unsent, self.note, self.rewound_to = [], None, None

    def _unsent_by_hash(self) -> dict[str, list[Message]]:
        found: dict[str, list[Message]] = {}
        for said in as_sent(self.unsent):
            found |= dict.fromkeys((name[:_HASH_LENGTH] for name in hashes_of(said)), said.messages)
        return found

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
        Said(
            role="user",
            blocks=[block for said in stretch for block in said.blocks],
            records=[record for said in stretch for record in said.records],
        )
        for stretch in (list(group) for role, group in by_role if role == "user")
        if len(stretch) > 1
    ]
    return joined + messages


def hashes_of(said: Said) -> list[str]:
    """The hashes that the message may have. Plain text is sent as a string or as one block."""
    return [hash_of(said.role, form) for form in (said.blocks, text_in(said.blocks))]


def said_in(row: Json, record: str | None) -> Said:
    message = row["message"]
    blocks = blocks_of(message.get("content"))
    return Said(
        role=row["type"],
        blocks=blocks,
        records=[record] * len(blocks),
        reply_id=message.get("id"),
        harness_made=is_harness_made(row, "") or message.get("model") == "<synthetic>",
    )


def _abridged(messages: list[Message]) -> list[Message]:
    """A small copy. Calls and results are known by their ids, but words only in full."""
    if any(len(message.text) > _REMEMBERED_TEXT for message in messages):
        return []
    return [one.model_copy(update={"parts": list(map(_brief, one.parts))}) for one in messages]


def _brief(part: Part) -> Part:
    if part.type == "text" or len(part.text + as_text(part.arguments)) <= _REMEMBERED_TOOL_TEXT:
        return part
    bulk = {"content": None, "arguments": None, "response": None}
    return part.model_copy(update=bulk | {"cut": True})


def _holds(whole: Part, part: Part) -> bool:
    return (whole.type, whole.id) == (part.type, part.id) and (
        part.id is not None or part.text in whole.text
    )
