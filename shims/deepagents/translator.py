"""Routes the tap's events to the graph that they happened in."""

from __future__ import annotations

from checkrein.semconv import ids
from checkrein.semconv.events import AgentRun, Loss, Step
from checkrein.semconv.messages import say
from checkrein.shims.deepagents.graph import Graph
from checkrein.shims.translation.builder import about, from_source
from checkrein.shims.translation.plugin_translator import PluginTranslator
from checkrein.shims.translation.translator import Events, Json

_READY_MADE = ("deepagents", "langchain_create_agent")


class DeepAgentsTranslator(PluginTranslator):
    graphs: dict[str, Graph] = {}  # by LangChain's id, outermost first
    paused: dict[str, Graph] = {}  # by place, innermost first
    resume: Json | None = None  # what the latest invocation was resumed with

    def close(self, time_ns: int) -> Events:
        yield from super().close(time_ns)
        # They are kept, since a checkpoint outlives the process.
        yield from from_source("plugin", self._give_up_waiting(max(time_ns, self.last_ns)))

    def take(self, body: Json) -> Events:
        if body["type"] == "graph.start":
            yield from self._start(body)
        self.last_ns = body["at"]
        graph = self.graphs.get(body["graph"])
        if graph is None or body.get("lost"):
            at = about(graph.run if graph else None, f"{body['graph']}/{body['at']}", body["at"])
            yield Loss(**at, reason="the tap could not spool an event")
        if graph is None:
            return
        yield from graph.take(body)
        if body["type"] == "graph.end":
            del self.graphs[body["graph"]]
            if graph.paused:
                self.paused[graph.place] = graph

    def _start(self, body: Json) -> Events:
        self.version = body.get("version") or self.version
        parent, place = self.graphs.get(body.get("parent", "")), body.get("place", "")
        if parent is None:
            yield from self.heard_from({"id": body["launch"]})
            if not body["resumed"]:  # a new prompt took the place of an answer
                yield from self._give_up_waiting(body["at"])
                self.paused = {}
            self.resume = {"value": body.get("resume")}
        if graph := self.paused.pop(place, None):
            graph.paused = False
            yield from graph.decide((self.resume or {}).get("value"), body["at"])
        else:
            hand_built = body.get("integration") not in _READY_MADE or (
                parent is not None and "tool" not in body  # which only inherited that mark
            )
            graph = Graph(run=_new_run(body, parent), place=place, hand_built=hand_built)
            graph.history_note = "rewind" if body["rewound"] else None
            yield graph.run
        self.graphs[body["graph"]] = graph
        if trace := body.get("trace"):  # where the program's own spans tell of the same work
            name = body["graph"]
            yield Step(id=name, time_ns=body["at"], trace_id=trace, span_id=ids.digest(8, name))

    def abandon(self, time_ns: int) -> Events:
        for graph in reversed(self.graphs.values()):
            yield from graph.end(time_ns, ending="interrupted" if graph.cancelled else "abandoned")
        self.graphs = {}

    def _give_up_waiting(self, time_ns: int) -> Events:
        for graph in self.paused.values():
            yield from graph.end(time_ns, ending="interrupted")


def _new_run(body: Json, parent: Graph | None) -> AgentRun:
    run = AgentRun(
        id=body["graph"],
        time_ns=body["at"],
        agent_name=body.get("name"),
        directory=body.get("directory"),
    )
    call = parent.running.get(body.get("tool", "")) if parent else None
    if "prompt" in body and (call or parent is None):
        run.input = [say("user", body["prompt"])]
    if parent:
        run.parent_id, run.parent_call = parent.run.id, call.id if call else None
        # Only `task` promises to return a sub-agent's answer. Elsewhere the program decides what
        # goes in and what comes out.
        if not (call and call.action == "delegate"):
            run.detached = run.forked = True
    return run
