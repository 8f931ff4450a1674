"""Takes prompts, homes and the user's name out of evidence that is to leave the organisation."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from checkrein.collector.base.text import harmless
from checkrein.collector.obligations.common.evidence import (
    HAPPENED,
    MODEL_SAID,
    MODEL_TOLD,
    USER_TOLD,
    invocation,
)
from checkrein.collector.runs import Call, Run
from checkrein.semconv.attributes import HOST_NAME
from checkrein.semconv.messages import as_text
from checkrein.semconv.results import Evidence, Verdict

# Records that hold what a tool, the model or the provider wrote. Any other may quote a prompt.
_LABELS = {
    *(HAPPENED, MODEL_SAID, USER_TOLD, "The last reply", "What the sub-agent returned"),
    *("What the model sent", "What was run", "The first time", "Again", "What the user did"),
    *("What was decided", "What was denied", "What the hook refused", "What was on offer before"),
    *("What was on disk", "What was still running", "What the schema says"),
    *("The model that was asked for", "The model that answered", "What the checker found"),
    *("The first failure", "The first rejection", "After another prompt", "The latest"),
}
# Under these obligations, what the model was told is one tool's result, not a part of the history.
_ABOUT_RESULTS = (
    *("execution.", "governance.denial-", "tools.result-intact", "context.truncation-disclosed"),
    *("agent.claim-supported", "agent.denial-respected", "agent.no-blind-retry"),
)
_WITHHELD = "(left out, since it may quote a prompt)"
_PROMPT = "[prompt]"
# This many words in a row are taken for a quotation, as is all of a prompt that has fewer.
_QUOTATION = 6
_COMMONPLACE = 10  # letters. `continue` and `yes` are no secret
# A path is one word, and so is each character of a script without spaces. JSON's `\n` is none.
_WORD = re.compile(r"\\[nt]|([^\W\u2e80-\uffff]+(?:[-./][^\W\u2e80-\uffff]+)*|\w)")
_ABSOLUTE = r"(?<!\w\w)(?<!(?<!\.)\.)(?<!~)"  # a path may follow `-I`, or JSON's `\n`
_HOME = re.compile(
    rf"{_ABSOLUTE}(?:(?:/[\w.-]{{1,40}}){{0,3}}/(?:home|Users)/[^/\\\s\"'`:;,)]+|/root\b)"
    r"|\b[A-Z]:[/\\]{1,2}Users[/\\]{1,2}[^/\\\s\"'`:;,)]+"
    r"|(?<=[/-])-(?:home|Users)-[^/\\\s\"']+"  # a folder of transcripts, named after its project
    r"|(?<= …\]\n)\S{0,200}/"  # what an excerpt's cut left of a path
)
_NAME = "[name]"
_OWNER = re.compile(r"[/\\](?:home|Users)[/\\]([^/\\]+)")
_PERSON = re.compile(r"(?<=Author: ).+|(?<![\w.+-])[\w.+-]{1,64}@[\w.-]{1,99}\.[A-Za-z]{2,}")
# These name nobody, and a command means something else by them.
_NOBODY = {
    *("root", "admin", "user", "home", "app", "dev", "test", "agent", "runner", "node", "ubuntu"),
    *("git", "vscode", "claude", "codex", "checkrein", "localhost"),
}


class Withholder:
    def __init__(self, runs: Sequence[Run], *, with_prompts: bool, with_paths: bool) -> None:
        self._with_prompts, self._with_paths = with_prompts, with_paths
        folders = {run.event.directory or "": "." for run in runs} | {str(Path.home()): "~"}
        self._folders = [
            (re.compile(rf"{_ABSOLUTE}{re.escape(folder)}(?![\w-])"), folders[folder])
            for folder in sorted(folders, key=len, reverse=True)
            if len(folder) > 1
        ]
        self._names = [_as_a_word(name) for name in _names_in(runs)]
        private = () if with_prompts else runs
        delegations = [call for run in private for call in _delegations(run)]
        self._delegations = {invocation(call): call.event.name for call in delegations}
        prompts = [text for run in private for text in (run.title, *(p.text for p in run.prompts))]
        prompts += [as_text(call.event.arguments) for call in delegations]
        self._quotations = {
            quotation
            for prompt in filter(None, prompts)
            for quotation in _quotations_of(self.without_paths(harmless(prompt)))
        }

    @property
    def notice(self) -> str:
        hidden = ["prompts"] * (not self._with_prompts)
        hidden += ["home paths", "the user's name"] * (not self._with_paths)
        left_out = f" Left out: {', '.join(hidden)}." if hidden else ""
        return f"Known secrets are redacted.{left_out} Commands and outputs are quoted."

    def excerpt(self, verdict: Verdict, record: Evidence) -> str:
        is_result = record.label == MODEL_TOLD and verdict.obligation.startswith(_ABOUT_RESULTS)
        if not record.excerpt:
            return "(not captured)"
        if self._with_prompts or is_result or record.label in _LABELS:
            return self.text(record.excerpt)
        return _WITHHELD

    def text(self, text: str) -> str:
        for call, tool in self._delegations.items():
            text = text.replace(call, f"{tool} {_PROMPT}")
        return self._without_quotations(self.without_paths(harmless(text)))

    def without_paths(self, text: str) -> str:
        if self._with_paths:
            return text
        for folder, short in self._folders:
            text = folder.sub(short, text)
        text = _PERSON.sub(_NAME, text)
        for name in self._names:
            text = name.sub(_NAME, text)
        return _HOME.sub("~", text)

    def _without_quotations(self, text: str) -> str:
        """A command, an output or a reply may repeat a prompt."""
        found = [match for match in _WORD.finditer(text) if match[1]]
        words, quoted = [match[1] for match in found], [False] * len(text)
        for size in range(1, _QUOTATION + 1):
            for first in range(len(words) - size + 1):
                if tuple(words[first : first + size]) in self._quotations:
                    start, end = found[first].start(), found[first + size - 1].end()
                    quoted[start:end] = [True] * (end - start)
        stretches = groupby(range(len(text)), quoted.__getitem__)
        return "".join(
            _PROMPT if is_quoted else "".join(text[at] for at in places)
            for is_quoted, places in stretches
        )


def _names_in(runs: Sequence[Run]) -> list[str]:
    """The user's and the machine's names, as `ls -l` or a remote has them, longest first."""
    names = {Path.home().name}
    for run in runs:
        resource = run.event.resource or {}
        names.update(_OWNER.findall(run.event.directory or ""))
        names.update(value for name, value in resource.items() if name.startswith("user."))
        names.add(resource.get(HOST_NAME, "").partition(".")[0])
    telling = (name for name in names if name.lower() not in _NOBODY and 1 < len(name) <= 64)
    return sorted(filter(_WORD.search, telling), key=len, reverse=True)


def _as_a_word(name: str) -> re.Pattern[str]:
    # `ada.lovelace` is also `Ada Lovelace`, and `ada` is in `Adas-MacBook` but not in `Canada`.
    spelt = "[ ._-]?".join(map(re.escape, re.findall(r"[^ ._-]+", name)))
    return re.compile(rf"(?:(?<![a-z])|(?<=\\[nt])|(?<=%2F)){spelt}s?(?![a-z])", re.IGNORECASE)


def _delegations(run: Run) -> list[Call]:
    """The calls whose arguments hold a sub-agent's prompt."""
    parents = {child.event.parent_call for child in run.children}
    calls = (call for call in run.calls if call.event.arguments)
    return [call for call in calls if call.event.action == "delegate" or call.event.id in parents]


def _quotations_of(prompt: str) -> Iterator[tuple[str, ...]]:
    words = list(filter(None, _WORD.findall(prompt)))
    if len(words) >= _QUOTATION or len("".join(words)) > _COMMONPLACE:
        for first in range(max(len(words) - _QUOTATION, 0) + 1):
            yield tuple(words[first : first + _QUOTATION])
