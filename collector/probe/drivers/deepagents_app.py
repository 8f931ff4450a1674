# mypy: ignore-errors
"""A user's program, with no telemetry of its own. It runs in the user's interpreter.

python agent.py [--async] [--plain] PROMPT
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

HERE = Path(__file__).parent
THREAD = {"configurable": {"thread_id": "1"}}


def deep_agent(model, saver, deny, compact):
    from deepagents import create_deep_agent
    from deepagents.backends import LocalShellBackend
    from deepagents.middleware.summarization import SummarizationMiddleware

    backend = LocalShellBackend(Path.cwd(), env={"PATH": os.environ["PATH"]})
    options = {}
    if deny:  # the library has no deny list for commands: pause on them, and then reject
        rule = {
            "allowed_decisions": ["reject"],
            "when": lambda request: request.tool_call["args"]["command"].split()[:1] == [deny],
        }
        options["interrupt_on"] = {"execute": rule}
    if compact:  # the default keeps six messages, which is more than a scenario has
        limits = {"trigger": ("tokens", 150_000), "keep": ("messages", 2)}
        options["middleware"] = [SummarizationMiddleware(model, backend=backend, **limits)]
    return create_deep_agent(model, backend=backend, checkpointer=saver, **options)


def plain_graph(model, saver):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def execute(command: str) -> dict:
        """Run a shell command."""
        done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
        return {"stdout": done.stdout, "stderr": done.stderr, "exit_code": done.returncode}

    def think(state):
        return {"messages": [model.bind_tools([execute]).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode([execute]))
    graph.add_edge(START, "think").add_edge("tools", "think")
    return graph.add_conditional_edges("think", tools_condition).compile(checkpointer=saver)


def converse(flags, prompt, saver):
    model, settings = ChatOpenAI(model="scripted"), json.loads((HERE / "settings.json").read_text())
    plain = "--plain" in flags
    agent = plain_graph(model, saver) if plain else deep_agent(model, saver, **settings)

    def invoke(given):
        if "--async" in flags:
            return asyncio.run(agent.ainvoke(given, THREAD))
        return agent.invoke(given, THREAD)

    result = invoke({"messages": [{"role": "user", "content": prompt}]})
    while paused := result.get("__interrupt__"):
        decisions = [{"type": "reject"} for _ in paused[0].value["action_requests"]]
        result = invoke(Command(resume={"decisions": decisions}))
    print(result["messages"][-1].text)


def main(*arguments):
    *flags, prompt = arguments
    if "--async" in flags:
        converse(flags, prompt, InMemorySaver())
        return
    from langgraph.checkpoint.sqlite import SqliteSaver

    with SqliteSaver.from_conn_string(str(HERE / "checkpoints.db")) as saver:
        converse(flags, prompt, saver)


if __name__ == "__main__":
    main(*sys.argv[1:])
