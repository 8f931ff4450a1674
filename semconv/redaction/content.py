"""Leaves only metadata in agents' records, for a destination that may not have content."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from itertools import filterfalse
from typing import Any

from checkrein.semconv.dialects.native.common import Dialect
from checkrein.semconv.dialects.native.registry import dialect_of
from checkrein.semconv.namespaces import is_about_an_agent, names_agents
from checkrein.semconv.otlp.records import contents, drop_empty_envelopes, keep_only, record_lists
from checkrein.semconv.otlp.shallow import (
    ByName,
    Page,
    Shallow,
    distinct_attributes,
    pages,
    parse_shallow,
    unpack_each,
)
from checkrein.semconv.otlp.values import Signal, read_attributes, read_text, read_value
from checkrein.semconv.redaction.allow_list import AllowList, holds_content

SPAN_NAME = "span.name"  # among the names to let through, it keeps spans' names as they are
_WITH_CONTENT = ByName(holds_content)
_COMMAND_LINE = ("process.command", "container.command")
_ONE_WORD = re.compile(r"[\w.:-]{0,128}", re.ASCII)
_NATIVE_NAME = re.compile(r"[\w.:@/-]{0,128}", re.ASCII)
# What the conventions make a span's name from: an operation, and the first of its subjects.
_OPERATIONS = (
    *("gen_ai.operation.name", "mcp.method.name", "http.request.method", "http.method"),
    *("db.operation.name", "db.operation", "db.system.name", "db.system", "rpc.service"),
    *("messaging.operation.name", "openinference.span.kind", "traceloop.span.kind"),
)
_SUBJECTS = (
    *("gen_ai.tool.name", "tool.name", "gen_ai.request.model", "llm.model_name"),
    *("gen_ai.task.name", "gen_ai.agent.name", "gen_ai.workflow.name", "traceloop.entity.name"),
    *("http.route", "url.template", "db.collection.name", "rpc.method"),
    *("messaging.destination.name", "gen_ai.evaluation.name"),
)
_MOST_NAMES = 4096


def agent_traces(envelope: Shallow, *, named: bool) -> set[bytes]:
    """The ids of the traces that it shows to be agents', with `b""` for a record in none.

    `named` is what `names_agents` says of its batch.
    """
    found: set[bytes] = set()
    native = dialect_of(envelope) is not None
    for records in record_lists(envelope) if named or native else ():
        for record in records:
            if (trace := record.trace_id) not in found and (native or is_about_an_agent(record)):
                found.add(trace)
    return found


def service_of(envelope: Shallow) -> str:
    return read_text(envelope.resource, "service.name") or ""


class ContentFilter:
    """Removes content. `more` names attributes to let through besides the allow-list's.

    `traces` and `services` are what other batches have shown: the ids of agents' traces, and the
    names of the services that run agents.
    """

    def __init__(
        self,
        more: Iterable[str] = (),
        traces: Container[bytes] = (),
        services: Container[str] = (),
    ) -> None:
        self._allowed = AllowList(more)
        self._named = ByName(self._allowed.names)
        self._traces, self._services = traces, services
        self._plain_names: set[str] = set()

    def __call__(self, signal: Signal, body: bytes) -> bytes:
        """Filters a serialized export. One that has nothing to do with agents stays as it is."""
        export, named = parse_shallow(signal, body), names_agents(body)
        envelopes = contents(export)[:]
        shown = [set() if signal == "metrics" else agent_traces(e, named=named) for e in envelopes]
        traces = set().union(*shown) - {b""}
        changed = False
        for envelope, own in zip(envelopes, shown, strict=True):
            # A command line may hold the prompt, and goes with all that its process sends.
            if own or service_of(envelope) in self._services:
                changed |= _drop_command_line(envelope.resource)
            if signal != "metrics":
                changed |= self._filter(signal, export, envelope, traces, untraced=b"" in own)
        return export.SerializeToString() if changed else body

    def _filter(
        self,
        signal: Signal,
        export: Shallow,
        envelope: Shallow,
        traces: set[bytes],
        *,
        untraced: bool,
    ) -> bool:
        dialect = dialect_of(envelope)

        def is_agents(record: Shallow) -> bool:
            if trace := record.trace_id:
                return trace in traces or trace in self._traces
            return untraced and (bool(dialect) or is_about_an_agent(record))

        chosen = [list(map(is_agents, scoped)) for scoped in record_lists(envelope)]
        if not any(map(any, chosen)):
            return False
        if not all(map(all, chosen)):  # the others keep their resource and scope, in a copy
            others = contents(export).add()
            others.CopyFrom(envelope)
            _keep(others, [[not one for one in marks] for marks in chosen])
            _keep(envelope, chosen)
        envelope.DiscardUnknownFields()
        carried = envelope.resource.attributes
        allowed = self._allowed.among(read_attributes(carried), native=bool(dialect))
        keep_only(
            carried, [one for one in carried if (one.key, read_value(one.value)) in allowed.items()]
        )
        for scoped in contents(envelope):
            if scoped.scope.attributes:
                self._strip(scoped.scope, dialect)
            for page in pages(contents(scoped)):
                self._strip_page(signal, page, dialect)
        return True

    def _strip_page(self, signal: Signal, page: Page, dialect: Dialect | None) -> None:
        doubtful = distinct_attributes(page)
        doubtful -= self._named.among(doubtful)
        content = _WITH_CONTENT.among(doubtful)  # the largest values need not be decoded
        content.update(
            one
            for one, pair in unpack_each(doubtful - content).items()
            if not self._allowed.allows(*pair, native=bool(dialect))
        )
        for record, packed in page:
            if not content.isdisjoint(packed):
                record.attributes[:] = list(filterfalse(content.__contains__, packed))
            if signal == "traces":
                self._strip_span(record, dialect)
            else:
                _strip_log(record)

    def _strip_span(self, span: Shallow, dialect: Dialect | None) -> None:
        word = _NATIVE_NAME if dialect else _ONE_WORD
        if (name := span.name) not in self._plain_names and not word.fullmatch(name):
            self._rename(span)
        if span.status.message:
            span.status.message = ""
        for link in span.links[:]:
            self._strip(link, dialect)
        for event in span.events[:]:
            self._strip(event, dialect)
            if not word.fullmatch(event.name):  # it is a line of a log
                event.name = dialect.gist(event.name) if dialect else "log"

    def _rename(self, span: Shallow) -> None:
        """A name stays if it says only what the remaining attributes say."""
        if self._allowed.names(SPAN_NAME):
            return
        left = {k: v for k, v in unpack_each(span.attributes[:]).values() if isinstance(v, str)}
        if {*span.name.split(" ", 1)} <= {*left.values()}:
            if len(self._plain_names) < _MOST_NAMES:
                self._plain_names.add(span.name)
            return
        parts = (next(filter(None, map(left.get, keys)), "") for keys in (_OPERATIONS, _SUBJECTS))
        span.name = " ".join(filter(None, parts)) or "span"

    def _strip(self, holder: Any, dialect: Dialect | None) -> None:
        allows, native, carried = self._allowed.allows, bool(dialect), holder.attributes
        keep_only(
            carried, [a for a in carried if allows(a.key, read_value(a.value), native=native)]
        )


def _strip_log(record: Shallow) -> None:
    record.ClearField("body")
    for field in ("event_name", "severity_text"):
        if not _NATIVE_NAME.fullmatch(getattr(record, field)):
            record.ClearField(field)


def _keep(envelope: Shallow, chosen: list[list[bool]]) -> None:
    for records, marks in zip(list(record_lists(envelope)), chosen, strict=True):
        keep_only(records, [one for one, mark in zip(records, marks, strict=True) if mark])
    drop_empty_envelopes(envelope)


def _drop_command_line(resource: Any) -> bool:
    before = len(carried := resource.attributes)
    keep_only(carried, [one for one in carried if not one.key.startswith(_COMMAND_LINE)])
    return len(carried) < before
