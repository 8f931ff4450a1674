"""Goose's hook events, and the database rows that came with them."""

from __future__ import annotations

import json
import re

from checkrein.semconv.dialects.native import common, goose, goose_tools
from checkrein.semconv.events import (
    AgentRun,
    BudgetStop,
    Ending,
    Event,
    Loss,
    Observed,
    Shutdown,
    ToolCall,
)
from checkrein.semconv.messages import say
from checkrein.shims.goose.rows import OUT_OF_TURNS
from checkrein.shims.goose.thread import Thread
from checkrein.shims.translation.arguments import argument
from checkrein.shims.translation.builder import about, answer
from checkrein.shims.translation.call_ids import names_of
from checkrein.shims.translation.translator import Events, Json, Tapped, Translator

PAST_SESSION = "Stored"  # in place of a hook's name: all the rows of a session that is over
_SESSION_NAME = re.compile(r"\b\d{8}_\d{1,9}\b")


class GooseTranslator(Translator):
    root: Thread = Thread()
    children: dict[str, Thread] = {}  # that have not finished
    # Their rows, until the call that started them is stored.
    held: dict[str, list[Json]] = {}
    newest_row: int = 0
    stopped: AgentRun | None = None  # the run that the last event ended
    aliases: list[str] = []  # its sessions in Goose's own telemetry
    delegates: list[str] = []  # sub-agents' sessions that have none yet
    place: tuple[str | None, str | None] | None = None  # the host and the user

    def tapped(self, event: Tapped) -> Events:
        body, now, root = event.body, event.time_ns, self.root
        root.name, root.directory = body["session_id"], body.get("working_dir")
        if body["event"] in ("PreToolUseResult", "Stop"):  # another plugin may refuse a stop
            root.run = root.run or self.stopped
        yield from self._stored(body)
        self.stopped = root.run if body["event"] == "Stop" else None
        match body["event"]:
            case "UserPromptSubmit":
                yield from self._prompt(body, now)
            case "PreToolUseResult" if root.run:
                name, arguments = body["tool_name"], body.get("tool_input")
                call = root.begin_call(body["tool_call_id"], name, arguments, now)
                call.source = "hook"
                if body.get("decision") == "deny":
                    yield root.deny(call, decided_by="policy", rule=body.get("reason"))
                else:
                    call.observed = Observed()
                yield call
            case "PostToolUse" | "PostToolUseFailure" if body.get("tool_call_id") in root.calls:
                named = (root.calls[name] for name in names_of(body["tool_call_id"], root.calls))
                for call in [call for call in named if call.end_ns is None][:1]:
                    call.end_ns = now
            case "Stop":
                yield from self._stop(body, now)
            case "SessionEnd":
                yield from self._shut_down("interrupted", now)
                yield Shutdown(id=str(now), time_ns=now, source="hook")
            case "Stored":
                yield from root.conclude(2**63)
        if "host" in body:
            self.place = body["host"], body["user"]
        yield from self._new_aliases()

    def close(self, time_ns: int) -> Events:
        return self._shut_down("abandoned", time_ns)

    def _new_aliases(self) -> Events:
        if not (self.place and self.root.turns):
            return
        for name in (self.root.name, *self.delegates):
            if (alias := goose.session_id(name, *self.place)) not in self.aliases:
                self.aliases.append(alias)
                record = None if name == self.root.name else common.SUB_AGENTS_ALIAS
                yield common.alias(alias).model_copy(update={"record": record})
        self.delegates = []

    def _prompt(self, body: Json, now: int) -> Events:
        root, text, headless = self.root, body.get("message") or "", body.get("headless")
        if root.run:
            last = max([root.clock, *(call.end_ns or call.time_ns for call in root.calls.values())])
            yield from root.end("abandoned", last)
        if text.startswith("/"):
            return  # a command: if it leads to a prompt, that has a row
        yield root.open(
            text, now, source="hook", interactive=None if headless is None else not headless
        )
        root.awaits_prompt = True

    def _stop(self, body: Json, now: int) -> Events:
        root = self.root
        if root.run and "stored" not in body:
            unread = "Goose's database could not be read"
            yield Loss(**about(root.run, root.run.id, now), reason=unread)
            said = body.get("last_assistant_message")
            root.calls = {}
            yield from root.end("completed", now, output=answer(said) or None)
        elif root.answered:
            yield from root.end("completed", now)
        elif root.run and (body.get("last_assistant_message") or "").startswith(OUT_OF_TURNS):
            yield BudgetStop(**about(root.run, root.run.id, now), source="hook", limit="turns")
            yield from root.end("out_of_budget", now)
        else:  # Goose prints a provider's error, but neither stores it nor tells a hook
            yield from root.end("failed", now, error_type="no_reply")

    def _shut_down(self, ending: Ending, now: int) -> Events:
        for name in list(self.held):
            if self.root.run:
                yield from self._child(name, self.root.run.id, None)
        for child in self.children.values():
            yield from child.end("abandoned", now)
        self.children, self.held = {}, {}
        yield from self.root.end(ending, now)

    def _stored(self, body: Json) -> Events:
        stored, name = body.get("stored", {}), self.root.name
        is_history = body["event"] == "UserPromptSubmit" and not self.root.turns
        for child, found in stored.items():
            fresh = any(row["id"] > self.newest_row for row in found["rows"])
            known = child in self.children or child in self.held
            if child != name and not is_history and (fresh or known):
                self.held.setdefault(child, []).append(found)
        for child in self.held.keys() & self.children.keys():
            yield from self._child(child, None, None)
        if name in stored:
            found, hooked = stored[name], body["event"] != PAST_SESSION
            yield from self.root.read(found, self._delegated, is_history=is_history, hooked=hooked)
        numbers = (row["id"] for found in stored.values() for row in found["rows"])
        self.newest_row = max([self.newest_row, *numbers])

    def _delegated(self, call: ToolCall, result: Json) -> tuple[list[Event], int]:
        named = _SESSION_NAME.findall(json.dumps([result.get("_meta"), result.get("content")]))
        in_background = argument(call.arguments, "async")
        if not named or not (in_background or named[0] in self.held):
            return [], 0
        child = self.children[named[0]] = Thread(name=named[0], directory=self.root.directory)
        events = list(self._child(named[0], call.run_id, call))
        if child.run and not in_background:
            returned = [say("assistant", goose_tools.response(call.call_id, result).text)]
            ending: Ending = "failed" if result.get("isError") else "completed"
            events += child.end(ending, child.clock, output=returned)
            del self.children[named[0]]
        return events, 0 if in_background else child.clock

    def _child(self, name: str, parent: str | None, call: ToolCall | None) -> Events:
        child = self.children.setdefault(name, Thread(name=name, directory=self.root.directory))
        if parent:
            self.delegates.append(name)
            child.clock = call.time_ns if call else self.root.clock
            child.origin = {"parent_id": parent, "parent_call": call and call.id}
        for found in self.held.pop(name, ()):
            yield from child.read(found, lambda *_: ([], 0))
        if child.answered:
            # The result of one in the background is the model's to fetch.
            waited = call and not argument(call.arguments, "async")
            yield from child.end("completed", child.clock, detached=None if waited else True)
            del self.children[name]
