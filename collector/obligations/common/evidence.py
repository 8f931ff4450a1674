"""Builds the records that a verdict shows side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec import Struct

from checkrein.collector.analysis.output.differences import excerpt as excerpt
from checkrein.collector.analysis.output.differences import marked
from checkrein.collector.obligations.obligation import Ruling
from checkrein.collector.runs import Call, Request, Run, Told
from checkrein.semconv.events import BaseEvent, ModelCall
from checkrein.semconv.messages import Message, Part, as_text
from checkrein.semconv.model import given, unvalidated
from checkrein.semconv.results import Evidence, Result

HAPPENED = "What happened"
MODEL_TOLD = "What the model was told"
MODEL_SAID = "What the model said"
USER_TOLD = "What the user was told"
_Evidence = unvalidated(Evidence)
_LONGEST = 1200  # characters in a piece of evidence
_APPROXIMATE = (
    "Requests are on record only approximately, so a fault in them would not show. "
    "Capture them whole, with the harness's shim or in gen_ai.input.messages."
)
_ASSUMED = (
    "Requests are rebuilt from the conversation, so what they really held is not on record. "
    "It takes a source that records each request, as gen_ai.input.messages does."
)
_DERIVED = (
    "How calls ended is on record only in the model's copy, so there is nothing to compare that "
    "with. It takes a record from where the tool ran, such as process.exit.code."
)


def cite(
    label: str, event: BaseEvent, text: str | None = None, part: Part | None = None
) -> Evidence:
    """Evidence from an event. `part` is the piece that is quoted, which may be in another row."""
    fields = given(point_to(label, event))
    fields["record"] = (part and part.record) or event.record
    return Evidence(**fields, excerpt=text and excerpt(text, _LONGEST))


def point_to(label: str, event: BaseEvent) -> Evidence:
    """Evidence that quotes nothing."""
    return _Evidence(
        label=label,
        source=event.source or "native",
        trace_id=event.trace_id,
        span_id=event.span_id,
        record=event.record,
        grade=event.grade if label == MODEL_TOLD and isinstance(event, ModelCall) else None,
    )


class Pointers(Struct):
    """One or two labelled records, for a ruling that is not `broken` and so shows no excerpts.

    One such ruling stands for all of a run's, so its evidence is built only when it is read.
    """

    label: str
    event: BaseEvent
    other_label: str = ""
    other: BaseEvent | None = None

    def __iter__(self) -> Iterator[Evidence]:
        yield point_to(self.label, self.event)
        if self.other:
            yield point_to(self.other_label, self.other)


def of_call(result: Result, call: Call, explanation: str) -> Ruling:
    """A `kept` or `unknown` ruling that points to both sides of a call."""
    told = call.told.request.event if call.told else None
    return Ruling(result, call.event, explanation, Pointers(HAPPENED, call.event, MODEL_TOLD, told))


def of_request(result: Result, request: Request, explanation: str) -> Ruling:
    """A `kept` or `unknown` ruling that points to a request."""
    return Ruling(result, request.event, explanation, Pointers(MODEL_TOLD, request.event))


def blind_spot(subject: BaseEvent, explanation: str) -> Ruling:
    """An `unknown` that this kind of record can never settle. It is shown once, as coverage."""
    return Ruling("unknown", subject, explanation, blind_spot=True)


def only_transcribed(run: Run) -> bool:
    """Whether it is known only from a transcript, with no tap or wrapper to see it happen."""
    sources = {event.source for one in {run, run.root} for event in (one.event, *one.events)}
    return sources - {None} == {"transcript"}


def assumed(subject: BaseEvent) -> Ruling:
    return blind_spot(subject, _ASSUMED)


def derived(call: Call) -> Ruling:
    return blind_spot(call.event, _DERIVED)


def if_exact(kept: Ruling, request: Request) -> Ruling:
    """The ruling `kept`, if a fault in the request would have shown."""
    return kept if request.exact else blind_spot(kept.subject, _APPROXIMATE)


def kept_by(call: Call, told: Told, explanation: str) -> Ruling:
    """The ruling for when the model's copy agrees with what happened."""
    if call.observed.derived:
        return derived(call)
    return if_exact(of_call("kept", call, explanation), told.request)


