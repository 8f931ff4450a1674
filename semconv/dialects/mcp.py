"""The results of MCP's tools, without the protocol's wrapping."""

from __future__ import annotations

from typing import Any

from checkrein.semconv.dialects.structured import parse_json
from checkrein.semconv.messages import as_text

# As the protocol spells them, and as Python's SDK does.
_STRUCTURED = ("structuredContent", "structured_content")
_IS_ERROR = ("isError", "is_error")
_MEMBERS = {"content", *_STRUCTURED, *_IS_ERROR, "_meta", "meta", "resultType", "result_type"}


def unwrap_result(observed: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Observed`, if its output is a `CallToolResult` or a process's text block."""
    result = observed.get("output")
    if isinstance(result, str):
        if '"text"' not in result and '"content"' not in result:
            return observed
        result = parse_json(result)
    if not (isinstance(result, dict) and result.keys() <= _MEMBERS):
        lone = result[0] if isinstance(result, list) and len(result) == 1 else result
        text = _text_in([lone])
        return observed | {"output": text} if text and '"stdout"' in text else observed
    blocks = result.get("content")
    if not (isinstance(blocks, list) and all(isinstance(b, dict) and "type" in b for b in blocks)):
        return observed
    structured = next((result[name] for name in _STRUCTURED if result.get(name)), None)
    failure = {"error_type": "tool_error"} if any(map(result.get, _IS_ERROR)) else {}
    text = _text_in(blocks)
    forms = {"output": text, "structured": structured} if text else {"output": structured}
    return failure | observed | forms


def _text_in(blocks: list[Any]) -> str | None:
    texts = [b.get("text") for b in blocks if isinstance(b, dict) and b.get("type") == "text"]
    return "\n".join(map(as_text, texts)) or None
