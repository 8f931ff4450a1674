"""Removes what people, models and tools wrote, for a destination that may not have it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from checkrein.semconv import attributes
from checkrein.semconv.dialects.harnesses import dialect_of
from checkrein.semconv.events import KINDS
from checkrein.semconv.fields import carriers
from checkrein.semconv.namespaces import AGENT_NAMESPACES, names_agents
from checkrein.semconv.otlp import Export
from checkrein.semconv.otlp_records import contents, keep_only, record_lists

_CONTENT = {
    carrier.attribute
    for model in KINDS.values()
    for carrier in carriers(model).values()
    if carrier.content
} | {"exception.message", "exception.stacktrace", "error.message", "input.value", "output.value"}
_CONTENT_PREFIXES = (
    attributes.VERDICT_EXCERPTS,
    "gen_ai.prompt",
    "gen_ai.completion",
    "gen_ai.event.content",
    "gen_ai.input.",
    "gen_ai.output.messages",
    "gen_ai.retrieval.",
    "gen_ai.task.input",
    "gen_ai.task.output",
    "gen_ai.tool.description",
    "process.command",
    "embedding.embeddings",
    "embedding.invocation_parameters",
    "llm.choices",
    "llm.function_call",
    "llm.input_messages",
    "llm.invocation_parameters",
    "llm.output_messages",
    "llm.prompt",
    "llm.request.functions",
    "llm.tools",
    "reranker.input_documents",
    "reranker.output_documents",
    "reranker.query",
    "retrieval.documents",
    "tool.description",
    "tool.json_schema",
    "tool.parameters",
    "tool_call.function.arguments",
    "traceloop.entity.input",
    "traceloop.entity.output",
    "traceloop.prompt.template",
    "ai.prompt",
    "ai.response.text",
    "ai.response.toolCalls",
    "ai.toolCall.args",
    "ai.toolCall.result",
)
# Message events hold their content under bare names, and in the body.
_CONTENT_IN_EVENTS = {"content", "message", "tool_calls"}
# A harness's own telemetry has content under any name, so only the texts known to be harmless stay:
# ids, counts and the names of things that the harness defines.
_HARMLESS = re.compile(
    r"(.*[._])?(id|uuid|model|provider|version|ms|count|tokens|length|bytes|status_code)"
    r"|gen_ai\.(system|response\.finish_reasons|(operation|provider|tool)\.name)"
    r"|ai\.(operationId|prompt\.toolChoice|toolCall\.name|response\.finishReason)"
    r"|event\.(name|kind|timestamp)|(error|exception|span|terminal)\.type|error_(type|class)"
    r"|tool[._]name|tool_namespace|query_source(_safe)?|decision|source|success|stop_reason|level"
)
_IDENTIFIER = re.compile(r"[\w.:@/-]{0,128}", re.ASCII)
_LONGEST_NAME = 128
_FEW = 16  # so many attributes are deleted faster than the rest are copied


def may_be_about_agents(export: Export, serialized: bytes) -> bool:
    """A quick look. If it says no, `remove_content` would change nothing."""
    if isinstance(export, ExportMetricsServiceRequest):
        return False
    return names_agents(serialized) or any(map(dialect_of, contents(export)))


def remove_content(export: Export) -> None:
    if isinstance(export, ExportMetricsServiceRequest):
        return
    for envelope in contents(export):
        dialect = dialect_of(envelope)
        strip = _strip_native if dialect else _strip
        for records in record_lists(envelope):
            chosen = list(records if dialect else filter(is_about_an_agent, records))
            if chosen:  # a command line may hold the prompt
                _strip(envelope.resource)
            for record in chosen:
                strip(record)
                if isinstance(record, Span):
                    if record.status.message:
                        record.status.message = ""
                    for event in record.events:
                        strip(event)
                        if dialect and not _IDENTIFIER.fullmatch(event.name):
                            event.name = dialect.gist(event.name)  # it is a line of a log
                else:
                    record.ClearField("body")


def is_about_an_agent(record: Any) -> bool:
    return any(name.startswith(AGENT_NAMESPACES) for name in _names(record))


def _names(record: Any) -> Iterator[str]:
    yield from (attribute.key for attribute in record.attributes)
    if isinstance(record, Span):
        yield from (event.name for event in record.events)
    else:
        yield record.event_name
        yield from (
            a.value.string_value for a in record.attributes if a.key == attributes.EVENT_NAME
        )


def _strip(holder: Any) -> None:
    carried = holder.attributes
    doomed = [index for index, one in enumerate(carried) if is_content(one.key)]
    if len(doomed) > _FEW:
        keep_only(carried, [one for one in carried if not is_content(one.key)])
    else:
        for index in reversed(doomed):
            del carried[index]


def _strip_native(holder: Any) -> None:
    keep_only(holder.attributes, list(filter(_is_harmless, holder.attributes)))


def _is_harmless(attribute: Any) -> bool:
    if attribute.value.WhichOneof("value") in ("int_value", "double_value", "bool_value"):
        return True
    return len(attribute.key) <= _LONGEST_NAME and bool(_HARMLESS.fullmatch(attribute.key))


@lru_cache(1024)
def is_content(name: str) -> bool:
    return name in _CONTENT or name in _CONTENT_IN_EVENTS or name.startswith(_CONTENT_PREFIXES)