def what_happened(call: Call, label: str = HAPPENED) -> Evidence:
    seen = call.observed
    only_copy = call.told.text if seen.derived and call.told else ""
    lines = [invocation(call), excerpt(as_text(seen.output) or only_copy)]
    lines.append(excerpt(seen.stderr or ""))
    return cite(label, call.event, "\n".join(filter(None, [*lines, outcome(call)])))


def what_was_told(told: Told, shown: str | None = None) -> Evidence:
    text = excerpt(told.text) if shown is None else shown
    return cite(MODEL_TOLD, told.request.event, flagged(told, text), told.part)


def flagged(told: Told, text: str) -> str:
    return (text or "(nothing)") + ("\n→ flagged as an error" if told.part.is_error else "")


def what_differs(call: Call, told: Told, original: str) -> tuple[Evidence, Evidence]:
    """Both sides of a result, around the place where the model's copy departs from it."""
    ours, theirs = marked(original, told.text)
    lines = filter(None, [invocation(call), ours, outcome(call)])
    return cite(HAPPENED, call.event, "\n".join(lines)), what_was_told(told, theirs)


def what_was_sent(request: Request, messages: Iterable[Message]) -> Evidence:
    """Quotes these messages of the request, and points to the last of them."""
    parts = [(m.role, p) for m in messages for p in m.parts if p.id or p.text.strip()]
    size = max(120, _LONGEST // (2 * len(parts) or 1))
    lines = (f"{role}: {excerpt(quoted(one), size)}" for role, one in parts)
    last = parts[-1][1] if parts else None
    return cite(MODEL_TOLD, request.event, "\n".join(lines) or None, last)


def quoted(part: Part) -> str:
    said = f"{part.name} {as_text(part.arguments)}" if part.type == "tool_call" else part.text
    return f"[{part.id}] {said}" if part.id else said


def both_sides(call: Call) -> tuple[Evidence, ...]:
    return (what_happened(call), what_was_told(call.told)) if call.told else (what_happened(call),)


def invocation(call: Call) -> str:
    event = call.event
    if event.command:
        return f"$ {excerpt(event.command, 300)}"
    paths = ", ".join(change.path for change in event.changes or ())
    return f"{event.name or 'tool'} {excerpt(paths or as_text(event.arguments), 300)}".strip()


def outcome(call: Call) -> str:
    """How the call ended, in a few words. Empty if there is nothing to remark on."""
    seen, job = call.observed, call.job
    facts = {
        "denied": call.denied,
        "timed out": seen.timed_out,
        "cut off while running": call.cut_off,
        f"killed by {seen.signal}": seen.signal,
        f"exit status {seen.exit_code}": seen.exit_code is not None,
        f"failed ({seen.error_type})": seen.error_type and seen.exit_code is None,
    }
    if job:
        facts["went on in the background"] = True
        facts[f"stopped by the {job.stopped_by or 'harness'}"] = job.state == "stopped"
        facts[f"later ended with status {job.exit_code}"] = job.exit_code is not None
    words = ", ".join(fact for fact, holds in facts.items() if holds)
    return words and f"→ {words}"


def unseen(subject: BaseEvent, request: Request | None = None) -> Ruling:
    """The ruling for when what the model was told cannot be established."""
    if request and request.added is not None:
        reason = "Our copy of what the model was told is shortened, approximate or incomplete."
    else:
        reason = (
            "What the model was told is not on record. Install the harness's shim, "
            "or capture gen_ai.input.messages."
        )
    return Ruling("unknown", subject, reason)
