"""A run as a list of moments, for people to read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from checkrein.collector.base.text import SHORT_ID
from checkrein.collector.obligations.common.evidence import invocation, outcome
from checkrein.collector.runs import Request, Run
from checkrein.semconv import events, ids

Kind: TypeAlias = Literal["prompt", "model", "tool", "agent", "other"]


@dataclass(frozen=True, slots=True)
class Moment:
    time_ns: int
    actor: str
    text: str
    outcome: str = ""
    subject: str | None = None  # as a verdict names it
    end_ns: int | None = None
    kind: Kind = "other"

    @property
    def id(self) -> str:
        """An id that stays the same while the run goes on, wherever late records put others."""
        return ids.digest(6, self.actor if self.kind == "other" else self.kind, self.subject)


def timeline(run: Run) -> list[Moment]:
    return sorted(_moments(run), key=lambda moment: moment.time_ns)


def _moments(run: Run) -> Iterator[Moment]:
    for prompt in run.prompts:
        author, text = prompt.author or "user", prompt.text or "(a prompt)"
        subject = None if prompt.id == run.event.id else prompt.id  # the run's is its end
        yield Moment(prompt.time_ns, author, text, subject=subject, kind="prompt")
    if not run.prompts and run.title:
        yield Moment(run.event.time_ns, "user", run.title, kind="prompt")
    yield from map(_of_request, run.requests)
    for call in run.calls:
        event, name = call.event, call.event.name or "tool"
        text = invocation(call).removeprefix(name)
        yield Moment(event.time_ns, name, text, outcome(call), event.id, event.end_ns, "tool")
    for child in run.children:
        task = child.title or ""
        ending, began = f"→ {child.status}, run {child.id[:SHORT_ID]}", child.event
        yield Moment(began.time_ns, "sub-agent", task, ending, began.id, began.end_ns, "agent")
    for other in run.events:
        if said := _describe(other):
            at = other.end_ns or other.time_ns
            yield Moment(at, said[0], said[1], subject=other.id)
    if run.event.end_ns:
        valid = "" if run.valid_completion else "no valid completion"
        yield Moment(run.event.end_ns, "end", run.status, valid, run.event.id)


def _of_request(request: Request) -> Moment:
    event = request.event
    asked = ", ".join(part.name or "a tool" for part in request.asked)
    text = request.reply or (asked and f"(calls {asked})")
    if request.failed:
        text = f"(failed: {event.error or event.error_type})"
    elif not text:
        text = "(reply not captured)" if event.output is None else "(empty reply)"
    usage = event.usage
    counts = [(usage.input_tokens, "in"), (usage.output_tokens, "out")] if usage else []
    notes = [f"{count:,} {way}" for count, way in counts if count is not None]
    notes += ["cut at the output limit"] * (request.was_cut and not request.failed)
    actor = "model" if request.is_turn else "model (aside)"
    return Moment(event.time_ns, actor, text, ", ".join(notes), event.id, event.end_ns, "model")


def _describe(event: events.Event) -> tuple[str, str] | None:
    match event:
        case events.Compaction():
            return "harness", "compacted the history"
        case events.Instructions(in_doubt=True):
            return "harness", f"did not record loading {event.path or 'its instructions'} again"
        case events.Instructions():
            verb = "unloaded" if event.removed else "loaded"
            return "harness", f"{verb} {event.path or 'an instructions file'}"
        case events.Job(state="finished"):
            return "job", f"finished with status {event.exit_code}"
        case events.Job(state="stopped"):
            return "job", f"stopped by the {event.stopped_by or 'harness'}"
        case events.Notice():
            return event.level or "notice", event.text or ""
        case events.Interruption():
            return "user", "cancelled the run"
        case events.BudgetStop():
            return "harness", f"stopped at a limit ({event.limit})"
        case events.ProcessExit():
            return "process", f"ended with {event.signal or f'exit status {event.exit_code}'}"
        case events.Evaluation():
            return "checker", f"{event.name}: {event.label or event.error_type or event.score}"
        case events.Workspace() if event.unwatched:
            return "checkrein", f"did not watch everything: {event.unwatched}"
        case events.Loss():
            return "checkrein", f"lost a record: {event.reason}"
    return None
