"""GitHub Copilot CLI's spans, which are GenAI spans but for a few meanings."""

from __future__ import annotations

import re

from checkrein.semconv.dialects import genai
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.events import AgentRun, Event, ModelCall, Permission, Prompt, ToolCall
from checkrein.semconv.messages import say

_CLOCK = re.compile(r"<current_datetime>[^<]{0,64}</current_datetime>\s*")
_ACTIONS = {
    "task": "delegate",
    "apply_patch": "edit",
    "task_complete": "answer",
    **dict.fromkeys(("read_agent", "read_bash", "write_bash", "stop_bash"), "poll"),
}
# No span says which request another follows, nor what it kept of that one.
_AFTER_UNSEEN_HISTORY = {
    "base": "unseen",
    "kept": 1,
    "history_assumed": True,
    "grade": "reconstructed",
}


def read(span: Record) -> list[Event]:
    if not _is_copilots(span):
        return []
    return [mended for event in genai.read(span) for mended in _mend(event, span)]


def _is_copilots(span: Record) -> bool:
    # Users may rename the service.
    sender = span.sender
    instance = sender.resource.get("service.instance.id", "")
    return sender.harness.name == "github-copilot" or instance.startswith("copilot-otel-")


def _mend(event: Event, span: Record) -> list[Event]:
    match event:
        case AgentRun(input=[*_, prompt]) if prompt.text.startswith("<system_notification>"):
            woken = {"id": event.id, "text": prompt.text, "author": "harness", "source": "native"}
            return [event.model_copy(update={"input": None}), *span.build(Prompt, woken)]
        case AgentRun(input=[*_, prompt]):
            clock = _CLOCK.match(prompt.text)
            typed = say(prompt.role, prompt.text[clock.end() if clock else 0 :])
            return [event.model_copy(update={"input": [typed]})]
        case ModelCall(input=[_, *_]):  # only the messages since the model's last reply
            return [event.model_copy(update=_AFTER_UNSEEN_HISTORY)]
        case ToolCall(observed=observed) if observed:
            action = _ACTIONS.get(event.name or "", event.action)
            if observed.error_type == "denied":
                denial = {"id": event.id, "call": event.id, "decision": "deny", "source": "native"}
                never_ran = event.model_copy(update={"action": action, "observed": None})
                return [never_ran, *span.build(Permission, denial)]
            # The span's result is the model's copy, already cut and annotated.
            derived = observed.exit_code is not None and "process.exit.code" not in span.attributes
            known = dict.fromkeys(("output", "structured", "stderr")) | {"derived": derived or None}
            update = {"action": action, "observed": observed.model_copy(update=known)}
            return [event.model_copy(update=update)]
    return [event]
