"""Routes the extension's events, or a session file's, to the root session or to a sub-agent's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import PrivateAttr

from checkrein.semconv.events import Loss, Shutdown
from checkrein.semconv.ids import digest
from checkrein.shims.pi import messages
from checkrein.shims.pi.thread import Thread
from checkrein.shims.pi.transcript import NEWEST_FORMAT, Reader, is_header
from checkrein.shims.translation.arguments import argument
from checkrein.shims.translation.builder import about, from_source
from checkrein.shims.translation.conversation import origin_of
from checkrein.shims.translation.plugin_translator import PluginTranslator
from checkrein.shims.translation.transcripts import unknown_format
from checkrein.shims.translation.translator import Events, Json, Row

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class PiTranslator(PluginTranslator):
    root: Thread = Thread()
    children: dict[str, Thread] = {}  # whose processes are running
    # The extension gives all that a file has, so a file is read only when it is over, in one go.
    _reader: Reader | None = PrivateAttr(None)

    @classmethod
    def session_of(cls, body: Json) -> str | None:
        header = body if cls.recognises(body) else body.get("root")
        if not isinstance(header, dict) or not isinstance(name := header.get("id"), str):
            return None
        # `--session-id` takes any name.
        return name if _UUID.fullmatch(name) else f"{name}-{digest(6, header['timestamp'])}"

    @classmethod
    def recognises(cls, row: Json) -> bool:
        return is_header(row)

    def row(self, row: Row) -> Events:
        if self.recognises(row.body):
            yield from self._finish_file()
            loss = unknown_format(row, NEWEST_FORMAT)
            self._reader = None if loss else Reader(row.body)
            yield from filter(None, [loss])
        elif self._reader:
            yield from self._replay(self._reader, self._reader.read(row))

    def close(self, time_ns: int) -> Events:
        yield from self._finish_file()
        yield from super().close(time_ns)

    def _finish_file(self) -> Events:
        if self._reader:
            yield from self._replay(self._reader, self._reader.finish())

    def _replay(self, reader: Reader, bodies: Iterable[Json]) -> Events:
        launch = {"directory": reader.header["cwd"], "past": True}
        for body in bodies:
            now = body["at"] * 10**6
            if body["type"] == "gone":
                events = self.root.cut_off(now, "abandoned")
            elif body["type"] == "gap":
                at = about(self.root.run, body["record"], now)
                events = iter([Loss(**at, reason=body["reason"])])
            else:
                events = self.root.take(body | {"launch": launch}, now)
            yield from from_source("transcript", events, body.get("record"))

    def take(self, body: Json) -> Events:
        launch, now = body["launch"], body["at"] * 10**6
        if "parent" not in body:
            yield from self.heard_from(launch)
        self.last_ns = now
        thread = self._child(body) if "parent" in body else self.root
        if body.get("lost"):
            thread.sent.broken = True
        if body["type"] == "tool.ended" and (call := thread.calls.get(body["toolCallId"])):
            for child in self.children.values():
                if child.origin["parent_call"] == call.id:
                    child.due_ns = now
        yield from thread.take(body, now)
        if body.get("lost"):
            reason = "the extension could not spool an event"
            yield Loss(**about(thread.run, f"{thread.prefix}{now}", now), reason=reason)
        if body["type"] == "shutdown":
            yield from thread.cut_off(now, "interrupted")
            self.children.pop(body["session"], None)
            if thread is self.root and thread.run and body.get("reason") == "quit":
                yield Shutdown(**about(thread.run, launch["id"], now))

    def _child(self, body: Json) -> Thread:
        name = body["session"]
        if name not in self.children:
            parent = self.children.get(body["parent"], self.root)
            origin = _origin(name, parent, messages.text_in(body.get("message", {})))
            self.children[name] = Thread(prefix=f"{name}/", origin=origin)
        return self.children[name]

    def abandon(self, time_ns: int) -> Events:
        for thread in [*reversed(self.children.values()), self.root]:
            yield from thread.cut_off(time_ns, "abandoned")
        self.children = {}


def _origin(name: str, parent: Thread, prompt: str) -> Json:
    # Of the calls under way, the one that started a sub-agent has its task as an argument.
    open_calls = [call for call in parent.calls.values() if call.action in ("delegate", "other")]
    call = max(
        open_calls,
        key=lambda call: sum(len(text) for text in _texts(call.arguments) if text in prompt),
        default=None,
    )
    # A step of a chain reports to the next step, and other extensions promise nothing.
    reports = bool(call and call.action == "delegate" and not argument(call.arguments, "chain"))
    run = parent.run.id if parent.run else None
    return origin_of(name, run, call.id if call else None, reports=reports)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
