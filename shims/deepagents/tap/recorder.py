"""Follows LangChain's callbacks, and spools those that belong to a LangGraph graph."""

# ruff: noqa: TID251 - the tap is loaded under another name, so its imports are relative
from __future__ import annotations

import hashlib
import json
import sys
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import shapes, tracing, watching
from .shapes import Json
from .spool import Spool

_REMEMBERED_THREADS = 256
_FILE_TOOLS = ("write_file", "edit_file", "delete")
_UUID_LENGTH = 36


@dataclass
class Conversation:
    """A session, and the last request of one agent in it."""

    session: str
    request: str | None = None
    digests: list[int] = field(default_factory=list)
    lost: bool = False


@dataclass
class Node:
    """Anything of LangChain's that has started and not ended."""

    id: str
    parent: Node | None
    metadata: Json
    name: str | None = None
    inputs: Any = None
    is_tool: bool = False
    conversation: Conversation | None = None  # set once it is known to be a graph
    on_main_thread: bool = False
    files: dict[str, tuple[int, int] | None] = field(default_factory=dict)
    done: threading.Event | None = None

    def above(self) -> tuple[Node | None, Node | None]:
        """The graph that it is in, and the tool call in between if there is one."""
        node, tool = self.parent, None
        while node and not node.conversation:
            tool = node if node.is_tool else tool
            node = node.parent
        return node, tool


