"""Runs of programs that trace their model calls, and have no span for an agent."""

from __future__ import annotations

from checkrein.semconv.events import AgentRun, ModelCall
from checkrein.semconv.messages import parts_of


def is_plain_chat(calls: list[ModelCall]) -> bool:
    """A lone request that involves no tool, and that `checkrein run` was not asked to watch."""
    call, *others = calls
    if others or call.invocation or call.tools or asks_for_a_tool(call):
        return False
    return not any(parts_of(call.input, "tool_call_response"))


def asks_for_a_tool(call: ModelCall) -> bool:
    by_reason = any(reason.startswith("tool") for reason in call.finish_reasons or ())
    return by_reason or any(parts_of(call.output, "tool_call"))


def ended_with(run: AgentRun, last: ModelCall, end_ns: int | None) -> AgentRun:
    # Only the last model call tells how such a run ended.
    ending = "failed" if last.error_type else "completed"
    ended = {"ending": ending, "end_ns": end_ns, "error_type": last.error_type, "error": last.error}
    return run.model_copy(update=ended)
