"""A script that the model sent to `exec`: what it spells out, and what it printed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from checkrein.shims.codex.call import Call
from checkrein.shims.codex.results import Result
from checkrein.shims.translation.translator import Json, State

_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_TOOL_USE = re.compile(rf"""tools\.(\w+)\(\s*\{{((?:{_STRING}|[^"'{{}}])*)\}}""")
_FIELD = re.compile(rf"""["']?\b(\w++)["']?\s*:\s*({_STRING}|\d+)\s*(?:,|$)""")
_TOOL_NAME = re.compile(r"\btools\b\.?(\w*)")
_BRANCH = re.compile(r"\b(?:if|for|while|function|try)\b|=>|[?&|]")
_ESCAPE = re.compile(r"""\\x(\w\w)|\\.|\"""")


class Script(State):
    outer: Call  # the `exec`
    waiter: Call | None  # the `exec` or `wait` that is due the script's next output
    source: str
    cell: str | None = None  # its name, once it has outlasted a call
    inner: list[Call] = []  # not yet concluded
    commands: list[str | None] = []  # of every inner call so far

    def begin_call(self, call_id: str, name: str, given: Any, time_ns: int | None = None) -> Call:
        outer = self.outer.event
        call = Call.begin(call_id, name, given, time_ns or outer.time_ns, outer.run_id)
        call.event.scripted, call.event.call_id = True, outer.call_id
        self.inner.append(call)
        self.commands.append(call.event.command)
        return call

    @property
    def tools(self) -> list[str]:
        """Each tool that it names, outside its strings. One picked at run time has no name."""
        return _TOOL_NAME.findall(re.sub(_STRING, "", self.source))

    def only_command(self) -> Json | None:
        """The arguments of its command, if running one that it spells out is all that it does."""
        if self.tools != ["exec_command"] or _BRANCH.search(self.source.partition("tools.")[0]):
            return None
        return next((given for given in self.spells_out("exec_command") if "cmd" in given), None)

    def unrecorded_command(self) -> Json:
        """The arguments of the one command that is spelled out and has no record, if just one."""
        spelled = self.spells_out("exec_command")
        missing = [given for given in spelled if given.get("cmd") not in self.commands]
        return missing[0] if len(missing) == 1 else {}

    def spells_out(self, tool: str) -> list[Json]:
        """The literal arguments of each use of a tool, for calls that leave no other record."""
        uses = (fields for name, fields in _TOOL_USE.findall(self.source) if name == tool)
        return [dict(_literals(fields)) for fields in uses]


@dataclass(frozen=True)
class Printed:
    """What `exec` or `wait` gave back."""

    text: str

    @property
    def cell(self) -> str | None:
        """The name of a script that goes on."""
        running = re.match(r"Script running with cell ID (\S+)", self.text)
        return running[1] if running else None

    @property
    def completed(self) -> bool:
        return self.text.startswith("Script completed")

    @property
    def cut_off(self) -> bool:
        return Result(self.text).aborted or self.text.startswith("Script terminated")

    @property
    def error(self) -> Result | None:
        """What the script died of, which is a tool's own message if a tool threw it."""
        if self.text.startswith("Script failed"):
            return Result(self.text.rpartition("Script error:\n")[2])
        return None

    @property
    def processes(self) -> list[str]:
        return re.findall(r'"wall_time_seconds":[-+.\de]+,"session_id":(\d+)', self.text)

    @property
    def exit_code(self) -> int | None:
        """The status in the only result that the script printed whole."""
        codes = re.findall(r'"wall_time_seconds":[-+.\de]+,"exit_code":(-?\d+)', self.text)
        return int(codes[0]) if len(codes) == 1 else None


def _literals(fields: str) -> Iterator[tuple[str, str | int]]:
    for name, literal in _FIELD.findall(fields):
        if literal.isdigit():
            yield name, int(literal)
            continue
        try:
            yield name, json.loads(f'"{_ESCAPE.sub(_as_json_escape, literal[1:-1])}"')
        except ValueError:
            continue


def _as_json_escape(found: re.Match[str]) -> str:
    return f"\\u00{found[1]}" if found[1] else {"\\'": "'", '"': '\\"'}.get(found[0], found[0])