class Recorder:
    def __init__(self, spool: Spool, guarded: Callable[..., None]) -> None:
        self._spool = spool
        self._guarded = guarded
        self._launch = uuid.uuid4().hex[:16]
        self._open: dict[Any, Node] = {}
        self._threads: dict[str, Conversation] = {}  # the latest last

    def on_chain_start(self, serialized: Any, inputs: Any, **about: Any) -> None:
        node = self._begin(about)
        node.inputs = inputs
        node.on_main_thread = threading.current_thread() is threading.main_thread()
        # In every version of LangGraph, a graph is known by the tag on its steps.
        is_step = any(tag.startswith("graph:step:") for tag in about.get("tags") or ())
        graph = node.parent
        if is_step and node.name != "__start__" and graph and not graph.conversation:
            self._graph_started(graph, shapes.messages_in(inputs))

    def on_chain_end(self, outputs: Any, **about: Any) -> None:
        node = self._open.pop(about["run_id"], None)
        if node and node.conversation:
            messages = shapes.messages_in(outputs)
            last = shapes.message(messages[-1]) if messages else None
            result = shapes.member(outputs, "structured_response") if messages else outputs
            self._send(node, "graph.end", last=last, result=shapes.plain(result))

    def on_chain_error(self, error: BaseException, **about: Any) -> None:
        if (node := self._open.pop(about["run_id"], None)) is None:
            return
        if node.conversation:
            self._send(node, "graph.end", error=shapes.error(error))
        elif node.parent and node.parent.conversation:
            described = shapes.error(error)
            if "interrupts" in described:  # the outermost graph then ends as if it were done
                self._send(node.parent, "pause", interrupts=described["interrupts"])

    def on_chat_model_start(self, serialized: Any, messages: Any, **about: Any) -> None:
        node = self._begin(about)
        graph, tool = node.above()
        if graph is None or graph.conversation is None:
            return
        metadata, conversation = node.metadata, graph.conversation
        known = {"id": node.id, "provider": metadata.get("ls_provider")}
        known |= {"model": metadata.get("ls_model_name"), "source": metadata.get("lc_source")}
        if tool or metadata.get("lc_source") or metadata.get("lc_internal_call"):
            self._send(graph, "request", **known)
            return
        sent = list(map(shapes.message, messages[0]))
        digests = [hash(json.dumps(one)) for one in sent]
        pairs = list(zip(digests, conversation.digests, strict=False))
        kept = next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))
        known |= {"base": conversation.request, "kept": kept, "messages": sent[kept:]}
        known |= {"dropped": len(conversation.digests) - kept}
        self._send(graph, "request", **known, tools=shapes.tool_names(about["invocation_params"]))
        conversation.request, conversation.digests = node.id, digests

    def on_llm_end(self, response: Any, **about: Any) -> None:
        if node := self._open.pop(about["run_id"], None):
            self._send(node.above()[0], "reply", id=node.id, **shapes.reply(response))

    def on_llm_error(self, error: BaseException, **about: Any) -> None:
        if node := self._open.pop(about["run_id"], None):
            self._send(node.above()[0], "reply", id=node.id, error=shapes.error(error))

    def on_tool_start(self, serialized: Any, input_str: str, **about: Any) -> None:
        node = self._begin(about)
        node.is_tool, node.name = True, shapes.member(serialized, "name") or node.name
        graph, outer = node.above()
        if graph is None or outer:  # a tool's own use of tools is not the model's
            return
        given = shapes.plain(about.get("inputs") if about.get("inputs") is not None else input_str)
        call_id = about.get("tool_call_id")
        self._send(graph, "tool.start", id=node.id, name=node.name, call_id=call_id, args=given)
        if node.name in _FILE_TOOLS and isinstance(path := shapes.member(given, "file_path"), str):
            node.files = watching.file_states(path)
        if graph.on_main_thread and threading.current_thread() is not threading.main_thread():
            node.done = threading.Event()
            watching.watch_for_ctrl_c(node.done, lambda: self._guarded("cancelled", graph))

    def on_tool_end(self, output: Any, **about: Any) -> None:
        if node := self._end_tool(about):
            changed = (p for p, was in node.files.items() if watching.file_states(p)[p] != was)
            result = shapes.tool_result(output) | {"on_disk": next(changed, None)}
            self._send(node.above()[0], "tool.end", id=node.id, **result)

    def on_tool_error(self, error: BaseException, **about: Any) -> None:
        if node := self._end_tool(about):
            self._send(node.above()[0], "tool.end", id=node.id, error=shapes.error(error))

    def cancelled(self, graph: Node) -> None:
        self._send(graph, "cancel")

    def note_loss(self, inside: Any) -> None:
        node = self._open.get(inside)
        graph = node and (node if node.conversation else node.above()[0])
        if graph and graph.conversation:
            graph.conversation.lost = True

    def _begin(self, about: Json) -> Node:
        parent = self._open.get(about.get("parent_run_id"))
        node = Node(str(about["run_id"]), parent, about.get("metadata") or {}, about.get("name"))
        self._open[about["run_id"]] = node
        return node

    def _end_tool(self, about: Json) -> Node | None:
        node = self._open.pop(about["run_id"], None)
        if node and node.done:
            node.done.set()
        return node if node and not node.above()[1] else None

    def _graph_started(self, graph: Node, state: list[Any]) -> None:
        outer, tool = graph.above()
        resumed = graph.inputs is None or shapes.member(graph.inputs, "resume") is not None
        if outer and outer.conversation:
            graph.conversation = Conversation(outer.conversation.session)
        else:
            graph.conversation = self._conversation(graph, state, resumed=resumed)
        inputs = shapes.messages_in(shapes.member(graph.inputs, "update") or graph.inputs)
        if isinstance(graph.inputs, dict):
            inputs = shapes.messages_in(graph.inputs)
        last = shapes.message(inputs[-1]) if inputs else {}
        self._send(
            graph,
            "graph.start",
            name=graph.metadata.get("lc_agent_name") or graph.name,
            parent=outer and outer.id,
            tool=tool.id if outer and tool else None,
            place=graph.metadata.get("langgraph_checkpoint_ns") if outer else None,
            integration=graph.metadata.get("ls_integration"),
            version=getattr(sys.modules.get("deepagents"), "__version__", None),
            directory=str(Path.cwd()),
            prompt=last["text"] if last.get("role") == "user" else None,
            resumed=resumed,
            resume=shapes.plain(shapes.member(graph.inputs, "resume")),
            trace=None if outer else tracing.trace_of(graph.id),
            rewound="checkpoint_id" in graph.metadata,
        )

    def _conversation(self, graph: Node, state: list[Any], *, resumed: bool) -> Conversation:
        # A thread's id alone will not do: with a checkpointer in memory, every start of a program
        # has its own thread "1". The id that LangGraph gave its first message is unique.
        thread = graph.metadata.get("thread_id")
        if thread is None:
            return Conversation(uuid.uuid4().hex)
        opening = shapes.member(state[0], "id") if state else None
        if not (isinstance(opening, str) and len(opening) >= _UUID_LENGTH):
            opening = uuid.uuid4().hex
        session = hashlib.sha256(ascii((str(thread), opening)).encode()).hexdigest()[:32]
        known = self._threads.pop(str(thread), None)
        if known is None or not (resumed or known.session == session):
            known = Conversation(session)
        self._threads[str(thread)] = known
        if len(self._threads) > _REMEMBERED_THREADS:
            del self._threads[next(iter(self._threads))]
        return known

    def _send(self, graph: Node | None, kind: str, **fields: Any) -> None:
        if graph is None or graph.conversation is None:
            return
        conversation = graph.conversation
        lost, conversation.lost = conversation.lost, True
        if self._spool.is_on():
            head = {"type": kind, "session": conversation.session, "graph": graph.id}
            # A file's time is only as fine as the kernel's tick.
            fields |= {"launch": self._launch, "at": time.time_ns(), "lost": lost or None}
            self._spool.write(head | {k: v for k, v in fields.items() if v is not None})
            conversation.lost = False
