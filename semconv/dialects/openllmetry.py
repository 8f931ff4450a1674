"""OpenLLMetry. Its model calls are standard; its agents and tools wrap their values."""

from __future__ import annotations

from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.dialects import genai_legacy, langchain
from checkrein.semconv.dialects.records import Record
from checkrein.semconv.dialects.shapes import SDK_ATTRIBUTE_LIMIT, Json, as_object, parse_whole
from checkrein.semconv.events import Event

_KIND = "traceloop.span.kind"
_PROPERTY = "traceloop.association.properties."
_MARKS = (_KIND, "traceloop.workflow.name", "llm.request.type", "gen_ai.workflow.nodes")
_SESSIONS = (attributes.CONVERSATION_ID, f"{_PROPERTY}session_id", f"{_PROPERTY}thread_id")
_OPERATIONS = {"chat": "chat", "completion": "text_completion"}


def read(record: Record) -> list[Event]:
    given = record.attributes
    if given.keys().isdisjoint(_MARKS) or not record.is_span:
        return []
    if _KIND in given:
        carried = _entity(record)
    elif "gen_ai.workflow.nodes" in given:
        carried = None  # a graph has two spans, and the other one holds its input and output
    else:
        carried = _model_call(given)
    if carried is None:
        return record.as_step()
    session = next((str(given[name]) for name in _SESSIONS if name in given), None)
    return langchain.read_as_standard(record, carried | {attributes.CONVERSATION_ID: session})


def _model_call(given: Json) -> Json:
    older = {attributes.OPERATION: _OPERATIONS.get(str(given.get("llm.request.type")))}
    metadata = {name: given.get(_PROPERTY + name) for name in ("lc_source", "langgraph_node")}
    carried = older | given | langchain.request_attributes(metadata)
    was_cut = genai_legacy.FIRST_INDEXED in given and len(given) == SDK_ATTRIBUTE_LIMIT
    return carried | {"checkrein.request.grade": "approximate" if was_cut else None}


def _entity(span: Record) -> Json | None:
    given = span.attributes
    kind, name = given[_KIND], given.get("traceloop.entity.name", span.name)
    call = as_object(parse_whole(given.get("traceloop.entity.input")))
    returned = parse_whole(given.get("traceloop.entity.output"))
    wrapper = as_object(returned)  # LangChain's callbacks give a value together with their `kwargs`
    if "metadata" in call or ("kwargs" in wrapper and {"output", "outputs"} & wrapper.keys()):
        arguments = call.get("inputs") or call.get("input_str")
        returned = wrapper.get("output" if kind == "tool" else "outputs")
    else:
        arguments = _arguments(call, by_name=kind == "tool")
    if kind == "tool":
        named = as_object(call.get("kwargs"))
        call_id = given.get("gen_ai.tool.call.id") or named.get("tool_call_id")
        call_id = call_id if isinstance(call_id, str) else None
        return langchain.tool_attributes(name, arguments, returned, call_id)
    nested = langchain.is_graph(str(name), as_object(call.get("metadata")))
    if kind in ("agent", "workflow") or (nested and "messages" in as_object(returned)):
        return langchain.run_attributes(name, arguments, returned)
    return None


def _arguments(call: Json, *, by_name: bool) -> Any:
    """A decorated function's arguments. Those passed by position have lost their names."""
    positional, named = call.get("args"), as_object(call.get("kwargs"))
    if by_name and not positional:
        return named if call else None
    values = [*(positional if isinstance(positional, list) else ()), *named.values()]
    return values[0] if len(values) == 1 else None
