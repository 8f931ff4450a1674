"""Reads JSON that may have any shape, and makes the parts of messages from it."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

from checkrein.semconv.dialects.structured import parse_json

Json = dict[str, Any]

SDK_ATTRIBUTE_LIMIT = 128  # by default, which flattened messages soon reach


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def parse_object(value: Any) -> Json:
    """An object, or the one that a string of JSON holds. Anything else is an empty one."""
    return as_object(parse_json(value))


def parse_whole(value: Any) -> Any:
    """What a string of JSON holds. None if a limit on length has spoilt it."""
    return None if (parsed := parse_json(value)) is value else parsed


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def blocks_of(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(content)


def call_part(call_id: Any, name: Any, arguments: Any) -> Json:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def response_part(call_id: Any, response: Any, **more: Any) -> Json:
    return {"type": "tool_call_response", "id": call_id, "response": response, **more}


def unflatten(carried: Json, names: re.Pattern[str], *lists: str) -> dict[str, list[Json]]:
    """The messages that were flattened into attributes, by side.

    The groups of `names` are the side, the message's number, which of its `lists` and which item
    if any, and the field.
    """
    sides: dict[str, dict[int, Json]] = defaultdict(lambda: defaultdict(dict))
    items: dict[tuple[str, int, str], dict[int, Json]] = defaultdict(lambda: defaultdict(dict))
    for name, value in carried.items():
        if found := names.fullmatch(name):
            side, number, listed, item, field = found.groups()
            message = sides[side][int(number)]
            (items[side, int(number), listed][int(item)] if listed else message)[field] = value
    for side, messages in sides.items():
        for number, message in messages.items():
            message |= {listed: _in_order(items[side, number, listed]) for listed in lists}
    return {side: _in_order(messages) for side, messages in sides.items()}


def _in_order(numbered: dict[int, Json]) -> list[Json]:
    return [numbered[number] for number in sorted(numbered)]
