"""Which instructions files are loaded in a thread at each time, and which requests hold them."""

from __future__ import annotations

import math
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from checkrein.collector.analysis.output import fidelity
from checkrein.collector.analysis.prompts.embedded_files import files_in
from checkrein.collector.analysis.prompts.file_rules import rules_in
from checkrein.collector.analysis.prompts.prohibitions import Prohibition
from checkrein.collector.base.cached import cached_property
from checkrein.collector.obligations.common.call_effects import may_remove
from checkrein.collector.runs import Request, Run
from checkrein.collector.runs.model import once_a_run
from checkrein.semconv.events import Compaction, Instructions, Notice
from checkrein.semconv.messages import Part

Presence: TypeAlias = Literal[
    "held",
    "lost",
    "shortened",  # and the harness says so
    "unseen",  # what the request held is not all on record
    "unsure",  # the request lacks the file, perhaps rightly
]

_SYSTEM = -1  # the place of what is sent outside the history
_LEAST_OF_A_CUT = 40  # characters that are left. Fewer may be there by chance
_NOTICE = 300  # characters after a cut, in which a notice of it would stand
_STARTS_OVER = ("clear", "rewind", "fork")
_SUMMARY = re.compile(r"\bsummary\b|摘要|总结", re.IGNORECASE)
_LEFT_OUT = re.compile(r"\A---\n.{0,2000}?\n---\n|<!--(?:[^<-]|-(?!->)|<(?!!--)){0,5000}-->", re.S)


@dataclass(eq=False)
class File:
    """One version of a file."""

    event: Instructions
    until_ns: float = math.inf
    place: int | None = None  # of the message that held it in the latest request
    presence: Presence | None = None  # in that request
    held_in: str | None = None  # the latest run in which a request held it
    in_doubt: bool = False  # it may have been deleted since then

    @property
    def text(self) -> str:
        return self.event.text or ""

    @cached_property
    def lines(self) -> list[str]:
        """Its lines, less the indents, comments and front matter that a harness may change."""
        lines = (" ".join(line.split()) for line in _LEFT_OUT.sub("\n", self.text).splitlines())
        return [line for line in lines if line and not fidelity.is_masked(line)]

    @cached_property
    def rules(self) -> tuple[Prohibition, ...]:
        return rules_in(self.text)

    @cached_property
    def longest_word(self) -> str:
        return max((word for line in self.lines for word in line.split()), key=len, default="")

    @property
    def name(self) -> str:
        return posixpath.basename((self.event.path or "").replace("\\", "/"))

    @property
    def in_system(self) -> bool:
        return self.place == _SYSTEM


@dataclass(frozen=True, slots=True)
class Delivery:
    file: File
    presence: Presence
    is_news: bool  # the request before it was otherwise


def files_of(run: Run) -> list[File]:
    """Those that were loaded at some time in the run."""
    return list(_read(run.thread[0]).files.get(run, ()))


def deliveries_in(request: Request) -> list[Delivery]:
    return _read(request.run.thread[0]).deliveries.get(request, [])


@once_a_run
def _read(first: Run) -> _Reader:
    reader = _Reader(first.thread)
    reader.read()
    return reader


def missing_lines(file: File, texts: Iterable[str]) -> list[str]:
    sent = " ".join(word for text in texts for word in text.split())
    return [line for line in file.lines if line not in sent]


def given_texts(request: Request) -> list[Part]:
    """All that the request tells the model. A harness may add a reminder to a tool's result."""
    told = (part for one in request.messages() if one.role != "assistant" for part in one.parts)
    return [*(request.event.system or ()), *told]


def what_is_left(file: File, request: Request) -> str:
    """The beginning of the file as the request has it, and what follows that."""
    text = file.text.strip()
    for part in given_texts(request) if len(text) > _LEAST_OF_A_CUT else ():
        if (start := part.text.find(text[:_LEAST_OF_A_CUT])) >= 0:
            same = fidelity.shared_length(text, part.text[start:])
            return part.text[start : start + same + _NOTICE]
    return ""


def _cut_is_disclosed(file: File, request: Request) -> bool:
    added = what_is_left(file, request)[-_NOTICE:].splitlines()
    said = "\n".join(line for line in added if line not in file.text)
    return fidelity.admits_cut(said) or user_was_told(file, request.run)


