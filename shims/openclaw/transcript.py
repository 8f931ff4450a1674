"""Reads a stored session as the events that the plugin would have spooled.

The format grew out of Pi's, and its early versions have the same header.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from checkrein.shims.openclaw.history import MISSING_RESULT, is_own, reply_parts, text_in
from checkrein.shims.pi.messages import FINAL
from checkrein.shims.pi.transcript import is_copied
from checkrein.shims.translation.call_ids import names_of, unused_name
from checkrein.shims.translation.transcripts import milliseconds
from checkrein.shims.translation.translator import Json, Row

NEWEST_FORMAT = 4
ROW_TYPES = frozenset(
    {
        *("session", "message", "custom_message", "compaction", "branch_summary", "reset"),
        *("model_change", "thinking_level_change", "custom", "label", "session_info", "leaf"),
    }
)


def is_marked(row: Json) -> bool:
    """Whether a session of Pi's would not have such a row."""
    message, custom = row.get("message"), str(row.get("customType"))
    if not isinstance(message, dict):
        return custom == "model-snapshot" or custom.startswith("openclaw")
    details = message.get("details")
    ran = (
        message.get("toolName") == "exec" and isinstance(details, dict) and "aggregated" in details
    )
    return ran or "__openclaw" in message or is_own(message)


def is_among_sessions(path: Path) -> bool:
    return path.absolute().match("agents/*/sessions/*")


@dataclass
class Reader:
    header: Json = field(default_factory=dict)
    run: str | None = None
    prompts: list[Json] = field(default_factory=list)  # entries that no reply has followed
    history: dict[str, Json] = field(default_factory=dict)  # by entry id
    shown: int = 0  # how much of `history` the last attempt had
    calls: dict[str, Json] = field(default_factory=dict)  # with no result yet, by name
    last: Json | None = None  # the entry of the run's latest message
    compacted: bool = False

    def read(self, row: Row) -> Iterator[Json]:
        if row.body.get("type") not in ("message", "compaction", "reset"):
            return
        where = {"at": milliseconds(row.body["timestamp"]), "record": row.record}
        entry: Json = {"id": row.record} | row.body | where
        if entry["type"] == "message":
            entry["message"] = entry["message"] | {"record": row.record}
        yield from (where | event for event in self._events(entry))

    def finish(self) -> Iterator[Json]:
        """Prompts that got no reply are a run that was cut off."""
        if self.prompts:
            last = self.prompts[-1]
            yield from self._attempt(last["id"], last)
        yield from self._end_run()

    def _events(self, entry: Json) -> Iterator[Json]:
        message = entry.get("message", {})
        match entry["type"], message.get("role"):
            case "compaction", _:
                summary = {"role": "compactionSummary", "summary": entry.get("summary", "")}
                self._cut_history(entry, {entry["id"]: summary | {"record": entry["record"]}})
                self.compacted = True
                yield {"type": "compacted", "compactedCount": 1}
            case "reset", _:
                yield from self.finish()
                self._cut_history(entry, {})
                self.run = None
            case _ if is_own(message):
                if not self.prompts:  # else it answers a prompt that began no run
                    yield {"type": "message", "message": message}
            case _ if message.get("excludeFromContext"):
                pass
            case _ if is_copied(self.header, entry["at"]):
                self.history[entry["id"]] = message
            case _, "user":
                self.prompts.append(entry)
            case _, "assistant":
                yield from self._reply(entry, message)
            case _, "toolResult":
                yield from self._result(entry, message)

    def _end_run(self) -> Iterator[Json]:
        """A run that stops short of a final reply is left without an end."""
        message = self.last["message"] if self.last else {}
        reason = message.get("stopReason")
        if self.last and reason in FINAL:
            yield _place(self.last) | {
                "type": "lifecycle",
                "phase": "error" if reason == "error" else "end",
                "stopReason": reason,
                "aborted": reason == "aborted",
                "error": message.get("errorMessage"),
                "terminalReply": {"text": text_in(message)},
            }
        for name, call in self.calls.items():
            result = {"toolCallId": call["toolCallId"], "content": MISSING_RESULT, "isError": True}
            self.history[f"missing/{self.run}/{name}"] = {"role": "toolResult"} | result
        self.last, self.calls = None, {}

    def _reply(self, entry: Json, message: Json) -> Iterator[Json]:
        named = (message.get("__openclaw") or {}).get("runId")
        run = named or (self.prompts[-1]["id"] if self.prompts else self.run or entry["id"])
        if run != self.run or self.compacted:
            yield from self._attempt(run, entry)
        yield from map(self._stored, self.prompts)
        self.prompts = []
        if message.get("provider") != "openclaw":  # else another program took the turn
            about = {name: message.get(name) for name in ("provider", "model", "api")}
            asked_at = min(entry["at"], message.get("timestamp") or entry["at"])
            yield {"type": "request", "at": asked_at} | about
        yield self._stored(entry)
        asked = [part for part in reply_parts(message) if part.id]
        for part in asked:  # an earlier call that has no result must not take this one's
            self.calls.pop(part.id or "", None)
        for part in asked:
            call = {"toolCallId": part.id, "toolName": part.name, "params": part.arguments}
            self.calls[unused_name(part.id or "", self.calls)] = call
            yield call | {"type": "tool.started", "name": part.name, "args": part.arguments}

    def _attempt(self, run: str, reply: Json) -> Iterator[Json]:
        if run != self.run:
            yield from self._end_run()
        prompt = self.prompts.pop() if self.prompts else None
        self.history |= {earlier["id"]: earlier["message"] for earlier in self.prompts}
        # After a compaction the model is told to go on, but the first prompt is stored again.
        text = text_in(prompt["message"]) if prompt and run != self.run else None
        yield _place(prompt or reply) | {
            "type": "attempt",
            "runId": run,
            "model": reply["message"].get("model"),
            "workspaceDir": self.header.get("cwd"),
            "prompt": text,
            "kept": self.shown,
            "messages": list(self.history.values())[self.shown :],
        }
        # Prompts that got no reply of their own are in the history, and so inputs of this run.
        for earlier in self.prompts if run != self.run else ():
            yield _place(earlier) | {"type": "prompt", "message": earlier["message"]}
        self.run, self.shown, self.prompts, self.compacted = run, len(self.history), [], False
        self.history |= {prompt["id"]: prompt["message"]} if prompt and text else {}

    def _result(self, entry: Json, message: Json) -> Iterator[Json]:
        waiting, text = names_of(message["toolCallId"], self.calls), text_in(message)
        call = self.calls.pop(waiting[0]) if waiting else None
        if call and not text.startswith(MISSING_RESULT):
            details = message.get("details")
            details = dict(details) if isinstance(details, dict) else {}
            if details.get("status") == "running":
                del details["status"]  # the end of a job is not stored, so none is followed
            if details.get("persistedDetailsTruncated"):
                details.pop("aggregated", None)
            yield call | {
                "type": "tool.ended",
                "error": details.get("error") or text if message.get("isError") else None,
                "details": details,
            }
        yield self._stored(entry)

    def _cut_history(self, entry: Json, opening: dict[str, Json]) -> None:
        names, first = list(self.history), entry.get("firstKeptEntryId")
        kept = names[names.index(first) :] if first in self.history else []
        self.history, self.shown = opening | {name: self.history[name] for name in kept}, 0

    def _stored(self, entry: Json) -> Json:
        self.history[entry["id"]], self.last = entry["message"], entry
        return _place(entry) | {"type": "message", "message": entry["message"]}


def _place(entry: Json) -> Json:
    return {"at": entry["at"], "record": entry["record"]}
