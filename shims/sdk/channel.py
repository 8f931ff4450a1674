"""Turns the events of one root run, and of its sub-agents, into spans and log events."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import time
from typing import Any

from opentelemetry import trace
from opentelemetry.logs import Logger, SeverityNumber
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from pydantic import ValidationError

from checkrein.semconv import attributes, encoding
from checkrein.semconv.dialects.tools import describe_tool
from checkrein.semconv.events import KINDS, Evaluation, ToolCall
from checkrein.semconv.fields import carriers, flatten
from checkrein.semconv.messages import encodable
from checkrein.shims.taps.spool import INVOCATION_VARIABLE
from checkrein.shims.translation import limits

# A limit on attribute length then spoils the JSON, and the request counts as not seen. Cut inside
# a structure, it would look like the harness's own cut.
_AS_JSON = (attributes.INPUT_MESSAGES, attributes.OUTPUT_MESSAGES)


class Channel:
    def __init__(
        self, tracer: Tracer, logger: Logger | None, session: str, *, content: bool
    ) -> None:
        self._tracer, self._logger, self._content = tracer, logger, content
        self._shared = {
            "session_id": session,
            "source": "sdk",
            "stream": os.urandom(8).hex(),
            "invocation": os.environ.get(INVOCATION_VARIABLE),
        }
        # Only spans are numbered, since a host may export no logs.
        self._numbers = itertools.count(1)
        self._root: Span | None = None

    def open(self, kind: str, subject: str | None, parent: Span | None) -> Span:
        operation = encoding.OPERATIONS[kind]
        span = self._tracer.start_span(
            f"{operation} {subject}" if subject else operation,
            trace.set_span_in_context(parent) if parent else None,
            SpanKind.CLIENT if kind == "model_call" else SpanKind.INTERNAL,
            {attributes.OPERATION: operation},
        )
        self._root = self._root or span
        return span

    def close(self, span: Span, kind: str, fields: dict[str, Any]) -> None:
        if not span.is_recording():
            return
        try:
            carried = self._attributes(kind, fields | {"sequence": next(self._numbers)})
            span.set_attributes(carried)
            if attributes.ERROR_TYPE in carried:
                span.set_status(StatusCode.ERROR)
        finally:
            span.end()

    def log(self, span: Span | None, kind: str, fields: dict[str, Any]) -> None:
        if self._logger and span and span.get_span_context().trace_flags.sampled:
            self._logger.emit(
                event_name=encoding.EVENT_PREFIX + kind,
                timestamp=fields["time_ns"],
                context=trace.set_span_in_context(span),
                severity_number=SeverityNumber.INFO,
                attributes=self._attributes(kind, fields),
            )

    def evaluate(self, run: Span, fields: dict[str, Any]) -> None:
        """Records an evaluation, in a span of its own, since the run's has usually ended."""
        carried = flatten(Evaluation(id="", time_ns=0, **fields))
        del carried[attributes.EVENT_ID]
        span = self._tracer.start_span("evaluate", trace.set_span_in_context(run))
        span.add_event(attributes.EVALUATION_EVENT, self._allowed("evaluation", carried))
        span.end()

    def lose(self, run_id: str, reason: str) -> None:
        """The number that is skipped tells of the loss even where logs go nowhere."""
        head = {"id": f"{run_id}/{next(self._numbers)}", "run_id": run_id}
        with contextlib.suppress(Exception):
            self.log(self._root, "loss", head | {"time_ns": time.time_ns(), "reason": reason})

    def _attributes(self, kind: str, fields: dict[str, Any]) -> dict[str, Any]:
        if kind == "tool_call":
            ran_a_process = (fields.get("observed") or {}).get("exit_code") is not None
            fields = describe_tool(str(fields["name"]), fields["arguments"], ran_a_process) | fields
        fields = encodable(fields | self._shared)
        try:
            event = KINDS[kind].model_validate(fields)
        except ValidationError as error:
            wrong = {str(problem["loc"][0]) for problem in error.errors()}
            self.lose(fields.get("run_id", fields["id"]), f"wrong type: {', '.join(sorted(wrong))}")
            event = KINDS[kind].model_validate({k: v for k, v in fields.items() if k not in wrong})
        limits.shorten(event)
        carried = self._allowed(kind, flatten(event))
        if isinstance(event, ToolCall):
            carried |= encoding.tool_attributes(event, fields.get("agent_name"))
        for name in carried.keys() & _AS_JSON:
            carried[name] = json.dumps(carried[name], ensure_ascii=False)
        return carried

    def _allowed(self, kind: str, carried: dict[str, Any]) -> dict[str, Any]:
        known = carriers(KINDS[kind])
        return {k: v for k, v in carried.items() if self._content or not known[k].content}
