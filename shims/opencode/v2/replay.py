"""Replays a session that OpenCode 2 stored as the events that the plugin would have spooled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from checkrein.shims.opencode.stored import BaseReplayer, pick
from checkrein.shims.opencode.v2.tools import was_cut_off
from checkrein.shims.translation.translator import Json

_NOTES = ("status", "exit", "signal", "timeout", "truncated", "shellID")


@dataclass
class Replayer(BaseReplayer):
    migrated: frozenset[str] = frozenset()  # the messages that version 1's tables have too
    reply: Json | None = None  # the latest of the turn under way
    approximate: bool = False  # the history holds something that cannot be rebuilt

    def kinds(self, message: Json) -> list[str]:
        if message["id"] in self.migrated:
            return []
        return [message["type"], *(part["type"] for part in message.get("content", ()))]

    def events(self, message: Json) -> Iterator[Json]:
        if not (message["id"] in self.migrated or self.session.inherited(message)):
            yield from self._told(message, message["time"]["created"])
        if self.session.parent and self.reply is None:
            self.kept = 0  # the translator forgets a finished sub-agent
        self._remember(message)

    def end_turn(self) -> Iterator[Json]:
        # No `idle` marks a turn that was migrated, or whose server was stopped.
        reply, self.reply = self.reply, None
        if reply is None:
            return
        if _was_cut_off(reply):
            yield {"type": "gone"}
        elif error := _failure(reply):
            yield {"type": "idle", "outcome": "failed", "error": error}
        elif not _calls(reply):
            yield {"type": "idle", "outcome": "succeeded"}

    def _told(self, message: Json, at: int) -> Iterator[Json]:
        match message["type"]:
            case "user":
                yield from self.end_turn()
                yield pick(message, "type", "id", "text") | {"at": at}
            case "synthetic":
                if "shellID" in (news := message.get("metadata") or {}):
                    yield pick(news, "shellID", "state", "exit") | {"type": "job", "at": at}
                yield pick(message, "type", "id", "text") | {"at": at}
            case "assistant":
                yield from self._reply(message, at)
            case "compaction" if message["status"] == "completed":
                yield pick(message, "summary", "tokens", "model") | {"type": "compacted", "at": at}
            case "idle":
                error, self.reply = _failure(message) or _failure(self.reply or {}), None
                yield {"type": "idle", "at": at, "outcome": message["outcome"], "error": error}

    def _reply(self, message: Json, at: int) -> Iterator[Json]:
        times, self.reply = message["time"], message
        request = {"type": "request", "at": at, "reply": message["id"], "kept": self.kept}
        request |= {"messages": self.history[self.kept :], "approximate": self.approximate}
        self.kept = len(self.history)
        yield request | pick(message, "agent", "model")
        yield from (pick(part, "type", "text") for part in message["content"] if _is_text(part))
        work = [event for call in _calls(message) for event in _work(call, message["id"])]
        work += [{"type": "streamed", "at": times["streamed"]}] if "streamed" in times else []
        yield from sorted(work, key=lambda event: event["at"])
        if "completed" in times:
            ended = {"type": "reply", "at": times["completed"], "error": _failure(message)}
            yield ended | pick(message, "finish", "tokens")

    def _remember(self, message: Json) -> None:
        match message["type"]:
            case "user":
                self.history.append(_said(message["text"], made=False))
            case "synthetic" | "skill":
                self.history.append(_said(message["text"], made=True))
            case "assistant":
                content = [
                    pick(part, "type", "text") for part in message["content"] if _is_text(part)
                ]
                calls = _calls(message)
                content += [_call(call) | {"type": "tool-call"} for call in calls]
                self.history += [{"role": "assistant", "content": content}, *map(_answer, calls)]
            case "compaction" if message["status"] == "completed":
                # OpenCode chooses what else to carry over as it builds each request.
                self.history, self.kept = [_said(message["summary"], made=True)], 0
                self.approximate = True


def _is_text(part: Json) -> bool:
    return bool(part["type"] == "text")


def _calls(reply: Json) -> list[Json]:
    return [part for part in reply["content"] if part["type"] == "tool"]


def _failure(holder: Json) -> Json | None:
    return pick(holder.get("error") or {}, "type", "message") or None


def _was_cut_off(reply: Json) -> bool:
    errors = map(_failure, [reply, *(call["state"] for call in _calls(reply))])
    return "completed" not in reply["time"] or any(map(was_cut_off, filter(None, errors)))


def _said(text: str, *, made: bool) -> Json:
    return {"role": "user", "made": made, "content": [{"type": "text", "text": text}]}


def _call(part: Json) -> Json:
    return pick(part, "id", "name") | {"input": part["state"]["input"]}


def _answer(part: Json) -> Json:
    state = part["state"]
    content = [pick(one, "type", "text") for one in state.get("content", ())]
    result: Json = {"type": "content", "value": content}
    if state["status"] != "completed":
        error = state.get("error") or {"type": "aborted", "message": "Tool execution interrupted"}
        result = {"type": "error", "value": {"error": error, "content": content}}
    return {
        "role": "tool",
        "content": [{"type": "tool-result", "id": part["id"], "result": result}],
    }


def _work(part: Json, reply: str) -> Iterator[Json]:
    # A command's output is stored only as the model got it, so there is no raw result.
    state, times = part["state"], part["time"]
    if state["status"] == "streaming":
        return
    notes, call = state.get("metadata") or {}, pick(part, "id", "name") | {"reply": reply}
    began = times.get("ran", times["created"])
    yield call | {"type": "call", "at": began, "input": state["input"]}
    if child := notes.get("sessionID") or notes.get("sessionId"):
        yield call | {"type": "child", "at": began, "child": child}
    if state["status"] != "running":
        result: Json = {"type": "result", "notes": pick(notes, *_NOTES), "error": _failure(state)}
        if part["name"] == "bash" and notes.get("exit") is not None and not notes.get("truncated"):
            result["raw"] = notes.get("output")  # version 1 kept one
        yield call | result | {"at": times.get("completed", began)}