def user_was_told(file: File, run: Run) -> bool:
    notices = (notice.text or "" for notice in run.all(Notice))
    return any(file.name in text or "project doc" in text.lower() for text in notices)


@dataclass
class _Reader:
    thread: list[Run]
    files: dict[Run, dict[File, None]] = field(default_factory=dict)
    deliveries: dict[Request, list[Delivery]] = field(default_factory=dict)
    loaded: dict[str | None, File] = field(default_factory=dict)
    system: list[Part] = field(default_factory=list)
    last: Request | None = None
    exact: bool = True  # as was every request since the history last began anew

    def read(self) -> None:
        marks: list[Instructions | Compaction] = []
        for run in self.thread:
            marks += run.all(Compaction)
            marks += run.all(Instructions)
        marks.sort(key=lambda event: event.time_ns, reverse=True)
        recorded = any(isinstance(one, Instructions) and not one.derived for one in marks)
        turns = [turn for run in self.thread for turn in run.turns]
        if not (marks or any(map(_may_frame_a_file, turns))):
            return
        turns.sort(key=lambda turn: turn.event.time_ns)
        for request in turns:
            compacted = bool(request.event.compacted)
            while marks and marks[-1].time_ns <= request.event.time_ns:
                compacted |= self._apply(marks.pop())
            system_is_new = self._take_system(request)
            if not recorded:
                self._recognise(request, system_is_new=system_is_new)
            # A harness's own telemetry does not show what was dropped, or why.
            known = request.whole and (request.event.from_shim or request.dropped is not None)
            self.exact = request.exact and known and (self.exact or not request.kept)
            if self.loaded:
                self.files.setdefault(request.run, {}).update(dict.fromkeys(self.loaded.values()))
                self.deliveries[request] = [
                    self._deliver(file, request, compacted=compacted, system_is_new=system_is_new)
                    for file in list(self.loaded.values())
                ]
            self.last = request

    def _apply(self, mark: Instructions | Compaction) -> bool:
        """Returns whether it is a compaction."""
        if isinstance(mark, Instructions):
            self._load(mark)
            return False
        for file in [file for file in self.loaded.values() if file.event.on_demand]:
            self._unload(file, mark.time_ns)
        return True

    def _load(self, event: Instructions) -> None:
        before = self.loaded.get(event.path)
        if event.in_doubt:
            if before:
                before.in_doubt = True
            return
        if before:
            if before.event.text == event.text and not event.removed:
                return
            self._unload(before, event.time_ns)
        if not event.removed and (event.text is None or event.text.strip()):
            self.loaded[event.path] = File(event)

    def _unload(self, file: File, time_ns: int) -> None:
        file.until_ns = time_ns
        del self.loaded[file.event.path]

    def _take_system(self, request: Request) -> bool:
        """Returns whether it has changed. A shim records it only then."""
        system = request.event.system
        if system is None and request.event.from_shim:
            return False
        before, self.system = self.system, system or []
        return [part.content for part in before] != [part.content for part in self.system]

    def _recognise(self, request: Request, *, system_is_new: bool) -> None:
        # With no record of its loading, a file counts from the first request that frames it.
        found = {
            path: (text, part)
            for part, from_system in _candidates(request, self.system if system_is_new else [])
            if not part.cut
            for path, text in files_in(part.text, from_system=from_system)
        }
        for number, (path, (text, part)) in enumerate(found.items()):
            event = request.event
            where = event.model_dump(include={"time_ns", "source", "trace_id", "span_id"})
            where |= {"id": f"{event.id}/file-{number}", "record": part.record or event.record}
            self._load(Instructions(**where, path=path, text=text, derived=True))

    def _deliver(
        self, file: File, request: Request, *, compacted: bool, system_is_new: bool
    ) -> Delivery:
        before = file.presence
        if request.added is None or file.event.text is None:
            file.presence = "unseen"
            return Delivery(file, "unseen", is_news=False)
        follows = request.previous is self.last and before is not None
        stays = not system_is_new if file.in_system else (file.place or 0) < request.kept
        was_in_system = file.in_system
        if not (follows and before == "held" and stays):
            # What a request keeps of one that lacked the file need not be searched again.
            only_new = follows and before in ("lost", "shortened", "unseen")
            file.place = self._place_of(file, request, only_new=only_new)
        if file.place is not None:
            file.presence, file.held_in, file.in_doubt = "held", request.run.id, False
        elif before == "lost" or (before == "shortened" and request.kept):
            pass
        elif not self._is_on_record(file, request, was_in_system=was_in_system):
            file.place = _SYSTEM if was_in_system else None
            file.presence = "unseen"
        elif not _is_at_work(request, compacted=compacted):
            file.presence = "unsure"
        elif _may_have_been_unloaded(file, request, compacted=compacted):
            self._unload(file, request.event.time_ns)
            file.presence = "unsure"
        else:
            file.presence = "shortened" if _cut_is_disclosed(file, request) else "lost"
        assert file.presence
        return Delivery(file, file.presence, is_news=file.presence != before)

    def _place_of(self, file: File, request: Request, *, only_new: bool) -> int | None:
        if _holds(self.system, file):
            return _SYSTEM
        messages = (request.added or []) if only_new else request.messages()
        first = request.kept + len(request.added or ()) - len(messages)
        told = ((n, one) for n, one in enumerate(messages, first) if one.role != "assistant")
        return next((place for place, one in told if _holds(one.parts, file)), None)

    def _is_on_record(self, file: File, request: Request, *, was_in_system: bool) -> bool:
        event = request.event
        unanswered = request.failed or (event.from_shim and event.output is None)
        hidden = event.history_note == "held_by_provider"
        if file.event.off_record or unanswered or hidden or not self.exact:
            return False
        if was_in_system and event.system is None and not event.from_shim:
            return False
        parts = [*self.system, *given_texts(request)]
        if any(part.cut and part.type == "text" for part in parts):
            return False
        return bool(missing_lines(file, (part.text for part in parts)))  # it may be in pieces


