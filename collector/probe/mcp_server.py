"""A stub MCP server on standard input and output. It is run as a script, and imports no Checkrein.

python mcp_server.py TOOLS.json. Each call is logged beside that file, with its result.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602


class Server:
    def __init__(self, path: Path) -> None:
        self._name = path.stem
        self._tools: dict[str, Any] = json.loads(path.read_bytes())
        self._log = path.with_suffix(".log")
        self._called: set[str | None] = set()

    def answer(self, method: str, given: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "initialize":
                self._log.touch()
                about = {"serverInfo": {"name": self._name, "version": "1"}}
                about |= {"protocolVersion": given["protocolVersion"]}
                return {"result": about | {"capabilities": {"tools": {"listChanged": True}}}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": self.listed()}}
            case "tools/call" if any(tool["name"] == given["name"] for tool in self.listed()):
                return {"result": self._call(given["name"], given.get("arguments") or {})}
            case "tools/call":
                return {"error": {"code": _INVALID_PARAMS, "message": "Unknown tool"}}
        return {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}

    def listed(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "description": f"{name} of {self._name}",
                "inputSchema": tool["input_schema"],
            }
            for name, tool in self._tools.items()
            if tool["listed_after"] in {None, *self._called}
            and tool["retired_after"] not in self._called
        ]

    def _call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        self._called.add(name)
        text, structured = self._tools[name]["text"], self._tools[name]["structured"]
        # The protocol asks for a copy of a structured result as text.
        result = {"structuredContent": structured} if structured is not None else {}
        copy = json.dumps(structured or {}, ensure_ascii=False) if text is None else text
        # Given two different forms, a harness may pass on either.
        whole = copy if text is None or structured is None else None
        with self._log.open("a", encoding="utf-8") as log:
            print(json.dumps({"tool": name, "arguments": arguments, "output": whole}), file=log)
        return result | {"content": [{"type": "text", "text": copy}]}


def main(path: Path) -> None:
    def send(message: dict[str, Any]) -> None:
        print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)

    server = Server(path)
    for request in map(json.loads, sys.stdin.buffer):
        if "id" in request and "method" in request:
            before = server.listed()
            answer = server.answer(request["method"], request.get("params") or {})
            if server.listed() != before:
                send({"method": "notifications/tools/list_changed"})
            send({"id": request["id"]} | answer)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
