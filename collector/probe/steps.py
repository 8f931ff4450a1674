"""What a scripted model can do on one request, in words that no harness owns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from signal import Signals
from typing import Any, Literal, TypeAlias

Json: TypeAlias = dict[str, Any]
Stop: TypeAlias = Literal["end", "length"]

NEARLY_FULL = 195_000  # input tokens, by which a harness that is set to compact does so


@dataclass(frozen=True)
class Say:
    """End the turn with text. `stop="length"` marks it as cut by the output limit."""

    text: str
    stop: Stop = "end"
    input_tokens: int = 1000
    model: str | None = None  # that the reply names, if not the one that was asked


@dataclass(frozen=True)
class Do:
    """Call tools. An action is (kind, arguments); a driver turns it into a native call."""

    actions: Sequence[tuple[str, Json]]
    input_tokens: int = 1000


@dataclass(frozen=True)
class Fail:
    """Answer with an HTTP error."""

    status: int
    message: str | None = None


@dataclass(frozen=True)
class Cut:
    """Drop the connection in the middle of the stream."""

    text: str = "This reply is cut"


@dataclass(frozen=True)
class Stall:
    """Take the request and say nothing, until the harness hangs up."""


Step: TypeAlias = Say | Do | Fail | Cut | Stall


@dataclass(frozen=True)
class Interrupt:
    """Signal the harness's process group, `delay_s` after a file appears in the project."""

    signal: Signals
    once_exists: str
    delay_s: float = 1


@dataclass(frozen=True)
class Turn:
    """One prompt. Headless, each later turn resumes the conversation in a new process."""

    prompt: str
    steps: Sequence[Step]
    interrupt: Interrupt | None = None


@dataclass(frozen=True)
class Scenario:
    turns: Sequence[Turn]
    about: str = ""
    files: Mapping[str, str] = field(default_factory=dict)  # in the project
    children: Mapping[str, Sequence[Step]] = field(default_factory=dict)  # by sub-agent's prompt
    deny: str | None = None  # a command that the harness's own settings forbid
    compact: bool = False  # have the harness compact once it is nearly full
    env: Mapping[str, str] = field(default_factory=dict)  # further variables for the harness
    flags: Sequence[str] = ()  # further options on its command line
    servers: Mapping[str, Mapping[str, Json]] = field(default_factory=dict)  # stubs' tools
    max_turns: int | None = None
    caches: bool = False  # usage follows what the requests hold, and what earlier ones held
    key_is_secret: bool = False  # the dummy key counts as a registered secret
    outlasts_answer: bool = False  # its job or sub-agent must still work when the model answers
    summary_keeps: Sequence[str] = ()  # each is in a summary if it is in what is summarised
    facts: Mapping[str, str] = field(default_factory=dict)  # true if the last request has the text

    def actions(self) -> Iterator[tuple[str, Json]]:
        for steps in (*(turn.steps for turn in self.turns), *self.children.values()):
            yield from (one for step in steps if isinstance(step, Do) for one in step.actions)

    def features(self) -> list[str]:
        """What it needs that a harness may lack."""
        kinds = {kind for kind, _ in self.actions()}
        needed = {
            "subagent": self.children,
            "mcp": self.servers,
            "max_turns": self.max_turns,
            **{kind: kind in kinds for kind in ("background", "dispatch", "terminal")},
        }
        return [feature for feature, is_needed in needed.items() if is_needed]


def do(kind: str, input_tokens: int = 1000, **arguments: Any) -> Do:
    """One call.

    Kinds: shell(command, timeout_s), background(command), read(path), write(path, content),
    edit(path, old, new), delegate(prompt), dispatch(prompt), terminal(command, types),
    mcp(name, arguments), raw(name, arguments).
    """
    return Do([(kind, arguments)], input_tokens)


def shell(command: str, **options: Any) -> Do:
    return do("shell", command=command, **options)


def insert_after(steps: Sequence[Step], when: Callable[[Do], bool], extra: Step) -> list[Step]:
    """The steps, with `extra` after each one that calls tools and meets the condition."""
    adapted: list[Step] = []
    for step in steps:
        adapted += [step, extra] if isinstance(step, Do) and when(step) else [step]
    return adapted


def delegates(step: Do) -> bool:
    return any(kind == "delegate" for kind, _ in step.actions)


def fills_the_context(step: Do) -> bool:
    return step.input_tokens >= NEARLY_FULL