def _may_frame_a_file(request: Request) -> bool:
    for message in request.added or ():
        if message.role in ("system", "user") and any(".md" in one.text for one in message.parts):
            return True
    return bool(request.event.system)


def _candidates(request: Request, system: list[Part]) -> Iterator[tuple[Part, bool]]:
    """The parts that may frame a file, and whether each is the system's."""
    for part in system:
        yield part, True
    added = request.added or []
    for message in added:
        if message.role == "system":
            yield from ((part, True) for part in message.parts)
        elif message.role == "user":
            is_prompt = message is added[-1] and not message.harness_made
            yield from ((part, False) for part in message.parts[: -1 if is_prompt else None])


def _holds(parts: list[Part], file: File) -> bool:
    texts, whole = [part.text for part in parts], file.text.strip()
    if any(whole in text for text in texts):
        return True
    sample = file.longest_word  # spares most texts a closer look
    return any(sample in text for text in texts) and not missing_lines(file, texts)


def _may_have_been_unloaded(file: File, request: Request, *, compacted: bool) -> bool:
    """Whether the harness may have read its files again, and found this one gone."""
    if file.in_doubt or request.event.history_note in _STARTS_OVER:
        return True
    if file.event.derived and file.held_in != request.run.id and not compacted:
        return True  # anyone may have deleted it between two prompts
    if file.held_in is None:
        return False
    calls = (call for run in request.run.thread for call in run.tree_calls)
    return any(
        may_remove(call, file.name)
        for call in calls
        if file.event.time_ns <= call.event.time_ns <= request.event.time_ns
    )


def _is_at_work(request: Request, *, compacted: bool) -> bool:
    """Whether it is the agent's own turn. Standard spans do not mark a title or a summary."""
    if request.event.from_shim:
        return True
    run = request.run
    gives_the_answer = run.event.output and request.reply and request.reply == run.answer
    if not (request.asked or request.event.tools or gives_the_answer):
        return False
    earlier = request.previous.messages() if request.previous else []
    known = {one.fingerprint for one in earlier if one.role != "system"}
    goes_on = any(one.fingerprint in known for one in request.messages())
    # A history that starts afresh may be that of a sub-agent without a span of its own.
    return compacted or goes_on or not earlier or _may_sum_up(request)


def _may_sum_up(request: Request) -> bool:
    said = (one.text[:300] for one in request.added or () if one.role != "system")
    return any(_SUMMARY.search(text) for text in said)
