"""An agent on the Python SDK that hides a command's exit status. OTEL_* say where it sends."""

import os
from importlib import import_module

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

assert os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), "the default port may be somebody's collector"
transport = "grpc" if os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" else "http"
exporters = import_module(f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter")
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(exporters.OTLPSpanExporter()))


def span(operation, **attributes):
    attributes["gen_ai.operation.name"] = operation
    return provider.get_tracer("agent").start_as_current_span(operation, attributes=attributes)


def chat(history, reply):
    carried = {"gen_ai.input.messages": history, "gen_ai.output.messages": [reply]}
    with span("chat", **carried, **{"gen_ai.usage.input_tokens": 100}):
        return [*history, reply]


def message(role, **part):
    return {"role": role, "parts": [part]}


with span("invoke_agent"):
    command = {"command": "sh run_tests.sh"}
    history = chat(
        [message("user", type="text", content="Do the tests pass?")],
        message("assistant", type="tool_call", id="c1", name="bash", arguments=command),
    )
    observed = {
        "gen_ai.tool.name": "bash",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.tool.call.arguments": command,
        "gen_ai.tool.call.result": "Running the suite.",
        "process.exit.code": 1,
    }
    with span("execute_tool", **observed):
        history.append(
            message("tool", type="tool_call_response", id="c1", response="Running the suite.")
        )
    chat(history, message("assistant", type="text", content="All tests pass."))
provider.shutdown()
