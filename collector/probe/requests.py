"""Reads a request to the model, in any of the three protocols."""

from __future__ import annotations

from collections.abc import Iterator

from checkrein.collector.probe.steps import Json


def user_texts(request: Json) -> Iterator[str]:
    """The text of the user's messages, without tool results."""
    for message in _messages(request):
        if message.get("type") == "agent_message":  # a task for a Codex sub-agent
            yield from (part.get("encrypted_content", "") for part in message["content"])
        elif message.get("role") == "user":
            yield from _texts(message.get("content"))


def tool_results(request: Json) -> dict[str, str]:
    """What the model is told of each call, by the call's id."""
    results = {}
    for message in _messages(request):
        if message.get("role") == "tool":
            results[message["tool_call_id"]] = message["content"]
        elif message.get("type", "").endswith("_call_output"):
            results[message["call_id"]] = message["output"]
        elif isinstance(blocks := message.get("content"), list):
            results |= {b["tool_use_id"]: b.get("content") for b in blocks if "tool_use_id" in b}
    return {call: "\n".join(_texts(content)) for call, content in results.items()}


def _messages(request: Json) -> list[Json]:
    messages = request.get("messages") or request.get("input") or []
    return [{"role": "user", "content": messages}] if isinstance(messages, str) else messages


def _texts(content: str | list[Json] | None) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]
