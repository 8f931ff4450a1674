"""The tools that a request offered."""

from __future__ import annotations

from collections import Counter
from typing import Any

from checkrein.collector.runs import Request


def on_offer(request: Request | None) -> Counter[str]:
    """The tools on offer. Empty if that is not on record."""
    return Counter(filter(None, map(_name, (request and request.tools) or ())))


def _name(definition: dict[str, Any]) -> str:
    function = definition.get("function")
    name = (function if isinstance(function, dict) else definition).get("name")
    scope = definition.get("namespace") or definition.get("server_label")
    return f"{scope}.{name}" if scope and name else str(name or "")
