"""Reads a request to the model, in any of the three protocols."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from checkrein.collector.probe.steps import Json
from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.messages import Message, Part, parts_of, text_of


def messages(request: Json) -> list[Message]:
    return [message for item in _items(request) if (message := _message(item)).parts]


def instructions(request: Json) -> list[Part]:
    """The instructions that stand outside the history."""
    return list(_parts(request.get("system") or request.get("instructions")))


def tool_names(request: Json) -> list[Json]:
    """The tools on offer, each as its name and any namespace."""
    lists = [request, *(item for item in _items(request) if item.get("type") == "additional_tools")]
    found = []
    for tool in (tool for holder in lists for tool in holder.get("tools") or ()):
        if tool.get("type") == "namespace":
            found += [{"namespace": tool["name"], "name": one["name"]} for one in tool["tools"]]
        else:
            found.append({"name": tool.get("function", tool).get("name") or tool.get("type")})
    return found


def user_texts(request: Json) -> Iterator[str]:
    """The text of the user's messages, without tool results."""
    return (text_of([message]) for message in messages(request) if message.role == "user")


def tool_results(request: Json) -> dict[str, str]:
    """What the model is told of each call, by the call's id."""
    results = parts_of(messages(request), "tool_call_response")
    return {part.id: part.text for part in results if part.id}


def given_text(request: Json) -> str:
    """All of the request's text but the model's own calls."""
    parts = [*instructions(request), *(p for message in messages(request) for p in message.parts)]
    return "\n".join(part.text for part in parts)


def _items(request: Json) -> list[Json]:
    items = request.get("messages") or request.get("input") or []
    return [{"role": "user", "content": items}] if isinstance(items, str) else items


def _message(item: Json) -> Message:
    kind, role = item.get("type") or "", item.get("role") or "user"
    if role == "tool" or kind.endswith("_call_output"):
        name = item.get("tool_call_id") or item.get("call_id")
        return Message(role="tool", parts=[_result(name, item.get("content", item.get("output")))])
    if kind.endswith("_call"):
        call = _call(
            item.get("call_id"), item.get("name"), item.get("arguments", item.get("input"))
        )
        return Message(role="assistant", parts=[call])
    parts = list(_parts(item.get("content")))
    for one in item.get("tool_calls") or ():
        parts.append(_call(one["id"], one["function"]["name"], one["function"]["arguments"]))
    return Message(role="system" if role == "developer" else role, parts=parts)


def _parts(content: str | list[Json] | None) -> Iterator[Part]:
    for block in [{"text": content}] if isinstance(content, str) else content or ():
        if "tool_use_id" in block:
            yield _result(block["tool_use_id"], block.get("content"), bool(block.get("is_error")))
        elif block.get("type") == "tool_use":
            yield _call(block["id"], block["name"], block["input"])
        # Codex passes on what a sub-agent is told as the provider gave it, which here is plain.
        elif text := block.get("text") or block.get("encrypted_content"):
            yield Part(type="text", content=text)


def _call(call_id: str | None, name: str | None, arguments: Any) -> Part:
    return Part(type="tool_call", id=call_id, name=name, arguments=parse_json(arguments))


def _result(call_id: str | None, content: Any, is_error: bool | None = None) -> Part:
    text = "\n".join(part.text for part in _parts(content))
    return Part(type="tool_call_response", id=call_id, response=text, is_error=is_error)
