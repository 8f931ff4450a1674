"""Reads a session file as the events that the extension would have spooled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from checkrein.shims.pi import messages
from checkrein.shims.translation.request_diff import common_length
from checkrein.shims.translation.transcripts import MISSING_ROW, milliseconds
from checkrein.shims.translation.translator import Json, Row

NEWEST_FORMAT = 3
ROW_TYPES = frozenset(
    {
        *("session", "message", "custom_message", "compaction", "branch_summary", "context_edit"),
        *("model_change", "thinking_level_change", "custom", "label", "session_info", "usage"),
    }
)
_IN_A_REQUEST = (
    *("role", "stopReason", "toolCallId", "isError", "summary", "timestamp"),
    *("command", "output", "excludeFromContext", "record"),
)
_OTHER_ROLES = ("system", "bashExecution", "compactionSummary", "branchSummary")
_IN_A_SUMMARY = ("summary", "record")
_IN_A_BLOCK = ("type", "text", "id", "name", "arguments")


@dataclass(frozen=True, slots=True)
class _Entry:
    """What a later request may need of an entry. A branch can return to any of them."""

    id: str
    parent: str | None
    message: Json | None
    first_kept: str | None  # of a compaction
    edit: tuple[str, Json | None] | None


@dataclass
class Reader:
    header: Json
    entries: dict[str, _Entry] = field(default_factory=dict)
    leaf: str | None = None
    groups: list[list[Json]] = field(default_factory=list)  # the context
    kept: int = 0  # how many of them are as in the last request
    tools: dict[str, None] = field(default_factory=dict)
    files: str = ""  # the section of the system prompt that holds instructions files
    sent_files: str = ""
    last_ms: int = 0
    stop: str | None = None  # why the model last stopped, in the run under way
    stop_record: str | None = None
    unanswered: list[Json] = field(default_factory=list)  # the prompts since the last reply
    left_over: int = 0  # how many of them came before the run under way

    def read(self, line: Row) -> Iterator[Json]:
        row: Json = line.body | {"record": line.record}
        if row.get("type") not in ROW_TYPES and "timestamp" not in row:
            return
        if row["type"] == "message":
            row["message"] = _upgraded(row["message"]) | {"record": line.record}
        at = milliseconds(row["timestamp"])
        entry = _entry(row, str(len(self.entries)), self.leaf)
        if entry.parent and entry.parent not in self.entries:
            # Take it that the missing entry followed the last one, as all but a branch's do.
            entry = replace(entry, parent=self.leaf)
            yield {"type": "gap", "at": at, "record": line.record, "reason": MISSING_ROW}
        branched = entry.parent != self.leaf
        if branched:
            self._rebuild(entry.parent)
        if branched or entry.first_kept or entry.edit:
            self.unanswered, self.left_over = [], 0
        if not is_copied(self.header, at):
            yield from [{"type": "rewind", "at": at}] * branched
            where = {"at": at, "record": line.record}
            yield from (where | event for event in self._events(row, entry, at))
        self._remember(row, entry)
        if entry.message or entry.edit:
            self.last_ms = at

    def finish(self) -> Iterator[Json]:
        # The file does not mark the end of a run.
        ending = "settled" if self.stop in messages.FINAL else "gone"
        self.stop, self.left_over = None, len(self.unanswered)
        yield {"type": ending, "at": self.last_ms, "record": self.stop_record}

    def _events(self, row: Json, entry: _Entry, at: int) -> Iterator[Json]:
        message = row.get("message") or entry.message or {}
        if row["type"] == "compaction":
            yield row | {"id": entry.id}
        elif entry.edit:
            target = self.entries.get(entry.edit[0])
            sent_at = target.message.get("timestamp") if target and target.message else None
            yield {"type": "edit", "target": sent_at}
        elif message.get("role") == "user":
            if message.get("timestamp", at) > self.last_ms:  # not queued during the last run
                yield from self.finish()
            self.stop = None
            self.unanswered.append(message)
            yield {"type": "message", "message": message}
        elif message.get("role") == "custom":
            yield {"type": "message", "message": message}
        elif message.get("role") == "assistant":
            yield from self._reply(message, at)
        elif message.get("role") == "toolResult":
            yield from _nested_calls(message)
            yield message | {"type": "tool.ended"}
        elif (role := message.get("role")) and role not in _OTHER_ROLES:
            yield {"type": "gap", "reason": f"a message of role `{str(role)[:40]}` is not read"}

    def _reply(self, message: Json, at: int) -> Iterator[Json]:
        asked_at = max(self.last_ms, min(message.get("timestamp", at), at))
        # A prompt whose own run got no reply is still in the context, and so an input of this one.
        for prompt in self.unanswered[: self.left_over]:
            yield {"type": "message", "at": asked_at, "message": prompt, "record": prompt["record"]}
        self.unanswered, self.left_over = [], 0
        yield {
            "type": "request",
            "at": asked_at,
            **{name: message.get(name) for name in ("api", "provider", "model")},
            "tools": list(self.tools),
            "files": None if self.kept and self.files == self.sent_files else self.files,
            "kept": self.kept,
            "groups": self.groups[self.kept :],
        }
        self.sent_files = self.files
        self.kept, self.stop = len(self.groups), message.get("stopReason")
        self.stop_record = message["record"]
        yield {"type": "message", "message": message}
        for part in messages.parts_in(message) if self.stop not in messages.CUT_SHORT else ():
            if part.type == "tool_call":
                call = {"toolCallId": part.id, "toolName": part.name, "args": part.arguments}
                yield call | {"type": "tool.started"}

    def _remember(self, row: Json, entry: _Entry) -> None:
        self.entries[entry.id], self.leaf = entry, entry.id
        system = row.get("message") or {}
        self.files = (system.get("sections") or {}).get("project_context", self.files) or ""
        for tool in system.get("toolsRemoved", ()):
            self.tools.pop(tool["name"], None)
        self.tools.update(dict.fromkeys(tool["name"] for tool in system.get("toolsAdded", ())))
        if entry.first_kept or entry.edit:
            self._rebuild(entry.id)
        elif entry.message:
            self._append(entry.message)

    def _append(self, message: Json) -> None:
        if message["role"] == "toolResult" and self.groups:
            self.groups[-1].append(message)
            self.kept = min(self.kept, len(self.groups) - 1)
        else:
            self.groups.append([message])

    def _rebuild(self, leaf: str | None) -> None:
        """Makes the context the path to `leaf`, from its last compaction on, with its edits."""
        path: dict[str, _Entry] = {}  # newest first
        compaction = None
        while leaf in self.entries and leaf not in path:
            entry = path[leaf] = self.entries[leaf]
            compaction = compaction or (entry if entry.first_kept else None)
            leaf = None if compaction and compaction.first_kept == leaf else entry.parent
        edits = dict(entry.edit for entry in reversed(path.values()) if entry.edit)
        shown = [entry for entry in reversed(path.values()) if not entry.first_kept]
        before, self.groups = self.groups[: self.kept], []
        for entry in [compaction, *shown] if compaction else shown:
            if entry.message and (change := edits.get(entry.id, {})) is not None:
                self._append(entry.message | change)
        self.kept = common_length(before, self.groups)


def is_header(row: Json) -> bool:
    named = all(isinstance(row.get(name), str) for name in ("id", "timestamp", "cwd"))
    return named and row.get("type") == "session"


def is_copied(header: Json, at: int) -> bool:
    """A fork starts with a copy of its origin's entries, which are that session's work."""
    return bool(header.get("parentSession")) and at < milliseconds(header["timestamp"])


def _upgraded(message: Json) -> Json:
    # Before the third version of the format, an extension's message had another role.
    return message | {"role": "custom"} if message["role"] == "hookMessage" else message


def _entry(row: Json, position: str, leaf: str | None) -> _Entry:
    """The first version of the format had no ids, and no branches."""
    name, message, edit = row.get("id", position), None, None
    match row["type"]:
        case "message" if row["message"]["role"] != "system":
            message = _trimmed(row["message"])
        case "custom_message":
            sent_at = milliseconds(row["timestamp"])
            message = _trimmed(row | {"role": "custom", "timestamp": sent_at})
        case "compaction":
            message = {"role": "compactionSummary"} | {key: row[key] for key in _IN_A_SUMMARY}
        case "branch_summary":
            message = {"role": "branchSummary"} | {key: row[key] for key in _IN_A_SUMMARY}
        case "context_edit":
            change = row["replacement"]
            edit = (row["targetId"], change and change | {"record": row["record"]})
    first_kept = row.get("firstKeptEntryId", name) if row["type"] == "compaction" else None
    if "firstKeptEntryIndex" in row:  # which counts the header too
        first_kept = str(row["firstKeptEntryIndex"] - 1)
    return _Entry(name, row.get("parentId", leaf), message, first_kept, edit)


def _trimmed(message: Json) -> Json:
    content = message.get("content")
    if isinstance(content, list):
        content = [{key: block[key] for key in _IN_A_BLOCK if key in block} for block in content]
    return {key: message[key] for key in _IN_A_REQUEST if key in message} | {"content": content}


def _nested_calls(result: Json) -> Iterator[Json]:
    """Those that a script made. Their results are not kept, so none says how it ended."""
    for call in (result.get("nestedCalls") or {}).get("calls", ()):
        names = {"toolCallId": call["id"], "parentToolCallId": result["toolCallId"]}
        started = {"type": "tool.started", "toolName": call["name"], "args": call.get("arguments")}
        yield names | started
        if call["status"] != "unfinished":
            ended = {"type": "tool.ended", "isError": call["status"] == "error"}
            yield names | ended | {"durationMs": call.get("durationMs"), "outline": True}
