"""Reads a session log as the records that the plugin would have spooled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from checkrein.shims.dsh import upgrades
from checkrein.shims.translation.translator import Json, Row

_REPLIES = ("assistant/message", "assistant/attempt")
_SAID = ("user/message", "assistant/message", "tool/result")


def parent_of(header: Json) -> str | None:
    """A fork that the user made names a parent too, and is a session of its own."""
    return header.get("parentSession") if header.get("origin") == "subagent" else None


@dataclass
class Log:
    header: Json
    rows: list[Json] = field(default_factory=list)
    expected: int = 0  # the next record's number
    lost: bool = False  # a record is missing since the last of `rows`
    finish: list[Json] = field(default_factory=list)  # the chunk that ended the coming reply

    def add(self, line: Row) -> None:
        row, count = upgrades.upgraded(line.body)
        data = row.get("data")
        if not isinstance(data, dict) or not {"type", "seq", "time"} <= row.keys():
            return
        self.lost |= row["seq"] != self.expected
        self.expected = row["seq"] + count
        # The bulk of a log is each reply's chunks, of which only the last says anything more.
        if row["type"] == "assistant/chunk":  # before format 2, they were records of their own
            finish = finish_of(data)
            self.finish = [data] if finish else []
            if not finish or finish.get("kind") != "error":
                return
            row = row | {"type": "assistant/attempt"}
        if row["type"] in _REPLIES:
            stream = [item for item in data.get("stream", self.finish) if finish_of(item)]
            data, self.finish = data | {"stream": stream}, []
        if row["type"] in _SAID:
            where = {"record": line.record}
            data = data | ({"message": data["message"] | where} if "message" in data else where)
        self.rows.append(row | {"data": data, "record": line.record, "lost": self.lost})
        self.lost = False

    def records(self) -> Iterator[Json]:
        """The session's own records: a fork starts with a copy of another session's."""
        seeds = (row for row in self.rows if row["type"] == "session/end-seed")
        first = max((row["seq"] for row in seeds if row["data"].get("inherited")), default=-1)
        first = max(first, self.header.get("seedLength", 0) - 1)  # as before format 2
        context = _Context()
        for row in self.rows:
            about = {"header": self.header, "record": row["record"]}
            if row["seq"] > first:
                if row["type"] in _REPLIES:
                    yield about | context.request()
                yield row | about
            context.take(row)


def finish_of(item: Json) -> Json | None:
    chunk = item.get("chunk") or {}
    return chunk.get("reason") if chunk.get("type") == "finish" else None


@dataclass
class _Context:
    """What dsh calls the surface: the messages that the next request will hold."""

    numbers: list[int] = field(default_factory=list)
    messages: list[Json | None] = field(default_factory=list)  # None for instructions
    kept: int = 0  # how many are as in the last request
    settings: Json = field(default_factory=dict)
    ready_ms: int = 0

    def take(self, row: Json) -> None:
        data, change = row["data"], row.get("surfaceOp")
        if row["type"] == "request/header":
            header = data.get("header", {})
            tools = [tool.get("name") for tool in header.get("tools", ())]
            self.settings = header.get("config", {}) | {"tools": tools}
        if change or row["type"] in ("step/start", "llm/retry-started"):
            self.ready_ms = row["time"]
        if not change:
            return
        start = end = len(self.numbers)
        if isinstance(change, dict):
            if not {change.get("startSeq"), change.get("endSeq")} <= set(self.numbers):
                return  # a gap, which has been reported
            start = self.numbers.index(change["startSeq"])
            end = self.numbers.index(change["endSeq"]) + 1
        self.numbers[start:end] = [row["seq"]]
        self.messages[start:end] = [data.get("message", data) if row["type"] in _SAID else None]
        self.kept = min(self.kept, start)

    def request(self) -> Json:
        kept, self.kept = self.kept, len(self.messages)
        data = self.settings | {"kept": kept, "messages": self.messages[kept:], "assumed": True}
        return {"type": "request", "time": self.ready_ms, "data": data}
