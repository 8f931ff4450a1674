"""What the next request to the model will hold, and what is new in it."""

from __future__ import annotations

import re

from checkrein.semconv.events import ModelCall
from checkrein.semconv.ids import digest
from checkrein.semconv.messages import Message, Part
from checkrein.shims.pi.messages import CUT_SHORT, blocks_in, parts_in
from checkrein.shims.translation.parts import tool_result
from checkrein.shims.translation.request_diff import common_length, fill_request
from checkrein.shims.translation.translator import Json, State

ANTHROPIC = "anthropic-messages"
# What a history holds for a call that was never settled. Each provider gets other words for it.
MISSING_RESULT = "[openclaw] missing tool result in session history"
_MISSING_RESULT_FOR_ANTHROPIC = "No result provided"
_TIME_STAMP = re.compile(r"\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]{0,20}\] ")
_NOT_SENT = ""
NOTICE, _MIRROR = "gateway-injected", "delivery-mirror"  # in place of a model's name


class History(State):
    """The next request. OpenClaw shows the history once an attempt, and then each new message."""

    base: str | None = None  # the last request
    kept: int = 0  # how many of its messages the next one starts with
    added: list[Message] = []  # the rest of the next one
    digests: list[str] = []  # of both
    shown: list[str] | None = []  # of the last attempt's history. None: we missed part of it
    spellings: dict[str, str] = {}  # ids of calls whose result is yet to be sent, by `_bare` id
    compacted: bool = False
    stale: bool = False  # it was compacted, and has not been shown since
    doubtful: bool = False  # the next request may differ from this in ways that are not on record

    def restart(self, kept: int, stored: list[Json]) -> None:
        """An attempt begins with `kept` messages of the last one's history, and then `stored`."""
        self.stale = False
        if kept and (self.shown is None or kept > len(self.shown)):
            self.shown = None
            return
        unchanged = (self.shown or [])[:kept]
        made = [self._message(one) for one in stored]
        self.shown = unchanged + [_digest(one) if one else _NOT_SENT for one in made]
        messages, start = list(filter(None, made)), sum(map(bool, unchanged))
        digests = list(filter(None, self.shown[kept:]))
        same = start + common_length(self.digests[start:], digests)
        # OpenClaw prunes, repairs and merges old messages, and records none of it.
        self.doubtful |= same < self.kept and not self.compacted
        self.kept = min(self.kept, same)
        del self.digests[same:], self.added[same - self.kept :]
        self.added += messages[same - start :]
        self.digests += digests[same - start :]

    def compact(self) -> None:
        """What is left of the history is shown only if a new attempt follows."""
        self.compacted = self.stale = True

    def store(self, stored: Json) -> None:
        if message := self._message(stored):
            self.append(message)

    def append(self, message: Message) -> None:
        self.added.append(message)
        self.digests.append(_digest(message))

    def expect(self, call_id: str) -> None:
        self.spellings[_bare(call_id)] = call_id

    def fill_in(self, request: ModelCall, api: str | None) -> None:
        if self.shown is not None:
            for part in (part for message in self.added for part in message.parts):
                self._put_on_the_wire(part, api)
            note = "compaction" if self.compacted else None
            exact = not (self.doubtful or self.stale)
            fill_request(request, self.base, self.kept, self.added, note=note, exact=exact)
            self.base, self.kept = request.id, len(self.digests)
        else:
            self.base, self.kept, self.digests = None, 0, []
        self.added, self.spellings, self.doubtful = [], {}, False
        self.compacted &= self.stale

    def _put_on_the_wire(self, part: Part, api: str | None) -> None:
        if api != ANTHROPIC:
            part.is_error = None
        if part.id and isinstance(part.response, str) and part.response.startswith(MISSING_RESULT):
            if api == ANTHROPIC:
                part.response = _MISSING_RESULT_FOR_ANTHROPIC
            else:
                self.doubtful = True

    def _message(self, stored: Json) -> Message | None:
        record = stored.get("record")
        match stored["role"]:
            case "assistant" if is_own(stored):
                return None
            case "custom" if not text_in(stored):
                return None  # a record for the user's interface
            case "user" | "custom":
                made = stored["role"] == "custom" or is_harness_made(stored)
                return user_message(text_in(stored), record, harness_made=made)
            case "compactionSummary" | "branchSummary":
                return user_message(stored.get("summary", ""), record, harness_made=True)
            case "assistant":
                parts = reply_parts(stored)
                for part in parts:
                    part.id = part.id and self._spelled(part.id)
                failed = stored.get("stopReason") in CUT_SHORT
                sent = [part for part in parts if part.id or not failed]
                return Message(role="assistant", parts=sent) if sent else None
            case "toolResult":
                call_id = self._spelled(stored["toolCallId"])
                return tool_result(call_id, text_in(stored), stored.get("isError"), record)
        return None

    def _spelled(self, call_id: str) -> str:
        return self.spellings.get(_bare(call_id), call_id)


def is_harness_made(stored: Json) -> bool:
    return (stored.get("provenance") or {}).get("kind") in ("inter_session", "internal_system")


def is_own(stored: Json) -> bool:
    """A notice, or a copy of what went out to a chat. No model wrote it, and none is sent it."""
    marked = stored.get("model") in (NOTICE, _MIRROR) or "openclawDeliveryMirror" in stored
    return marked and stored.get("role") == "assistant"


def user_message(text: str, record: str | None, *, harness_made: bool = False) -> Message:
    """A user's message, without the time that OpenClaw puts in front of it for the model."""
    stamp = _TIME_STAMP.match(text)
    part = Part(type="text", content=text[stamp.end() :] if stamp else text, record=record)
    return Message(role="user", parts=[part], harness_made=harness_made or None)


def text_in(stored: Json) -> str:
    return "\n".join(block["text"] for block in blocks_in(stored) if block["type"] == "text")


def reply_parts(stored: Json) -> list[Part]:
    return [part for part in parts_in(stored) if part.type == "tool_call" or part.text.strip()]


def _bare(call_id: str) -> str:
    # For strict providers, OpenClaw respells the ids in a history with letters and digits only.
    return "".join(filter(str.isalnum, call_id))


def _digest(message: Message) -> str:
    parts = [
        (part.type, _bare(part.id or ""), part.content, part.response) for part in message.parts
    ]
    return digest(6, ascii((message.role, parts)))
