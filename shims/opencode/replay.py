"""Replays a session that OpenCode 1 stored as the events that the plugin would have spooled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from checkrein.shims.opencode.history import is_harness_made
from checkrein.shims.opencode.stored import BaseReplayer, pick
from checkrein.shims.opencode.tools import notes_in
from checkrein.shims.translation.translator import Json


@dataclass
class Replayer(BaseReplayer):
    reply: Json | None = None  # the latest of the turn under way
    tail: str | None = None  # the first message that the coming compaction spares

    def kinds(self, message: Json) -> list[str]:
        return [message["info"]["role"], *(part["type"] for part in message["parts"])]

    def events(self, message: Json) -> Iterator[Json]:
        info, parts = message["info"], message["parts"]
        if not self.session.inherited(info):
            yield from (self._prompt if info["role"] == "user" else self._reply)(info, parts)
        self._remember(info, parts)

    def _prompt(self, info: Json, parts: list[Json]) -> Iterator[Json]:
        message, at = _message(info, parts), info["time"]["created"]
        if not is_harness_made(message):
            if at >= (self.reply["time"].get("completed", 0) if self.reply else 0):  # not queued
                yield from self.end_turn()
            about = {"agent": info.get("agent"), **info.get("model", {})}
            yield {"type": "prompt", "at": at, "message": message, **about}
        elif not any(part.get("auto") for part in parts) and not (self.reply or {}).get("summary"):
            yield from self.end_turn()  # a /compact, a shell escape or a notification

    def _reply(self, info: Json, parts: list[Json]) -> Iterator[Json]:
        times, error = info["time"], info.get("error")
        error = error and pick(error, "name") | pick(error.get("data", {}), "message", "statusCode")
        started = {key: info.get(key) for key in ("id", "parentID", "summary")}
        yield started | {"type": "reply.started", "at": times["created"]}
        if error or not parts or any(part["type"] == "step-start" for part in parts):
            self.reply = info
            request = {"providerID": info.get("providerID"), "model": info.get("modelID")}
            if not info.get("summary"):
                request |= {"kept": self.kept, "messages": self.history[self.kept :]}
                self.kept = len(self.history)
            yield request | {"type": "request"}
        work = [event for part in parts for event in _work(part, info["id"])]
        yield from sorted(work, key=lambda event: event["at"])
        if error:
            yield {"type": "error", "at": times.get("completed"), "error": error}
        if "completed" in times:
            ended = {key: info.get(key) for key in ("id", "finish", "tokens")}
            yield ended | {"type": "reply.ended", "at": times["completed"], "error": error}

    def end_turn(self) -> Iterator[Json]:
        # Nothing marks the end of a turn, or the death of the process.
        reply, self.reply = self.reply, None
        if reply is None:
            return
        ended = "completed" in reply["time"]
        if self.session.parent or not ended:
            self.kept = 0  # the translator starts afresh
        yield {"type": "idle" if ended else "gone"}

    def _remember(self, info: Json, parts: list[Json]) -> None:
        self.history.append(_message(info, parts))
        for part in parts:
            if part["type"] == "compaction":
                self.tail = part.get("tail_start_id")
        if info.get("summary") is True and info.get("finish") and not info.get("error"):
            names = [message["id"] for message in self.history]
            spared = self.history[names.index(self.tail) : -2] if self.tail in names else []
            self.history, self.kept = [*self.history[-2:], *spared], 0


def _message(info: Json, parts: list[Json]) -> Json:
    error = info.get("error", {}).get("name")
    return {"id": info["id"], "role": info["role"], "error": error, "parts": [*map(_part, parts)]}


def _part(part: Json) -> Json:
    """An output that was pruned later is still stored, and the model first got it whole."""
    if part["type"] != "tool":
        return pick(part, "type", "text", "synthetic", "ignored", "mime")
    state, notes = part["state"], part["state"].get("metadata") or {}
    told = pick(part, "type", "tool", "callID") | pick(state, "status", "input", "error", "output")
    return told | {"partial": notes.get("output") if notes.get("interrupted") else None}


def _work(part: Json, message: str) -> Iterator[Json]:
    if part["type"] == "text" and (ended := part.get("time", {}).get("end")):
        yield {"type": "text", "at": ended, "id": part["id"], "text": part["text"]}
    if part["type"] != "tool" or part["state"]["status"] == "pending":
        return
    state, notes = part["state"], part["state"].get("metadata") or {}
    call = pick(part, "type", "tool", "callID") | {"messageID": message, "input": state["input"]}
    call["part"] = part["id"]
    if part["tool"] == "task":
        call["child"] = notes.get("sessionId")
    yield call | {"status": "running", "at": state["time"]["start"]}
    if state["status"] == "running":
        return
    call |= pick(state, "status", "error") | pick(notes, "truncated", "interrupted")
    if state["status"] == "completed" and part["tool"] == "read":
        call["raw"] = notes.get("display", {}).get("text")
    if state["status"] == "completed" and part["tool"] == "bash":
        call |= {"raw": notes.get("output")} | pick(notes, "exit")
        if notes.get("exit", 0) is None:
            call["ending"] = notes_in(state["output"])
    yield call | {"at": state["time"]["end"]}
