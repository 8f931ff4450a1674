"""LangChain's runs as OpenInference and OpenLLMetry serialise them, and what else the two share."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from checkrein.semconv import attributes
from checkrein.semconv.dialects import genai
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import Json, as_object, objects
from checkrein.semconv.events import Event, ModelCall
from checkrein.semconv.messages import as_text

_GRAPHS = ("langgraph", "langchain_create_agent", "deepagents")
_ROLES = {"human": "user", "ai": "assistant"}
# A shorter argument is more likely a key or a path than something that the model is to be given.
_LEAST_WORDS_IN_A_PROMPT = 3


def is_graph(name: str, metadata: Json) -> bool:
    """The outermost graph, or one that a tool invoked. The caller checks the latter's state."""
    if node := metadata.get("langgraph_node"):
        return bool(node == "tools" != name)
    return name == "LangGraph" or metadata.get("ls_integration") in _GRAPHS


def _is_repr(value: Any) -> bool:
    """A message as Python prints it, which is not what a model is given."""
    return isinstance(value, str) and "content=" in value and " additional_kwargs={" in value


def is_helper(name: str) -> bool:
    """One of the parts that an `AgentExecutor` is put together from."""
    return name.startswith("Runnable") or name.endswith(("Parser", "PromptTemplate"))


def fields_of(message: Any) -> Json:
    if isinstance(message, str):
        return {"role": "user", "content": message}
    if isinstance(message, list) and len(message) == 2:
        return {"role": message[0], "content": message[1]}
    outer = as_object(message)
    return as_object(outer.get("kwargs") or outer.get("data")) or outer


def run_attributes(name: Any, given: Any, returned: Any) -> Json:
    """A run's attributes. Its prompt and answer are only ever text, or a state's last message."""
    is_key = isinstance(given, str) and len(given.split(maxsplit=3)) < _LEAST_WORDS_IN_A_PROMPT
    return {
        attributes.OPERATION: "invoke_agent",
        "gen_ai.agent.name": name,
        attributes.INPUT_MESSAGES: None if is_key else _last_message(given, "user"),
        attributes.OUTPUT_MESSAGES: _last_message(returned, "assistant"),
    }


def tool_attributes(name: Any, arguments: Any, returned: Any, call_id: Any) -> Json:
    """A call's attributes. `returned` may be a `ToolMessage`, alone or inside a `Command`."""
    carried = {
        attributes.OPERATION: "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.id": call_id,
    }
    if {"update", "goto"} <= as_object(returned).keys():
        updates = as_object(returned["update"]).get("messages")
        returned = updates[-1] if isinstance(updates, list) and updates else None
    message = fields_of(returned) if isinstance(returned, dict) else {}
    if message.get("type") != "tool":
        return carried | {"gen_ai.tool.call.result": returned}
    return carried | {
        "gen_ai.tool.call.id": message.get("tool_call_id") or call_id,
        "gen_ai.tool.call.result": message.get("content"),
        "process.exit.code": as_object(message.get("artifact")).get("exit_code"),
        attributes.ERROR_TYPE: "tool_error" if message.get("status") == "error" else None,
    }


def request_attributes(metadata: Json) -> Json:
    """What LangChain's metadata says of a model call. A program chooses its tools for each."""
    if source := metadata.get("lc_source"):
        return {"checkrein.request.purpose": "compaction" if source == "summarization" else "side"}
    if not (node := metadata.get("langgraph_node")):
        return {}
    note = None if node == "model" else "composed_by_graph"
    return {
        "checkrein.request.history_note": note,
        "checkrein.request.tools_note": "chosen_by_program",
    }


def read_as_standard(span: Record, carried: Json) -> list[Event]:
    """The span's events, had it been sent with these attributes."""
    known = {name: value for name, value in carried.items() if value is not None}
    for event in span.events if span.failure is not None else ():
        if kind := event.attributes.get("exception.type"):
            known[attributes.ERROR_TYPE] = kind
    events = list(genai.read(replace(span, attributes=known)))
    for call in (event for event in events if isinstance(event, ModelCall) and event.input):
        # A session's id is only a label here, which a program may use again for a new history.
        if all(message.role in ("system", "user") for message in call.input or ()):
            call.history_note = call.history_note or "fresh_start"
    return events


def _last_message(state: Any, role: str) -> list[Json] | None:
    if isinstance(state, dict):
        messages = state.get("messages")
        last = fields_of(messages[-1] if isinstance(messages, list) and messages else messages)
        spoken_by = str(last.get("role") or last.get("type"))
        state = last.get("content") if _ROLES.get(spoken_by, spoken_by) == role else None
        if isinstance(state, list):
            blocks = [block for block in objects(state) if block.get("type") == "text"]
            state = as_text(blocks or None)
    is_text = state and isinstance(state, str) and not _is_repr(state)
    return [{"role": role, "content": state}] if is_text else None
