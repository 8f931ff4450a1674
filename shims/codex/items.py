"""Items of the Responses API, as a rollout keeps them, in the shape of GenAI messages."""

from __future__ import annotations

import json
import re
from typing import Any

from checkrein.semconv.messages import Message, Part, as_text
from checkrein.shims.translation.parts import call_part, tool_result
from checkrein.shims.translation.translator import Json

CALLS = ("function_call", "custom_tool_call", "tool_search_call", "local_shell_call")
RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
# What the model produces besides text and calls. The provider runs these tools itself.
_OPAQUE_REPLIES = ("reasoning", "web_search_call", "image_generation_call")
_KNOWN = {*CALLS, *RESULTS, *_OPAQUE_REPLIES, "message", "agent_message", "compaction"}
_NO_MESSAGES = ("ghost_snapshot", "additional_tools")
_REQUIRED = {
    "message": {"role", "content"},
    "function_call": {"call_id", "name", "arguments"},
    "custom_tool_call": {"call_id", "name", "input"},
    "function_call_output": {"call_id", "output"},
    "custom_tool_call_output": {"call_id", "output"},
}
_TEXTS = ("input_text", "output_text")
# How Codex's own user-role messages begin, in rollouts that do not label them.
_INJECTED = re.compile(r"\s*(<[a-z_]+[ >]|# AGENTS\.md|Warning: )")


def is_reply(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in (*CALLS, *_OPAQUE_REPLIES)


def is_understood(item: Json) -> bool:
    """Whether its type is known, and it is whole. What it lacks must not be read as empty."""
    kind = item.get("type", "")
    blocks = item.get("content") or () if kind == "message" else ()
    return (
        (kind in _KNOWN or kind in _NO_MESSAGES)
        and item.keys() >= _REQUIRED.get(kind, set())
        and all("text" in block for block in blocks if block.get("type") in _TEXTS)
    )


def is_task(item: Json) -> bool:
    """Whether one agent gives another its work with this item."""
    heading = Message(role="user", parts=parts_of(item)).text.partition("\n")[0]
    return item.get("type") == "agent_message" and "NEW_TASK" in heading


def as_message(item: Json, record: str | None) -> Message | None:
    """The item as a message. None for the vendor's instructions, and for the unreadable."""
    message = _message(item)
    return message and found_at(message, record)


def found_at(message: Message, record: str | None) -> Message:
    for part in message.parts:
        part.record = record
    return message


def _message(item: Json) -> Message | None:
    kind = item.get("type")
    if kind in CALLS:
        call = call_part(item.get("call_id"), name_of(item), arguments_of(item))
        return Message(role="assistant", parts=[call])
    if kind in RESULTS:
        return tool_result(item.get("call_id"), result_of(item))
    if kind == "agent_message":
        return Message(role="user", parts=parts_of(item), harness_made=True)
    if kind == "compaction":
        return Message(role="user", parts=[Part(type="encrypted_summary")], harness_made=True)
    return _spoken(item) if kind == "message" else None


def name_of(call: Json) -> str:
    name = call.get("name") or call["type"].removesuffix("_call")
    return f"{call['namespace']}.{name}" if call.get("namespace") else str(name)


def arguments_of(call: Json) -> Any:
    arguments = call.get("arguments", call.get("input", call.get("action")))
    if call.get("type") != "function_call":
        return arguments
    try:
        return json.loads(call["arguments"])
    except ValueError:
        return arguments


def result_of(item: Json) -> str:
    if item.get("type") == "tool_search_output":
        return as_text([tool.get("name") for tool in item.get("tools") or ()])
    output = item.get("output")
    if isinstance(output, list):
        return "\n".join(block.get("text", f"[{block.get('type')}]") for block in output)
    return as_text(output)


def parts_of(item: Json) -> list[Part]:
    """Images and encrypted passages leave only their type."""
    return [
        Part(type="text", content=block["text"])
        if "text" in block
        else Part(type=str(block.get("type")).removeprefix("input_"))
        for block in item.get("content") or ()
    ]


def _spoken(item: Json) -> Message | None:
    labels = item.get("internal_chat_message_metadata_passthrough") or {}
    kinds = labels.get("content_item_kinds") or ()
    message = Message(role=item["role"], parts=parts_of(item))
    if message.role in ("developer", "system"):
        if not kinds or any(kind.endswith("instructions") for kind in kinds):
            return None
        message.role, message.harness_made = "system", True
    elif message.role == "user":
        typed = any(kind.startswith("user.") for kind in kinds)
        if not (typed if kinds else not _INJECTED.match(message.text)):
            message.harness_made = True
    return message
