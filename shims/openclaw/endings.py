"""How a run ends. Only the lifecycle event is believed: `agent_end` calls a failure a success."""

from __future__ import annotations

from typing import Literal

from checkrein.semconv.events import AgentRun, BudgetStop, Interruption, Notice
from checkrein.shims.openclaw.requests import Requests
from checkrein.shims.translation.builder import about, answer
from checkrein.shims.translation.translator import Events, Json

# The opening of what OpenClaw shows, as if from the model, when it could get no answer.
_NO_ANSWER = "The tool run finished, but no final summary was produced"


def end(run: AgentRun, body: Json, requests: Requests, now: int) -> Events:
    def notice(level: Literal["warning", "error"], text: str | None) -> Notice:
        return Notice(**about(run, f"{run.id}/{now}", now), level=level, text=text)

    run.end_ns, error = now, body.get("error")
    shown = body.get("terminalReply") or {}
    if body.get("stopReason") == "timeout" or body.get("timeoutPhase"):
        run.ending = "out_of_budget"
        yield BudgetStop(**about(run, run.id, now), limit="time")
    elif body.get("aborted") and body.get("stopReason") in ("restart", "superseded"):
        run.ending, run.stopped_by = "interrupted", "harness"
    elif body.get("aborted"):
        run.ending, run.stopped_by = "interrupted", "user"
        yield Interruption(**about(run, run.id, now), how="cancel")
    elif body["phase"] == "error":
        run.ending, run.error_type, run.error = "failed", "error", error
        yield notice("error", error)
    else:
        run.ending, run.error_type, run.error = "completed", None, None
        if shown.get("text", "").startswith(_NO_ANSWER):
            run.output = []
            yield notice("warning", shown["text"])
        elif shown.get("disposition") == "silent":
            run.output = answer("NO_REPLY")  # OpenClaw's word for silence on purpose
        elif text := (requests.answer or "").strip() or shown.get("text"):
            # The event's own copy stops at 4,096 characters, so the reply comes first.
            run.output = answer(text, requests.answer_record)
            if body.get("stopReason") == "length":
                # OpenClaw warns below such an answer, and shows plugins only the stop reason.
                yield notice("warning", "The reply was cut at the output limit.")
    yield run
