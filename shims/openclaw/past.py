"""The sessions in OpenClaw's databases, retold as the events that the plugin would have spooled."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import zstandard

from checkrein.shims.databases import read_only
from checkrein.shims.openclaw.history import MISSING_RESULT, reply_parts, text_in
from checkrein.shims.openclaw.install import state_folder
from checkrein.shims.shim import StoredSession
from checkrein.shims.translator import Json, Tapped

_SESSIONS = "SELECT session_id, max(created_at) FROM transcript_events GROUP BY session_id"
_ENTRIES = "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq"


def past_sessions() -> Iterator[StoredSession | Path]:
    for path in sorted(state_folder().glob("agents/*/agent/openclaw-agent.sqlite")):
        try:
            with read_only(path) as database:
                sessions = database.execute(_SESSIONS).fetchall()
        except sqlite3.Error:
            yield path
            continue
        for session, updated_ms in sessions:
            yield StoredSession(session, updated_ms * 10**6, partial(_records, path, session))


def _records(path: Path, session: str) -> Iterator[Tapped]:
    with read_only(path) as database:
        rows = database.execute(_ENTRIES, (session,))
        yield from retell(session, ((row["created_at"], _entry(row)) for row in rows))


def _entry(row: sqlite3.Row) -> Json:
    text = row["event_json"] or zstandard.decompress(row["event_zstd"], row["event_utf8_bytes"])
    entry: Json = json.loads(text)
    return entry


def retell(session: str, entries: Iterable[tuple[int, Json]]) -> Iterator[Tapped]:
    """`entries` are the transcript's, each after the Unix millisecond at which it was stored."""
    teller, envelope = _Teller(), {"session": session, "launch": {"id": "past", "past": True}}
    for at, entry in entries:
        for event in teller.take(entry, at):
            yield Tapped({"at": at} | event | envelope, at * 10**6)
    for event in teller.end_run():
        yield Tapped(event | envelope, event["at"] * 10**6)


@dataclass
class _Teller:
    directory: str | None = None
    run: str | None = None
    prompts: list[tuple[int, Json]] = field(default_factory=list)  # that no reply has followed
    history: dict[str, Json] = field(default_factory=dict)  # by entry id
    shown: int = 0  # how much of `history` the last attempt had
    calls: dict[str, Json] = field(default_factory=dict)  # with no result yet
    last: tuple[int, Json] | None = None  # the run's latest message
    compacted: bool = False

    def take(self, entry: Json, at: int) -> Iterator[Json]:
        message = entry.get("message") or {}
        match entry.get("type"), message.get("role"):
            case "session", _:
                self.directory = entry.get("cwd")
            case "compaction", _:
                yield from self._compaction(entry)
            case "message", "user":
                self.prompts.append((at, entry))
            case "message", "assistant":
                yield from self._reply(entry, message, at)
            case "message", "toolResult":
                yield from self._result(entry, message, at)

    def end_run(self) -> Iterator[Json]:
        """A run that stops short of a final reply is left without an end."""
        at, message = self.last or (0, {})
        reason = message.get("stopReason")
        if reason in ("stop", "length", "error", "aborted"):
            yield {
                "type": "lifecycle",
                "at": at,
                "phase": "error" if reason == "error" else "end",
                "stopReason": reason,
                "aborted": reason == "aborted",
                "error": message.get("errorMessage"),
                "terminalReply": {"text": text_in(message)},
            }
        for call in self.calls:
            result = {"toolCallId": call, "content": MISSING_RESULT, "isError": True}
            self.history[f"missing/{call}"] = {"role": "toolResult"} | result
        self.last, self.calls = None, {}

    def _reply(self, entry: Json, message: Json, at: int) -> Iterator[Json]:
        named = (message.get("__openclaw") or {}).get("runId")
        run = named or (self.prompts[-1][1]["id"] if self.prompts else self.run or entry["id"])
        if run != self.run or self.compacted:
            yield from self._attempt(run, message, at)
        for stored_at, prompt in self.prompts:
            yield self._stored(prompt, stored_at)
        self.prompts = []
        if message.get("provider") != "openclaw":  # which is how it signs its own notices
            about = {name: message.get(name) for name in ("provider", "model", "api")}
            yield {"type": "request", "at": min(at, message.get("timestamp") or at)} | about
        yield self._stored(entry, at)
        for part in reply_parts(message):
            if part.id:
                self.calls[part.id] = {"toolName": part.name, "params": part.arguments}
                call = {"toolCallId": part.id, "name": part.name, "args": part.arguments}
                yield {"type": "tool.started"} | call

    def _attempt(self, run: str, reply: Json, at: int) -> Iterator[Json]:
        if run != self.run:
            yield from self.end_run()
        at, prompt = self.prompts.pop() if self.prompts else (at, {})
        self.history |= {earlier["id"]: earlier["message"] for _, earlier in self.prompts}
        # After a compaction the model is told to go on, but the first prompt is stored again.
        text = text_in(prompt["message"]) if prompt and run != self.run else None
        yield {
            "type": "attempt",
            "at": at,
            "runId": run,
            "model": reply.get("model"),
            "workspaceDir": self.directory,
            "prompt": text,
            "kept": self.shown,
            "messages": list(self.history.values())[self.shown :],
        }
        self.run, self.shown, self.prompts, self.compacted = run, len(self.history), [], False
        self.history |= {prompt["id"]: prompt["message"]} if text else {}

    def _result(self, entry: Json, message: Json, at: int) -> Iterator[Json]:
        call, text = self.calls.pop(message["toolCallId"], None), text_in(message)
        if call and not text.startswith(MISSING_RESULT):
            details = message.get("details")
            details = dict(details) if isinstance(details, dict) else {}
            if details.get("status") == "running":
                del details["status"]  # the end of a job is not stored, so none is followed
            if details.get("persistedDetailsTruncated"):
                details.pop("aggregated", None)
            yield call | {
                "type": "tool.ended",
                "toolCallId": message["toolCallId"],
                "error": details.get("error") or text if message.get("isError") else None,
                "details": details,
            }
        yield self._stored(entry, at)

    def _compaction(self, entry: Json) -> Iterator[Json]:
        names, first = list(self.history), entry.get("firstKeptEntryId")
        kept = names[names.index(first) :] if first in self.history else []
        summary = {"role": "compactionSummary", "summary": entry.get("summary", "")}
        self.history = {entry["id"]: summary} | {name: self.history[name] for name in kept}
        self.shown, self.compacted = 0, True
        yield {"type": "compacted", "compactedCount": 1}

    def _stored(self, entry: Json, at: int) -> Json:
        self.history[entry["id"]], self.last = entry["message"], (at, entry["message"])
        return {"type": "message", "at": at, "message": entry["message"]}
