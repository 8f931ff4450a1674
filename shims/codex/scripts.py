"""A script that the model sent to `exec`: what it spells out, and what it printed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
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
_RUNNING = re.compile(r"Script running with cell ID (\S+)")
_PROCESS = re.compile(r'"wall_time_seconds":[-+.\de]+,"session_id":(\d+)')
_EXIT_CODE = re.compile(r'"wall_time_seconds":[-+.\de]+,"exit_code":(-?\d+)')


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


class Printed:
    """What `exec` or `wait` gave back."""

    def __init__(self, text: str) -> None:
        running, codes = _RUNNING.match(text), _EXIT_CODE.findall(text)
        self.cell = running[1] if running else None  # the name of a script that goes on
        self.completed = text.startswith("Script completed")
        self.cut_off = Result(text).aborted or text.startswith("Script terminated")
        # What the script died of, which is a tool's own message if a tool threw it.
        failed = text.startswith("Script failed")
        self.error = Result(text.rpartition("Script error:\n")[2]) if failed else None
        self.processes: list[str] = _PROCESS.findall(text)
        # The status in the only result that the script printed whole.
        self.exit_code = int(codes[0]) if len(codes) == 1 else None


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
