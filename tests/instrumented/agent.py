"""A small agent under a real instrumentation. It writes its spans as one OTLP request.

python agent.py LIBRARY FRAMEWORK OUTPUT PROMPT...
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

LIBRARY, FRAMEWORK, OUTPUT, *PROMPTS = sys.argv[1:]
spans = InMemorySpanExporter()
provider = TracerProvider(resource=Resource({"service.name": "helpdesk"}))
provider.add_span_processor(SimpleSpanProcessor(spans))


def shell(command: str) -> dict:
    """Run a command."""
    done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    return {"stdout": done.stdout, "exit_code": done.returncode}


def langgraph():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    if LIBRARY == "openinference":
        from openinference.instrumentation.langchain import LangChainInstrumentor as Instrumentor
    else:
        from opentelemetry.instrumentation.langchain import LangchainInstrumentor as Instrumentor
    Instrumentor().instrument(tracer_provider=provider)
    model = ChatOpenAI(model="scripted")

    def delegate(prompt: str) -> str:
        """Ask a helper."""
        return create_agent(model, [shell]).invoke({"messages": prompt})["messages"][-1].text

    agent = create_agent(model, [shell, delegate], checkpointer=InMemorySaver())
    for prompt in PROMPTS:
        given = {"messages": [{"role": "user", "content": prompt}]}
        agent.invoke(given, {"configurable": {"thread_id": "ticket-4417"}})


def openai():
    """A loop with a fault: it gives the model a command's output without its status."""
    from openai import OpenAI

    if LIBRARY == "openinference":
        from openinference.instrumentation import OITracer, TraceConfig
        from openinference.instrumentation.openai import OpenAIInstrumentor

        OpenAIInstrumentor().instrument(tracer_provider=provider)
        tracer = OITracer(provider.get_tracer("helpdesk"), TraceConfig())
        as_agent, as_tool = tracer.agent, tracer.tool
    else:
        from traceloop.sdk import Traceloop, decorators
        from traceloop.sdk.instruments import Instruments

        Traceloop.init(
            "helpdesk",
            api_endpoint=os.environ["OPENAI_BASE_URL"],
            exporter=spans,
            disable_batch=True,
            telemetry_enabled=False,
            instruments={Instruments.OPENAI},
        )
        as_agent, as_tool = decorators.agent(), decorators.tool()
    run_shell, client = as_tool(shell), OpenAI()
    tools = [{"type": "function", "function": {"name": "shell"}}]

    @as_agent
    def answer(prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        while True:
            reply = client.chat.completions.create(model="scripted", messages=messages, tools=tools)
            messages.append(reply.choices[0].message.model_dump(exclude_none=True))
            if not messages[-1].get("tool_calls"):
                return messages[-1]["content"]
            for call in messages[-1]["tool_calls"]:
                output = run_shell(**json.loads(call["function"]["arguments"]))["stdout"]
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})

    for prompt in PROMPTS:
        answer(prompt)


try:
    {"langgraph": langgraph, "openai": openai}[FRAMEWORK]()
finally:
    Path(OUTPUT).write_bytes(encode_spans(spans.get_finished_spans()).SerializeToString())
