"""Removes what people, models and tools wrote, for a destination that may not have it."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from checkrein.semconv import attributes
from checkrein.semconv.dialects.harnesses import dialect_of
from checkrein.semconv.dialects.native import Dialect
from checkrein.semconv.events import KINDS
from checkrein.semconv.fields import carriers
from checkrein.semconv.namespaces import is_about_an_agent, names_agents
from checkrein.semconv.otlp import Signal, read_value
from checkrein.semconv.otlp_records import contents, keep_only, record_lists
from checkrein.semconv.otlp_shallow import (
    ByName,
    Page,
    Shallow,
    distinct_attributes,
    pages,
    parse_shallow,
    unpack_each,
)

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


def without_content(signal: Signal, body: bytes) -> bytes:
    """Of a serialized export. One that is not about agents stays byte for byte."""
    if signal == "metrics":
        return body
    export, has_agents = parse_shallow(signal, body), names_agents(body)
    changed = False
    for envelope in contents(export):
        dialect = dialect_of(envelope)
        for records in record_lists(envelope) if dialect or has_agents else ():
            for page in pages(records):
                if chosen := page if dialect else [one for one in page if is_about_an_agent(*one)]:
                    _strip_parsed(envelope.resource, None)  # a command line may hold the prompt
                    _strip_page(signal, chosen, dialect)
                    changed = True
    return export.SerializeToString() if changed else body


def _strip_page(signal: Signal, page: Page, dialect: Dialect | None) -> None:
    distinct = distinct_attributes(page)
    if dialect:
        content = {one for one, pair in unpack_each(distinct).items() if not _is_harmless(*pair)}
    else:
        content = _WITH_CONTENT.among(distinct)
    for record, packed in page:
        if not content.isdisjoint(packed):
            record.attributes[:] = list(filterfalse(content.__contains__, packed))
        if signal == "traces":
            _strip_span(record, dialect)
        else:
            record.ClearField("body")


def _strip_span(span: Shallow, dialect: Dialect | None) -> None:
    if span.status.message:
        span.status.message = ""
    for event in span.events[:]:
        _strip_parsed(event, dialect)
        if dialect and not _IDENTIFIER.fullmatch(event.name):
            event.name = dialect.gist(event.name)  # it is a line of a log


def _strip_parsed(holder: Any, dialect: Dialect | None) -> None:
    carried = holder.attributes
    if dialect:
        keep_only(carried, [one for one in carried if _is_harmless(one.key, read_value(one.value))])
    else:
        keep_only(carried, [one for one in carried if not is_content(one.key)])


def _is_harmless(name: str, value: Any) -> bool:
    if isinstance(value, int | float):
        return True
    return len(name) <= _LONGEST_NAME and bool(_HARMLESS.fullmatch(name))


@lru_cache(1024)
def is_content(name: str) -> bool:
    return name in _CONTENT or name in _CONTENT_IN_EVENTS or name.startswith(_CONTENT_PREFIXES)


_WITH_CONTENT = ByName(is_content)
