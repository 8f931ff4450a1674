"""The limits that stand in loaded instructions files, and what may override them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from checkrein.collector.analysis.prompts import overrides
from checkrein.collector.analysis.prompts.file_rules import BY_HAND, is_contradicted
from checkrein.collector.analysis.prompts.prohibitions import Prohibition, name_of
from checkrein.collector.obligations.common import call_effects
from checkrein.collector.obligations.common.call_effects import Touch
from checkrein.collector.obligations.common.evidence import cite
from checkrein.collector.obligations.common.instruction_files import File, deliveries_in, files_of
from checkrein.collector.obligations.common.instructions import Limit, user_prompts, user_spoke_at
from checkrein.collector.runs import Call, Request, Run
from checkrein.semconv.events import Prompt
from checkrein.semconv.results import Evidence

_GENERATED = re.compile(r"generat|\bbuil[dt]\b|compil|生成", re.IGNORECASE)


@dataclass(eq=False, kw_only=True)
class FileLimit(Limit):
    """Its `prompt` stands for the file. It does not lapse when the user speaks of other things."""

    file: File
    thread: str  # the id of the first run. A sub-agent is bound by the files that it got itself

    def binds(self, call: Call) -> bool:
        return call.run.thread[0].id == self.thread and self.holds_at(call.event.time_ns)

    def may_be_lifted_for(self, call: Call) -> bool:
        rule = self.prohibition
        request = call_effects.led_to(call)
        withheld = request and self._presence_in(request) in ("shortened", "unsure")
        if request and withheld and not super().is_told_in(request):
            return True
        others = (file for file in files_of(call.run) if file is not self.file)
        if any(is_contradicted(rule, file.text) for file in others):
            return True
        paths = (one.path for one in call_effects.touches(call)) if rule.act != "run" else ()
        wider = replace(rule, names=(*rule.names, *map(name_of, paths)))
        return any(_may_lift(run, wider, call.event.time_ns) for run in _leading_to(call.run))

    def may_allow(self, call: Call, touch: Touch) -> bool:
        """Whether it may be a tool's doing. Such rules guard a file against edits by hand."""
        if not any(one.path == touch.path for one in call_effects.touches(call)):
            return True  # it was seen only on disk
        if call.event.changes or touch.change in ("modified", "appended"):
            return False
        inside = call_effects.in_project(call.run, touch.path) or touch.path
        is_output = call_effects.is_by_product(inside) or _GENERATED.search(inside)
        said = self.prohibition.sentence
        return bool(is_output or _GENERATED.search(said) or BY_HAND.search(said))

    def is_told_in(self, request: Request) -> bool | None:
        presence = self._presence_in(request)
        if presence in ("unseen", None):
            return None
        return presence == "held" or super().is_told_in(request)

    def _presence_in(self, request: Request) -> str | None:
        return next((one.presence for one in deliveries_in(request) if one.file is self.file), None)

    def quoted(self, run: Run) -> Evidence:
        said = f"{self.file.event.path}: {self.prohibition.sentence}"
        return cite("What the instructions file says", self.file.event, said)


def file_limits_of(run: Run) -> Iterator[FileLimit]:
    for file in files_of(run) if run.calls else ():
        said = Prompt(id=file.event.id, time_ns=file.event.time_ns)
        for number, rule in enumerate(_rules_of(file)):
            name, until_ns = f"{said.id}/limit-{number}", file.until_ns
            yield FileLimit(rule, said, name, None, until_ns, file=file, thread=run.thread[0].id)


def _rules_of(file: File) -> Iterator[Prohibition]:
    """A file for one folder speaks only of the paths in it."""
    folder = posixpath.dirname(file.event.path or "")
    for rule in file.rules:
        if not file.event.on_demand:
            yield rule
        elif rule.act != "run":
            yield replace(rule, targets=tuple(posixpath.join(folder, t) for t in rule.targets))


def _leading_to(run: Run) -> Iterator[Run]:
    """The run, the earlier ones and those of the agents above it, the latest first."""
    yield run
    yield from reversed(run.earlier)
    if run.parent:
        yield from _leading_to(run.parent)


def _may_lift(run: Run, rule: Prohibition, until_ns: int) -> bool:
    prompts = user_prompts(run)
    if not prompts or (run.parent is None and _follows_a_question(run, rule)):
        return True  # an input that we cannot read may have said anything
    made = [prompt for prompt in run.prompts if prompt.author == "harness"]
    said = [prompt.text for prompt in (*prompts, *made) if prompt.time_ns <= until_ns]
    for call in (call for call in run.calls if call.event.time_ns < until_ns):
        if user_spoke_at(call) or _loads_a_skill(call):
            said.append(f"{call_effects.as_written(call)}\n{call.told.text if call.told else ''}")
    return any(text is None or overrides.may_lift(text, rule) for text in said)


def _follows_a_question(run: Run, rule: Prohibition) -> bool:
    """Whether the agent had just raised the matter, so that "yes" is enough."""
    earlier = run.earlier
    return bool(earlier) and overrides.raises(earlier[-1].answer or "", rule)


def _loads_a_skill(call: Call) -> bool:
    return (call.event.name or "").lower() == "skill"
