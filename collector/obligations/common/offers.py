"""The tools that a request offered."""

from __future__ import annotations

from collections import Counter
from typing import Any, TypeAlias

from checkrein.collector.runs import Request

Tools: TypeAlias = list[dict[str, Any]] | None


def on_offer(request: Request | None) -> Counter[str]:
    """The tools on offer. Empty if that is not on record."""
    return names_of(request.tools if request else None)


def names_of(tools: Tools) -> Counter[str]:
    return Counter(filter(None, map(_name, tools or ())))


def _name(definition: dict[str, Any]) -> str:
    function = definition.get("function")
    name = (function if isinstance(function, dict) else definition).get("name")
    scope = definition.get("namespace") or definition.get("server_label")
    return f"{scope}.{name}" if scope and name else str(name or "")
