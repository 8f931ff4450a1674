"""LangChain's objects as JSON. No method of the user's is called, except an error's `__str__`."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

Json = dict[str, Any]

_MAX_DEPTH = 16
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "developer": "system"}


def plain(value: Any, depth: int = 0) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if depth < _MAX_DEPTH:
        if isinstance(value, dict):
            return {k: plain(v, depth + 1) for k, v in value.items() if isinstance(k, str)}
        if isinstance(value, list | tuple):
            return [plain(item, depth + 1) for item in value]
        if hasattr(type(value), "model_fields") or dataclasses.is_dataclass(value):
            return plain(getattr(value, "__dict__", None), depth + 1)
    return f"<{type(value).__name__}>"


def member(holder: Any, name: str) -> Any:
    """A member of a graph's state, which is a dictionary or an object."""
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)


def messages_in(state: Any) -> list[Any]:
    found = state if isinstance(state, list) else member(state, "messages")
    return found if isinstance(found, list) else [found] if found else []


def message(given: Any) -> Json:
    """Any of the forms that `add_messages` takes. The role is None for anything else."""
    if isinstance(given, str):
        given = ("user", given)
    if isinstance(given, tuple) and len(given) == 2:
        given = {"role": given[0], "content": given[1]}
    role = plain(member(given, "role") or member(given, "type"))
    calls = [*(member(given, "tool_calls") or ()), *(member(given, "invalid_tool_calls") or ())]
    fields = {
        "calls": [{key: plain(call.get(key)) for key in ("id", "name", "args")} for call in calls],
        "call_id": member(given, "tool_call_id"),
        "failed": member(given, "status") == "error",
        "source": member(member(given, "additional_kwargs"), "lc_source"),
    }
    known = {name: plain(value) for name, value in fields.items() if value}
    return {"role": _ROLES.get(str(role), role), "text": text(member(given, "content"))} | known


def text(content: Any) -> str:
    """Images, files and reasoning are left out."""
    blocks = content if isinstance(content, list) else [content]
    found = (block.get("text") if isinstance(block, dict) else block for block in blocks)
    return "\n".join(piece for piece in found if isinstance(piece, str))


def reply(response: Any) -> Json:
    generation = response.generations[0][0]
    about = (generation.generation_info or {}) | generation.message.response_metadata
    reasons = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason")
    reason = next(filter(None, map(about.get, (*reasons, "done_reason"))), None)
    return {
        "message": message(generation.message),
        "usage": plain(generation.message.usage_metadata),
        "finish": plain(reason or member(about.get("incomplete_details"), "reason")),
        "response_id": plain(about.get("id")),
        "response_model": plain(about.get("model_name") or about.get("model")),
    }


def tool_result(output: Any) -> Json:
    """A tool that also updates the state returns its message inside a `Command`."""
    update = getattr(output, "update", None) if type(output).__name__ == "Command" else [output]
    for one in reversed(messages_in(update)):
        if getattr(one, "type", None) == "tool":
            artifact = one.artifact if isinstance(one.artifact, dict) else {}
            facts = {name: plain(artifact.get(name)) for name in ("exit_code", "truncated")}
            return facts | {"text": text(one.content), "failed": one.status == "error"}
    return {}  # the program words the result itself


def error(raised: BaseException) -> Json:
    kinds = [kind.__name__ for kind in type(raised).__mro__[:-2]]
    if "GraphInterrupt" not in kinds:
        return {"kinds": kinds or ["BaseException"], "message": str(raised)[:4000]}
    interrupts = [
        {"id": member(one, "id"), "actions": member(one.value, "action_requests")}
        for one in (raised.args[0] if raised.args else ())
    ]
    return {"kinds": kinds, "interrupts": plain(interrupts)}


def tool_names(parameters: Json | None) -> list[str]:
    offered = (parameters or {}).get("tools") or ()
    names = (member(member(tool, "function") or tool, "name") for tool in offered)
    return [name for name in names if isinstance(name, str)]
