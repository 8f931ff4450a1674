"""The trace in which the program's own instrumentation, if it has any, records a graph."""

from __future__ import annotations

import contextlib
import sys
import uuid
from typing import Any


def trace_of(graph: str) -> str | None:
    """The graph's trace. Nothing is imported: only what the program has loaded is asked."""
    for find in (_openinference_span, _current_span):
        with contextlib.suppress(Exception):
            if trace := find(graph).get_span_context().trace_id:
                return f"{trace:032x}"
    return None


def _openinference_span(graph: str) -> Any:
    # It never makes its spans current. Its instrumentor is a singleton.
    instrumentor = sys.modules["openinference.instrumentation.langchain"].LangChainInstrumentor()
    return instrumentor.get_span(uuid.UUID(graph))


def _current_span(_: str) -> Any:
    return sys.modules["opentelemetry.trace"].get_current_span()
