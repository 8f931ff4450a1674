"""What standard spans send again with each request: the history, the instructions and the tools.

Kept as it came, that grows with the square of a session's length. So memory and the store hold each
item once, and requests refer to it. Nothing is lost, and every request still reads as a whole one.
"""

from __future__ import annotations

from collections.abc import Container
from typing import Any, TypeAlias

from msgspec import json

from checkrein.semconv.events import AgentRun, Event, ModelCall
from checkrein.semconv.messages import Checksum, Message, Part, checksum

_Key: TypeAlias = tuple[str, str, Checksum]  # the kind of record, its field, and the item
Pool: TypeAlias = dict[_Key, Any]

ITEM_TYPES: dict[str, Any] = {"input": Message, "system": Part, "tools": dict[str, Any]}
_LONG = 16  # messages. A shorter history is not worth the work
_REFERENCE_BYTES = 8


def resends(record: Event) -> bool:
    if type(record) is not ModelCall and type(record) is not AgentRun:
        return False
    return len(record.input or ()) >= _LONG and not record.from_shim


def lists_of(record: Event) -> dict[str, list[Any]]:
    """The record's lists that may be resent, by field."""
    return {field: items for field in ITEM_TYPES if (items := getattr(record, field, None))}


def without_lists(record: Event) -> Event:
    return record.model_copy(update=dict.fromkeys(lists_of(record)))


def share(record: Event, pool: Pool) -> None:
    """Replaces the record's items with the equal ones in the pool, and adds the others to it.

    Checks tell two equal results or prompts apart by identity. So what follows the last reply is
    the record's own, sharing only its content, and a run has no message in common with a request.
    """
    for field, items in lists_of(record).items():
        keyed = zip(_keys(record, field, items), items, strict=True)
        shared: list[Any] = [pool.get(key) or pool.setdefault(key, _copy(it)) for key, it in keyed]
        for place in reversed(range(len(shared) if field == "input" else 0)):
            if shared[place].role == "assistant":
                break
            shared[place] = _copy(shared[place])
        setattr(record, field, shared)


def size_of(records: Event | list[Event], held: Container[_Key] = ()) -> int:
    """Their size in bytes of JSON. A resent item counts once, and not at all if it is `held`."""
    listed = records if isinstance(records, list) else [records]
    if not any(map(resends, listed)):
        return len(json.encode(records))
    size = len(json.encode([without_lists(one) if resends(one) else one for one in listed]))
    distinct: set[_Key] = set()
    for record in filter(resends, listed):
        for field, items in lists_of(record).items():
            distinct.update(_keys(record, field, items))
            size += len(items) * _REFERENCE_BYTES
    return size + sum(key[-1].size for key in distinct if key not in held)


def _keys(record: Event, field: str, items: list[Any]) -> list[_Key]:
    kind = record.kind
    return [(kind, field, one.checksum if field == "input" else checksum(one)) for one in items]


def _copy(item: Any) -> Any:
    if type(item) is not Message:
        return item
    return item.model_copy(update={"parts": [part.model_copy() for part in item.parts]})
