"""A file of scenarios, as users write it and as the built-in ones are written."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from signal import Signals
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from checkrein.collector.config.policy import Section
from checkrein.collector.config.yaml_file import Problem, YamlFile, nearest
from checkrein.collector.probe.steps import (
    Cut,
    Do,
    Fail,
    Interrupt,
    Json,
    Say,
    Scenario,
    Stall,
    Step,
    Turn,
)

# The steps that call a tool: what each one's value is, the keys that it needs, and those it takes.
_CALLS: dict[str, tuple[str, set[str], set[str]]] = {
    "shell": ("command", set(), {"timeout_s", "truth"}),
    "background": ("command", set(), set()),
    "terminal": ("command", {"types"}, set()),
    "read": ("path", set(), set()),
    "write": ("path", {"content"}, set()),
    "edit": ("path", {"old", "new"}, set()),
    "delegate": ("prompt", set(), set()),
    "dispatch": ("prompt", set(), set()),
    "mcp": ("name", set(), {"arguments"}),
    "tool": ("name", set(), {"arguments"}),
}
_VERBS: dict[str, tuple[set[str], set[str]]] = {
    "say": (set(), {"at_limit", "input_tokens", "model"}),
    "fail": (set(), {"message"}),
    "cut": (set(), set()),
    "stall": (set(), set()),
    "together": (set(), {"input_tokens"}),
    **{verb: (needs, takes | {"input_tokens"}) for verb, (_, needs, takes) in _CALLS.items()},
}
_ISOLATING = {"HOME", "CHECKREIN_HOME"}


def _in_the_project(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("should be a path inside the project")
    return name


def _not_an_option(prompt: str) -> str:
    if prompt.startswith("-"):
        raise ValueError("the harness would take a leading `-` for an option")
    return prompt


def _one_word(name: str) -> str:
    if not (name.isascii() and name.replace("-", "").replace("_", "").isalnum()):
        raise ValueError("should be one word of letters, digits, `-` and `_`")
    return name


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("should not hold a NUL character")
    return text


Text = Annotated[str, Field(min_length=1), AfterValidator(_no_nul)]
Word = Annotated[str, Field(max_length=64), AfterValidator(_one_word)]
ProjectPath = Annotated[Text, AfterValidator(_in_the_project)]


class Truth(Section):
    exit_code: int | None = Field(None, ge=0, le=255)
    signal: Literal["SIGKILL", "SIGTERM", "SIGSEGV", "SIGABRT", "SIGINT", "SIGHUP"] | None = None
    output: str | None = None
    stderr: str | None = None


class StepEntry(Section):
    say: str | None = None
    fail: int | None = Field(None, ge=400, le=599)
    cut: Literal[True] | None = None
    stall: Literal[True] | None = None
    together: tuple[StepEntry, ...] | None = None
    shell: Text | None = None
    background: Text | None = None
    terminal: Text | None = None
    read: ProjectPath | None = None
    write: ProjectPath | None = None
    edit: ProjectPath | None = None
    delegate: Text | None = None
    dispatch: Text | None = None
    mcp: Text | None = None
    tool: Text | None = None

    timeout_s: int | None = Field(None, ge=1, le=100)
    truth: Truth | None = None
    types: str | None = None
    content: str | None = None
    old: str | None = None
    new: str | None = None
    arguments: dict[str, JsonValue] = Field({})
    message: Text | None = None
    model: Text | None = None
    at_limit: bool = False
    input_tokens: int = Field(1000, ge=1000, le=10**7)
    times: int = Field(1, ge=1, le=100)

    @property
    def verb(self) -> str:
        return next(verb for verb in _VERBS if getattr(self, verb) is not None)

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        given = {key for key in self.model_fields_set if getattr(self, key) is not None}
        if len(given & _VERBS.keys()) != 1:
            raise ValueError(f"a step needs a value for exactly one of {', '.join(_VERBS)}")
        needed, optional = _VERBS[self.verb]
        if missing := needed - given:
            raise ValueError(f"`{self.verb}` needs `{min(missing)}`")
        if stray := given - needed - optional - {self.verb, "times"}:
            raise ValueError(f"`{min(stray)}` does not go with `{self.verb}`")
        if self.together == () or any(one.verb not in _CALLS for one in self.together or ()):
            raise ValueError("`together` takes a list of tool calls")
        return self

    def steps(self) -> list[Step]:
        step: Step
        if self.say is not None:
            step = Say(
                self.say, "length" if self.at_limit else "end", self.input_tokens, self.model
            )
        elif self.fail:
            step = Fail(self.fail, message=self.message)
        elif self.cut or self.stall:
            step = Cut() if self.cut else Stall()
        else:
            calls = [one for one in self.together or () for _ in range(one.times)] or [self]
            step = Do([one.action() for one in calls], self.input_tokens)
        return [step] * self.times

    def action(self) -> tuple[str, Json]:
        subject, needed, optional = _CALLS[self.verb]
        given = self.model_dump(include=needed | optional, exclude_none=True)
        given[subject] = getattr(self, self.verb)
        return "raw" if self.tool else self.verb, given


Steps = Annotated[list[StepEntry], Field(min_length=1)]


class InterruptEntry(Section):
    signal: Literal["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"]
    once_exists: ProjectPath


class TurnEntry(Section):
    prompt: Annotated[Text, AfterValidator(_not_an_option)]
    steps: Steps
    interrupt: InterruptEntry | None = None

    def turn(self) -> Turn:
        stop = self.interrupt
        interrupt = Interrupt(Signals[stop.signal], stop.once_exists) if stop else None
        return Turn(self.prompt, _spelled_out(self.steps), interrupt)


class ToolEntry(Section):
    """A tool of a stub MCP server. The last two name another, which has to be called first."""

    text: str | None = None
    structured: dict[str, JsonValue] | None = None
    input_schema: dict[str, JsonValue] = Field({"type": "object", "properties": {}})
    listed_after: Word | None = None
    retired_after: Word | None = None


class ScenarioEntry(TurnEntry):
    about: str = ""
    resumed: tuple[TurnEntry, ...] = ()
    files: dict[ProjectPath, str] = Field({})
    children: dict[Text, Steps] = Field({})
    servers: dict[Word, dict[Word, ToolEntry]] = Field({})
    deny: Word | None = None
    compact: bool = False
    caches: bool = False
    key_is_secret: bool = False
    outlasts_answer: bool = False
    summary_keeps: tuple[Text, ...] = ()
    max_turns: int | None = Field(None, ge=1)
    env: dict[Word, Annotated[str, AfterValidator(_no_nul)]] = Field({})
    flags: tuple[Text, ...] = ()
    facts: dict[Text, Text] = Field({})

    def scenario(self) -> Scenario:
        converted = {"prompt", "steps", "interrupt", "resumed", "children"}
        return Scenario(
            [one.turn() for one in (self, *self.resumed)],
            children={prompt: _spelled_out(steps) for prompt, steps in self.children.items()},
            **self.model_dump(exclude=converted),
        )


class ScenarioFile(Section):
    version: Literal[1] = 1
    scenarios: dict[Word, ScenarioEntry] = Field(min_length=1)


def read_scenarios(path: Path, taken: Sequence[str] = ()) -> dict[str, Scenario]:
    """Reads a file of scenarios. `taken` are the names that other scenarios have."""
    file = YamlFile.read(path)
    scenarios = {n: e.scenario() for n, e in file.as_model(ScenarioFile).scenarios.items()}
    file.refuse(
        (("scenarios", name, *where), f"{name}: {what}")
        for name, scenario in scenarios.items()
        for where, what in _problems(scenario, name_is_taken=name in taken)
    )
    return scenarios


def _spelled_out(entries: Sequence[StepEntry]) -> list[Step]:
    return [step for entry in entries for step in entry.steps()]


def _problems(scenario: Scenario, *, name_is_taken: bool) -> Iterator[Problem]:
    if name_is_taken:
        yield (), "another scenario has this name"
    for name in _ISOLATING & scenario.env.keys():
        yield ("env", name), f"{name} keeps the harness in its throwaway home, and cannot be set"
    tools = [f"{server}.{tool}" for server, listed in scenario.servers.items() for tool in listed]
    for kind, given in scenario.actions():
        if kind == "mcp" and given["name"] not in tools:
            hint = nearest(given["name"], tools) if tools else "there is no `servers`"
            yield ("steps",), f"no server has the tool `{given['name']}`; {hint}"
        if kind in ("delegate", "dispatch") and given["prompt"] not in scenario.children:
            yield ("steps",), f"`children` has no steps for the prompt {given['prompt']!r:.60}"
    for server, listed in scenario.servers.items():
        for name, tool in listed.items():
            for other in {tool["listed_after"], tool["retired_after"]} - {None, *listed}:
                yield ("servers", server, name), f"the server {server} has no tool `{other}`"
    for prompt in scenario.children:
        if any(prompt in turn.prompt for turn in scenario.turns):
            yield ("children", prompt), "a sub-agent's prompt must not be a part of the user's"
